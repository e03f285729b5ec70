import { encrypt } from "unixcrypt";
import { defineFact, type FactReader, linesOf, PATH_LIMITS, sh } from "../api.ts";
import { type Group, membershipFact, type User } from "../shared/accounts/facts.ts";
import { groupByNameOrId, userNamed } from "../shared/accounts/names.ts";
import { pathFact } from "../shared/file/facts.ts";
import type { PresentArguments } from "./arguments.ts";

/** Each setting of password ageing: its argument, its field of the shadow file as Salt names it, and chage's flag. */
export const AGEING = [
  ["date", "lstchg", "-d"],
  ["mindays", "min", "-m"],
  ["maxdays", "max", "-M"],
  ["warndays", "warn", "-W"],
  ["inactdays", "inact", "-I"],
  ["expire", "expire", "-E"],
] as const;

export type Shadow = { passwd: string } & Record<(typeof AGEING)[number][1], bigint>;

/** Reads a user's shadow entry. It is undefined for a user of a directory service, or if the login may not read it. */
export const shadowFact = defineFact<Shadow | undefined>({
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

/**
 * Whether a user's home exists. It finds the home itself, since asking for the path afterwards would cost a round trip.
 */
const hasHomeFact = defineFact<boolean>({
  describe: (name) => `look at the home of ${name}`,
  isTame: true,
  timeLimits: PATH_LIMITS,
  ask: (
    names,
  ) => sh`{ getent passwd -- ${names} 2>/dev/null || cat /etc/passwd; } | while IFS=: read -r name _ _ _ _ home _; do
      case ${`:${names.join(":")}:`} in *":$name:"*) [ ! -d "$home" ] || printf '%s\n' "$name" ;; esac
    done`,
  parse: (output, names) => names.map((name) => linesOf(output).includes(name)),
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
  const [user, shadow, memberships, named, hasHome] = await Promise.all([
    userNamed(name, host, args.local),
    host.read(shadowFact(name)),
    host.read(membershipFact(name)),
    readGroups([name, ...groups, ...optional, ...(gid === undefined ? [] : [gid])]),
    args.home ? host.read(pathFact(args.home)).then(({ kind }) => kind === "directory") : host.read(hasHomeFact(name)),
  ]);
  const held = await readGroups(memberships);
  return {
    user,
    shadow,
    memberships,
    groups: new Map([...named, ...held]),
    hasHome: user !== undefined && hasHome,
    hash: hashOf(args, shadow),
  };
}

/** Hashes a plain password with the salt that is already there, so that the same password gives the same hash. */
function hashOf(
  { password, hash_password: isPlain }: PresentArguments,
  shadow: Shadow | undefined,
): string | undefined {
  if (password === undefined || !isPlain) return password;
  return encrypt(password, /^!*(\$[56]\$(?:rounds=\d{1,6}\$)?[\w./]{1,16})\$/.exec(shadow?.passwd ?? "")?.[1]);
}
