import { StateIndex } from "../../engine/state-index.ts";
import type { State } from "../../engine/validate.ts";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { appendTo } from "../../language/values/append-to.ts";
import type { Remark } from "./findings.ts";

/** One thing to settle before a move: something that we lack, wherever it is used, or else one mistake. */
export interface Blocker {
  name: string;
  code: string;
  /** Whether Salt has it and Seaspray does not. */
  isLacking: boolean;
  /** How many states it holds up, summed over the hosts. */
  states: number;
  hosts: string[];
}

function blockerName({ lacks, unknown, at, code }: Diagnostic): string {
  // One key decrypts every value.
  if (code === "gpg-key") return code;
  return lacks ?? unknown ?? (at ? `${code} at ${at.file}${at.line ? `:${at.line}` : ""}` : code);
}

/** Counts, for each blocker, the states that have it and those that need one of them. */
export function countHeldUp(mistakes: ReadonlyMap<State, readonly Diagnostic[]>): Map<string, number> {
  const having = new Map<string, State[]>();
  for (const [state, own] of mistakes) for (const mistake of own) appendTo(having, blockerName(mistake), state);
  const dependents = having.size > 0 ? dependentsAmong([...mistakes.keys()]) : new Map<State, State[]>();
  return new Map(
    Array.from(having, ([name, states]) => {
      const heldUp = new Set(states);
      for (const state of heldUp) for (const dependent of dependents.get(state) ?? []) heldUp.add(dependent);
      return [name, heldUp.size];
    }),
  );
}

/** An `onfail` runs because of a failure, and one of the other targets may satisfy a `require_any`. */
function dependentsAmong(states: readonly State[]): Map<State, State[]> {
  const index = new StateIndex(states);
  const dependents = new Map<State, State[]>();
  for (const state of states) {
    const needs = index.requisitesOf(state).filter(({ kind }) => !/^onfail|_any$/.test(kind));
    for (const target of needs.flatMap(({ targets }) => targets)) appendTo(dependents, target, state);
  }
  return dependents;
}

/** Adds up the blockers of all hosts. */
export class Blockers {
  readonly #byName = new Map<string, Blocker>();

  /** Adds one host's errors. One that is not in `heldUp` stops the whole run, and so holds up all its `states`. */
  add(
    host: string,
    remarks: readonly Remark[],
    { states, heldUp }: { states: number; heldUp: ReadonlyMap<string, number> },
  ): void {
    const errors = remarks.filter(({ severity }) => severity === "error");
    for (const [name, { code, lacks }] of new Map(errors.map((error) => [blockerName(error), error]))) {
      const blocker = this.#byName.get(name) ?? { name, code, isLacking: lacks !== undefined, states: 0, hosts: [] };
      this.#byName.set(name, blocker);
      blocker.states += heldUp.get(name) ?? states;
      if (blocker.hosts.at(-1) !== host) blocker.hosts.push(host);
    }
  }

  /** Lists them, with those that hold up most first. */
  sorted(): Blocker[] {
    return [...this.#byName.values()].toSorted(
      (one, other) => other.hosts.length - one.hosts.length || other.states - one.states,
    );
  }
}
