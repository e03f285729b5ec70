import { readJson } from "../../language/sls/json.ts";
import { loadYaml } from "../../language/sls/yaml/load.ts";
import { bindArguments, Dict, fail, text, type Value, z } from "../api.ts";
import { splitWords } from "../shared/words.ts";
import { type Program, sharedOutput } from "./master/program.ts";
import { argumentsOf, type PillarSource } from "./sources.ts";

const ID_VARIABLE = "SEASPRAY_MINION_ID";
const OUTPUT = { file: "the output of the command" };

function commandOf(name: string, given: Value): string {
  const { args, kwargs } = argumentsOf(given);
  return bindArguments(name, { args: z.object({ command: text }) }, args, kwargs).bound.command;
}

/** Puts a variable in the place of each `%s`, quoted to suit that place, so that the shell never parses a host's ID. */
function withIdVariable(command: string): string {
  const quoted = `"\${${ID_VARIABLE}}"`;
  return command.replace(/%s|\\[^%]|'[^']*'|"(?:[^"\\]|\\[^])*"/g, (piece) => {
    if (piece === "%s") return quoted;
    return piece.replaceAll("%s", () => (piece.startsWith("'") ? `'${quoted}'` : quoted.slice(1, -1)));
  });
}

const asPillar = (data: Value): Dict => (data instanceof Dict ? data : fail("The command must print a mapping."));

export const cmdYaml: PillarSource = async (given, _pillar, context) => {
  const command = commandOf("cmd_yaml", given);
  const env: Program["env"] = command.includes("%s") ? [[ID_VARIABLE, context.session.id]] : [];
  const output = await sharedOutput("cmd_yaml", { words: ["/bin/sh", "-c", withIdVariable(command)], env }, context);
  // Salt drops the white space that ends a command's output, and so the last newline of a block of text.
  return asPillar(loadYaml(output.trimEnd(), OUTPUT).value ?? new Dict());
};

/** Salt gives this command to no shell. */
export const cmdJson: PillarSource = async (given, _pillar, context) => {
  const words = splitWords(commandOf("cmd_json", given)).map((word) => word.replaceAll("%s", () => context.session.id));
  return asPillar(readJson(await sharedOutput("cmd_json", { words }, context), OUTPUT));
};
