import { defineFact, type Fact, type FactReader, linesOf, partsOf } from "../../engine/facts.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { sh } from "../../ssh/command.ts";
import { digestFact } from "./facts.ts";

/** Larger files can be copied and compared, but not read or edited. */
export const MAX_READ_BYTES = 8 * 1024 * 1024;

const bytesFact = defineFact<Buffer | undefined>({
  describe: (path) => `read ${path}`,
  ask: (paths) => sh`for path in ${paths}; do
      if [ -f "$path" ]; then head -c 0 <"$path" || exit; head -c ${String(MAX_READ_BYTES + 1)} <"$path" | base64
      else printf '!'; fi; printf ,
    done`,
  parse: (output) =>
    partsOf(output, ",").map((encoded) => (encoded === "!" ? undefined : Buffer.from(encoded, "base64"))),
});

/** All of a regular file, and undefined for anything else. */
export async function readFile(path: string, host: FactReader): Promise<Buffer | undefined> {
  const bytes = await host.read(bytesFact(path));
  if (!bytes || bytes.length <= MAX_READ_BYTES) return bytes;
  const cause = `${path} is too large to read or edit: the limit is ${MAX_READ_BYTES / 2 ** 20} MiB.`;
  throw new DiagnosticError({ code: "limit-exceeded", cause });
}

/** A symlink's target as it is written, and undefined for anything else. */
export const linkTargetFact = defineFact<string | undefined>({
  describe: (path) => `read the symlink ${path}`,
  ask: (paths) => sh`for path in ${paths}; do [ ! -L "$path" ] || readlink -- "$path" || exit; printf '\0'; done`,
  parse: (output) => partsOf(output).map((line) => line.slice(0, -1) || undefined),
});

/** By the number of hexadecimal digits that each gives. */
export const HASH_TYPES = { 32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512" } as const;
export type HashType = (typeof HASH_TYPES)[keyof typeof HASH_TYPES];

export interface Hash {
  type: HashType;
  digest: string;
}

/** Reads `sha256=DIGITS`, `sha256:DIGITS`, or digits alone, whose number tells the type. */
export function parseHash(written: string): Hash | undefined {
  const [, named, digest = ""] = /^(?:(\w+)[=:])?([\da-f]+)$/.exec(written.trim().toLowerCase()) ?? [];
  const type = (HASH_TYPES as Partial<Record<number, HashType>>)[digest.length];
  return type && (named ?? type) === type ? { type, digest } : undefined;
}

const otherDigestFact = defineFact<string | undefined>({
  describe: (subject) => `take the ${subject.replace(":", " of ")}`,
  ask: (subjects) => sh`for subject in ${subjects}; do
      if [ -f "\${subject#*:}" ]; then "\${subject%%:*}sum" <"\${subject#*:}" || exit; else echo; fi
    done`,
  parse: (output) => linesOf(output).map((line) => /^[\da-f]+/.exec(line)?.[0]),
});

/** The digest of a regular file, and undefined for anything else. */
export function hashFact(path: string, type: HashType): Fact<string | undefined> {
  return type === "sha256" ? digestFact(path) : otherDigestFact(`${type}:${path}`);
}
