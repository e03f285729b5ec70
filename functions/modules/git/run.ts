import { type Command, type Plan, reasonOf, type Report, sh } from "../api.ts";
import { needing, type OwnScript, ownScript, userOf } from "../cmd/own-script.ts";
import type { Runner } from "./arguments.ts";

/** Prepares a script to run as a user. `variables` reach it without showing on a command line. */
export function gitScript(script: Command, runner: Runner, variables: Record<string, string> = {}): OwnScript {
  return ownScript(sh`${needing("git")}; ${script}`, {
    runas: userOf(runner),
    env: Object.entries({ GIT_TERMINAL_PROMPT: "0", ...variables }),
    output_encoding: runner.output_encoding,
  });
}

/** Plans one script. `success` is given what the script printed. */
export function planScript(
  script: OwnScript,
  preview: Omit<Report, "result">,
  success: (output: string) => Omit<Report, "result">,
): Plan {
  return {
    actions: [script.action],
    preview: () => ({ result: null, ...preview }),
    conclude([reply]) {
      const { retcode, stdout } = script.read(reply!);
      return retcode === 0n
        ? { result: true, ...success(stdout.trim()) }
        : { result: false, comment: reasonOf(reply!) };
    },
  };
}

/** Joins the parts of a comment as Salt does. */
export function sentences(parts: (string | false | undefined)[]): string {
  const said = parts.filter(Boolean);
  return said.join(". ") + (said.length > 1 ? "." : "");
}
