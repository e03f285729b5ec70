import type { CallContext } from "../../engine/context.ts";
import { type FactReader, Facts } from "../../engine/facts.ts";
import { type Action, reasonOf } from "../../engine/plan.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { MAX_OUTPUT_BYTES } from "../../ssh/shell.ts";
import { expandHome, type PathFact, pathFact } from "./facts.ts";

/** Its message is Salt's words alone, which is what a failed state shows as its comment. */
class Failure extends DiagnosticError {
  constructor(cause: string, fix?: string) {
    super({ code: "failed", cause, fix });
    this.message = fix ? `${cause} ${fix}` : cause;
  }
}

/** Ends a state or a function. */
export function fail(cause: string, fix?: string): never {
  throw new Failure(cause, fix);
}

export const factsOf = (context: CallContext): FactReader => new Facts(() => context.shell());

/** A path with its `~` expanded, and what is there. */
export async function locate(written: string, host: FactReader): Promise<{ path: string; at: PathFact }> {
  const path = await expandHome(written, host);
  return { path, at: await host.read(pathFact(path)) };
}

/** Runs a function's command, and gives its output. `failure` starts the message if it fails. */
export async function runOrFail(context: CallContext, { run, stdin }: Action, failure: string): Promise<string> {
  const reply = await (await context.shell()).run(run, { stdin });
  if (reply.truncated) fail(`${failure}: the answer is larger than ${MAX_OUTPUT_BYTES / 2 ** 20} MiB`);
  return reply.code === 0 ? reply.stdout.toString() : fail(`${failure}: ${reasonOf(reply)}`);
}
