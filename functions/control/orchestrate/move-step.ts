/** Works out what one step does next: a task moves on, an attempt ends, or the next attempt begins. */

import { randomInt } from "node:crypto";
import type { CallContext } from "../../engine/context.ts";
import type { Report } from "../../engine/plan.ts";
import { hasChanges } from "../../engine/results.ts";
import { describeAttempt, withRetryPreview } from "../../engine/retry.ts";
import type { State } from "../../engine/validate.ts";
import { publishEvent } from "../../events/events.ts";
import type { Services } from "../../hosts/services.ts";
import { type OrchestrationJob, reportKey } from "../../jobs/orchestration-jobs.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { str } from "../../language/values/repr.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { StepEntry } from "../../ports/records/orchestrations.ts";
import type { Write } from "../../ports/store.ts";
import type { Plan } from "./plan.ts";
import { readReport, reportWrite } from "./step-data.ts";
import { localTask } from "./steps/local.ts";
import { asFailure, isStepFunction, type Move, STOPPED_STEP, type TaskContext, type Work } from "./task.ts";

export interface Run {
  job: OrchestrationJob;
  plan: Plan;
  master: () => Promise<CallContext>;
  services: Services;
}

/** A step's new entry, with what goes into the same commit, and what follows if that commit is made. */
export interface StepMove {
  entry: StepEntry;
  writes: Write[];
  after?(): Promise<void>;
}

/** Gives nothing if the step has to wait. */
export async function moveStep(
  entry: StepEntry,
  triggers: readonly LowState[],
  run: Run,
): Promise<StepMove | undefined> {
  const { job, services } = run;
  if (entry.retryAt && job.orchestration.stoppedBy !== undefined) {
    return finish(entry, { result: false, comment: (await earlierAttempts(entry, run)) + STOPPED_STEP }, run);
  }
  if (entry.retryAt) {
    if (services.clock.now() < entry.retryAt) return undefined;
    const writes = entry.tasks.map((_progress, task) => ({ key: reportKey(job.id, entry, task), data: undefined }));
    return { entry: { ...entry, attempt: entry.attempt + 1, tasks: [], retryAt: undefined }, writes };
  }

  const work = workOf(entry, triggers, run);
  const reports: Report[] = [];
  for (const [index, task] of work.tasks.entries()) {
    const move: Move = await contextOf(entry, index, run)
      .then((context) => task.next(entry.tasks[index] ?? {}, context))
      .catch(asFailure);
    if (move === "waiting") continue;
    if ("report" in move) {
      reports.push(move.report);
      continue;
    }
    const tasks = work.tasks.map((_task, other) => (other === index ? move.progress : (entry.tasks[other] ?? {})));
    return { ...move, entry: { ...entry, tasks }, writes: move.writes ?? [] };
  }
  if (reports.length < work.tasks.length) return undefined;
  return endAttempt(entry, work.conclude?.(reports) ?? reports[0]!, run);
}

const isDry = ({ purpose }: StepEntry, { job }: Run): boolean => job.orchestration.isDryRun || purpose === "rehearse";

function workOf(entry: StepEntry, triggers: readonly LowState[], run: Run): Work {
  const [state, inert] = [run.plan.states[entry.step]!, run.plan.inertStates?.[entry.step]];
  const { definition, args } = entry.purpose === "watch" || entry.purpose === "listen" ? state.onWatch! : state.main;
  const isDryRun = isDry(entry, run);
  if (!isStepFunction(definition)) return { tasks: [localTask(state, { definition, args }, triggers, isDryRun)] };
  return definition.work(args, {
    isDryRun,
    extras: state.extras,
    environment: state.low.environment,
    inert: inert && { args: inert.main.args, extras: inert.extras },
  });
}

async function contextOf(entry: StepEntry, task: number, run: Run): Promise<TaskContext> {
  const { job, plan, services } = run;
  return {
    id: `step:${job.jid}:${entry.step}:${entry.purpose}:${entry.attempt}:${task}`,
    job,
    revision: { ...(await services.revisions.get(job.revision)), since: job.revisionSince },
    quotes: plan.quotes,
    resultKey: reportKey(job.id, entry, task),
    entry,
    isStopped: job.orchestration.stoppedBy !== undefined,
    master: run.master,
    services,
  };
}

/** Ends the step, unless its `retry` asks for another attempt. The comment gathers those of all attempts, as in Salt. */
async function endAttempt(entry: StepEntry, report: Report, run: Run): Promise<StepMove> {
  const { job, plan, services } = run;
  const { retry } = plan.states[entry.step]!.globals;
  if (!retry) return finish(entry, report, run);
  if (isDry(entry, run)) return finish(entry, { ...report, comment: withRetryPreview(report, retry) }, run);
  const at = reportKey(job.id, entry);
  const history = entry.attempt > 1 ? await earlierAttempts(entry, run) : "";
  const isLast = report.result === retry.until || entry.attempt >= retry.attempts;
  if (isLast || job.orchestration.stoppedBy !== undefined)
    return finish(entry, { ...report, comment: history + str(report.comment) }, run);

  const soFar = { ...report, comment: history + describeAttempt(entry.attempt, report) };
  const seconds = Math.max(retry.interval + randomInt(Math.max(retry.splay, 0) + 1), 0);
  return {
    entry: { ...entry, retryAt: secondsAfter(services.clock.now(), seconds) },
    writes: [reportWrite(at, soFar, await services.secretCache.vault())],
  };
}

async function earlierAttempts(entry: StepEntry, { job, services }: Run): Promise<string> {
  const soFar = await readReport(reportKey(job.id, entry), services);
  return soFar ? `${str(soFar.comment)}\n` : "";
}

async function finish(entry: StepEntry, report: Report, run: Run): Promise<StepMove> {
  const { job, plan, services } = run;
  const state = plan.states[entry.step]!;
  // The event goes out before the commit, so that a crash repeats it and does not lose it.
  if (state.globals.fire_event && entry.purpose !== "rehearse") await publishStepResult(state, report, run);
  const result = report.result === null ? "pending" : report.result ? "succeeded" : "failed";
  return {
    entry: { ...entry, retryAt: undefined, finishedAt: services.clock.now(), result, hasChanges: hasChanges(report) },
    writes: [reportWrite(reportKey(job.id, entry), report, await services.secretCache.vault())],
  };
}

/** Publishes what `fire_event` asks for, without the comment and the changes, since either may quote pillar. */
function publishStepResult({ low, globals }: State, report: Report, { job, plan, services }: Run): Promise<void> {
  const { jid, requestId, chain, chainDepth, orchestration } = job;
  const [name, id] = [low.name, low.id].map((text) => plan.mask.text(str(text)));
  const suffix = globals.fire_event === true ? name : plan.mask.text(str(globals.fire_event));
  const ret = { name, result: report.result, __id__: id, __sls__: low.sls, changed: hasChanges(report) };
  const tag = `salt/state_result/${jid}/${orchestration.master}/${suffix}`;
  return publishEvent(
    services,
    { tag, requestId, data: { id: orchestration.master, jid, ret } },
    { chain, chainDepth },
  );
}
