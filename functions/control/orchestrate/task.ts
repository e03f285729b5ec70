import type { z } from "zod";
import type { CallContext } from "../../engine/context.ts";
import { defineState, nothing, type StateFunction } from "../../engine/define-state.ts";
import { refusal, type Report } from "../../engine/plan.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { Services } from "../../hosts/services.ts";
import type { OrchestrationJob } from "../../jobs/orchestration-jobs.ts";
import { PyError } from "../../language/values/error.ts";
import type { Dict } from "../../language/values/value.ts";
import type { StepEntry, TaskProgress } from "../../ports/records/orchestrations.ts";
import type { Key, Write } from "../../ports/store.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";

/** One thing that a step starts and waits for, such as a job. It keeps nothing in memory between two calls. */
export interface Task {
  /** Decides from the stored progress, which is empty at first, what comes next. It must change nothing itself. */
  next(progress: TaskProgress, context: TaskContext): Promise<Move>;
  /** Throws a `DiagnosticError` for what can be seen to be wrong before any step runs. */
  check?(revision: ProjectRevision): void | Promise<void>;
}

/** New progress, with the writes that must be in the commit that notes it. Only whoever commits it calls `after`. */
export interface Progressed {
  progress: TaskProgress;
  writes?: Write[];
  after?(): Promise<void>;
}

export type Move = Progressed | { report: Report } | "waiting";

export interface TaskContext {
  /** A name for what this attempt of the task makes. It is the same for every worker. */
  id: string;
  job: OrchestrationJob;
  revision: ProjectRevision;
  /** The secrets of the master's pillar that the steps quote. */
  quotes: readonly string[];
  /** Where the task may keep a result of its own. */
  resultKey: Key<"steps">;
  entry: StepEntry;
  isStopped: boolean;
  master: () => Promise<CallContext>;
  services: Services;
}

/** What a step does: its tasks run side by side, and their reports make its own. */
export interface Work {
  tasks: Task[];
  /** By default, the step's report is that of its only task. */
  conclude?(reports: Report[]): Report;
}

export interface Circumstances<Args> {
  isDryRun: boolean;
  /** The arguments that the schema does not name. */
  extras: Dict;
  /** The environment of the step's file. */
  environment: string;
  /** The same step from the render with an inert event, if a reactor started the orchestration. */
  inert?: { args: Args; extras: Dict };
}

/** A state function that only an orchestration has, such as `salt.state`. */
export interface StepFunction<Schema extends z.ZodObject = z.ZodObject> extends StateFunction<Schema> {
  /** It must be pure. It may throw a `DiagnosticError`, and is tried for that before any step runs. */
  work(args: z.output<Schema>, circumstances: Circumstances<z.output<Schema>>): Work;
}

export function defineStep<Schema extends z.ZodObject>(
  name: string,
  { work, ...spec }: Pick<StepFunction<Schema>, "summary" | "args" | "unsupported" | "takesAnything" | "work">,
): StepFunction<Schema> {
  const plan = () => refusal(`${name} works only in an orchestration.`);
  return { ...defineState(name, { ...spec, probe: nothing, plan }), work };
}

export const isStepFunction = (definition: StateFunction): definition is StepFunction => "work" in definition;

/** Makes a task that has nothing to wait for. */
export function answering(report: Report): Task {
  return { next: async () => ({ report }) };
}

export const STOPPED_STEP = "The orchestration was stopped.";

export const failure = (comment: string): { report: Report } => ({ report: { result: false, comment } });

/** Turns a user's mistake into the step's failure. Any other error is thrown again, so that the work is retried. */
export function asFailure(error: unknown): { report: Report } {
  if (error instanceof DiagnosticError || error instanceof PyError) return failure(error.message);
  throw error;
}
