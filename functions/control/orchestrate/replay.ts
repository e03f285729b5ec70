/**
 * Walks a plan from the top with the engine's own sequencer, and answers each step from the journal. So requisites mean
 * just what they do on a host, and no worker needs to remember where the walk had come to.
 */

import type { Trigger } from "../../engine/applier.ts";
import { fireListeners } from "../../engine/listeners.ts";
import type { Pause } from "../../engine/parallel.ts";
import type { Report } from "../../engine/plan.ts";
import type { Results, StateResult } from "../../engine/results.ts";
import { Sequencer, type StateApplier } from "../../engine/sequencer.ts";
import type { State } from "../../engine/validate.ts";
import { type TriggerKind, WatchTriggers } from "../../engine/watch-triggers.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { Dict } from "../../language/values/value.ts";
import type { Orchestration, StepEntry, StepPurpose } from "../../ports/records/orchestrations.ts";
import type { Plan } from "./plan.ts";
import { STOPPED_STEP } from "./task.ts";

export interface NextStep {
  step: number;
  purpose: StepPurpose;
  /** The watched steps that changed. */
  triggers: readonly LowState[];
}

export interface Replay {
  results: Results;
  /** Where the walk got to: its end, a step that is under way, or a step that is to begin. */
  reached: "end" | "waiting" | NextStep;
}

type ReportOf = (entry: StepEntry) => Report;

const RESULTS = { succeeded: true, failed: false, pending: null } as const;

/** Gives as much of a step's report as its requisites look at, which the journal has. */
export const outlineOf: ReportOf = ({ result = "failed", hasChanges }) => ({
  result: RESULTS[result],
  comment: "",
  changes: hasChanges ? Dict.of({ changed: true }) : undefined,
});

export async function replay(plan: Plan, journal: Orchestration, reportOf = outlineOf): Promise<Replay> {
  const { states, index } = plan;
  const applier = new JournalApplier(plan, journal, reportOf);
  const failsHard = ({ globals }: State): boolean => !journal.isDryRun && (globals.failhard ?? plan.failsHard);
  const results: Results = new Map();
  try {
    await new Sequencer(index, applier, failsHard, results).run(states);
    await fireListeners(states, results, { index, applier, failsHard });
    return { results, reached: "end" };
  } catch (error) {
    if (error instanceof JournalEnded) return { results, reached: error.reached };
    throw error;
  }
}

class JournalEnded extends Error {
  constructor(readonly reached: "waiting" | NextStep) {
    super("The journal ends here.");
  }
}

class JournalApplier implements StateApplier {
  readonly watchTriggers: WatchTriggers;
  readonly interruption = undefined;
  nextRunNumber = 0;
  readonly #steps: Map<string, number>;
  readonly #entries: Map<string, StepEntry>;

  constructor(
    { states, index }: Plan,
    private readonly journal: Orchestration,
    private readonly reportOf: ReportOf,
  ) {
    this.watchTriggers = new WatchTriggers(states, index, undefined);
    this.#steps = new Map(states.map(({ tag }, step) => [tag, step]));
    this.#entries = new Map(journal.entries.map((entry) => [`${entry.step}:${entry.purpose}`, entry]));
  }

  obstacleTo(): undefined {}

  settle(): void {}

  takeRunNumber(): number {
    return this.nextRunNumber++;
  }

  rehearse(state: State): Promise<StateResult> {
    return this.#answer(state, "rehearse", []);
  }

  async apply(state: State, answers: readonly TriggerKind[], trigger?: Trigger, pause?: Pause): Promise<StateResult> {
    const purpose = answers.includes("listen") ? "listen" : trigger ? "watch" : "apply";
    const runNumber = this.takeRunNumber();
    const result = await this.#answer(state, purpose, trigger?.triggers ?? [], pause);
    return { ...result, declaration: state.low, runNumber };
  }

  async #answer(
    state: State,
    purpose: StepPurpose,
    triggers: readonly LowState[],
    pause?: Pause,
  ): Promise<StateResult> {
    const step = this.#steps.get(state.tag)!;
    const entry = this.#entries.get(`${step}:${purpose}`);
    const { name } = state.low;
    if (!entry && this.journal.stoppedBy === undefined) throw new JournalEnded({ step, purpose, triggers });
    if (!entry) return { name, result: false, comment: `State was not run: ${STOPPED_STEP}` };
    // A parallel step pauses even if it has finished by now, so that every walk takes the same way.
    await pause?.();
    const { startedAt: start, finishedAt } = entry;
    if (!finishedAt) throw new JournalEnded("waiting");
    return { name, ...this.reportOf(entry), timing: { start, milliseconds: +finishedAt - +start } };
  }
}
