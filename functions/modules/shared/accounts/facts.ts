import { type Command, defineFact, type Fact, linesOf, sh } from "../../api.ts";

export interface User {
  name: string;
  passwd: string;
  uid: bigint;
  gid: bigint;
  gecos: string;
  home: string;
  shell: string;
}

export interface Group {
  name: string;
  passwd: string;
  gid: bigint;
  members: string[];
}

/** Prints all users or groups. BusyBox has no getent, and no accounts beyond those in the file. */
export const listing = (database: "passwd" | "group"): Command =>
  sh`if command -v getent >/dev/null; then getent ${database}; else cat ${`/etc/${database}`}; fi`;

const entriesOf = (output: Buffer, form: RegExp): string[][] =>
  linesOf(output)
    .filter((line) => form.test(line))
    .map((line) => line.split(":"));

export function userOf([
  name = "",
  passwd = "",
  uid = "",
  gid = "",
  gecos = "",
  home = "",
  shell = "",
]: string[]): User {
  return { name, passwd, uid: BigInt(uid), gid: BigInt(gid), gecos, home, shell };
}

export function groupOf([name = "", passwd = "", gid = "", members = ""]: string[]): Group {
  return { name, passwd, gid: BigInt(gid), members: members.split(",").filter(Boolean) };
}

/** Lists the users. A directory service may know some that it does not list: to ask for one by name, use `userFact`. */
export const allUsersFact = defineFact<User[]>({
  describe: () => "list the users",
  ask: () => listing("passwd"),
  parse: (output) => [entriesOf(output, /^[^:#]+:[^:]*:\d+:\d+:/).map(userOf)],
});

const defineLocalFact = (file: string): ((name: string) => Fact<string[] | undefined>) =>
  defineFact({
    describe: (name) => `look up ${name} in ${file}`,
    ask: () => sh`cat ${file}`,
    parse(output, names) {
      const entries = entriesOf(output, /^[^:#]+:[^:]*:\d+:/);
      return names.map((name) => entries.find(([named, , id]) => named === name || id === name));
    },
  });

/** The fields of an account in the host's own files, whatever a directory service says. */
export const localUserFact = defineLocalFact("/etc/passwd");
export const localGroupFact = defineLocalFact("/etc/group");

export const allGroupsFact = defineFact<Group[]>({
  describe: () => "list the groups",
  ask: () => listing("group"),
  parse: (output) => [entriesOf(output, /^[^:#]+:[^:]*:\d+:/).map(groupOf)],
});

/** The names of a user's groups, the primary one included, sorted. It is empty for a user that does not exist. */
export const membershipFact = defineFact<string[]>({
  describe: (name) => `list the groups of ${name}`,
  isTame: true,
  // For a user who shares a uid, GNU id adds the primary group of the first account that has it. That group is printed
  // after a colon, and dropped. Most often all the users exist under their own names, and one GNU id answers for all.
  ask: (names) => sh`set -- ${names}; IFS=${"\n"}
    if found=$(id -un -- "$@" 2>/dev/null) && [ "$found" = "$*" ]; then id -Gn -- "$@" 2>/dev/null; exit 0; fi
    for name; do
      first=$(id -un -- "$name"); stray=
      if [ -n "$first" ] && [ "$first" != "$name" ] && [ "$(id -g -- "$first")" != "$(id -g -- "$name")" ]; then
        stray=$(${listing("group")} | name=$name awk -F: -v gid="$(id -g -- "$first")" \
          '$3 == gid && !index("," $4 ",", "," ENVIRON["name"] ",") { print $1; exit }')
      fi
      printf '%s:%s\n' "$(id -Gn -- "$name")" "$stray"
    done 2>/dev/null`,
  parse: (output) =>
    linesOf(output).map((line) => {
      const [groups = "", stray] = line.split(":");
      return [...new Set(groups.split(" ").filter((group) => group && group !== stray))].toSorted();
    }),
});
