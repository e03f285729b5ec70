import { difference } from "es-toolkit";
import { selectHosts } from "../../hosts/select-hosts.ts";
import type { Services } from "../../hosts/services.ts";
import { halted } from "../../jobs/batch.ts";
import { draftWithMask, existingJob, type JobRequest } from "../../jobs/draft-job.ts";
import { endRun, finishIfDone, unstartedHosts } from "../../jobs/halt.ts";
import { publishNewJob, publishResult } from "../../jobs/job-events.ts";
import { finishedRun, runKey, type RunOutcome, startedRun } from "../../jobs/outcome.ts";
import { expiry } from "../../jobs/run/admission.ts";
import { describeCall, learnArguments, withSecretsHidden } from "../../jobs/stored-call.ts";
import { dictFromStored, toStoredJson } from "../../language/values/stored-json.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { functionsOf } from "../../modules/loader/registry.ts";
import { awaitAll } from "../../ports/await-all.ts";
import type { JobRecord, RunRecord } from "../../ports/records/jobs.ts";
import type { ScheduleRecord } from "../../ports/records/schedules.ts";
import { commitWithRetry, create, key, type Write } from "../../ports/store.ts";
import type { Mask } from "../../project/mask/mask.ts";
import { readable } from "../../project/mask/readable.ts";
import { fireStoredSchedules } from "./fire.ts";
import { withoutGoneVms } from "./gone-vms.ts";
import type { ScheduleFunction } from "./store/define.ts";
import { ScheduleSet } from "./store/schedule-set.ts";
import { adoptStoredPillar } from "./stored-pillar.ts";

interface Done {
  job: JobRecord;
  runs: RunRecord[];
  /** By host, the jobs that the command deleted or disabled. */
  stopped: Map<string, string[]>;
}

/** The functions that show a job's options. */
const SHOWING = ["schedule.list", "schedule.is_enabled", "schedule.job_status"];

/** Carries out a `schedule.*` job at once, in the store. */
export async function runScheduleCommand(
  request: JobRequest,
  scheduleFunction: ScheduleFunction,
  services: Services,
): Promise<JobRecord> {
  const { job, runs, stopped } = await commitWithRetry(services.store, () => plan(request, scheduleFunction, services));
  if (runs.length > 0) await publishNewJob(job, services);
  await Promise.all(runs.map((run) => publishResult(job, run, services)));
  await haltWaitingRuns(stopped, services);
  const hasWorkers = !request.direct && !request.leftToTick;
  if (job.function === "schedule.run_job" && hasWorkers) await fireStoredSchedules(services);
  return job;
}

/**
 * Plans the job, its results and the change to the schedules as one commit, so a repeated message changes nothing
 * twice.
 */
