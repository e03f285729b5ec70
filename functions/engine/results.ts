import type { LowState } from "../language/sls/inputs.ts";
import { isTruthy } from "../language/values/compare.ts";
import { Dict, type Value } from "../language/values/value.ts";
import type { Report } from "./plan.ts";

/** A report, and what the engine adds to it. Salt leaves some of these out of some results, and so do we. */
export interface StateResult extends Omit<Report, "name"> {
  name: Value;
  runNumber?: number;
  declaration?: LowState;
  timing?: Timing;
  /** The state was not run, because its `onchanges` or `onfail` did not fire. */
  skipped?: true;
  /** This stands in for the result of a parallel state that is still under way. */
  isUnderWay?: true;
}

export interface Timing {
  start: Date;
  milliseconds: number;
}

/** Results by tag, in the order in which they came. */
export type Results = Map<string, StateResult>;

export const hasChanges = (result: Report | StateResult | undefined): boolean => Boolean(result?.changes?.size);

export function resultToDict(result: StateResult): Dict {
  const { declaration, timing, runNumber, warnings } = result;
  return Dict.of({
    name: result.name,
    changes: result.changes ?? new Dict(),
    result: result.result,
    comment: result.comment,
    warnings: warnings?.length ? [...warnings] : undefined,
    skip_watch: result.skipWatch,
    __parallel__: (!result.skipped && isTruthy(declaration?.data.get("parallel") ?? null)) || undefined,
    __state_ran__: result.skipped && false,
    __sls__: declaration && (declaration.data.get("__sls__") ?? null),
    __run_num__: runNumber === undefined ? undefined : BigInt(runNumber),
    start_time: timing && clockTimeOf(timing.start),
    duration: timing && Number(timing.milliseconds.toFixed(3)),
    __id__: declaration?.id,
  });
}

function clockTimeOf(date: Date): string {
  return `${date.toTimeString().slice(0, 8)}.${String(date.getMilliseconds()).padStart(3, "0")}000`;
}

/** Starts the comment of a state whose action or guard was cut off. */
export const INTERRUPTED_STATE = "State was interrupted, and may be partly applied";
export const NOT_RETRIED = "State was not tried again";
