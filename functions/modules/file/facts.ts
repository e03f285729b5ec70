import { defineFact, type FactReader, linesOf } from "../../engine/facts.ts";
import { type Command, sh } from "../../ssh/command.ts";

export interface Attributes {
  uid: number;
  gid: number;
  /** Four octal digits. A symlink has none. */
  mode?: string;
}

/** What is at a path, through any symlinks. A dangling symlink is absent, with a `link`. */
export type PathFact = ({ kind: "absent" } | ({ kind: "file" | "directory" | "other" } & Required<Attributes>)) & {
  link?: Attributes & { target: string };
};

/** Leaves in "$@" only the paths that pass a test, so that one process can be given them all. */
const keeping = (test: Command): Command => sh`for path; do shift; if ${test}; then set -- "$@" "$path"; fi; done`;

export const pathFact = defineFact<PathFact>({
  describe: (path) => `look at ${path}`,
  ask: (paths) => sh`set -- ${paths}
    for path; do
      if [ -f "$path" ]; then printf file; elif [ -d "$path" ]; then printf directory
      elif [ -e "$path" ]; then printf other; else printf absent; fi
      if [ -L "$path" ]; then printf ' '; stat -c '%u %g' -- "$path"; readlink -f -- "$path"; fi
      printf '\0'
    done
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
});

/** The SHA-256 of a regular file, and undefined for anything else. */
export const digestFact = defineFact<string | undefined>({
  describe: (path) => `read ${path}`,
  ask: (paths) => sh`set -- ${paths}
    ${keeping(sh`[ -f "$path" ] && printf y || ! printf n`)}
    echo; [ $# = 0 ] || sha256sum -- "$@"`,
  parse(output) {
    const [flags = "", ...lines] = linesOf(output);
    const digests = lines.flatMap((line) => /^\\?([\da-f]{64}) /.exec(line)?.[1] ?? []).toReversed();
    if (digests.length !== flags.replaceAll("n", "").length) return [];
    return flags.split("").map((flag) => (flag === "y" ? digests.pop() : undefined));
  },
});

/** Larger files are replaced without a diff. */
export const MAX_DIFF_BYTES = 1024 * 1024;

/** The start of a file: a byte more than a diff is made of. */
export const headFact = defineFact<Buffer>({
  describe: (path) => `read ${path}`,
  ask: (paths) => sh`for path in ${paths}; do
      [ -r "$path" ] || exit; head -c ${String(MAX_DIFF_BYTES + 1)} -- "$path" | base64; printf ,
    done`,
  parse: (output) =>
    output
      .toString()
      .split(",")
      .slice(0, -1)
      .map((encoded) => Buffer.from(encoded, "base64")),
});

/** The id of an account, or undefined if there is none. */
function defineIdFact(database: "passwd" | "group"): ReturnType<typeof defineFact<number | undefined>> {
  return defineFact({
    describe: (name) => `look up ${name}`,
    ask: (names) => sh`for name in ${names}; do getent -- ${database} "$name" || echo; done`,
    parse: (output) => linesOf(output).map((line) => (line ? Number(line.split(":")[2]) : undefined)),
  });
}

export const userIdFact = defineIdFact("passwd");
export const groupIdFact = defineIdFact("group");

export interface Creator {
  uid: number;
  gid: number;
  umask: string;
}

/** Who new files belong to, and the umask that they get. */
export const creatorFact = defineFact<Creator>({
  describe: () => "learn who is logged in",
  ask: () => sh`id -u; id -g; umask`,
  parse(output) {
    const [uid, gid, umask] = linesOf(output);
    return umask === undefined ? [] : [{ uid: Number(uid), gid: Number(gid), umask }];
  },
});

const homeFact = defineFact<string>({
  describe: (user) => `find the home of ${user || "the login"}`,
  ask: (users) => sh`for user in ${users}; do
      if [ -z "$user" ]; then printf '%s\n' "$HOME"; else getent -- passwd "$user" | cut -d: -f6 | grep . || echo; fi
    done`,
  parse: linesOf,
});

/** Replaces a leading `~` or `~user`, where there is such a home. */
export async function expandHome(path: string, host: FactReader): Promise<string> {
  const [, user, rest = ""] = /^~([^/]*)(.*)$/s.exec(path) ?? [];
  const home = user === undefined ? "" : await host.read(homeFact(user));
  return home ? home.replace(/\/$/, "") + rest || "/" : path;
}
