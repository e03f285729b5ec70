import type { z } from "zod";
import { str } from "../language/values/repr.ts";
import { Dict } from "../language/values/value.ts";
import type { Command } from "../ssh/command.ts";
import { type CommandResult, MAX_OUTPUT_BYTES } from "../ssh/shell.ts";
import { ranOutOfTime } from "../ssh/time-limit.ts";
import { Actor } from "./actor.ts";
import type { CallContext } from "./context.ts";
import type { Prober, StateContext, StateFunction } from "./define-state.ts";
import { CONTENT_LIMITS, type Fact } from "./fact.ts";
import { Facts } from "./facts.ts";
import { fail } from "./fail.ts";
import { LookAhead } from "./look-ahead.ts";
import { type Action, type Plan, reasonOf, type Report } from "./plan.ts";

/** Lets an execution function read facts as states do. It starts with none, since anything may have changed. */

export function proberOf(context: CallContext): Omit<Prober, "turn"> {
  const facts = new Facts(context);
  return { read: (fact) => facts.read(fact), grains: () => context.grains() };
}

export function askHost<Answer>(context: CallContext, fact: Fact<Answer>): Promise<Answer> {
  return proberOf(context).read(fact);
}

/** Runs an action and returns its output. If the action fails, this throws a message that starts with `failure`. */
export async function runOrFail(context: CallContext, { run, stdin }: Action, failure?: string): Promise<string> {
  const reply = await (await context.shell()).run(run, { stdin });
  if (reply.code === 0 && !reply.truncated) return reply.stdout.toString();
  const reason = reply.truncated ? `the answer is larger than ${MAX_OUTPUT_BYTES / 2 ** 20} MiB` : reasonOf(reply);
  return fail(failure === undefined ? reason : `${failure}: ${reason}`);
}

/** Runs a probe that cannot be a fact, as it has input or asks a server. `purpose` completes "Could not ...". */
export async function askWithinLimit(
  context: CallContext,
  { run, stdin }: Action,
  purpose: string,
): Promise<CommandResult> {
  const reply = await (await context.shell()).run(run, { stdin, limitSeconds: CONTENT_LIMITS.alone });
  return ranOutOfTime(reply) ? fail(`Could not ${purpose}: it took more than ${CONTENT_LIMITS.alone} seconds.`) : reply;
}

export function runNow(run: Command, context: CallContext): Promise<string> {
  return runOrFail(context, { run });
}

/** Carries out a plan, and makes it again if the host changes meanwhile. Throws its comment if it failed. */
export async function actNow(
  context: CallContext,
  decide: (host: Prober) => Promise<Plan>,
): Promise<Pick<Report, "comment" | "changes">> {
  const actor = new Actor(context, new LookAhead([], context));
  const from = context.from ?? { environment: "base" };
  const turn: StateContext = {
    context,
    declaration: {
      module: "",
      function: "",
      id: "",
      name: "",
      sls: "",
      ...from,
      data: new Dict(),
      position: () => undefined,
    },
    environment: from.environment,
    extras: new Dict(),
    triggers: [],
    states: [],
    adjacent: () => [],
    hasDone: (mark) => actor.hasDone(mark),
    act: (call) => context.call(call, from),
    acting: (work) => work(),
  };
  const report = await actor.converge((facts) =>
    decide({ read: (fact) => facts.read(fact), grains: () => context.grains(), turn: async () => turn }),
  );
  return report.result ? report : fail(str(report.comment));
}

/** Applies a state function and returns its changes. Throws its comment if it failed. */
export async function applyNow<Schema extends z.ZodObject, Found>(
  state: StateFunction<Schema, Found>,
  args: z.output<Schema>,
  context: CallContext,
): Promise<Dict> {
  const { changes } = await actNow(context, async (host) => state.plan(args, await state.probe(args, host)));
  return changes ?? new Dict();
}
