import type { CallContext } from "./context.ts";
import type { Prober } from "./define-state.ts";
import type { Fact, FactReader } from "./fact.ts";
import { Facts, type OnAnswer } from "./facts.ts";
import { checkCreates } from "./guards.ts";
import type { StateIndex } from "./state-index.ts";
import type { State } from "./validate.ts";

const REACH_AFTER_ACTION = 8;
/** If a state acts, the facts of those that can join its group are needed at once. */
const REACH_IN_GROUP = 16;

/**
 * Reads facts ahead of need, so that many states share a round trip.
 *
 * No fact outlives an action, a guard or any other command on the host, since each may take long or change something.
 * So looking ahead stops at the next guard, and the facts of the states after it are sent right behind that guard.
 * After an action a miss probes only the next few states, twice as many each time, so a run that changes everything
 * stays linear. While one state after another acts, each is probed alone. The first of those probes is sent right
 * behind the action.
 */
export class LookAhead implements FactReader {
  readonly #positions: Map<State, number>;
  readonly #finished = new Set<State>();
  #facts: Facts;
  #probed = new Set<State>();
  #current?: State;
  #reach = Infinity;
  #finishedSinceAction = Infinity;
  #isActingInARow = false;
  #isGuarding = false;
  #hasRunCommand = false;
  /** Something on the host does not answer, and looking ahead would wait for it again and again. */
  #hasTimedOut = false;

  /** `states` must be in the order in which they are expected to run. */
  constructor(
    private readonly states: readonly State[],
    private readonly context: CallContext,
  ) {
    this.#facts = new Facts(context);
    this.#positions = new Map(states.map((state, position) => [state, position]));
  }

  begin(state: State): void {
    this.#current = state;
  }

  read<Answer>(fact: Fact<Answer>, onAnswer?: OnAnswer): Promise<Answer> {
    const isMiss = !this.#facts.has(fact);
    const answer = this.#facts.read(fact, onAnswer);
    if (isMiss) this.#probeAhead(this.#current);
    return answer;
  }

  /** Reads a fact for a state whose turn has not come. */
  readAhead<Answer>(fact: Fact<Answer>, onAnswer: OnAnswer): Promise<Answer> {
    return this.#facts.readAhead(fact, onAnswer);
  }

  /** Tells whether reading ahead is worth its while. A resumed run gets the same answer. */
  async mayReadAhead(): Promise<boolean> {
    const ask = async (): Promise<boolean> => !this.#hasTimedOut && !this.#facts.hasTimedOut;
    return this.context.session.journal?.recall("may read ahead", ask) ?? ask();
  }

