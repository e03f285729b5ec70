import { isAbsolute } from "node:path/posix";
import {
  allOf,
  changing,
  type CommandResult,
  defineFunction,
  defineState,
  Dict,
  type ExecutionFunction,
  type FactReader,
  integer,
  named,
  octalMode,
  type Plan,
  proberOf,
  READS,
  reasonOf,
  refusal,
  refusedAtApply,
  sh,
  text,
  Tuple,
  unchanged,
  z,
} from "../api.ts";
import { exists, locate, type PathFact } from "../shared/file/facts.ts";
import { type Inode, inodeFact } from "./inode-fact.ts";
import {
  changesOf,
  correct,
  makeParents,
  missingAccounts,
  overlaid,
  ownerArguments,
  probeOwner,
  setAttributes,
  unmet,
  type Wanted,
} from "./permissions.ts";

const TYPES = {
  c: { kind: "char", noun: "Character device" },
  b: { kind: "block", noun: "Block device" },
  p: { kind: "pipe", noun: "Fifo pipe" },
} as const;

const args = z.object({
  name: text.describe("Where the node goes. Missing parents are created."),
  ntype: z.enum(["c", "b", "p"], "must be c, b or p").describe("c or b for a character or block device, p for a pipe."),
  major: integer.default(0).describe("The device's major number."),
  minor: integer.default(0).describe("Its minor number."),
  ...ownerArguments,
  mode: octalMode.default("0600").describe("Its permissions."),
});

interface Found {
  path: string;
  at: PathFact;
  node?: Inode;
}

async function nodeAt(written: string, host: FactReader): Promise<Found> {
  const { path, at } = await locate(written, host);
  return { path, at, node: at.kind === "absent" ? undefined : await host.read(inodeFact(at.link?.target ?? path)) };
}

export const mknod = defineState("file.mknod", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a device node or a named pipe in place.",
  args,
  probe: (given, host) => Promise.all([nodeAt(given.name, host), probeOwner(given, host)]),
  plan: (given, [found, owner]) => named(found.path, refusedAtApply(missingAccounts(owner), plan(given, found, owner))),
});

function plan({ ntype, major, minor, mode }: z.output<typeof args>, { path, at, node }: Found, owner: Wanted): Plan {
  const { kind, noun } = TYPES[ntype];
  const wanted = { ...owner, mode };
  const failure = (reply: CommandResult): { comment: string } => ({ comment: reasonOf(reply) });
  if (!isAbsolute(path)) return refusal(`Specified file ${path} is not an absolute path`);
  if (!exists(at)) {
    const numbers = ntype === "p" ? [] : [String(major), String(minor)];
    const create = sh`mknod -m 0 -- ${path} ${ntype} ${numbers}`;
    const changes = Dict.of({ new: `${noun} ${path} created.` });
    return changing({
      action: { run: allOf([makeParents(path, owner), create, setAttributes(path, overlaid({}, wanted))]) },
      preview: { comment: `${noun} ${path} is set to be created` },
      success: { comment: "", changes },
      failure,
    });
  }
  if (at.kind === "absent" || node?.kind !== kind)
    return refusal(`File ${path} exists and is not a ${noun.toLowerCase()}. Refusing to continue`);
  if (ntype !== "p" && (node.major !== major || node.minor !== minor)) {
    const numbers = `${node.major}/${node.minor}`;
    return refusal(`${noun} ${path} exists and has a different major/minor ${numbers}. Refusing to continue`);
  }
  const report = { comment: "", changes: changesOf(unmet(wanted, at)) };
  if (report.changes.size === 0) return unchanged(`${noun} ${path} is in the correct state`);
  return changing({ action: { run: correct(path, wanted, at) }, preview: report, success: report, failure });
}

const pathOnly = z.object({ name: text.describe("A path on the host.") });

function nodeTest(name: string, { kind, noun }: (typeof TYPES)[keyof typeof TYPES]): ExecutionFunction {
  return defineFunction(name, {
    ...READS,
    summary: `Tells whether a ${noun.toLowerCase()} is at a path.`,
    args: pathOnly,
    run: async (given, context) => (await nodeAt(given.name, proberOf(context))).node?.kind === kind,
  });
}

export const nodeFunctions = [
  nodeTest("file.is_chrdev", TYPES.c),
  nodeTest("file.is_blkdev", TYPES.b),
  nodeTest("file.is_fifo", TYPES.p),
  defineFunction("file.get_devmm", {
    ...READS,
    summary: "Gives a device's major and minor numbers, or zeros for anything else.",
    args: pathOnly,
    async run({ name }, context) {
      const { major = 0, minor = 0 } = (await nodeAt(name, proberOf(context))).node ?? {};
      return new Tuple([BigInt(major), BigInt(minor)]);
    },
  }),
];
