import { requireFunction } from "../../jobs/job-message.ts";
import { EXIT } from "../exit-codes.ts";
import { type CommonFlags, type LoginFlags, newCommand, withLoginFlags } from "../flags.ts";
import { Printer } from "../output/printer.ts";
import { parse } from "../parse.ts";
import { argumentsFor } from "../runners/define.ts";
import { costRunners } from "../runners/cost.ts";
import { eventRunners } from "../runners/events.ts";
import { hostKeyRunners } from "../runners/hostkeys.ts";
import { jobRunners } from "../runners/jobs.ts";
import { manageRunners } from "../runners/manage.ts";
import { revisionRunners } from "../runners/revisions.ts";
import { secretRunners } from "../runners/secrets.ts";
import { storeRunners } from "../runners/store.ts";
import { openWorkspace } from "../workspace.ts";

export const RUNNERS = new Map(
  [jobRunners, manageRunners, revisionRunners, eventRunners, hostKeyRunners, secretRunners, storeRunners, costRunners]
    .flat()
    .map((runner) => [runner.name, runner]),
);

export async function run(words: string[]): Promise<number> {
  const listing = [...RUNNERS.values()].map(({ name, summary }) => `  ${name.padEnd(24)}${summary}`);
  const command = withLoginFlags(newCommand("seaspray run"))
    .description("Runs a function about the fleet as a whole, as salt-run does.")
    .argument("<function>")
    .argument("[arguments...]", "values, and key=value pairs")
    .addHelpText(
      "after",
      usageOf(words) ?? `\nFunctions (add --help to one for its arguments):\n${listing.join("\n")}`,
    );
  const [flags, [name, ...rest]] = parse<CommonFlags & LoginFlags>(command, words, ["salt-ssh", "salt-run"]);
  requireFunction(name!, [...RUNNERS.keys()]);
  const runner = RUNNERS.get(name!)!;
  const workspace = await openWorkspace(flags);
  const { value, returnsOf, exitCode = EXIT.ok } = await runner.call(argumentsFor(runner, rest), workspace);
  if (value !== undefined) new Printer(flags, workspace.config.options).print(value, returnsOf);
  return exitCode;
}

function usageOf(words: readonly string[]): string | undefined {
  const runner = words.map((word) => RUNNERS.get(word)).find(Boolean);
  const parameters = runner?.parameters.map((parameter) => ` ${parameter}=`).join("");
  return runner && `\n${runner.name}${parameters}\n  ${runner.summary}`;
}