  async whileGuarding<Result>(state: State, run: () => Promise<Result>): Promise<Result> {
    this.#isGuarding = hasGuard(state);
    return run().finally(() => (this.#isGuarding = false));
  }

  /** Notes that a command has been sent that is neither an action nor a request for facts, so facts may be stale. */
  noteCommand(): void {
    if (!this.#isGuarding) {
      this.#hasRunCommand = true;
      return;
    }
    this.#renew();
    this.#probeAhead(this.#current);
  }

  finish(state: State): void {
    this.#finished.add(state);
    this.#finishedSinceAction++;
    if (this.#hasRunCommand || this.#facts.hasWaited) this.#renew(REACH_AFTER_ACTION);
  }

  /** Drops every fact, because symlinks and scripts make it impossible to know what an action changes. */
  forget(): void {
    if (this.#finishedSinceAction > 0) this.#isActingInARow = this.#finishedSinceAction === 1;
    this.#finishedSinceAction = 0;
    this.#renew(this.#isActingInARow ? 0 : REACH_AFTER_ACTION);
    // The state's own reads, now that it has acted, say nothing of what the others will need.
    this.#current = undefined;
  }

  #renew(reach = this.#reach): void {
    this.#hasTimedOut ||= this.#facts.hasTimedOut;
    this.#facts = new Facts(this.context);
    this.#probed = new Set();
    this.#hasRunCommand = false;
    this.#reach = reach;
  }

  /**
   * Asks for the facts that will be needed next, right behind an action that has just been sent. The host answers once
   * that action has ended. `last` is the last state whose work the action does. Gives a function that drops the answers.
   */
  probeBehind(last: State): () => void {
    const [facts, host] = [this.#facts, this.#prober()];
    if (!host) return () => {};
    if (last.main.definition.looksAgain) probe(last, host).catch(() => {});
    let position = (this.#positions.get(last) ?? Infinity) + 1;
    while (position < this.states.length && this.#isSkipped(this.states[position]!)) position++;
    const next = this.states[position];
    if (next && !hasGuard(next)) {
      probe(next, host).catch(() => {});
      this.#probeAhead(next);
    }
    return () => facts.clear();
  }

  #isSkipped(state: State): boolean {
    return this.#probed.has(state) || this.#finished.has(state) || waitsForEvent(state);
  }

  /** Gives the host as the probe of a state whose turn has not come sees it, unless nothing may be read ahead. */
  #prober(): Prober | undefined {
    const facts = this.#facts;
    // A replay has only the facts of one entry at a time, so none may be read across a guard that has its own entry.
    if (this.context.session.journal?.journalsGuards || this.#hasTimedOut || facts.hasTimedOut) return undefined;
    const never = new Promise<never>(() => {});
    return {
      // A probe whose facts have been dropped goes no further.
      read: (fact) => (facts === this.#facts && !fact.kind.waitsForTurn ? facts.readAhead(fact) : never),
      grains: () => this.context.grains(),
      turn: () => never,
    };
  }

  #probeAhead(current: State | undefined): void {
    const [position, host] = [current && this.#positions.get(current), this.#prober()];
    if (!current || position === undefined || this.#probed.has(current) || !host) return;
    this.#probed.add(current);
    // A failure is met again, and reported, at the state's own turn.
    const { creates } = current.globals;
    if (creates !== undefined) checkCreates(creates, host).catch(() => {});
    let isInGroup = current.main.definition.plansAhead;
    for (let next = position + 1; next < this.states.length; next++) {
      const state = this.states[next]!;
      isInGroup &&= state.main.definition.plansAhead;
      if (next - position > Math.max(this.#reach, isInGroup ? REACH_IN_GROUP : 0)) break;
      if (this.#isSkipped(state)) continue;
      if (hasGuard(state)) break;
      this.#probed.add(state);
      probe(state, host).catch(() => {});
    }
    this.#reach = Math.max(this.#reach * 2, REACH_AFTER_ACTION);
  }
}

export const hasGuard = ({ globals }: State): boolean => Boolean(globals.onlyif?.length || globals.unless?.length);

/**
 * Says whether a state depends on another's change or failure. Such a state is usually left out, and then nothing of
 * its own may be touched, so it is not probed ahead.
 */
const waitsForEvent = ({ globals }: State): boolean =>
  [
    globals.onchanges,
    globals.onchanges_any,
    globals.onfail,
    globals.onfail_any,
    globals.onfail_all,
    globals.prereq,
  ].some((references) => references?.length);

async function probe({ main, globals: { creates } }: State, host: Prober): Promise<void> {
  if (creates === undefined || !(await checkCreates(creates, host)).holdsBack)
    await main.definition.probe(main.args, host);
}

/**
 * Puts each state after its requisites. It gives a list for each of `states`, which ends in that state. It keeps its own
 * stack, so that a chain of requisites may be of any length.
 */
export function expectedWalks(states: readonly State[], index: StateIndex): State[][] {
  const walks: State[][] = [];
  const seen = new Set<State>();
  const stack: { state?: State; waiting: State[] }[] = [{ waiting: states.toReversed() }];
  while (stack.length > 0) {
    const state = stack.at(-1)!.waiting.pop();
    if (!state) {
      const done = stack.pop()!.state;
      if (done) walks.at(-1)!.push(done);
    } else if (!seen.has(state)) {
      seen.add(state);
      if (stack.length === 1) walks.push([]);
      const before = index.requisitesOf(state).flatMap(({ kind, targets }) => (kind === "prereq" ? [] : targets));
      stack.push({ state, waiting: before.toReversed() });
    }
  }
  return walks;
}
