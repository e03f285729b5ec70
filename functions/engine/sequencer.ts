import type { Applier } from "./applier.ts";
import { ParallelStates, type Pause } from "./parallel.ts";
import { hasChanges, type Results, type StateResult } from "./results.ts";
import type { Requisite, StateIndex } from "./state-index.ts";
import type { State } from "./validate.ts";
import { judgeRequisites, type RequisiteResults, type RequisiteVerdict } from "./verdict.ts";

/** What the sequencer needs of an applier. An orchestration has one of its own, which answers from its journal. */
export type StateApplier = Pick<
  Applier,
  "apply" | "rehearse" | "settle" | "obstacleTo" | "interruption" | "watchTriggers" | "nextRunNumber" | "takeRunNumber"
>;

/** How often a state waits for its targets before Salt takes them for a cycle. */
const MAX_ROUNDS = 20;
const CYCLE = "Recursive requisite found";

/**
 * Walks states in order, and takes each one's requisites first.
 *
 * `prereq` is the intricate part. The state that has it flags its target for a rehearsal, and is judged on that. The
 * target in turn has a `prerequired` requisite on the state, which it overlooks while it is flagged.
 */
export class Sequencer {
  readonly #rehearsals: Results = new Map();
  readonly #flagged = new Set<State>();
  readonly #prerequired = new Set<State>();
  /** The tags met since the walk last moved on to a new state. Meeting one again means a cycle. */
  readonly #underWay = new Set<string>();
  /** How many visits of each state are under way, one inside another. */
  readonly #depths = new Map<State, number>();
  readonly #parallel = new ParallelStates();
  #halted = false;

  constructor(
    private readonly index: StateIndex,
    private readonly applier: StateApplier,
    private readonly failsHard: (state: State) => boolean,
    private readonly results: Results,
  ) {}

  async run(states: readonly State[]): Promise<void> {
    for (const state of states) {
      if (!this.results.has(state.tag)) {
        await this.#visit(state);
        if (this.#haltsOn(state) || this.#halted) break;
      }
      this.#underWay.clear();
    }
    await this.#awaitParallel(this.#parallel.states);
  }

  /** The target of a `prereq` may be met again with no cycle, so only its depth shows one that it is part of. */
  async #visit(state: State): Promise<void> {
    const depth = this.#depths.get(state) ?? 0;
    if (depth >= MAX_ROUNDS)
      return this.#settle(state, { ...cycleResult(state), runNumber: this.applier.takeRunNumber() });
    this.#depths.set(state, depth + 1);
    await this.#take(state);
    this.#depths.set(state, depth);
  }

  async #take(state: State): Promise<void> {
    // Yielding unwinds the stack, so that a chain of requisites may be of any length.
    await Promise.resolve();
    if (!state.globals.prerequired?.length) this.#underWay.add(state.tag);
    const all = this.index.requisitesOf(state);
    const needed = all.flatMap(({ targets }) => targets);
    for (let round = 0; round < MAX_ROUNDS; round++) {
      // Targets that have not begun go first, so that they run beside those that have.
      if (round > 0 || needed.every(({ tag }) => this.results.has(tag))) await this.#awaitParallel(needed);
      const obstacle = this.applier.obstacleTo(state);
      if (obstacle) return this.#fail(state, obstacle);
      const requisites = all.filter(({ kind }) => kind !== "prerequired" || !this.#flagged.has(state));
      const verdict = this.#judge(state, requisites);
      if (verdict) return this.#carryOut(verdict, state, requisites);

      this.#flagTargets(requisites);
      if (requisites.some(({ missing }) => missing.length > 0)) return this.#reportMissing(state, requisites);
      if (!(await this.#visitTargets(state, requisites))) return;
      if (this.#flagged.has(state)) return this.#rehearseAfterTargets(state, all);
    }
    this.results.set(state.tag, { ...cycleResult(state), runNumber: this.applier.nextRunNumber });
  }

  /** Finishes those of `states` that are under way. They take steps in turn, so that each step runs beside the others'. */
  async #awaitParallel(states: readonly State[]): Promise<void> {
    while (states.some((state) => this.#parallel.has(state))) {
      for (const state of states) {
        const result = this.#parallel.has(state) && (await this.#parallel.advance(state));
        if (!result) continue;
        this.results.set(state.tag, result);
        this.#haltsOn(state);
      }
    }
  }

  /** Judges a state's requisites. Returns undefined while a target is missing or has no result. */
  #judge(state: State, requisites: readonly Requisite[]): RequisiteVerdict | undefined {
    const requisiteResults: RequisiteResults[] = [];
    for (const { kind, targets, missing } of requisites) {
      const known = kind === "prereq" ? this.#rehearsals : this.results;
      const results = targets.map(({ tag }) => known.get(tag)).filter((result) => result !== undefined);
      if (missing.length > 0 || results.length < targets.length || results.some(({ isUnderWay }) => isUnderWay))
        return undefined;
      requisiteResults.push({ kind, results });
    }
    return judgeRequisites(requisiteResults, (kind) => this.applier.watchTriggers.isPending(state, kind));
  }

  #flagTargets(requisites: readonly Requisite[]): void {
    for (const { kind, targets } of requisites) {
      if (kind === "prereq") for (const target of targets) this.#flagged.add(target);
      if (kind === "prerequired") for (const target of targets) this.#prerequired.add(target);
    }
  }

  /** Visits the targets that have no result yet, and says whether the state may go on. */
  async #visitTargets(state: State, requisites: readonly Requisite[]): Promise<boolean> {
    for (const target of requisites.flatMap(({ targets }) => targets)) {
      if (this.results.has(target.tag)) continue;
      if (this.#underWay.has(target.tag)) {
        await this.#meetAgain(state, target);
        return false;
      }
      await this.#visit(target);
      if (this.#haltsOn(target)) return false;
    }
    return true;
  }

  async #meetAgain(state: State, target: State): Promise<void> {
    if (!this.#prerequired.has(target)) {
      this.results.set(state.tag, { ...cycleResult(state), runNumber: this.applier.takeRunNumber() });
    } else if (!this.#rehearsals.has(state.tag)) {
      await this.#rehearse(state, target.tag);
    }
  }

