import {
  ACTS,
  bindArguments,
  type CallContext,
  defineFunction,
  Dict,
  type Extras,
  fail,
  READS,
  runNow,
  sh,
  str,
  truthy,
  z,
} from "../api.ts";
import { unescaped } from "../mount/facts.ts";
import { aclName, aclType, bitsOf, permissions, setfacl, tagOf } from "./entries.ts";

const takesExtra = { args: true, kwargs: true } as const;
const FILES = "The files follow as further arguments, and recursive=True takes in what is below them.";
const entry = { acl_type: aclType, acl_name: aclName.default("").describe("The user or group.") };

/** A failure is always an error here, so `raise_err` has nothing to choose. */
const keywords = z.object({ recursive: truthy.default(false), raise_err: truthy.default(true) });

function filesIn(name: string, { args, kwargs }: Extras): [paths: string[], isRecursive: boolean] {
  if (args.length === 0) fail("You need to specify at least one file or directory to work with!");
  return [args.map(str), bindArguments(name, { args: keywords }, [], kwargs).bound.recursive];
}

async function change(name: string, options: string[], extras: Extras, context: CallContext): Promise<true> {
  await runNow(setfacl(options, ...filesIn(name, extras)), context);
  return true;
}

/** Parses what getfacl prints for one file. As in Salt, an entry shows what it allows after the mask. */
function describeFile(block: string): [path: string, acl: Dict] {
  const header = Array.from(
    block.matchAll(/^# (\w+): (.*)$/gm),
    ([, key, value]) => [key!, unescaped(value!)] as const,
  );
  const comment = new Map(header);
  const acl = Dict.of({ comment: new Dict(header), user: [], group: [] });
  for (const [index, flag] of ["suid", "sgid", "sticky"].entries()) {
    if (/[st]/.test(comment.get("flags")?.[index] ?? "")) acl.set(flag, true);
  }
  for (const [, isDefault, kind, name, letters] of block.matchAll(/^(default:)?(\w+):([^:\n]*):.*?([rwx-]{3})$/gm)) {
    if (isDefault && !acl.has("defaults")) acl.set("defaults", new Dict());
    const lists = isDefault ? (acl.get("defaults") as Dict) : acl;
    const [read, write, execute] = ["r", "w", "x"].map((letter) => letters!.includes(letter));
    const allowed = Dict.of({ permissions: Dict.of({ read, write, execute }), octal: BigInt(bitsOf(letters!)) });
    const account = unescaped(name!) || (comment.get(kind === "user" ? "owner" : kind!) ?? "");
    lists.set(kind!, [...((lists.get(kind!) as Dict[] | undefined) ?? []), new Dict([[account, allowed]])]);
  }
  return [comment.get("file")!, acl];
}

export const aclFunctions = [
  defineFunction("acl.getfacl", {
    ...READS,
    summary: `The ACL of each file. ${FILES}`,
    args: z.object({}),
    takesExtra,
    async run(_args, context, extras) {
      const [paths, isRecursive] = filesIn("acl.getfacl", extras);
      const listing = await runNow(sh`getfacl --absolute-names ${isRecursive ? ["-R"] : []} -- ${paths}`, context);
      return new Dict(listing.split("\n\n").filter(Boolean).map(describeFile));
    },
  }),
  defineFunction("acl.modfacl", {
    ...ACTS,
    summary: `Adds or changes an entry. ${FILES}`,
    args: z.object({ ...entry, perms: permissions }),
    takesExtra,
    run: ({ acl_type, acl_name, perms }, context, extras) =>
      change("acl.modfacl", ["-m", `${tagOf(acl_type, acl_name)}:${perms || "-"}`], extras, context),
  }),
  defineFunction("acl.delfacl", {
    ...ACTS,
    summary: `Removes an entry. ${FILES}`,
    args: z.object(entry),
    takesExtra,
    run: ({ acl_type, acl_name }, context, extras) =>
      change("acl.delfacl", ["-x", tagOf(acl_type, acl_name)], extras, context),
  }),
  defineFunction("acl.wipefacls", {
    ...ACTS,
    summary: `Removes all entries beyond the file's mode. ${FILES}`,
    args: z.object({}),
    takesExtra,
    run: (_args, context, extras) => change("acl.wipefacls", ["-b"], extras, context),
  }),
];
