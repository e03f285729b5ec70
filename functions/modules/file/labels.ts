/** A file's `chattr` flags and its SELinux context: the `attrs` and `selinux` of `file.managed`, and their functions. */
import { escapeRegExp } from "es-toolkit";
import {
  type Action,
  ACTS,
  allOf,
  askHost,
  bindArguments,
  changing,
  type Command,
  defineFunction,
  Dict,
  type FactReader,
  fail,
  pathFact,
  type Plan,
  proberOf,
  READS,
  reasonOf,
  type Report,
  reporting,
  sh,
  str,
  text,
  truthy,
  z,
} from "../api.ts";
import { contextFact, flagsFact } from "./label-facts.ts";
import { labelArguments, type Labels } from "./managed-file.ts";
import { absolute, succeed } from "./write-functions.ts";

type Context = NonNullable<Labels["selinux"]>;

/** The parts of a context, in order, each with its name in reports and its option of chcon. */
const PARTS = [
  ["seuser", "User", "-u"],
  ["serole", "Role", "-r"],
  ["setype", "Type", "-t"],
  ["serange", "Range", "-l"],
] as const;

interface Correction {
  run: Command;
  changes: Dict;
}

/** The extent flag `e` cannot be taken away, so it is kept whether or not it is wanted. */
async function flagsCorrection(path: string, wanted: string, host: FactReader): Promise<Correction[]> {
  const old = await host.read(flagsFact(path));
  const added = wanted.split("").filter((flag) => !old.includes(flag));
  const removed = old.filter((flag) => flag !== "e" && !wanted.includes(flag));
  const words = [...removed.map((flag) => `-${flag}`), ...added.map((flag) => `+${flag}`)];
  const changes = Dict.of({ attrs: Dict.of({ old: old.join(""), new: wanted }) });
  return words.length > 0 ? [{ run: sh`chattr ${words} ${path}`, changes }] : [];
}

async function contextOf(path: string, host: FactReader): Promise<Context> {
  const context = (await host.read(contextFact(path))) ?? fail(`${path} has no SELinux context.`);
  const [seuser, serole, setype, ...range] = context.split(":");
  return { seuser, serole, setype, serange: range.join(":") };
}

/** Sets parts of a context. With `lastingType`, the policy gets a rule too, so that a relabelling does not undo it. */
function settingContext(path: string, wanted: Context, lastingType?: string): Command {
  const chcon = sh`chcon ${PARTS.flatMap(([key, , option]) => (wanted[key] ? [option, wanted[key]] : []))} -- ${path}`;
  if (!lastingType) return chcon;
  const { seuser, serange } = wanted;
  const rule = [
    "-t",
    lastingType,
    ...(seuser ? ["-s", seuser] : []),
    ...(serange ? ["-r", serange] : []),
    escapeRegExp(path),
  ];
  return sh`{ semanage fcontext -m ${rule} 2>/dev/null || semanage fcontext -a ${rule}; } && ${chcon}`;
}

async function contextCorrection(path: string, wanted: Context, host: FactReader): Promise<Correction[]> {
  const old = await contextOf(path, host);
  const differing = PARTS.filter(([key]) => wanted[key] && wanted[key] !== old[key]);
  const shown = (context: Context): string => differing.map(([key, name]) => `${name}: ${context[key]}`).join(" ");
  const changes = Dict.of({ selinux: Dict.of({ Old: shown(old), New: shown(wanted) }) });
  return differing.length > 0 ? [{ run: settingContext(path, wanted, wanted.setype ?? old.setype), changes }] : [];
}

/** Lifts the flags that forbid a change for as long as an action takes, and puts them back however it ends. */
function unlocked(action: Action, path: string, flags: readonly string[]): Action {
  const locks = flags.filter((flag) => flag === "i" || flag === "a").join("");
  if (!locks) return action;
  const run = sh`chattr ${`-${locks}`} ${path} || exit
    (${action.run}); code=$?; chattr ${`+${locks}`} ${path} && exit $code`;
  return { run, stdin: action.stdin };
}

