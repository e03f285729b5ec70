import type { z } from "zod";
import { Actor } from "../../engine/actor.ts";
import type { CallContext } from "../../engine/context.ts";
import type { Prober, StateFunction, Turn } from "../../engine/define-state.ts";
import { Facts } from "../../engine/facts.ts";
import { reasonOf } from "../../engine/plan.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { Command } from "../../ssh/command.ts";
import { str } from "../../values/repr.ts";
import { Dict } from "../../values/value.ts";
import type { PackageHost } from "./packages.ts";

/** Lets an execution function use the states' probes and plans. */

export function proberOf(context: CallContext): PackageHost {
  const facts = new Facts(() => context.shell());
  return { read: (fact) => facts.read(fact), grains: () => context.grains() };
}

/** Gives the state's changes, or throws its comment if it failed. */
export async function applyNow<Schema extends z.ZodObject, Found>(
  state: StateFunction<Schema, Found>,
  args: z.output<Schema>,
  context: CallContext,
): Promise<Dict> {
  const facts = new Facts(() => context.shell());
  const actor = new Actor(context, () => facts.forget());
  const from = context.from ?? { environment: "base" };
  const turn: Turn = {
    context,
    environment: from.environment,
    extras: new Dict(),
    triggers: [],
    states: [],
    hasDone: (mark) => actor.hasDone(mark),
    act: (call) => context.call(call, from),
  };
  const host: Prober = { read: (fact) => facts.read(fact), grains: () => context.grains(), turn: async () => turn };
  const { result, comment, changes } = await actor.carryOut(state.plan(args, await state.probe(args, host)), facts);
  if (!result) throw new DiagnosticError({ code: "function-failed", cause: str(comment) });
  return changes ?? new Dict();
}

/** Gives the command's output, or throws its errors if it failed. */
export async function runNow(command: Command, context: CallContext): Promise<string> {
  const reply = await (await context.shell()).run(command);
  if (reply.code !== 0) throw new DiagnosticError({ code: "function-failed", cause: reasonOf(reply) });
  return reply.stdout.toString();
}
