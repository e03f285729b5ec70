import { anyValue, Dict, numeric, octalMode, str, text, truthy, type Value, z } from "../api.ts";

/** Parses `env`, which is a mapping or a list of mappings. */
const environment = anyValue.transform((given, check) => {
  const variables: [name: string, value: string][] = [];
  for (const part of [given ?? []].flat()) {
    if (!(part instanceof Dict)) check.addIssue({ code: "custom", message: "must be a mapping of names to values" });
    else for (const [name, value] of part) variables.push([str(name), str(value ?? "")]);
  }
  for (const [name] of variables.filter(([variable]) => !/^[a-z_]\w*$/i.test(variable))) {
    check.addIssue({ code: "custom", message: `has "${name}", which a shell cannot take as a variable's name` });
  }
  return variables;
});

/** Parses a list, or text whose items are separated by commas. */
const commaList = anyValue.transform((given: Value) =>
  typeof given === "string" ? given.split(",").map((item) => item.trim()) : [given ?? []].flat().map(str),
);

/** Gives the name by which Node knows one of Python's encodings, if it does and the encoding keeps ASCII as it is. */
function knownEncoding(name: string): string | undefined {
  for (const label of [name, name.replaceAll("_", "-"), name.replaceAll(/[-_]/g, "")]) {
    try {
      const { encoding } = new TextDecoder(label);
      return encoding.startsWith("utf-16") ? undefined : encoding;
    } catch {
      continue;
    }
  }
  return undefined;
}

const outputEncoding = text
  .transform(knownEncoding)
  .pipe(z.string("must be an encoding that extends ASCII, such as latin-1 or shift_jis"));

/** The options of every way of running a command. The first five are in the order of Salt's positional parameters. */
export const commandOptions = z.object({
  cwd: text.nullish().describe("The folder to run in. The user's home when omitted."),
  stdin: anyValue.optional().describe("Text for the command to read. As in Salt, \\n in it stands for a newline."),
  runas: text.nullish().describe("The user to run as, with that user's login environment."),
  shell: text.nullish().describe("The shell to run with. The login's own, as in the shell grain, when omitted."),
  env: environment.default([]).describe("Environment variables. They show on no command line."),
  group: text.nullish().describe("The primary group to run with. The host needs util-linux's setpriv."),
  prepend_path: text.nullish().describe("A folder to put first in PATH."),
  umask: octalMode.nullish().describe("The umask to run with."),
  timeout: numeric.nullish().describe("Seconds after which the command is killed, with its descendants."),
  stdin_raw_newlines: truthy.default(false).describe("Leave \\n in stdin as it is written."),
  rstrip: truthy.default(true).describe("Drop the white space that ends the output."),
  hide_output: truthy.default(false).describe("Report empty output."),
  success_retcodes: commaList.default([]).describe("Exit codes to report as 0."),
  success_stdout: commaList.default([]).describe("Report exit code 0 if the output holds any of these."),
  success_stderr: commaList.default([]).describe("Report exit code 0 if the error output holds any of these."),
  ignore_retcode: truthy.default(false).describe("Do not let the exit code fail the call."),
  bg: truthy.default(false).describe("Start the command and leave it running. It gets no input and no timeout."),
  output_encoding: outputEncoding.nullish().describe("The encoding of the output. UTF-8 when omitted."),
  use_vt: truthy.optional().describe("Accepted. Output is not streamed, and the command gets no terminal."),
  output_loglevel: anyValue.optional().describe("Accepted. Output is never logged."),
});
export type CommandOptions = z.output<typeof commandOptions>;
