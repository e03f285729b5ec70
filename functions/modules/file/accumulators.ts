import type { StateContext, Value } from "../api.ts";

/** What the `file.accumulated` states of one name have gathered for a file. */
export interface Accumulator {
  items: Value[];
  /** The IDs of the states that it is meant for. */
  readers: Set<string>;
}

/** The accumulators of each run, by file and name. A run is known by its list of states, which lasts as long as it does. */
const byRun = new WeakMap<StateContext["states"], Map<string, Map<string, Accumulator>>>();

/** Gives a file's accumulators as they stand, by name. */
export function accumulatorsOf(file: string, { states }: StateContext): ReadonlyMap<string, Accumulator> | undefined {
  return byRun.get(states)?.get(file);
}

export function openAccumulator(file: string, name: string, { states }: StateContext): Accumulator {
  const files = byRun.get(states) ?? new Map<string, Map<string, Accumulator>>();
  const names = files.get(file) ?? new Map<string, Accumulator>();
  const accumulator = names.get(name) ?? { items: [], readers: new Set<string>() };
  byRun.set(states, files.set(file, names.set(name, accumulator)));
  return accumulator;
}
