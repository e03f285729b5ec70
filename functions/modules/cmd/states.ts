/**
 * The `cmd` module, which runs a user's commands and scripts. The states are here, and the execution functions are in
 * `functions.ts` and `which.ts`. `launch.ts` builds the request for a command and reads its reply, with `run-as.ts` for
 * `runas`, `time-limit.ts` for `timeout`, `relay.ts` for the outputs and `script.ts` for salt:// scripts. `options.ts`
 * has the shared arguments, `stateful.ts` reads a command's own report, and `permitted.ts` bars commands.
 * `template.ts` renders a command, `chroot.ts` runs one under another root, and `tty.ts` writes to a terminal.
 * `own-script.ts` runs the scripts of other modules as a user.
 */
import {
  type Action,
  type CommandResult,
  defineState,
  DiagnosticError,
  Dict,
  nothing,
  type Plan,
  type Report,
  reporting,
  type StateFunction,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { completionToDict, shellGrain } from "./functions.ts";
import { BOTH_STREAMS, completionOf, type Launch, launch, missingFolder } from "./launch.ts";
import { commandOptions } from "./options.ts";
import { launchScript, loadScript, notCached, scriptOptions, scriptSource } from "./script.ts";
import { statefulReport } from "./stateful.ts";
import { commandTemplate, rendered } from "./template.ts";

const args = z.object({
  name: text.describe("The command, which a shell reads."),
  ...commandOptions.shape,
  ignore_timeout: truthy.default(false).describe("Count a command that ran out of time as a success."),
  stateful: z
    .boolean("must be True or False, since test_name is not supported")
    .default(false)
    .describe("The command's output says whether it changed anything."),
});

const unsupported = ["password", "clean_env", "encoded_cmd"];

/** `label` is the command as the comment quotes it. */
type Outcome = Pick<z.output<typeof args>, "stateful" | "ignore_timeout"> & { label: string };

/** Builds the launch options of a state. A `stateful` command's result is in its output, which must then be whole. */
function termsOf(given: z.output<typeof args>, usualShell?: string): Omit<Launch, "command"> {
  return { ...given, usualShell, output: "piped", mayCut: given.stateful ? ["stderr"] : BOTH_STREAMS };
}

function planCommand(given: Outcome, request: Launch, action: Action, preview: Omit<Report, "result">): Plan {
  const told = (report: Report): Report => (given.stateful ? statefulReport(report) : report);
  return {
    actions: [action],
    preview: () => told({ result: null, ...preview }),
    conclude: ([reply]) => told(reportOf(given, request, reply as CommandResult)),
  };
}

export const run = defineState("cmd.run", {
  summary: "Runs a command, every time. Hold it back with onlyif, unless, creates or onchanges.",
  args: args.extend({
    root: text.nullish().describe("A folder to chroot into, with /dev, /proc and /sys mounted for the command alone."),
    template: commandTemplate,
  }),
  unsupported,
  onWatch: "itself",
  async probe({ name, cwd, template }, host) {
    const usualShell = shellGrain(await host.grains());
    if (!template) return { usualShell, command: name, cwd };
    const { context, environment } = await host.turn();
    return { usualShell, ...(await rendered(name, cwd, context, environment)) };
  },
  plan(given, { usualShell, ...line }) {
    const { name } = given;
    const request = { ...termsOf(given, usualShell), ...line };
    const preview = { comment: `Command "${name}" would have been executed`, changes: Dict.of({ cmd: name }) };
    return planCommand({ ...given, label: `"${name}"` }, request, launch(request), preview);
  },
});

// A script is removed as soon as its command returns, so it cannot be left running.
const scriptArgs = args
  .omit({ bg: true })
  .extend({
    name: text.describe("The script's salt:// path, unless source gives it. What follows a space is its arguments."),
    source: scriptSource.optional().describe("The script's salt:// path."),
    ...scriptOptions.shape,
  })
  .refine(({ name, source }) => scriptSource.safeParse(source ?? name).success, {
    path: ["name"],
    error: "must start with salt://, since other sources are not supported",
  });

/** Takes the script's URL from a `cmd.script` state's name, which may go on with arguments. */
export const scriptUrlOf = (name: string): string => name.replace(/ .*/s, "");

const script = defineState("cmd.script", {
  summary: "Runs a script from the state tree, every time.",
  args: scriptArgs,
  unsupported: [...unsupported, "root", "bg"],
  takesAnything: "template",
  onWatch: "itself",
  async probe(given, host) {
    const turn = await host.turn();
    const source = given.source ?? scriptUrlOf(given.name);
    const usualShell = shellGrain(await host.grains());
    return { source, usualShell, environment: turn.environment, found: await loadScript(source, given, turn) };
  },
  plan(given, { source, usualShell, environment, found }) {
    const comment = `Command '${given.name}' would have been executed`;
    if (!found) {
      const problem = `Unable to cache script ${source} from saltenv '${environment}'`;
      return reporting({ result: false, comment: problem, changes: notCached() }, { result: null, comment });
    }
    const { request, action } = launchScript(
      found,
      given.args || given.name.replace(/^[^ ]* ?/, ""),
      termsOf({ ...given, bg: false }, usualShell),
    );
    return planCommand({ ...given, label: `'${given.name}'` }, request, action, { comment });
  },
});

function reportOf({ label, ignore_timeout: ignoresTimeout }: Outcome, request: Launch, reply: CommandResult): Report {
  try {
    const completion = completionOf(request, reply);
    if (completion.timedOut && ignoresTimeout) completion.retcode = 0n;
    const changes = completionToDict(completion);
    return { result: !completion.retcode, comment: `Command ${label} run`, changes };
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    const { cwd } = request;
    const reason = error.diagnostics.flatMap(({ cause, fix }) => (fix ? [cause, fix] : [cause])).join(" ");
    const lacksFolder = cwd && reason === missingFolder(cwd);
    return { result: false, comment: lacksFolder ? `Desired working directory "${cwd}" is not available` : reason };
  }
}

function waiting(name: string, onWatch: StateFunction): StateFunction {
  return defineState(name, {
    summary: `As ${onWatch.name}, but only when a watched state changes.`,
    args: onWatch.args,
    unsupported: onWatch.unsupported,
    takesAnything: onWatch.takesAnything,
    onWatch,
    probe: nothing,
    plan: () => unchanged(""),
  });
}

export const cmdStates = [
  run,
  script,
  waiting("cmd.wait", run),
  waiting("cmd.watch", run),
  waiting("cmd.wait_script", script),
];
