import type { CallEvent } from "../../../engine/context.ts";
import type { Prober, StateContext } from "../../../engine/define-state.ts";
import { fail } from "../../../engine/fail.ts";
import type { Report } from "../../../engine/plan.ts";
import type { BoundFunction, State } from "../../../engine/validate.ts";
import { publishEvent } from "../../../events/events.ts";
import type { LowState } from "../../../language/sls/inputs.ts";
import { Dict } from "../../../language/values/value.ts";
import type { Task, TaskContext } from "../task.ts";
import { inlineTask } from "./inline.ts";

/** Makes the task of a state that needs no machine, such as `test.nop`. Only `event.send` has any effect. */
export function localTask(state: State, bound: BoundFunction, triggers: readonly LowState[], isDryRun: boolean): Task {
  const apply = (context: TaskContext): Promise<Report> => applyLocally(state, bound, triggers, isDryRun, context);
  if (bound.definition.name === "event.send" && !isDryRun) return inlineTask(apply);
  return { next: async (_progress, context) => ({ report: await apply(context) }) };
}

async function applyLocally(
  { low, extras }: State,
  { definition, args }: BoundFunction,
  triggers: readonly LowState[],
  isDryRun: boolean,
  { id, job, master, services }: TaskContext,
): Promise<Report> {
  const events: CallEvent[] = [];
  const needsMachine = async (): Promise<never> => fail(`${definition.name} needs a machine to run on.`);
  const turn = async (): Promise<StateContext> => ({
    context: { ...(await master()), emit: (event) => events.push(event) },
    declaration: low,
    environment: low.environment,
    extras,
    states: [],
    triggers,
    adjacent: () => [],
    hasDone: () => false,
    act: needsMachine,
    acting: needsMachine,
  });
  const host: Prober = { read: needsMachine, grains: async () => (await master()).grains(), turn };
  const plan = definition.plan(args, await definition.probe(args, host));
  const report = await (isDryRun ? plan.preview(host) : plan.conclude([], host));
  const { jid, requestId, chain, chainDepth, orchestration } = job;
  for (const { tag, data } of events) {
    const event = { tag, requestId, data: Dict.of({ id: orchestration.master, jid, tag, data }) };
    await publishEvent(services, event, { chain, chainDepth, occasion: id });
  }
  return report;
}