/** Gives a wrapper for a file's plan, which corrects the labels once the file itself is right. */
export async function labelling(path: string, labels: Labels, host: FactReader): Promise<(plan: Plan) => Plan> {
  const { attrs, selinux } = labels;
  const isFile = async (reader: FactReader): Promise<boolean> => (await reader.read(pathFact(path))).kind === "file";
  const flagsNow = async (reader: FactReader): Promise<string[]> =>
    attrs !== undefined && (await isFile(reader)) ? reader.read(flagsFact(path)) : [];

  async function planAfter(report: Report, reader: FactReader): Promise<Plan> {
    if (report.result === false || !(await isFile(reader))) return reporting(report);
    const relabelling = selinux ? await contextCorrection(path, selinux, reader) : [];
    const flagging = attrs === undefined ? [] : await flagsCorrection(path, attrs, reader);
    if (relabelling.length + flagging.length === 0) return reporting(report);
    const flags = await flagsNow(reader);
    const steps = [
      ...relabelling.map(({ run }) => sh`(${unlocked({ run }, path, flags).run})`),
      ...flagging.map(({ run }) => run),
    ];
    const changes = new Dict([
      ...(report.changes ?? []),
      ...[...relabelling, ...flagging].flatMap((it) => [...it.changes]),
    ]);
    return changing({
      action: { run: allOf(steps) },
      preview: { comment: `The file ${path} is set to be changed`, changes },
      success: { comment: `File ${path} updated`, changes },
      failure: (reply) => ({ comment: `Could not label ${path}: ${reasonOf(reply)}`, changes: report.changes }),
    });
  }

  const flags = await flagsNow(host);
  return (plan) => ({
    ...plan,
    actions: plan.actions.map((action) => unlocked(action, path, flags)),
    preview: async (reader) => (await planAfter(await plan.preview(reader), reader)).preview(reader),
    next: async (replies, reader) => planAfter(await plan.conclude(replies, reader), reader),
  });
}

const path = text.describe("A path on the host.");
const part = (name: string): z.ZodType<string | undefined> =>
  text
    .nullish()
    .transform((given) => given || undefined)
    .describe(`The SELinux ${name}.`);

export const labelFunctions = [
  defineFunction("file.lsattr", {
    ...READS,
    runsNoCommand: false,
    summary: "Gives the chattr flags of a path, under that path.",
    args: z.object({ path }),
    run: async (given, context) => new Dict([[given.path, await askHost(context, flagsFact(given.path))]]),
  }),
  defineFunction("file.chattr", {
    ...ACTS,
    summary: "Adds or removes chattr flags. It takes paths, and the keywords operator (add or remove) and attributes.",
    args: z.object({}),
    takesExtra: { args: true, kwargs: true },
    async run(_given, context, { args, kwargs }) {
      const { operator, attributes } = bindArguments("file.chattr", { args: chattrKeywords }, [], kwargs).bound;
      const paths = await Promise.all(args.map(async (it) => (await absolute(str(it), context)).path));
      const run = sh`chattr ${(operator === "add" ? "+" : "-") + attributes} ${paths}`;
      return succeed(context, run, "Could not change the attributes");
    },
  }),
  defineFunction("file.get_selinux_context", {
    ...READS,
    runsNoCommand: false,
    summary: "Gives the SELinux context of a path, or a sentence that says it has none.",
    args: z.object({ path }),
    run: async (given, context) =>
      (await askHost(context, contextFact(given.path))) ??
      `No selinux context information is available for ${given.path}`,
  }),
  defineFunction("file.set_selinux_context", {
    ...ACTS,
    summary: "Sets parts of the SELinux context of a path, and gives the new context.",
    args: z.object({
      path,
      user: part("user"),
      role: part("role"),
      type: part("type"),
      range: part("range"),
      persist: truthy.default(false).describe("Also add a rule to the policy, with semanage."),
    }),
    async run({ user, role, type, range, persist, ...given }, context) {
      if (!(user ?? role ?? type ?? range)) return false;
      const file = (await absolute(given.path, context)).path;
      const lastingType = persist ? (type ?? (await contextOf(file, proberOf(context))).setype) : undefined;
      const run = settingContext(file, { seuser: user, serole: role, setype: type, serange: range }, lastingType);
      await succeed(context, run, `Could not label ${file}`);
      return (await askHost(context, contextFact(file))) ?? false;
    },
  }),
];

const chattrKeywords = z.object({
  operator: z.enum(["add", "remove"], "must be add or remove"),
  attributes: labelArguments.shape.attrs.unwrap(),
});
