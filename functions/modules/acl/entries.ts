import { type Command, CONTENT_LIMITS, linesOf, sh, text, z } from "../api.ts";
import { defineQuery } from "../shared/one-command.ts";

const KINDS = ["user", "group", "mask", "other"] as const;
const TYPE = /^(d:|default:)?(u|user|g|group|m|mask|o|other)$/;

export const aclType = text
  .pipe(z.string().regex(TYPE, "must be user, group, mask or other, perhaps after default:"))
  .describe("user, group, mask or other. With default: before it, what a directory passes on to new files.");

export const aclName = text.pipe(z.string().regex(/^[^:,\n]*$/, "must be the name or the number of an account"));

export const permissions = text
  .pipe(z.string().regex(/^([rwxX-]*|[0-7])$/, "must be letters such as rwx, or one octal digit"))
  .default("")
  .describe("Such as rwx. X is x for directories, and for files that somebody may run.");

export function parseType(type: string): { prefix: "default:" | ""; kind: (typeof KINDS)[number] } {
  const [, isDefault, start] = TYPE.exec(type)!;
  return { prefix: isDefault ? "default:" : "", kind: KINDS.find((kind) => kind.startsWith(start!))! };
}

/** Names an entry as getfacl does, and as setfacl takes it. */
export function tagOf(type: string, name: string): string {
  const { prefix, kind } = parseType(type);
  return `${prefix}${kind}:${name}`;
}

export const bitsOf = (letters: string): number =>
  /\d/.test(letters)
    ? Number(letters)
    : (letters.includes("r") ? 4 : 0) + (letters.includes("w") ? 2 : 0) + (letters.includes("x") ? 1 : 0);

export const lettersOf = (bits: number): string =>
  `${bits & 4 ? "r" : "-"}${bits & 2 ? "w" : "-"}${bits & 1 ? "x" : "-"}`;

export interface Acl {
  isDirectory: boolean;
  /** The permissions of each entry, by its tag. */
  entries: Map<string, number>;
}

/** What an entry allows once the mask has been applied. The mask does not limit the owner, or others. */
export function effective({ entries }: Acl, tag: string): number | undefined {
  const bits = entries.get(tag);
  const mask = /^(default:)?(group:|user:.)/.test(tag)
    ? entries.get(tag.startsWith("default:") ? "default:mask:" : "mask:")
    : 7;
  return bits === undefined ? undefined : bits & (mask ?? 7);
}

/** Puts each ACL on one line, and prints it only the first time, so that a large tree gives a small answer. */
const DISTINCT =
  'BEGIN { RS = "" } { gsub(/\\n/, " ") } /^kind / { kind = $2; next } !seen[kind $0]++ { print kind, $0 }';

/** The ACL of a path, followed by the other ACLs that occur below it if that is asked for. */
export const aclsFact = defineQuery({
  describe: ([path]: [path: string, isRecursive: boolean]) => `read the ACL of ${path}`,
  timeLimits: CONTENT_LIMITS,
  ask([path, isRecursive]) {
    const getfacl = sh`getfacl --absolute-names --numeric --omit-header --no-effective --`;
    const below = (kind: string, test: Command): Command =>
      sh`printf 'kind %s\n\n' ${kind} && find ${path} -mindepth 1 ${test} -exec ${getfacl} {} +`;
    const tree = isRecursive ? sh`${below("d", sh`-type d`)} && ${below("f", sh`! -type d ! -type l`)}` : sh`:`;
    return sh`if [ -d ${path} ]; then kind=d; else kind=f; fi
      { printf 'kind %s\n\n' $kind && ${getfacl} ${path} && ${tree} && echo end; } | awk ${DISTINCT} |
        awk '{ print; last = $2 } END { exit last != "end" }'`;
  },
  parse: (output): Acl[] =>
    linesOf(output)
      .slice(0, -1)
      .map((line) => {
        const [kind, ...entries] = line.split(" ");
        return {
          isDirectory: kind === "d",
          entries: new Map(entries.map((entry) => [entry.slice(0, -4), bitsOf(entry.slice(-3))])),
        };
      }),
});

export const setfacl = (options: readonly string[], paths: readonly string[], isRecursive: boolean): Command =>
  sh`setfacl ${isRecursive ? ["-R"] : []} ${options} -- ${paths}`;
