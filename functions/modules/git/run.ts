import { type Action, askWithinLimit, type CallContext, type Command, type CommandResult, type Plan, reasonOf, type Report, sh } from "../api.ts";
import { type Completion, completionOf, type Launch, launch } from "../cmd/launch.ts";
import { commandOptions } from "../cmd/options.ts";
import type { Runner } from "./arguments.ts";

/** A script of git commands, run as a user. */
export interface GitScript {
  action: Action;
  read(reply: CommandResult): Completion;
}

/** As in Salt, `user` wins over the `runas` that any state may have. */
export const userOf = ({ user, runas }: Runner): string | undefined => user || runas || undefined;

/** Prepares a script to run as a user. `variables` reach it without showing on a command line. */
export function gitScript(
  script: Command,
  runner: Runner,
  variables: Record<string, string> = {},
): GitScript {
  const guarded = sh`command -v git >/dev/null || { echo 'The host has no git. Install it first, with pkg.installed.' >&2; exit 127; }
    ${script}`;
  const env = Object.entries({ GIT_TERMINAL_PROMPT: "0", ...variables });
  const request: Launch = {
    ...commandOptions.parse({}),
    command: ["sh", "-c", guarded.text],
    runas: userOf(runner),
    output_encoding: runner.output_encoding,
    env,
    rstrip: false,
  };
  return { action: launch(request), read: (reply) => completionOf(request, reply) };
}

/** Plans one script. `success` is given what the script printed. */
export function planScript(
  script: GitScript,
  preview: Omit<Report, "result">,
  success: (output: string) => Omit<Report, "result">,
): Plan {
  return {
    actions: [script.action],
    preview: () => ({ result: null, ...preview }),
    conclude([reply]) {
      const { retcode, stdout } = script.read(reply!);
      return retcode === 0n ? { result: true, ...success(stdout.trim()) } : { result: false, comment: reasonOf(reply!) };
    },
  };
}

/** Joins the parts of a comment as Salt does. */
export function sentences(parts: (string | false | undefined)[]): string {
  const said = parts.filter(Boolean);
  return said.join(". ") + (said.length > 1 ? "." : "");
}

/** Runs a script that changes nothing, and returns how it ended. */
export async function ask(script: GitScript, context: CallContext): Promise<Completion> {
  return script.read(await askWithinLimit(context, script.action, "ask git"));
}
