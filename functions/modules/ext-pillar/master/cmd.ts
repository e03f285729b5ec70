import {
  anyValue,
  defineFunction,
  Dict,
  type ExecutionFunction,
  fail,
  listOf,
  str,
  text,
  truthy,
  type Value,
  z,
} from "../../api.ts";
import { commandOptions } from "../../cmd/options.ts";
import { requestValuesOf } from "../../loader/request-values.ts";
import { pythonOf } from "../../python/interpreter.ts";
import { splitWords } from "../../shared/words.ts";
import { type Ending, requireSuccess, runProgram } from "./program.ts";

const { cwd, stdin, shell, env, timeout, rstrip, success_retcodes, ignore_retcode, output_loglevel } =
  commandOptions.shape;

const args = z.object({
  cmd: z.union([text, listOf(anyValue)], "must be text or a list of words"),
  cwd,
  stdin,
  runas: z.null("is not supported while pillar is rendered").optional(),
  shell,
  env,
  timeout,
  rstrip,
  success_retcodes,
  ignore_retcode,
  output_loglevel,
  python_shell: truthy.optional(),
  redirect_stderr: truthy.optional(),
});

interface Variant {
  usesShell?: true;
  mergesStderr?: true;
  /** The function gives the exit code, so its caller can tell a failure. */
  givesCode?: true;
  pick(ending: Ending): Value;
}

function command(name: string, variant: Variant): ExecutionFunction {
  return defineFunction(name, {
    summary: "Runs a command on the machine that renders pillar.",
    args,
    async run(given, context) {
      const { cmd } = given;
      const usesShell = !Array.isArray(cmd) && (given.python_shell ?? variant.usesShell);
      if (!Array.isArray(cmd) && requestValuesOf(context.session).spansOf(cmd).length > 0)
        fail("A command that pillar runs must not hold a value of a request.", "Pass the value in env or stdin.");
      const words = Array.isArray(cmd)
        ? cmd.map(str)
        : usesShell
          ? [given.shell ?? "/bin/sh", "-c", cmd]
          : splitWords(cmd);
      const program = {
        words,
        cwd: given.cwd ?? undefined,
        env: [...pythonOf(context).environment, ...(given.env ?? [])],
        stdin: str(given.stdin ?? "").replaceAll("\\n", "\n"),
        seconds: given.timeout || undefined,
        mergesStderr: variant.mergesStderr ?? given.redirect_stderr,
      };
      const ending = await runProgram(name, program, context);
      if (given.success_retcodes.includes(String(ending.code))) ending.code = 0;
      if (!variant.givesCode && !given.ignore_retcode) requireSuccess(ending, "To go on, give ignore_retcode=True.");
      const trimmed = (output: string): string => (given.rstrip ? output.trimEnd() : output);
      return variant.pick({ ...ending, stdout: trimmed(ending.stdout), stderr: trimmed(ending.stderr) });
    },
  });
}

export const functions = [
  command("cmd.run", { mergesStderr: true, pick: ({ stdout }) => stdout }),
  command("cmd.shell", { usesShell: true, mergesStderr: true, pick: ({ stdout }) => stdout }),
  command("cmd.run_stdout", { pick: ({ stdout }) => stdout }),
  command("cmd.run_stderr", { pick: ({ stderr }) => stderr }),
  command("cmd.retcode", { givesCode: true, pick: ({ code }) => BigInt(code) }),
  command("cmd.run_all", {
    givesCode: true,
    pick: ({ pid, code, stdout, stderr }) => Dict.of({ pid: BigInt(pid), retcode: BigInt(code), stdout, stderr }),
  }),
];
