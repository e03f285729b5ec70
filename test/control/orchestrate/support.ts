import { randomUUID } from "node:crypto";
import { resultOf } from "../../../functions/control/orchestrate/result.ts";
import { viewOrchestration } from "../../../functions/control/orchestrate/view.ts";
import { RUNNERS } from "../../../functions/control/runners/runners.ts";
import { fromPlain, toPlain } from "../../../functions/language/values/plain.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";

/** Publishes a request for an orchestration, and gives a handle on it. Nothing is delivered yet. */
export async function ask(world, mods, kwargs = {}, requestId = randomUUID()) {
  await world.publish(TOPICS.jobs, { requestId, function: "state.orchestrate", args: [mods], kwargs });
  return handleOn(world, `request:${requestId}`);
}

export async function orchestrate(world, mods, kwargs = {}) {
  const run = await ask(world, mods, kwargs);
  await world.settle();
  return run;
}

export function handleOn(world, id) {
  const job = () => world.get("jobs", id);
  const result = async () => toPlain(await resultOf(await job(), world.services));
  const data = async () => (await result()).data.seaspray_master;
  const steps = async () => Object.values(await data()).toSorted((one, other) => one.__run_num__ - other.__run_num__);
  return {
    id,
    job,
    result,
    errors: async () => (await data()).join("\n"),
    steps: async () => Object.fromEntries((await steps()).map((step) => [step.__id__, step])),
    /** Each step's ID and result, in the order of the run. */
    outline: async () => (await steps()).map((step) => `${step.__id__}: ${step.result}`),
    view: async () => viewOrchestration(await job(), world.services),
    status: async () => (await viewOrchestration(await job(), world.services)).status,
  };
}

export async function callRunner(world, name, args = [], kwargs = {}) {
  const caller = { user: "admin", isLocal: false, isAsync: true, stopSignal: () => new AbortController().signal };
  const { value } = await RUNNERS.get(name).call(
    { args: fromPlain(args), kwargs: fromPlain(kwargs) },
    world.services,
    caller,
  );
  await world.settle();
  return toPlain(value);
}
