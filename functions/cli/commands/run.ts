import { requireFunction } from "../../jobs/job-message.ts";
import { parseArguments } from "../../sls/command-line.ts";
import { EXIT } from "../exit-codes.ts";
import { type CommonFlags, newCommand } from "../flags.ts";
import { Printer } from "../output/printer.ts";
import { parse } from "../parse.ts";
import { hostKeyRunners } from "../runners/hostkeys.ts";
import { jobRunners } from "../runners/jobs.ts";
import { openWorkspace } from "../workspace.ts";

const RUNNERS = new Map([...jobRunners, ...hostKeyRunners].map((runner) => [runner.name, runner]));

export async function run(words: string[]): Promise<number> {
  const listing = [...RUNNERS.values()].map(({ name, summary }) => `  ${name.padEnd(24)}${summary}`);
  const command = newCommand("seaspray run")
    .description("Runs a function about the fleet as a whole, as salt-run does.")
    .argument("<function>")
    .argument("[arguments...]", "values, and key=value pairs")
    .addHelpText("after", `\nFunctions:\n${listing.join("\n")}`);
  const [flags, [name, ...rest]] = parse<CommonFlags>(command, words, ["salt-ssh", "salt-run"]);
  requireFunction(name!, [...RUNNERS.keys()]);
  const { config, services } = await openWorkspace(flags);
  const { value, returnsOf } = await RUNNERS.get(name!)!.call(parseArguments(rest), services);
  new Printer(flags, config.options).print(value, returnsOf);
  return EXIT.ok;
}
