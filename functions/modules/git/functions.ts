import {
  ACTS,
  type CallContext,
  type Command,
  defineFunction,
  Dict,
  type ExecutionFunction,
  fail,
  linesOf,
  listOf,
  sh,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import { when } from "../pkg/tools.ts";
import { splitWords } from "../shared/words.ts";
import { absolutePath, type Access, accessArguments, type Runner, runnerArguments, word } from "./arguments.ts";
import { addressOf, refsIn, scriptFor } from "./checkout.ts";
import { initArguments, initFlags } from "./present.ts";

const words = z.union([text.transform(splitWords), listOf(text)], "must be text or a list").default([]);
const cwd = absolutePath.describe("The repository.");
const options = {
  opts: words.describe("Further words for the command."),
  git_opts: words.describe("Further words for git itself."),
};
const { user, ...running } = runnerArguments.shape;
const runner = {
  user,
  ignore_retcode: truthy.optional().describe("Accepted. As in Salt, a command that fails is an error all the same."),
  ...running,
};
const { identity, https_user: httpsUser, https_pass: httpsPass } = accessArguments.shape;
const login = { identity, https_user: httpsUser, https_pass: httpsPass };
const rev = word.default("HEAD").describe("The revision.");

type Given = Runner & Partial<Access> & { cwd?: string | null; git_opts?: string[] };

interface Spec<Shape extends z.ZodRawShape> {
  summary: string;
  reads?: true;
  args: Shape;
  /** The words after `git`. */
  command(args: z.output<z.ZodObject<Shape>>): Command;
  /** How git is run, if the arguments do not say so themselves. */
  access?(args: z.output<z.ZodObject<Shape>>): Given;
  /** Makes the value from the output. It is the output itself when omitted. */
  pick?(output: string, args: z.output<z.ZodObject<Shape>>): Value;
}

async function runGit(command: Command, given: Given, reads: boolean, context: CallContext): Promise<string> {
  const script = scriptFor(
    { name: "", identity: [], ...given },
    sh`cd ${given.cwd ?? "/"} && git ${given.git_opts ?? []} ${command}`,
  );
  const { retcode, stdout, stderr } = await (reads ? script.ask(context) : script.run(context));
  return retcode === 0n ? stdout.trimEnd() : fail(`git failed: ${(stderr || stdout).trim()}`);
}

function defineGit<Shape extends z.ZodRawShape>(name: string, spec: Spec<Shape>): ExecutionFunction {
  return defineFunction(`git.${name}`, {
    ...ACTS,
    effect: spec.reads ? "reads" : "acts",
    secretArgs: ["https_pass"].filter((key) => key in spec.args),
    summary: spec.summary,
    args: z.object(spec.args),
    async run(args, context) {
      const given = spec.access?.(args) ?? (args as Given);
      const output = await runGit(spec.command(args), given, spec.reads ?? false, context);
      return spec.pick ? spec.pick(output, args) : output;
    },
  });
}

const withoutLogin = (url: string): string => addressOf({ name: url, identity: [] }).url;
const listed = (output: string): string[] => linesOf(output ? `${output}\n` : "");

const readers = [
  defineGit("version", {
    summary: "The version of the host's git.",
    reads: true,
    args: { versioninfo: truthy.default(false).describe("Give it as a list of numbers.") },
    command: () => sh`--version`,
    pick(output, { versioninfo }) {
      const version = output.split(" ")[2] ?? "";
      return versioninfo ? version.split(".").map((part) => (/^\d+$/.test(part) ? BigInt(part) : part)) : version;
    },
  }),
  defineGit("revision", {
    summary: "The commit of a revision.",
    reads: true,
    args: { cwd, rev, short: truthy.default(false).describe("Abbreviate it."), ...runner },
    command: (args) => sh`rev-parse ${when(args.short, "--short")} ${args.rev}`,
  }),
  defineGit("rev_parse", {
    summary: "Runs git rev-parse, and gives its output.",
    reads: true,
    args: { cwd, rev: word.nullish().describe("The revision."), ...options, ...runner },
    command: (args) => sh`rev-parse ${args.opts} ${args.rev ?? []}`,
  }),
  defineGit("current_branch", {
    summary: "The branch that is checked out, or HEAD if there is none.",
    reads: true,
    args: { cwd, ...runner },
    command: () => sh`rev-parse --abbrev-ref HEAD`,
  }),
  defineGit("describe", {
    summary: "The name of a revision, from the nearest annotated tag.",
    reads: true,
    args: { cwd, rev, ...runner },
    command: (args) => sh`describe --always ${args.rev}`,
  }),
  defineGit("list_branches", {
    summary: "The names of a repository's branches.",
    reads: true,
    args: { cwd, remote: truthy.default(false).describe("List those of its remotes instead."), ...runner },
    command: ({ remote }) => sh`for-each-ref '--format=%(refname:short)' ${remote ? "refs/remotes/" : "refs/heads/"}`,
    pick: listed,
  }),
  defineGit("list_tags", {
    summary: "The names of a repository's tags.",
    reads: true,
    args: { cwd, ...runner },
    command: () => sh`for-each-ref '--format=%(refname:short)' refs/tags/`,
    pick: listed,
  }),
  defineGit("ls_remote", {
    summary: "The commit of each ref of a remote.",
    reads: true,
    args: {
      cwd: cwd.nullish(),
      remote: word.default("origin").describe("A URL, or the name of one of the repository's remotes."),
      ref: word.nullish().describe("A pattern for the refs."),
      ...options,
      ...runner,
      ...login,
    },
    access: (args) => ({ ...args, name: args.remote }),
    command: (args) => sh`ls-remote ${args.opts} -- ${withoutLogin(args.remote)} ${args.ref ?? []}`,
    pick: (output) => new Dict(refsIn(output)),
  }),
];

const actors = [
  defineGit("init", {
    summary: "Makes an empty repository.",
    args: {
      cwd,
      bare: truthy.default(false).describe("Make it without a checkout."),
      ...initArguments.shape,
      ...options,
      ...runner,
    },
    access: (args) => ({ ...args, cwd: null }),
    command: (args) => sh`init ${initFlags(args)} ${args.opts} -- ${args.cwd}`,
  }),
  defineGit("clone", {
    summary: "Clones a repository.",
    args: {
      cwd: absolutePath.describe("The folder to clone into, or its parent if name is given."),
      url: word.describe("The repository's URL."),
      name: text.nullish().describe("The folder to make in cwd."),
      ...options,
      ...runner,
      ...login,
    },
    access: (args) => ({ ...args, name: args.url, cwd: args.name ? args.cwd : null }),
    command: (args) => sh`clone ${args.opts} -- ${withoutLogin(args.url)} ${args.name || args.cwd}`,
    pick: () => true,
  }),
  defineGit("add", {
    summary: "Runs git add, and gives its output.",
    args: { cwd, filename: text.describe("The path to add."), ...options, ...runner },
    command: (args) => sh`add --verbose ${args.opts} -- ${args.filename}`,
  }),
  defineGit("commit", {
    summary: "Runs git commit, and gives its output.",
    args: {
      cwd,
      message: text.describe("The commit's message."),
      ...options,
      filename: text.nullish().describe("Commit only this path."),
      ...runner,
    },
    command: (args) => sh`commit -m ${args.message} ${args.opts} ${args.filename ? ["--", args.filename] : []}`,
  }),
  defineGit("checkout", {
    summary: "Runs git checkout, and gives its output.",
    args: {
      cwd,
      rev: word.nullish().describe("The revision."),
      force: truthy.default(false).describe("Discard uncommitted changes."),
      ...options,
      ...runner,
    },
    command: (args) => sh`checkout ${when(args.force, "--force")} ${args.opts} ${args.rev ?? []} 2>&1`,
  }),
  defineGit("push", {
    summary: "Runs git push, and gives its output.",
    args: {
      cwd,
      remote: word.nullish().describe("The remote."),
      ref: word.nullish().describe("The ref to push."),
      ...options,
      ...runner,
      identity,
    },
    command: (args) => sh`push ${args.opts} ${args.remote ?? (args.ref ? "origin" : [])} ${args.ref ?? []}`,
  }),
  ...["pull", "reset"].map((verb) =>
    defineGit(verb, {
      summary: `Runs git ${verb}, and gives its output.`,
      args: { cwd, ...options, ...runner, identity },
      command: (args) => sh`${verb} ${args.opts}`,
    }),
  ),
];

export const gitFunctions = [...readers, ...actors];
