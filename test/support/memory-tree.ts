import { createHash } from "node:crypto";

/** A FileTree from `{ environment: { path: text or bytes } }`. A path that ends in `/` is an empty folder, and `a -> b` a symlink.
 * Origins read `ROOT/PATH`. */
export function memoryTree(environments, root = "states") {
  const names = (environment) => Object.keys(environments[environment] ?? {}).toSorted();
  return {
    environments: Object.keys(environments),
    paths: (environment) => names(environment).filter((path) => !/\/$| -> /.test(path)),
    links: (environment) =>
      new Map(
        names(environment)
          .filter((path) => path.includes(" -> "))
          .map((path) => path.split(" -> ")),
      ),
    emptyFolders: (environment) =>
      names(environment).flatMap((path) => (path.endsWith("/") ? [path.slice(0, -1)] : [])),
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
