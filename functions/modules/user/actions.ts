import { type Action, allOf, type Command, sh, str } from "../api.ts";
import { makeParents } from "../file/permissions.ts";
import type { User } from "../shared/accounts/facts.ts";
import { libuserTool, shadowTool } from "../shared/accounts/names.ts";
import { type Account, AGEING } from "./account.ts";
import type { PresentArguments } from "./arguments.ts";
import {
  DETAILS,
  type Differences,
  gecosFields,
  listedGroups,
  primaryGroupOf,
  shadowDifferences,
} from "./differences.ts";

const option = (flag: string, value: string | bigint | undefined): string[] =>
  value === undefined ? [] : [flag, String(value)];
const when = (condition: unknown, ...words: string[]): string[] => (condition ? words : []);

function gecosOf(args: PresentArguments, current: string): string {
  return DETAILS.map((name, index) => args[name] ?? gecosFields(current)[index])
    .join(",")
    .replace(/,+$/, "");
}

export function creation(args: PresentArguments, account: Account): Action[] {
  const { name } = args;
  const groups = listedGroups(args, account);
  // useradd refuses to make a group of the user's name when there is one already.
  const primary =
    primaryGroupOf(args, account) ?? (groups.includes(name) && args.usergroup !== false ? name : undefined);
  // As in Salt, the primary group lists the user as a member only when there are other groups too.
  const idOf = (group = ""): bigint | undefined => account.groups.get(group)?.gid;
  const hasFurtherGroups = groups.some((group) => idOf(group) !== idOf(primary));
  const further = when(hasFurtherGroups, "-G", groups.join(","));
  const common = [
    ...option("-s", args.shell),
    ...option("-u", args.uid),
    ...option("-g", primary),
    ...option("-d", args.home),
    ...when(!args.createhome, "-M"),
    ...when(args.system, "-r"),
  ];
  const details = option("-c", gecosOf(args, "") || undefined);
  const words = [
    ...common,
    ...when(primary === undefined && args.usergroup, "-U"),
    ...when(args.usergroup === false, "-N"),
    ...when(args.createhome, "-m"),
    ...when(args.nologinit, "-l"),
    ...when(!args.unique && args.uid !== undefined, "-o"),
    ...further,
    ...details,
  ];
  const making = args.local
    ? [
        libuserTool("luseradd", [...common, ...when(args.usergroup === false, "-n"), ...details, name]),
        ...(hasFurtherGroups ? [shadowTool("usermod", [...further, name])] : []),
      ]
    : [shadowTool("useradd", [...words, name])];
  return [...making.map((run) => ({ run })), ...shadowChanges(name, shadowDifferences(args, { hash: account.hash }))];
}

export function changes(args: PresentArguments, user: User, differences: Differences): Action[] {
  const { name } = args;
  const changed = (key: string): string | undefined =>
    differences.has(key)
      ? [differences.get(key)!]
          .flat()
          .map((item) => str(item))
          .join(",")
      : undefined;
  const words = [
    ...option("-u", changed("uid")),
    ...when(differences.has("uid") && !args.unique, "-o"),
    ...option("-g", changed("gid")),
    ...option("-G", changed("groups")),
    ...option("-d", changed("home")),
    ...option("-s", changed("shell")),
    ...when(
      DETAILS.some((detail) => differences.has(detail)),
      "-c",
      gecosOf(args, user.gecos),
    ),
  ];
  const home = changed("homeDoesNotExist");
  return [
    ...(words.length > 0 ? [{ run: shadowTool("usermod", [...words, name]) }] : []),
    ...(home === undefined ? [] : [{ run: makeHome(name, home) }]),
    ...shadowChanges(name, differences),
  ];
}

/**
 * Makes a missing home. mkdir fails if the path has appeared meanwhile, or leads through `..` to an existing directory.
 */
const makeHome = (name: string, home: string): Command =>
  allOf([
    makeParents(home, {}),
    sh`mkdir -m 755 -- ${home} && chown -h -- "$(id -u ${name}):$(id -g ${name})" ${home}`,
  ]);

/**
 * Sets the password, its ageing and its lock, in that order: setting a password also sets the date of the last change,
 * and lifts a lock.
 */
function shadowChanges(name: string, differences: Differences): Action[] {
  const hash = differences.has("empty_password") ? "" : differences.get("passwd");
  const ageing = AGEING.flatMap(([key, , flag]) => option(flag, differences.get(key) as bigint | undefined));
  const lock = differences.get("password_lock");
  return [
    ...(hash === undefined
      ? []
      : [{ run: shadowTool("chpasswd", ["-e"]), stdin: Buffer.from(`${name}:${str(hash)}\n`) }]),
    ...(ageing.length > 0 ? [{ run: shadowTool("chage", [...ageing, name]) }] : []),
    ...(lock === undefined ? [] : [{ run: shadowTool("usermod", [lock ? "-L" : "-U", name]) }]),
  ];
}
