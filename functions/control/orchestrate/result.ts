import pLimit from "p-limit";
import type { Report } from "../../engine/plan.ts";
import { resultToDict, type StateResult } from "../../engine/results.ts";
import type { Services } from "../../hosts/services.ts";
import { ORCHESTRATE_JOB, type OrchestrationJob, reportKey } from "../../jobs/orchestration-jobs.ts";
import { withUrlsHidden } from "../../jobs/shown-return.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import type { StepEntry } from "../../ports/records/orchestrations.ts";
import { loadPlan, type Plan } from "./plan.ts";
import { outlineOf, replay } from "./replay.ts";
import { readReport } from "./step-data.ts";
import { STOPPED_STEP } from "./task.ts";
import { waitsFor } from "./view.ts";

const READS_AT_ONCE = 16;

/**
 * Gives an orchestration's return, as `salt-run` would. While it runs, the steps under way have the result `None`, and
 * there is no return code. A lone runner call gives that runner's return.
 */
export async function resultOf(job: OrchestrationJob, services: Services): Promise<Value> {
  const { master, succeeded } = job.orchestration;
  const steps = withUrlsHidden(await stepResults(job, services));
  if (job.function === ORCHESTRATE_JOB) {
    const retcode = succeeded === undefined ? undefined : succeeded ? 0n : 1n;
    return Dict.of({ data: new Dict([[master, steps]]), outputter: "highstate", retcode });
  }
  const [step] = steps instanceof Dict ? (steps.values() as Dict[]) : [];
  const changes = step?.get("changes") as Dict | undefined;
  return changes?.has("return") ? changes.get("return")! : (step?.get("comment") ?? steps);
}

async function stepResults(job: OrchestrationJob, services: Services): Promise<Value> {
  const { orchestration: journal } = job;
  const plan = await loadPlan(job.id, services);
  if (!plan) {
    if (journal.stoppedBy !== undefined) return STOPPED_STEP;
    return journal.queuedBehind ? `It waits for the orchestration ${journal.queuedBehind}.` : "It has not begun.";
  }
  if (plan.errors) return plan.errors;
  const limit = pLimit(READS_AT_ONCE);
  const reports = new Map<StepEntry, Report | undefined>();
  const read = async (entry: StepEntry): Promise<unknown> =>
    reports.set(entry, await readReport(reportKey(job.id, entry), services));
  await Promise.all(journal.entries.filter(({ finishedAt }) => finishedAt).map((entry) => limit(read, entry)));
  const reportOf = (entry: StepEntry): Report => reports.get(entry) ?? outlineOf(entry);
  const { results, reached } = await replay(plan, journal, reportOf);
  for (const entry of reached === "end" ? [] : journal.entries.filter(({ purpose }) => purpose === "apply")) {
    const { tag, low } = plan.states[entry.step]!;
    if (results.get(tag) && !results.get(tag)!.isUnderWay) continue;
    const report = entry.finishedAt ? reportOf(entry) : { result: null, comment: waitsFor(entry, plan) };
    results.set(tag, { name: low.name, ...report, declaration: low, runNumber: plan.states.length + entry.step });
  }
  return new Dict(Array.from(results, ([tag, result]) => [tag, toDict(tag, result, job, plan)]));
}

function toDict(tag: string, result: StateResult, job: OrchestrationJob, { states }: Plan): Dict {
  const { entries } = job.orchestration;
  const entry = entries.find(({ step, purpose }) => states[step]!.tag === tag && purpose === "apply");
  // The sequencer dates a step that it passes over by the clock, which would change with every look.
  const isPassedOver = result.timing && !entries.some(({ startedAt }) => startedAt === result.timing!.start);
  const timing = isPassedOver ? { start: job.finishedAt ?? job.createdAt, milliseconds: 0 } : result.timing;
  const jid = entry?.tasks.length === 1 ? entry.tasks[0]!.jid : undefined;
  return new Dict([...resultToDict({ ...result, timing }), ...Dict.of({ __jid__: jid })]);
}