  async #rehearse(state: State, tag = state.tag): Promise<StateResult> {
    const rehearsal = await this.applier.rehearse(state);
    this.#flagged.delete(state);
    this.#rehearsals.set(tag, rehearsal);
    return rehearsal;
  }

  async #rehearseAfterTargets(state: State, requisites: readonly Requisite[]): Promise<void> {
    const verdict = this.#judge(
      state,
      requisites.filter(({ kind }) => kind !== "prerequired"),
    );
    const rehearsal = await this.#rehearse(state);
    // A watch that is about to fire is a coming change too.
    if (verdict === "apply-and-react" && !hasChanges(rehearsal)) rehearsal.result = null;
  }

  async #carryOut(verdict: RequisiteVerdict, state: State, requisites: readonly Requisite[]): Promise<void> {
    switch (verdict) {
      case "blocked":
        return this.#block(state, requisites);
      case "nothing-failed":
        return this.#skip(state, "State was not run because onfail req did not change");
      case "nothing-changed":
        return this.#skip(state, "State was not run because none of the onchanges reqs changed");
      case "nothing-coming":
        return this.#settle(state, this.#unapplied(state, true, "No changes detected"));
      default:
        if (this.#flagged.has(state)) await this.#rehearse(state);
        else this.results.set(state.tag, await this.#begin(state, verdict === "apply-and-react", requisites));
    }
  }

  async #begin(state: State, reacts: boolean, requisites: readonly Requisite[]): Promise<StateResult> {
    // The way through a prereq depends on results that must be there at once.
    const isParallel = state.globals.parallel && !requisites.some(({ kind }) => kind.startsWith("prereq"));
    if (!isParallel) return this.#apply(state, reacts, requisites);
    const result = await this.#parallel.start(state, (pause) => this.#apply(state, reacts, requisites, pause));
    return result ?? { ...identityOf(state), result: true, comment: "", isUnderWay: true };
  }

  async #apply(state: State, reacts: boolean, requisites: readonly Requisite[], pause?: Pause): Promise<StateResult> {
    const { onWatch } = state;
    const result = await this.applier.apply(state, ["onchanges"], undefined, pause);
    if (!reacts || !onWatch || hasChanges(result) || result.skipWatch) {
      this.applier.settle(state, ["watch"]);
      return result;
    }
    const watched = requisites.find(({ kind }) => kind === "watch")?.targets ?? [];
    const triggers = watched.filter(({ tag }) => hasChanges(this.results.get(tag))).map(({ low }) => low);
    return this.applier.apply(state, ["watch"], { onWatch, triggers }, pause);
  }

  #block(state: State, requisites: readonly Requisite[]): void {
    const rehearsal = this.#rehearsals.get(state.tag);
    if (rehearsal) {
      // Salt reports the rehearsal, less its changes, for a state whose prereq failed.
      const runNumber = this.applier.takeRunNumber();
      return this.#settle(state, { ...rehearsal, ...identityOf(state), changes: undefined, runNumber });
    }
    const culprits = requisites
      .flatMap(({ targets }) => targets)
      .filter(({ tag }) => (this.#rehearsals.get(tag) ?? this.results.get(tag))?.result === false)
      .map(({ low }) => `${low.sls}.${low.id}`);
    const comment = `One or more requisite failed: ${[...new Set(culprits)].join(", ")}`;
    this.#settle(state, this.#unapplied(state, false, comment));
  }

  #reportMissing(state: State, requisites: readonly Requisite[]): void {
    const lines = requisites
      .filter(({ missing }) => missing.length > 0)
      .flatMap(({ kind, missing }) => [
        `${" ".repeat(19)}${kind}:\n`,
        ...missing.map(({ scope, target }) => `${" ".repeat(23)}${scope}: ${target}\n`),
      ]);
    const result = this.#unapplied(state, false, `The following requisites were not found:\n${lines.join("")}`);
    (this.#flagged.has(state) ? this.#rehearsals : this.results).set(state.tag, result);
  }

  #skip(state: State, comment: string): void {
    this.results.set(state.tag, { ...this.#unapplied(state, true, comment), skipped: true });
  }

  #fail(state: State, comment: string): void {
    this.results.set(state.tag, this.#unapplied(state, false, comment));
  }

  /** Records a result that also stands as the state's rehearsal, for any `prereq` on it. */
  #settle({ tag }: State, result: StateResult): void {
    this.results.set(tag, result);
    this.#rehearsals.set(tag, result);
  }

  #unapplied(state: State, result: boolean, comment: string): StateResult {
    const timing = { start: new Date(), milliseconds: 0 };
    return { ...identityOf(state), result, comment, timing, runNumber: this.applier.takeRunNumber() };
  }

  #haltsOn(state: State): boolean {
    const halts = this.results.get(state.tag)?.result === false && this.failsHard(state) && !this.applier.interruption;
    this.#halted ||= halts;
    return halts;
  }
}

function identityOf({ low }: State): Pick<StateResult, "name" | "declaration"> {
  return { name: low.name, declaration: low };
}

function cycleResult(state: State): StateResult {
  return { ...identityOf(state), result: false, comment: CYCLE };
}
