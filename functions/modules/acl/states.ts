import {
  allOf,
  defineState,
  Dict,
  type FactReader,
  fail,
  listOf,
  type Plan,
  refusedAtApply,
  text,
  truthy,
  unchanged,
  type Value,
  z,
} from "../api.ts";
import { groupFact, pathFact, userFact } from "../shared/file/facts.ts";
import { planCommand } from "../shared/one-command.ts";
import {
  type Acl,
  aclName,
  aclsFact,
  aclType,
  bitsOf,
  effective,
  lettersOf,
  parseType,
  permissions,
  setfacl,
  tagOf,
} from "./entries.ts";

const path = text.pipe(z.string().startsWith("/", "must be an absolute path")).describe("The file or directory.");
const oneName = aclName.default("").describe("The user or group. The file's own when omitted.");
const names = listOf(aclName).default([]).describe("The users or groups.");
const recurse = truthy.default(false).describe("Everything below it too. Symlinks there are not followed.");
const force = truthy.default(false).describe("When a change is needed, first remove all other entries.");

const IN_ORDER = "Permissions are in the desired state";

interface Target {
  name: string;
  acl_type: string;
  recurse: boolean;
}

interface Found {
  /** The path, or where it leads if it is a symlink. */
  real: string;
  /** The ACLs that could have the entries, starting with the path's own. */
  acls: Acl[];
  /** The tag of each account that exists, by its name. */
  tags: Map<string, string>;
}

async function aclsOf(real: string, target: Target, host: FactReader): Promise<Acl[]> {
  const acls = await host.read(aclsFact([real, target.recurse]));
  return acls.filter(({ isDirectory }, index) => index === 0 || isDirectory || !parseType(target.acl_type).prefix);
}

async function probe(target: Target, accounts: readonly string[], host: FactReader): Promise<Found> {
  const at = await host.read(pathFact(target.name));
  if (at.kind === "absent") fail(`${target.name} does not exist`);
  const real = at.link?.target ?? target.name;
  const { kind } = parseType(target.acl_type);
  if ((kind === "mask" || kind === "other") && accounts.some(Boolean))
    fail(`An entry of the type ${kind} has no name.`);
  const tags = accounts.map(async (account): Promise<[string, string][]> => {
    const id = /^\d*$/.test(account)
      ? account
      : (await host.read((kind === "user" ? userFact : groupFact)(account)))?.[2];
    return id === undefined ? [] : [[account, tagOf(target.acl_type, id)]];
  });
  const [acls, ...known] = await Promise.all([aclsOf(real, target, host), ...tags]);
  return { real, acls, tags: new Map(known.flat()) };
}

function grants(acl: Acl, tag: string, perms: string): boolean {
  const isRunnable = acl.isDirectory || [...acl.entries.values()].some((bits) => bits & 1);
  const wanted = bitsOf(perms) | (perms.includes("X") && isRunnable ? 1 : 0);
  return acl.entries.get(tag) === wanted && effective(acl, tag) === wanted;
}

