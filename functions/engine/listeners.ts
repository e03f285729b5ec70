import type { Reference } from "./global-arguments.ts";
import { hasChanges, type Results, type StateResult } from "./results.ts";
import type { StateApplier } from "./sequencer.ts";
import { type StateIndex, subscriptionsOf } from "./state-index.ts";
import { tagOf } from "./tag.ts";
import type { State } from "./validate.ts";

/** Fires, at the end of a run and once each, the states that listen to one that changed. Adds to `results`. */
export async function fireListeners(
  states: readonly State[],
  results: Results,
  { index, applier, failsHard }: { index: StateIndex; applier: StateApplier; failsHard: (state: State) => boolean },
): Promise<void> {
  const due = new Set(states.filter((state) => applier.watchTriggers.isPending(state, "listen")));
  const unknown: Reference[] = [];
  for (const { listener, source } of states.flatMap((state) => subscriptionsOf(state, index))) {
    const sources = index.named(source);
    if (sources.length === 0) unknown.push(source);
    if (!sources.some(({ tag }) => hasChanges(results.get(tag)))) continue;
    const listeners = index.named(listener);
    if (listeners.length === 0) unknown.push(listener);
    for (const state of listeners) due.add(state);
  }

  for (const state of due) {
    const low = { ...state.low, id: `listener_${state.low.id}`, function: "mod_watch" };
    const result = await fire({ ...state, low }, applier);
    results.set(tagOf(low), result);
    if (result.result === false && failsHard(state) && !applier.interruption) break;
  }
  for (const { scope, target } of unknown) {
    const tag = tagOf({
      module: "Listen_Error",
      id: `listen_${target}`,
      name: `listen_${scope}`,
      function: "Listen_Error",
    });
    if (results.has(tag)) continue;
    const comment = `Referenced state ${scope}: ${target} does not exist`;
    results.set(tag, { name: `listen_${scope}:${target}`, result: false, comment, runNumber: applier.takeRunNumber() });
  }
}

async function fire(state: State, applier: StateApplier): Promise<StateResult> {
  const { low, onWatch } = state;
  const { interruption } = applier;
  if (onWatch && !interruption) return applier.apply(state, ["listen"], { onWatch, triggers: [] });
  const comment = interruption
    ? `State was not run: ${interruption}`
    : `State '${low.module}.mod_watch' was not found in SLS '${low.sls}'\n`;
  return { name: low.name, declaration: low, result: false, comment, runNumber: applier.takeRunNumber() };
}
