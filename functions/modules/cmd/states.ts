import { z } from "zod";
import { text, truthy } from "../../engine/arguments.ts";
import { defineState, nothing } from "../../engine/define-state.ts";
import { type Report, unchanged } from "../../engine/plan.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { CommandResult } from "../../ssh/shell.ts";
import { Dict } from "../../values/value.ts";
import { completionToDict } from "./functions.ts";
import { completionOf, launch, type Launch, missingFolder } from "./launch.ts";
import { commandOptions } from "./options.ts";

const args = z.object({
  name: text.describe("The command, which a shell reads."),
  ...commandOptions.shape,
  ignore_timeout: truthy.default(false).describe("Count a command that ran out of time as a success."),
});

const unsupported = "root group password stateful bg use_vt clean_env template encoded_cmd output_encoding".split(" ");

export const run = defineState("cmd.run", {
  summary: "Runs a command, every time. Hold it back with onlyif, unless, creates or onchanges.",
  args,
  unsupported,
  onWatch: "itself",
  probe: nothing,
  plan({ name, ignore_timeout: ignoresTimeout, ...options }) {
    const request = { ...options, command: name };
    return {
      actions: [launch(request)],
      preview: () => ({
        result: null,
        comment: `Command "${name}" would have been executed`,
        changes: Dict.of({ cmd: name }),
      }),
      conclude: ([reply]) => reportOf(request, reply as CommandResult, ignoresTimeout),
    };
  },
});

function reportOf(request: Launch & { command: string }, reply: CommandResult, ignoresTimeout: boolean): Report {
  try {
    const completion = completionOf(request, reply);
    if (completion.timedOut && ignoresTimeout) completion.retcode = 0n;
    const changes = completionToDict(completion);
    return { result: completion.retcode === 0n, comment: `Command "${request.command}" run`, changes };
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    const { cwd } = request;
    const reason = error.diagnostics.flatMap(({ cause, fix }) => (fix ? [cause, fix] : [cause])).join(" ");
    const lacksFolder = cwd && reason === missingFolder(cwd);
    return { result: false, comment: lacksFolder ? `Desired working directory "${cwd}" is not available` : reason };
  }
}

export const wait = defineState("cmd.wait", {
  summary: "Runs a command only when a watched state changes.",
  args,
  unsupported,
  onWatch: run,
  probe: nothing,
  plan: () => unchanged(""),
});

export const cmdStates = [run, wait, { ...wait, name: "cmd.watch" }];
