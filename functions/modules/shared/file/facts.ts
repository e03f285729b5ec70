import { dirname, isAbsolute } from "node:path/posix";
import { partition } from "es-toolkit";
import { CONFIRM_ABSENCE } from "../../../engine/absence.ts";
import { CONTENT_LIMITS, type Fact, type FactKind, type FactReader, PATH_LIMITS } from "../../../engine/fact.ts";
import { defineFact, linesOf, partsOf } from "../../../engine/facts.ts";
import { allOf, type Command, sh } from "../../../ssh/command.ts";

export interface Attributes {
  uid: number;
  gid: number;
  /** Four octal digits. A symlink has none. */
  mode?: string;
}

/**
 * What is at a path, through any symlinks. A dangling symlink is absent, with a `link`. A path that the login may not
 * reach is an error.
 */
export type PathFact = ({ kind: "absent" } | ({ kind: "file" | "directory" | "other" } & Required<Attributes>)) & {
  link?: Attributes & { target: string };
};

/** Whether anything at all is there, be it only a dangling symlink. */
export const exists = (at: PathFact): boolean => at.kind !== "absent" || at.link !== undefined;

/** Leaves in "$@" only the paths that pass a test, so that one process can be given them all. */
const keeping = (test: Command): Command => sh`for path; do shift; if ${test}; then set -- "$@" "$path"; fi; done`;

/**
 * Prints where a path leads, through its symlinks, and fails if they go round in a loop or a directory is missing.
 * GNU's `readlink -f` never ends on a link that points below itself, so the kernel is asked first.
 */
export const realPathOf = (path: Command): Command =>
  sh`{ [ -e ${path} ] || LC_ALL=C stat -L -- ${path} 2>&1 | grep -q ': No such file[^/]*$'; } && readlink -f -- ${path}`;

export const pathFact = defineFact<PathFact>({
  describe: (path) => `look at ${path}`,
  isTame: true,
  timeLimits: PATH_LIMITS,
  // Output is gathered before it is printed, here and below, because each write would travel as a packet of its own.
  ask: (paths) => sh`set -- ${paths}; said=
    for path; do
      if [ -f "$path" ]; then kind=file; elif [ -d "$path" ]; then kind=directory
      elif [ -e "$path" ]; then kind=other; else kind=absent; ${CONFIRM_ABSENCE}; fi
      said=$said$kind
      if [ -L "$path" ]; then printf "$said "; said=; stat -c '%u %g' -- "$path"; ${realPathOf(sh`"$path"`)}; fi
      said=$said'\0'
    done
    printf "$said"
    ${keeping(sh`[ -e "$path" ]`)}
    [ $# = 0 ] || stat -L -c '%u %g %a' -- "$@"`,
  parse(output) {
    const entries = output.toString().split("\0");
    const stats = linesOf(entries.pop() ?? "").toReversed();
    if (stats.length !== entries.filter((entry) => !entry.startsWith("absent")).length) return [];
    return entries.map((entry) => {
      const [, kind, linkUid, linkGid, target = ""] = /^(\w+)(?: (\d+) (\d+)\n(.*?)\n?)?$/s.exec(entry) ?? [];
      const link = linkUid === undefined ? undefined : { uid: Number(linkUid), gid: Number(linkGid), target };
      if (kind === "absent") return { kind, link };
      const [uid, gid, mode = ""] = stats.pop()?.split(" ") ?? [];
      const known = kind === "file" || kind === "directory" ? kind : "other";
      return { kind: known, uid: Number(uid), gid: Number(gid), mode: mode.padStart(4, "0"), link };
    });
  },
  holds: (found) =>
    found.every(([path, at]) => isAbsolute(path) && at.link?.target !== "") ? stillAre(found) : undefined,
});

const TESTS = {
  file: (path: string) => sh`[ -f ${path} ]`,
  directory: (path: string) => sh`[ -d ${path} ]`,
  other: (path: string) => sh`[ -e ${path} ] && [ ! -f ${path} ] && [ ! -d ${path} ]`,
  absent: (path: string) => sh`[ ! -e ${path} ]`,
};

/** Tests that paths are as they were found. For those that are absent it starts no process. */
function stillAre(found: readonly (readonly [string, PathFact])[]): Command {
  const tests = found.flatMap(([path, { kind, link }]) => [
    TESTS[kind](path),
    link
      ? sh`[ -L ${path} ] && [ "$(stat -c '%u %g' -- ${path}; ${realPathOf(sh`${path}`)}; echo .)" = ${`${link.uid} ${link.gid}\n${link.target}\n.`} ]`
      : sh`[ ! -L ${path} ]`,
  ]);
  const present = found.flatMap(([path, at]) => (at.kind === "absent" ? [] : [{ path, ...at }]));
  const attributes = present.map(({ uid, gid, mode }) => `${uid} ${gid} ${Number(mode)}`).join("\n");
  const stat = sh`[ "$(stat -L -c '%u %g %a' -- ${present.map(({ path }) => path)})" = ${attributes} ]`;
  return allOf(present.length > 0 ? [...tests, stat] : tests);
}

/**
 * What is at a path's parent, for a plan that asks only whether that is a directory. If the plan makes missing parents,
 * it stays right when somebody else has made them.
 */
export function parentFact(path: string, makesParents = false): Fact<PathFact> {
  const parent = dirname(path);
  const holds = ({ kind }: PathFact): Command =>
    kind === "directory" ? sh`[ -d ${parent} ]` : makesParents ? sh`:` : sh`[ ! -d ${parent} ]`;
  return { ...pathFact(parent), holds: isAbsolute(parent) ? holds : undefined };
}

