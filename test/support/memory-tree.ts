import { createHash } from "node:crypto";

/** A FileTree from `{ environment: { path: text or bytes } }`. Origins read `ROOT/PATH`. */
export function memoryTree(environments, root = "states") {
  return {
    environments: Object.keys(environments),
    paths: (environment) => Object.keys(environments[environment] ?? {}).toSorted(),
    file(environment, path) {
      if (!Object.hasOwn(environments[environment] ?? {}, path)) return undefined;
      const bytes = Buffer.from(environments[environment][path]);
      return {
        origin: `${root}/${path}`,
        size: bytes.length,
        sha256: createHash("sha256").update(bytes).digest("hex"),
        mode: 0o644,
        read: async () => bytes,
        async *stream() {
          yield bytes;
        },
      };
    },
  };
}
