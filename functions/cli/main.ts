import { CommanderError } from "commander";
import { DiagnosticError, messageOf } from "../errors/diagnostic.ts";
import { EXIT } from "./exit-codes.ts";
import { commandWordIndex } from "./flags.ts";
import { printable } from "./output/printable.ts";

type CommandModule = { run(words: string[]): Promise<number> };

function notAvailable(name: string): Promise<never> {
  const fix = `To reach a host named ${name}, use -L ${name}.`;
  return Promise.reject(
    new DiagnosticError({ code: "usage", cause: `"seaspray ${name}" is not available in this release.`, fix }),
  );
}

/** This list is closed: any other first word is a target. New operations become runner functions. */
const COMMANDS = new Map<string, () => Promise<CommandModule>>([
  ["call", () => import("./commands/call.ts")],
  ["run", () => import("./commands/run.ts")],
  ["cloud", () => import("./commands/cloud.ts")],
  ["serve", () => import("./commands/serve.ts")],
  ["push", () => import("./commands/push.ts")],
  ["check", () => import("./commands/check.ts")],
  ["init", () => notAvailable("init")],
  ["status", () => notAvailable("status")],
  ["dashboard", () => notAvailable("dashboard")],
]);

const EXIT_BY_DIAGNOSTIC = new Map<string | undefined, number>([
  ["usage", EXIT.usage],
  ["no-match", EXIT.noMatch],
]);

export async function main(words: string[]): Promise<never> {
  // A reader that has seen enough, such as `head`, must not stop a run that is changing hosts.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  process.on("uncaughtException", (error) => process.exit(report(error)));

  const index = commandWordIndex(words);
  const load = COMMANDS.get(words[index] ?? "");
  const running = load
    ? load().then((command) => command.run(words.toSpliced(index, 1)))
    : import("./commands/job.ts").then((command) => command.run(words));
  const code = await running.catch(report);
  // Google's clients keep retrying what we have given up on, so the process is ended once its output is out.
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))),
  );
  process.exit(code);
}

function report(error: unknown): number {
  // Commander has printed its own message, or the help.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  if (error instanceof DiagnosticError) {
    console.error(printable(error.message));
    return EXIT_BY_DIAGNOSTIC.get(error.diagnostics[0]?.code) ?? EXIT.error;
  }
  console.error(process.env.SEASPRAY_STACK_TRACES ? error : `error: ${printable(messageOf(error))}`);
  return EXIT.error;
}