/** The SHA-256 of a regular file, and undefined for anything else. */
export const digestFact = defineFact<string | undefined>({
  describe: (path) => `read ${path}`,
  isTame: true,
  timeLimits: CONTENT_LIMITS,
  ask: (paths) => sh`set -- ${paths}; flags=
    ${keeping(sh`[ -f "$path" ] && flags=$flags'y' || ! flags=$flags'n'`)}
    echo "$flags"; [ $# = 0 ] || sha256sum -- "$@"`,
  parse(output) {
    const [flags = "", ...lines] = linesOf(output);
    const digests = lines.flatMap((line) => /^\\?([\da-f]{64}) /.exec(line)?.[1] ?? []).toReversed();
    if (digests.length !== flags.replaceAll("n", "").length) return [];
    return flags.split("").map((flag) => (flag === "y" ? digests.pop() : undefined));
  },
  holds(found) {
    // sha256sum escapes a name that has a backslash or a line break in it.
    if (!found.every(([path]) => /^\/[^\\\n\r]*$/.test(path))) return undefined;
    const [files, others] = partition(found, ([, digest]) => digest !== undefined);
    const tests = [...files.map(([path]) => sh`[ -f ${path} ]`), ...others.map(([path]) => sh`[ ! -f ${path} ]`)];
    const lines = files.map(([path, digest]) => `${digest}  ${path}`).join("\n");
    const sum = sh`[ "$(sha256sum -- ${files.map(([path]) => path)})" = ${lines} ]`;
    return allOf(files.length > 0 ? [...tests, sum] : tests);
  },
});

/** Larger files are replaced without a diff. */
export const MAX_DIFF_BYTES = 1024 * 1024;

/** The start of a file: a byte more than a diff is made of. */
export const headFact = defineFact<Buffer>({
  describe: (path) => `read ${path}`,
  timeLimits: CONTENT_LIMITS,
  // No recheck is needed, because this is read only for a file whose digest is known.
  skipsRecheck: true,
  isNeverOutdated: true,
  // Small files are read by one process, and told apart by their sizes. If those do not add up, each is asked for alone.
  ask: (paths) => sh`set -- ${paths}; sizes=
    [ $# = 1 ] || sizes=$(stat -L -c %s -- "$@") || exit
    for size in $sizes; do [ $size -le ${String(MAX_DIFF_BYTES)} ] || sizes=; done
    echo $sizes; [ -z "$sizes" ] || exec cat -- "$@"
    for path; do [ -r "$path" ] || exit; head -c ${String(MAX_DIFF_BYTES + 1)} -- "$path" | base64; printf ,; done`,
  parse(output) {
    let end = output.indexOf("\n") + 1;
    if (end === 1) return partsOf(output, ",").map((encoded) => Buffer.from(encoded, "base64"));
    const sizes = output.toString("latin1", 0, end).split(" ").map(Number);
    const files = sizes.map((size) => output.subarray(end, (end += size)));
    return end === output.length ? files : [];
  },
});

/** Stands in for a name that getent would take for an option. */
const NO_SUCH_NAME = ":";

/** Defines the fact that gives the fields of an account's entry, or undefined if there is none. */
function accountsIn(database: "passwd" | "group"): FactKind<string[] | undefined> {
  return {
    describe: (name) => `look up ${name}`,
    isTame: true,
    storedIn: [database, "nsswitch.conf"],
    // One getent answers for all the names, unless it leaves some out. BusyBox has no getent, and no accounts beyond
    // those in the file.
    ask: (names) => sh`set -- ${names.map((name) => (name.startsWith("-") ? NO_SUCH_NAME : name))}
      if ! command -v getent >/dev/null; then
        for name; do
          name=$name awk -F: '$1 == ENVIRON["name"] || $3 == ENVIRON["name"] { found = $0; exit } END { print found }' ${`/etc/${database}`}
        done
      elif all=$(getent ${database} "$@"); then printf '%s\n' "$all"
      else for name; do getent ${database} "$name" || echo; done; fi`,
    parse: (output) => linesOf(output).map((line) => (line ? line.split(":") : undefined)),
  };
}

export const userFact = defineFact(accountsIn("passwd"));
export const groupFact = defineFact(accountsIn("group"));

export interface Creator {
  uid: number;
  gid: number;
  umask: string;
  home: string;
}

/** Who new files belong to, and the umask that they get. */
export const creatorFact = defineFact<Creator>({
  describe: () => "learn who is logged in",
  skipsRecheck: true,
  isNeverOutdated: true,
  isTame: true,
  ask: () => sh`LC_ALL=C id; umask; printf '%s\n' "$HOME"`,
  parse(output) {
    const [identity = "", umask = "", home] = linesOf(output);
    const [, uid, gid] = /^uid=(\d+).*? gid=(\d+)/.exec(identity) ?? [];
    return home === undefined || uid === undefined ? [] : [{ uid: Number(uid), gid: Number(gid), umask, home }];
  },
});

/** Replaces a leading `~` or `~user`, where there is such a home. */
export async function expandHome(path: string, host: FactReader): Promise<string> {
  const [, user, rest = ""] = /^~([^/]*)(.*)$/s.exec(path) ?? [];
  if (user === undefined) return path;
  const home = user ? (await host.read(userFact(user)))?.[5] : (await host.read(creatorFact())).home;
  return home ? home.replace(/\/$/, "") + rest || "/" : path;
}

/** Expands a path's `~`, and looks at what is there. */
export async function locate(written: string, host: FactReader): Promise<{ path: string; at: PathFact }> {
  const path = await expandHome(written, host);
  return { path, at: await host.read(pathFact(path)) };
}
