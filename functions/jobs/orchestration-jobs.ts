/** The little that the rest of Seaspray must know of orchestrations, so that it need not load `control/orchestrate/`. */

import type { JobRecord } from "../ports/records/jobs.ts";
import type { Orchestration, StepEntry } from "../ports/records/orchestrations.ts";
import { type Key, key } from "../ports/store.ts";

export type OrchestrationJob = JobRecord & { orchestration: Orchestration };

/** The names of the runner that runs a file. A job has the first, behind Salt's prefix `runner.`. */
export const ORCHESTRATE_NAMES = ["state.orchestrate", "state.orch"];
export const ORCHESTRATE_JOB = "runner.state.orchestrate";

export function isOrchestration(job: JobRecord | undefined): job is OrchestrationJob {
  return job?.orchestration !== undefined;
}

export const planKey = (jobId: string): Key<"steps"> => key("steps", "plan", jobId);

/** Gives the key of a step's report or, with `task`, of what one of its tasks returned. */
export function reportKey(jobId: string, { step, purpose }: StepEntry, task?: number): Key<"steps"> {
  return key("steps", [step, purpose, task ?? []].flat().join(":"), jobId);
}

/** Lists every document that an orchestration may have below its job. */
export function stepKeysOf({ id, orchestration }: JobRecord): Key<"steps">[] {
  if (!orchestration) return [];
  const keysOf = (entry: StepEntry): Key<"steps">[] => [
    reportKey(id, entry),
    ...entry.tasks.map((_progress, task) => reportKey(id, entry, task)),
  ];
  return [planKey(id), ...orchestration.entries.flatMap(keysOf)];
}
