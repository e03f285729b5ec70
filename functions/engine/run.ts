/**
 * The engine applies compiled states to one host, and gives Salt's results. Start at `runStates`: `validate.ts` checks
 * the states, `sequencer.ts` orders them by their requisites, `applier.ts` applies each, and `actor.ts` runs its
 * actions. `group/` sends the actions or the guards of many states at once.
 *
 * A state function (`define-state.ts`) reads facts from the host (`fact.ts`) and returns a plan (`plan.ts`).
 */
import { DiagnosticError } from "../errors/diagnostic.ts";
import type { LowState } from "../language/sls/inputs.ts";
import { isTruthy } from "../language/values/compare.ts";
import { str } from "../language/values/repr.ts";
import { Dict } from "../language/values/value.ts";
import { Applier } from "./applier.ts";
import type { CallContext } from "./context.ts";
import { Upcoming } from "./group/upcoming.ts";
import { fireListeners } from "./listeners.ts";
import { expectedWalks, LookAhead } from "./look-ahead.ts";
import { type Results, resultToDict } from "./results.ts";
import { Sequencer } from "./sequencer.ts";
import { StateIndex } from "./state-index.ts";
import { type State, validateStates } from "./validate.ts";
import { WatchTriggers } from "./watch-triggers.ts";

export interface StateRunOptions {
  /** Salt's `test=True`. */
  isDryRun: boolean;
  /** Limits the run to the states with this ID, and what they need. */
  onlyId?: string;
}

export interface StateRun {
  /** Salt's return: a result for each state, by tag. */
  results: Dict;
  succeeded: boolean;
}

/**
 * Applies compiled states to a host. If any is written wrongly it throws a `DiagnosticError`, and none is applied. One that
 * asks for a function or an argument that we lack fails alone.
 */
export async function runStates(
  lowStates: readonly LowState[],
  context: CallContext,
  { isDryRun, onlyId }: StateRunOptions,
): Promise<StateRun> {
  for (const { data } of lowStates) context.session.secrets?.addNamedSecrets(data);
  const states = await runnable(lowStates, context);

  const index = new StateIndex(states);
  const watchTriggers = new WatchTriggers(states, index, context.session.journal?.pendingTriggers);
  const chosen = states.filter(({ low }) => onlyId === undefined || low.id === onlyId);
  const walks = expectedWalks(chosen, index);
  const results: Results = new Map();
  const lookAhead = new LookAhead(walks.flat(), context);
  const allFailHard = isTruthy(context.session.revision.options.get("failhard") ?? false);
  const failsHard = ({ globals }: State): boolean => !isDryRun && (globals.failhard ?? allFailHard);
  const upcoming = new Upcoming(walks, index, results);
  const applier = new Applier(states, lookAhead, upcoming, context, isDryRun, watchTriggers, failsHard);

  const stopListening = context.onCommand(() => lookAhead.noteCommand());
  try {
    await new Sequencer(index, applier, failsHard, results).run(chosen);
    if (onlyId === undefined) await fireListeners(states, results, { index, applier, failsHard });
  } finally {
    stopListening();
  }

  emitEvents(states, results, context);
  const excused = excusedFailures(states, results, index);
  return {
    results: new Dict(Array.from(results, ([tag, result]) => [tag, resultToDict(result)])),
    // To Salt, a run with no states has failed.
    succeeded: results.size > 0 && [...results].every(([tag, { result }]) => result !== false || excused.has(tag)),
  };
}

async function runnable(lowStates: readonly LowState[], { catalog }: CallContext): Promise<State[]> {
  const { states, refused, errors } = await validateStates(lowStates, catalog);
  if (states.length + refused.length < lowStates.length) throw new DiagnosticError(errors);
  const byDeclaration = new Map([...states, ...refused].map((state) => [state.low, state]));
  return lowStates.map((low) => byDeclaration.get(low)!);
}

function emitEvents(states: readonly State[], results: Results, context: CallContext): void {
  const { jobId, id } = context.session;
  for (const { tag, globals } of states) {
    const result = results.get(tag);
    if (!result || !globals.fire_event) continue;
    const suffix = globals.fire_event === true ? str(result.name) : globals.fire_event;
    context.emit({ tag: `salt/state_result/${jobId}/${id}/${suffix}`, data: Dict.of({ ret: resultToDict(result) }) });
  }
}

/** Finds the failures that do not fail the run: those whose `onfail_stop: False` states have all succeeded. */
function excusedFailures(states: readonly State[], results: Results, index: StateIndex): Set<string> {
  const handled = new Map<string, boolean>();
  for (const { tag, globals } of states.filter((state) => !state.globals.onfail_stop)) {
    for (const target of (globals.onfail ?? []).flatMap((reference) => index.named(reference))) {
      handled.set(target.tag, (handled.get(target.tag) ?? true) && results.get(tag)?.result === true);
    }
  }
  return new Set([...handled].filter(([, isHandled]) => isHandled).map(([tag]) => tag));
}
