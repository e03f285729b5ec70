import type { CallContext } from "./context.ts";
import type { Prober } from "./define-state.ts";
import { type Fact, type FactReader, Facts } from "./facts.ts";
import { checkCreates } from "./guards.ts";
import type { State } from "./validate.ts";

const REACH_AFTER_ACTION = 8;

/**
 * Facts, read ahead of need. The first miss probes every state, which is all that a clean run costs. After an action
 * a miss probes only the states nearby, twice as many each time, so a run that changes everything stays linear. While
 * one state after another acts, each is probed alone, since what was learnt of the next would be dropped.
 */
export class LookAhead {
  readonly #facts: Facts;
  readonly #positions: Map<State, number>;
  readonly #finished = new Set<State>();
  #probed = new Set<State>();
  #reach: number;
  #finishedSinceAction = Infinity;
  #isActingInARow = false;

  constructor(
    private readonly states: readonly State[],
    private readonly context: CallContext,
  ) {
    this.#facts = new Facts(context);
    this.#positions = new Map(states.map((state, position) => [state, position]));
    this.#reach = states.length;
  }

  /** For reads that say nothing of what other states will need. */
  get facts(): FactReader {
    return this.#facts;
  }

  /** For a state at its turn. */
  readerFor(state: State): FactReader {
    return {
      read: (fact) => {
        if (!this.#facts.has(fact) && !this.#probed.has(state)) this.#probeAround(state);
        return this.#facts.read(fact);
      },
    };
  }

  finish(state: State): void {
    this.#finished.add(state);
    this.#finishedSinceAction++;
  }

  /** Symlinks and scripts make an action's reach unknowable, so nothing is kept. */
  forget(): void {
    this.#facts.forget();
    this.#probed = new Set();
    if (this.#finishedSinceAction > 0) this.#isActingInARow = this.#finishedSinceAction === 1;
    this.#finishedSinceAction = 0;
    this.#reach = this.#isActingInARow ? 0 : REACH_AFTER_ACTION;
  }

  #probeAround(current: State): void {
    const position = this.#positions.get(current);
    if (position === undefined) return;
    const probed = this.#probed.add(current);
    const never = new Promise<never>(() => {});
    const host: Prober = {
      // A probe that an action has overtaken goes no further.
      read: <Answer>(fact: Fact<Answer>) => (probed === this.#probed ? this.#facts.read(fact) : never),
      grains: () => this.context.grains(),
      turn: () => never,
    };
    // Both ways, because requisites can lead backwards through the list.
    for (const state of this.states.slice(Math.max(0, position - this.#reach), position + this.#reach + 1)) {
      if (probed.has(state) || this.#finished.has(state)) continue;
      probed.add(state);
      // A failure is met again, and reported, at the state's own turn.
      probe(state, host).catch(() => {});
    }
    this.#reach = Math.max(this.#reach * 2, REACH_AFTER_ACTION);
  }
}

async function probe({ main, globals: { creates } }: State, host: Prober): Promise<void> {
  await Promise.all([main.definition.probe(main.args, host), creates !== undefined && checkCreates(creates, host)]);
}