function planPresent(
  args: Target & { perms: string; force: boolean },
  accounts: string[],
  found: Found,
  isList: boolean,
): Plan {
  const { acl_type, perms } = args;
  const tags = [...found.tags.values()];
  const lacking = (acls: Acl[]): string[] => tags.filter((tag) => !acls.every((acl) => grants(acl, tag, perms)));
  const unknown = accounts.filter((account) => !found.tags.has(account));
  const wrong = lacking(found.acls);
  if (wrong.length === 0 && unknown.length === 0) return unchanged(IN_ORDER);

  const acl_name = accounts.join(", ");
  const old = wrong.map((tag) => effective(found.acls[0]!, tag)).find((bits) => bits !== undefined);
  const entry = (shown: Value): Dict => Dict.of({ acl_name, acl_type, perms: shown });
  // Salt gives the permissions as numbers when it updates a list.
  const updated = (bits: number): Dict =>
    isList
      ? Dict.of({ new: entry(BigInt(bitsOf(perms))), old: entry(String(bits)) })
      : Dict.of({ new: entry(perms), old: entry(lettersOf(bits)) });
  const failed = `Error updating permissions for ${acl_name}`;
  const modify = setfacl(["-m", tags.map((tag) => `${tag}:${perms || "-"}`).join(",")], [found.real], args.recurse);
  return refusedAtApply(
    unknown.length > 0 ? `${failed}: there is no ${parseType(acl_type).kind} ${unknown.join(", ")}` : "",
    planCommand(allOf(args.force ? [setfacl(["-b"], [found.real], args.recurse), modify] : [modify]), {
      preview:
        old === undefined
          ? `New permissions will be applied for ${acl_name}: ${perms}`
          : `Updated permissions will be applied for ${acl_name}: ${lettersOf(old)} -> ${perms}`,
      done: `${old === undefined ? "Applied new" : "Updated"} permissions for ${acl_name}`,
      failed,
      changes: old === undefined ? Dict.of({ new: entry(perms) }) : updated(old),
      previewsChanges: true,
      check: async (host) =>
        lacking(await aclsOf(found.real, args, host)).length > 0
          ? { result: false, comment: `${failed}: the entry was not kept` }
          : {},
    }),
  );
}

/** With `force`, an empty list means that nobody is to have an entry. */
function planEmptying({ recurse: isDeep }: Target, { acls, real }: Found): Plan {
  if (!acls.some(({ entries }) => [...entries.keys()].some((tag) => /:\d+$/.test(tag)))) return unchanged(IN_ORDER);
  return planCommand(setfacl(["-b"], [real], isDeep), {
    preview: "Removing all entries",
    done: "Removed all entries",
    failed: "Error removing permissions",
    changes: Dict.of({ new: Dict.of({ acl_name: "" }) }),
  });
}

function planAbsent(args: Target, found: Found): Plan {
  const heldIn = (acls: Acl[]): [string, string][] =>
    [...found.tags].filter(([, tag]) => acls.some(({ entries }) => entries.has(tag)));
  const held = heldIn(found.acls);
  if (held.length === 0) return unchanged(IN_ORDER);
  const failed = "Error removing permissions";
  return planCommand(setfacl(["-x", held.map(([, tag]) => tag).join(",")], [found.real], args.recurse), {
    preview: "Removing permissions",
    done: "Removed permissions",
    failed,
    changes: Dict.of({
      old: Dict.of({ acl_name: held.map(([account]) => account).join(", "), acl_type: args.acl_type }),
    }),
    check: async (host) =>
      heldIn(await aclsOf(found.real, args, host)).length > 0
        ? { result: false, comment: `${failed}: the ACL needs that entry` }
        : {},
  });
}

export const aclStates = [
  defineState("acl.present", {
    summary: "Gives a user or a group an entry in an ACL.",
    args: z.object({ name: path, acl_type: aclType, acl_name: oneName, perms: permissions, recurse, force }),
    probe: (args, host) => probe(args, [args.acl_name], host),
    plan: (args, found) => planPresent(args, [args.acl_name], found, false),
  }),
  defineState("acl.list_present", {
    summary: "Gives several users or groups the same entry in an ACL.",
    args: z.object({ name: path, acl_type: aclType, acl_names: names, perms: permissions, recurse, force }),
    probe: (args, host) => probe(args, args.acl_names, host),
    plan: (args, found) =>
      args.force && args.acl_names.length === 0
        ? planEmptying(args, found)
        : planPresent(args, args.acl_names, found, true),
  }),
  defineState("acl.absent", {
    summary: "Removes an entry from an ACL.",
    args: z.object({
      name: path,
      acl_type: aclType,
      acl_name: oneName,
      perms: permissions.describe("As in Salt, the entry is removed whatever it allows."),
      recurse,
    }),
    probe: (args, host) => probe(args, [args.acl_name], host),
    plan: planAbsent,
  }),
  defineState("acl.list_absent", {
    summary: "Removes several entries from an ACL.",
    args: z.object({ name: path, acl_type: aclType, acl_names: names, recurse }),
    probe: (args, host) => probe(args, args.acl_names, host),
    plan: planAbsent,
  }),
];