async function plan(
  request: JobRequest,
  scheduleFunction: ScheduleFunction,
  services: Services,
): Promise<{ writes: Write[]; result: Done }> {
  const { store, fleet, revisions } = services;
  const carryOut = scheduleFunction(request.call);
  const existing = await existingJob(request, services);
  if (existing) return { writes: [], result: { job: existing, runs: [], stopped: new Map() } };

  const [fleetHosts, current] = [await fleet.hosts(), await revisions.current()];
  const revision = request.revision ?? current;
  const { job: draft, fleetMask } = await draftWithMask(
    { ...request, among: request.among ?? fleetHosts, allHosts: fleetHosts, revision, asksNoHost: true },
    services,
  );
  const job: JobRecord = { ...draft, status: "finished", finishedAt: draft.createdAt, dueAt: undefined };
  // Unconfirmed hosts are left out. No run will check them, so the change could reach hosts that the target does not
  // match.
  const reached = new Set(job.hosts.filter((host) => !job.unconfirmed.includes(host)));
  const hosts = [...reached];
  const schedules = await ScheduleSet.load(fleetHosts, current, services);
  for (const host of fleetHosts.filter(({ id }) => reached.has(id)))
    await adoptStoredPillar(schedules.document(host.id), host, current, services);

  const active = (host: string): string[] =>
    schedules.entries(host).flatMap(({ name, definition }) => (definition.enabled ? [name] : []));
  const before = new Map(hosts.map((host) => [host, active(host)]));
  // A command that is held to some hosts is about those, and not about all that its target may come to match.
  const isHeldToSome = (request.among ?? fleetHosts).length < fleetHosts.length || request.pace?.subset !== undefined;
  const target = isHeldToSome ? undefined : await withoutGoneVms(request, store);
  const returns = await carryOut({
    schedules,
    scope: { hosts, target: target ?? { target: hosts, targetType: "list" } },
    functions: await functionsOf(revision),
    store,
    select: async (other) => (await selectHosts(other, fleetHosts, current, services)).hosts,
  });
  const expired = job.createdAt >= job.expiresAt;
  const mask = await fleetMask();
  const scheduled = hosts.flatMap((host) => schedules.candidates(host).map(({ definition }) => definition.call));
  for (const call of [request.call, ...new Set(scheduled)])
    learnArguments(mask, call, await describeCall(call, revision.states));
  await mask.prepare();
  const runs = await Promise.all(
    job.hosts.map((host) => {
      const holdsPillar = SHOWING.includes(job.function) && hasPillarArguments(schedules, host);
      const outcome = expired ? expiry(job) : { ...outcomeOf(returns.get(host)), holdsPillar, mask };
      return finishedRun(job, startedRun(job, host, 1, job.createdAt), outcome, services);
    }),
  );
  const records = [create(key("jobs", job.id), job), ...runs.map((run) => create(runKey(job, run.host), run))];
  if (expired) return { writes: records, result: { job, runs, stopped: new Map() } };
  const stopped = Array.from(before, ([host, names]) => [host, difference(names, active(host))] as const);
  return {
    writes: [...records, ...schedules.writes().map((write) => withArgumentsMasked(write, mask))],
    result: { job, runs, stopped: new Map(stopped) },
  };
}

function hasPillarArguments(schedules: ScheduleSet, host: string): boolean {
  return schedules
    .document(host)
    .entries("pillar")
    .some(({ item }) => item.has("args") || item.has("kwargs"));
}

function outcomeOf(value: Value = matchUnknown()): RunOutcome {
  const failed = value instanceof Dict && value.get("result") === false;
  return { status: failed ? "failed" : "succeeded", retcode: failed ? 1 : 0, value };
}

function matchUnknown(): Dict {
  const comment =
    "It is not known whether the target matches this host: its grains have not been read, or its pillar does not render. Run grains.items on it, then try again.";
  return Dict.of({ comment, result: false, changes: new Dict() });
}

/**
 * Halts a stopped schedule's runs that still wait for their splay or their batch, since stopping it means those too.
 */
async function haltWaitingRuns(stopped: Done["stopped"], services: Services): Promise<void> {
  if ([...stopped.values()].every((names) => names.length === 0)) return;
  for (const { data: job } of await services.store.query("jobs", { where: ["status", "==", "running"] })) {
    const isStopped = (host: string): boolean => stopped.get(host)?.some((name) => name === job.schedule) ?? false;
    if (!job.hosts.some(isStopped)) continue;
    const outcome = halted(`the scheduled job ${job.schedule} was deleted or disabled.`);
    const waiting = (await unstartedHosts(job, services)).filter(isStopped);
    await awaitAll(waiting.map((host) => endRun(job, host, undefined, outcome, services)));
    await finishIfDone(job, services);
  }
}

/** Masks the readable copy of a schedule's arguments. The schedule runs with the sealed ones. */
function withArgumentsMasked(write: Write, mask: Mask): Write {
  if (write.key.collection !== "schedules" || !write.data) return write;
  const options = dictFromStored((write.data as ScheduleRecord).options);
  for (const name of ["args", "kwargs"])
    if (options.has(name)) options.set(name, readable(withSecretsHidden(options.get(name)!), mask));
  return { ...write, data: { ...write.data, options: toStoredJson(options) } } as Write;
}
