import { dirname, isAbsolute } from "node:path/posix";
import {
  ACTS_WITHOUT_COMMANDS,
  allOf,
  changing,
  defineFunction,
  defineState,
  Dict,
  named,
  octalMode,
  pathFact,
  type Plan,
  proberOf,
  READS,
  reasonOf,
  refusal,
  refusedAtApply,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { expandHome, type PathFact } from "../shared/file/facts.ts";
import { type Inode, inodeFact } from "./inode-fact.ts";
import { makeParents, missingAccounts, ownerArguments, probeOwner, type Wanted } from "./permissions.ts";
import { putInPlace } from "./removal.ts";
import { absolute, succeed } from "./write-functions.ts";

const args = z.object({
  name: text.describe("Where the hard link goes."),
  target: text.describe("The file that it is another name for."),
  force: truthy.default(false).describe("Replace a file that has no other name."),
  makedirs: truthy.default(false).describe("Create missing parents."),
  ...ownerArguments,
  user: ownerArguments.user.describe("The owner of those parents. The file keeps its own."),
  group: ownerArguments.group.describe("Their group."),
  dir_mode: octalMode.optional().describe("Their mode."),
});
type Arguments = z.output<typeof args>;

interface Found {
  path: string;
  at: PathFact;
  parent: PathFact;
  link?: Inode;
  target?: Inode;
  owner: Wanted;
}

export const hardlink = defineState("file.hardlink", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a hard link in place.",
  args,
  async probe(given, host): Promise<Found> {
    const path = await expandHome(given.name, host);
    const [at, parent, link, target, owner] = await Promise.all([
      host.read(pathFact(path)),
      host.read(pathFact(dirname(path))),
      host.read(inodeFact(path)),
      host.read(inodeFact(given.target)),
      probeOwner(given, host),
    ]);
    return { path, at, parent, link, target, owner };
  },
  plan: (given, found) => named(found.path, refusedAtApply(missingAccounts(found.owner), plan(given, found))),
});

function plan(given: Arguments, { path, at, parent, link, target, owner }: Found): Plan {
  if (!isAbsolute(path)) return refusal(`Specified file ${path} is not an absolute path`);
  if (!isAbsolute(given.target)) return refusal(`Specified target ${given.target} is not an absolute path`);
  if (at.kind === "directory") return refusal(`Unable to hard link to directory ${path}`);
  if (target?.kind === "dir") return refusal(`Unable to hard link from directory ${given.target}`);
  if (!target) return refusal(`Target ${given.target} for hard link does not exist`);
  if (link?.identity === target.identity)
    return unchanged(`Target of hard link ${path} is already pointing to ${given.target}`);
  const isOnlyName = link?.links === 1;
  if (isOnlyName && !given.force) return refusal(`File exists where the hard link ${path} should be`);

  const lacksParent = parent.kind !== "directory";
  const parents = lacksParent ? [makeParents(path, { ...owner, mode: given.dir_mode })] : [];
  const linking = putInPlace(path, (draft) => sh`ln -- ${given.target} ${draft}`);
  const arrow = `hard link ${path} -> ${given.target}`;
  const creation = changing({
    action: { run: allOf([...parents, linking]) },
    preview: link
      ? {
          comment: `Link ${path} target is set to be changed to ${given.target}`,
          changes: isOnlyName ? undefined : Dict.of({ change: path }),
        }
      : { comment: `Hard link ${path} to ${given.target} is set for creation`, changes: Dict.of({ new: path }) },
    success: {
      comment: link && !isOnlyName ? `Set target of ${arrow}` : `Created new ${arrow}`,
      changes: Dict.of({ forced: isOnlyName ? "File for hard link was forcibly replaced" : undefined, new: path }),
    },
    failure: (reply) => ({ comment: `Unable to create new ${arrow}: ${reasonOf(reply)}` }),
  });
  const absentParent = `Directory ${dirname(path)} for hard link is not present`;
  return refusedAtApply(lacksParent && !given.makedirs ? absentParent : "", creation);
}

export const hardlinkFunctions = [
  defineFunction("file.link", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Creates a hard link.",
    args: z.object({ src: args.shape.target, path: args.shape.name }),
    async run({ src, path }, context) {
      const [from, to] = await Promise.all([absolute(src, context), absolute(path, context)]);
      return succeed(context, sh`ln -T -- ${from.path} ${to.path}`, `Could not create '${to.path}'`);
    },
  }),
  defineFunction("file.is_hardlink", {
    ...READS,
    summary: "Tells whether what is at a path has another name too.",
    args: z.object({ path: text.describe("A path on the host.") }),
    async run({ path }, context) {
      const host = proberOf(context);
      return ((await host.read(inodeFact(await expandHome(path, host))))?.links ?? 0) > 1;
    },
  }),
];
