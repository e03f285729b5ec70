import { encrypt } from "unixcrypt";
import { defineFact, type FactReader, linesOf } from "../../engine/facts.ts";
import { sh } from "../../ssh/command.ts";
import { type Group, membershipFact, type User } from "../accounts/facts.ts";
import { groupByNameOrId, userNamed } from "../accounts/names.ts";
import { pathFact } from "../file/facts.ts";
import type { PresentArguments } from "./arguments.ts";

/** The argument, its field of the shadow file as Salt names it, and chage's flag. */
export const AGEING = [
  ["date", "lstchg", "-d"],
  ["mindays", "min", "-m"],
  ["maxdays", "max", "-M"],
  ["warndays", "warn", "-W"],
  ["inactdays", "inact", "-I"],
  ["expire", "expire", "-E"],
] as const;

export type Shadow = { passwd: string } & Record<(typeof AGEING)[number][1], bigint>;

/** Undefined for a user of a directory service, and for a login that may not read it. */
const shadowFact = defineFact<Shadow | undefined>({
  describe: (name) => `look up ${name}`,
  isTame: true,
  ask: (names) => sh`if [ -r /etc/shadow ]; then file=/etc/shadow; else file=/dev/null; fi
    names=${names.join(":")} awk -F: '!($1 in first) { first[$1] = $0 }
      END { count = split(ENVIRON["names"], asked, ":"); for (n = 1; n <= count; n++) print first[asked[n]] }' "$file"`,
  parse: (output) =>
    linesOf(output).map((line) => {
      const [, passwd, ...days] = line.split(":");
      const ageing = AGEING.map(([, name], index) => [
        name,
        /^\d+$/.test(days[index] ?? "") ? BigInt(days[index]!) : -1n,
      ]);
      return passwd === undefined ? undefined : ({ passwd, ...Object.fromEntries(ageing) } as Shadow);
    }),
});

export interface Account {
  user?: User;
  shadow?: Shadow;
  memberships: string[];
  /** Every group that the arguments or the memberships name, where it exists. */
  groups: Map<string, Group>;
  hasHome: boolean;
  /** What `password` comes to, once hashed. */
  hash?: string;
}

export async function readAccount(args: PresentArguments, host: FactReader): Promise<Account> {
  const { name, gid, groups = [], optional_groups: optional = [] } = args;
  const readGroups = async (names: string[]): Promise<[string, Group][]> => {
    const found = await Promise.all(names.map((group) => groupByNameOrId(group, host)));
    return names.flatMap((group, index) => (found[index] ? [[group, found[index]]] : []));
  };
  const [user, shadow, memberships, named] = await Promise.all([
    userNamed(name, host),
    host.read(shadowFact(name)),
    host.read(membershipFact(name)),
    readGroups([name, ...groups, ...optional, ...(gid === undefined ? [] : [gid])]),
  ]);
  const home = args.home ?? user?.home;
  const [held, atHome] = await Promise.all([
    readGroups(memberships),
    user && home ? host.read(pathFact(home)) : undefined,
  ]);
  return {
    user,
    shadow,
    memberships,
    groups: new Map([...named, ...held]),
    hasHome: atHome?.kind === "directory",
    hash: hashOf(args, shadow),
  };
}

/** With the salt that is already there, so that the same password gives the same hash. */
function hashOf(
  { password, hash_password: isPlain }: PresentArguments,
  shadow: Shadow | undefined,
): string | undefined {
  if (password === undefined || !isPlain) return password;
  return encrypt(password, /^!*(\$[56]\$(?:rounds=\d{1,6}\$)?[\w./]{1,16})\$/.exec(shadow?.passwd ?? "")?.[1]);
}
