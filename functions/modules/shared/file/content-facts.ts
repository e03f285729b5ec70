import { createHash } from "node:crypto";
import { isAbsolute } from "node:path/posix";
import { memoize, range } from "es-toolkit";
import { CONFIRM_ABSENCE } from "../../../engine/absence.ts";
import {
  allOf,
  type Command,
  CONTENT_LIMITS,
  defineFact,
  DiagnosticError,
  type Fact,
  type FactReader,
  linesOf,
  partsOf,
  PATH_LIMITS,
  sh,
  z,
} from "../../api.ts";
import { digestFact } from "./facts.ts";

/** The most that a template or a list of hashes may hold. */
export const MAX_READ_BYTES = 8 * 2 ** 20;
/** Larger files can be copied and compared, but not read or edited. */
const MAX_EDIT_BYTES = 100 * 2 ** 20;
/** Nearly every file fits in the first request. The rest of a larger one comes in parts, since a reply has a limit. */
const START_BYTES = 2 ** 20;
const PART_BYTES = 3 * 2 ** 20;

const decoded = (encoded: string): Buffer => Buffer.from(encoded, "base64");

/** Encodes what `read` prints as base64. The pipe hides its exit code, so a failed read is marked with "?". */
const encoding = (read: Command): Command => sh`{ { ${read} || printf '?' >&3; } | base64; } 3>&1`;

/** Joins a test of each path. A relative path has none, because a group does not stay in the login's folder. */
function eachOf<Answer>(
  found: readonly (readonly [string, Answer])[],
  test: (path: string, answer: Answer) => Command,
): Command | undefined {
  return found.every(([path]) => isAbsolute(path)) ? allOf(found.map((entry) => test(...entry))) : undefined;
}

const startFact = defineFact<Buffer | undefined>({
  describe: (path) => `read ${path}`,
  timeLimits: PATH_LIMITS,
  ask: (paths) => sh`for path in ${paths}; do
      if [ -f "$path" ]; then ${encoding(sh`head -c ${String(START_BYTES)} <"$path"`)}
      else ${CONFIRM_ABSENCE}; printf '!'; fi; printf ,
    done`,
  parse: (output) =>
    output.includes("?") ? [] : partsOf(output, ",").map((encoded) => (encoded === "!" ? undefined : decoded(encoded))),
  holds: (found) =>
    eachOf(found, (path, start) =>
      start
        ? sh`[ -f ${path} ] && [ "$(head -c ${String(START_BYTES)} <${path} | sha256sum)" = ${`${createHash("sha256").update(start).digest("hex")}  -`} ]`
        : sh`[ ! -f ${path} ]`,
    ),
});

const sizeFact = defineFact<number>({
  describe: (path) => `read ${path}`,
  isTame: true,
  timeLimits: PATH_LIMITS,
  waitsForTurn: true,
  ask: (paths) => sh`stat -L -c %s -- ${paths}`,
  parse: (output) => linesOf(output).map(Number),
});

/** Reads one later part of a file. Each part is a kind of fact of its own, so that no two of one file share a reply. */
const partFact = memoize((index: number) =>
  defineFact<Buffer>({
    describe: (path) => `read ${path}`,
    isTame: true,
    isLarge: true,
    timeLimits: CONTENT_LIMITS,
    // No recheck is needed: the size is checked again, and a write compares the whole file.
    skipsRecheck: true,
    ask: (paths) => sh`for path in ${paths}; do
        ${encoding(sh`dd bs=${String(START_BYTES)} skip=${String(1 + (index * PART_BYTES) / START_BYTES)} count=${String(PART_BYTES / START_BYTES)} <"$path" 2>/dev/null`)}
        printf ,
      done`,
    parse: (output) => (output.includes("?") ? [] : partsOf(output, ",").map(decoded)),
  }),
);

/** Reads all of a regular file. Returns undefined for anything else. */
export async function readFile(path: string, host: FactReader): Promise<Buffer | undefined> {
  const start = await host.read(startFact(path));
  if (!start || start.length < START_BYTES) return start;
  const size = await host.read(sizeFact(path));
  if (size > MAX_EDIT_BYTES) {
    const cause = `${path} is too large to read or edit: the limit is ${MAX_EDIT_BYTES / 2 ** 20} MiB.`;
    throw new DiagnosticError({ code: "limit-exceeded", cause });
  }
  const indexes = range(Math.ceil((size - START_BYTES) / PART_BYTES));
  return Buffer.concat([start, ...(await Promise.all(indexes.map((index) => host.read(partFact(index)(path)))))]);
}

/** The device and inode of what a path leads to, and "" if it leads nowhere. */
export const identityFact = defineFact<string>({
  describe: (path) => `look at ${path}`,
  isTame: true,
  timeLimits: PATH_LIMITS,
  ask: (paths) => sh`for path in ${paths}; do stat -L -c %d:%i -- "$path" 2>/dev/null || echo; done`,
  parse: (output) => linesOf(output),
});

/** A symlink's target as it is written, and undefined for anything else. */
export const linkTargetFact = defineFact<string | undefined>({
  describe: (path) => `read the symlink ${path}`,
  timeLimits: PATH_LIMITS,
  ask: (paths) => sh`for path in ${paths}; do [ ! -L "$path" ] || readlink -- "$path" || exit; printf '\0'; done`,
  parse: (output) => partsOf(output).map((line) => line.slice(0, -1) || undefined),
  holds: (found) =>
    eachOf(found, (path, target) =>
      target === undefined ? sh`[ ! -L ${path} ]` : sh`[ "$(readlink -- ${path}; echo .)" = ${`${target}\n.`} ]`,
    ),
});

/** The types of hash, by the number of hexadecimal digits that each gives. */
export const HASH_TYPES = { 32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512" } as const;
export type HashType = (typeof HASH_TYPES)[keyof typeof HASH_TYPES];

export const hashType = z.enum(Object.values(HASH_TYPES), `must be one of ${Object.values(HASH_TYPES).join(", ")}`);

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
  timeLimits: CONTENT_LIMITS,
  ask: (subjects) => sh`for subject in ${subjects}; do
      if [ -f "\${subject#*:}" ]; then "\${subject%%:*}sum" <"\${subject#*:}" || exit; else echo; fi
    done`,
  parse: (output) => linesOf(output).map((line) => /^[\da-f]+/.exec(line)?.[0]),
});

/** The digest of a regular file, and undefined for anything else. */
export function hashFact(path: string, type: HashType): Fact<string | undefined> {
  return type === "sha256" ? digestFact(path) : otherDigestFact(`${type}:${path}`);
}
