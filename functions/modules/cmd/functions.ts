import {
  ACTS,
  anyValue,
  type CallContext,
  defineFunction,
  Dict,
  type ExecutionFunction,
  isTruthy,
  listOf,
  oneOrMany,
  str,
  text,
  truthy,
  type Value,
  WithRetcode,
  z,
} from "../api.ts";
import { chosenEnvironment, saltenv } from "../cp/tree-functions.ts";
import { splitWords } from "../shared/words.ts";
import type { Chroot } from "./chroot.ts";
import { BOTH_STREAMS, type Completion, completionOf, type Launch, launch, type Stream } from "./launch.ts";
import { commandOptions } from "./options.ts";
import { requirePermitted } from "./permitted.ts";
import {
  launchScript,
  loadScript,
  notCached,
  type Script,
  scriptFolder,
  scriptOptions,
  scriptSource,
} from "./script.ts";
import { commandTemplate, rendered } from "./template.ts";

const args = z.object({
  // On the command line, `cmd.run true` arrives as a boolean.
  cmd: z.union([text, z.boolean().transform(String), listOf(anyValue)], "must be text or a list of words"),
  ...commandOptions.shape,
  python_shell: anyValue
    .default(null)
    .describe("Whether a shell reads the command. The default is yes, except inside a state tree."),
  redirect_stderr: truthy.default(false).describe("Report the error output as part of the output."),
  template: commandTemplate,
});

/** A script is removed as soon as its command returns, so it cannot be left running. */
const waitedOptions = commandOptions.omit({ bg: true });

interface Variant {
  summary: string;
  alwaysShell?: true;
  mergesStderr?: true;
  isDetached?: true;
  /** The outputs that the function returns. */
  reads: readonly Stream[];
  pick(completion: Completion): Value;
}

export function shellGrain(grains: Dict): string | undefined {
  const shell = grains.get("shell");
  return typeof shell === "string" ? shell : undefined;
}

/**
 * Chooses a call's shell, and which outputs may be cut. One that a template, a guard or other code reads must be whole.
 */
async function termsOf(reads: readonly Stream[], context: CallContext): Promise<Pick<Launch, "mayCut" | "usualShell">> {
  const { from, session } = context;
  const module = from && "module" in from ? from.module : undefined;
  const isOnlyReported = !from || (module === "module" && session.journal?.isActing);
  return {
    mayCut: BOTH_STREAMS.filter((stream) => isOnlyReported || !reads.includes(stream)),
    // Salt runs a state's guards with the `shell` grain, and a template's calls with the login's shell.
    usualShell: module === undefined ? undefined : shellGrain(await context.grains()),
  };
}

async function runCommand(
  { python_shell: asked, redirect_stderr: redirected, template, ...options }: z.output<typeof args> & Chroot,
  variant: Omit<Variant, "summary">,
  context: CallContext,
): Promise<WithRetcode> {
  const written = Array.isArray(options.cmd) ? options.cmd.map(str) : options.cmd;
  const { command: line, cwd } = template
    ? await rendered(written, options.cwd, context, context.from?.environment)
    : { command: written, cwd: options.cwd };
  await requirePermitted(line, context);
  const usesShell = asked === null ? (variant.alwaysShell ?? !context.from) : isTruthy(asked);
  const reads = BOTH_STREAMS.filter(
    (stream) => variant.reads.includes(stream) || options[`success_${stream}`].length > 0,
  );
  const request: Launch = {
    ...options,
    ...(await termsOf(reads, context)),
    command: Array.isArray(line) || usesShell ? line : splitWords(line),
    cwd,
    bg: variant.isDetached ?? options.bg,
    mergeStderr: variant.mergesStderr ?? redirected,
    output: reads.length > 0 ? "piped" : "dropped",
  };
  const shell = await context.shell();
  context.session.signal.throwIfAborted();
  const { run, stdin, isTame } = launch(request);
  const completion = completionOf(request, await shell.run(run, { stdin, isTame }));
  return new WithRetcode(variant.pick(completion), options.ignore_retcode ? 0 : Number(completion.retcode));
}

const COMMAND_TRAITS = { ...ACTS, secretArgs: ["stdin", "env"] };

function defineCommand(name: string, variant: Variant): ExecutionFunction {
  return defineFunction(name, {
    ...COMMAND_TRAITS,
    summary: variant.summary,
    args,
    run: (given, context) => runCommand(given, variant, context),
  });
}

export function completionToDict({ pid, retcode, stdout, stderr }: Completion): Dict {
  return Dict.of({ pid, retcode, stdout, stderr });
}

/** The outputs that a function returns, and how it makes its value from what `cmd.run_all` would give. */
interface Reading {
  reads: readonly Stream[];
  pick(this: void, completion: Dict): Value;
}

async function runScript(
  script: Script,
  words: string | string[],
  { reads, pick, ...given }: z.output<typeof waitedOptions> & Reading,
  context: CallContext,
): Promise<WithRetcode> {
  const terms = await termsOf(reads, context);
  const { request, action } = launchScript(script, words, { ...given, ...terms, bg: false, output: "piped" });
  const shell = await context.shell();
  context.session.signal.throwIfAborted();
  const completion = completionOf(request, await shell.run(action.run, action));
  return new WithRetcode(pick(completionToDict(completion)), given.ignore_retcode ? 0 : Number(completion.retcode));
}

function defineScript(
  name: string,
  summary: string,
  reads: readonly Stream[],
  pick: (completion: Dict) => Value,
): ExecutionFunction {
  const { args: scriptArguments, ...templating } = scriptOptions.shape;
  return defineFunction(name, {
    ...COMMAND_TRAITS,
    summary,
    args: z.object({
      source: scriptSource,
      args: scriptArguments,
      ...waitedOptions.shape,
      ...templating,
      python_shell: args.shape.python_shell,
      saltenv,
    }),
    async run(given, context) {
      await requirePermitted([given.source, given.args ?? []].flat(), context);
      const environment = await chosenEnvironment(given.saltenv, context);
      const script = await loadScript(given.source, given, { context, environment, extras: new Dict() });
      if (!script) return new WithRetcode(pick(notCached()), 1);
      const line = given.args ?? "";
      const words = isTruthy(given.python_shell ?? !context.from) ? line : splitWords(line);
      return runScript(script, words, { ...given, reads, pick }, context);
    },
  });
}

function defineCode(name: string, summary: string, reading: Reading): ExecutionFunction {
  const { cwd, ...options } = waitedOptions.shape;
  return defineFunction(name, {
    ...COMMAND_TRAITS,
    summary,
    args: z.object({
      lang: text.describe("The interpreter, such as python3."),
      code: text.describe("The program. It is passed as a file."),
      cwd,
      args: oneOrMany(text).nullish().describe("One argument, or a list of them."),
      ...options,
    }),
    async run(given, context) {
      const words = given.args ?? [];
      await requirePermitted([given.lang, given.code, ...words], context);
      const bytes = Buffer.from(given.code);
      const script = { bytes, folder: scriptFolder(context), name: "code", interpreter: given.lang };
      return runScript(script, words, { ...given, ...reading }, context);
    },
  });
}

export const cmdFunctions = [
  defineScript(
    "cmd.script",
    "Runs a salt:// script, and gives what cmd.run_all does.",
    BOTH_STREAMS,
    (completion) => completion,
  ),
  defineScript(
    "cmd.script_retcode",
    "Runs a salt:// script, and gives its exit code.",
    [],
    (completion) => completion.get("retcode") ?? null,
  ),
  defineCommand("cmd.run", {
    summary: "Runs a command, and gives its output and error output together.",
    reads: ["stdout"],
    mergesStderr: true,
    pick: ({ stdout }) => stdout,
  }),
  defineCommand("cmd.shell", {
    summary: "As cmd.run, through a shell wherever it is called from.",
    reads: ["stdout"],
    alwaysShell: true,
    mergesStderr: true,
    pick: ({ stdout }) => stdout,
  }),
  defineCommand("cmd.run_stdout", {
    summary: "Runs a command, and gives its output.",
    reads: ["stdout"],
    pick: ({ stdout }) => stdout,
  }),
  defineCommand("cmd.run_stderr", {
    summary: "Runs a command, and gives its error output.",
    reads: ["stderr"],
    pick: ({ stderr }) => stderr,
  }),
  defineCommand("cmd.run_all", {
    summary: "Runs a command, and gives its pid, exit code, output and error output.",
    reads: BOTH_STREAMS,
    pick: completionToDict,
  }),
  defineCommand("cmd.retcode", {
    summary: "Runs a command, and gives its exit code.",
    reads: [],
    pick: ({ retcode }) => retcode,
  }),
  defineCommand("cmd.run_bg", {
    summary: "Starts a command, leaves it running, and gives its pid.",
    reads: [],
    isDetached: true,
    pick: ({ pid }) => Dict.of({ pid }),
  }),
  defineFunction("cmd.run_chroot", {
    ...COMMAND_TRAITS,
    summary: "As cmd.run_all, under another root, with /dev, /proc and /sys mounted for the command alone.",
    args: z.object({
      root: text.pipe(z.string().min(1, "must not be empty")).describe("The folder to chroot into."),
      ...args.shape,
      binds: listOf(text).nullish().describe("Further folders to mount at the same paths there."),
    }),
    run: (given, context) =>
      runCommand(given, { reads: BOTH_STREAMS, alwaysShell: true, pick: completionToDict }, context),
  }),
  defineCode("cmd.exec_code", "Runs a program in any language, and gives its output.", {
    reads: ["stdout"],
    pick: (completion) => completion.get("stdout") ?? null,
  }),
  defineCode("cmd.exec_code_all", "Runs a program in any language, and gives what cmd.run_all does.", {
    reads: BOTH_STREAMS,
    pick: (completion) => completion,
  }),
];
