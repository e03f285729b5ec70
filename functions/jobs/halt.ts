import { wakeOrchestration } from "../events/events.ts";
import type { Services } from "../hosts/services.ts";
import { awaitAll } from "../ports/await-all.ts";
import type { Ports } from "../ports/ports.ts";
import type { JobRecord, RunRecord } from "../ports/records/jobs.ts";
import { commitWithRetry, key, remove, replace, type Stored, update } from "../ports/store.ts";
import { halted } from "./batch.ts";
import { hostAfterResult } from "./health/record-result.ts";
import { publishResult } from "./job-events.ts";
import { finishedRun, runKey, type RunOutcome, startedRun } from "./outcome.ts";
import { isSameMachine, locksOf } from "./run/admission.ts";
import { openCall } from "./stored-call.ts";
import { whenUnasked } from "./unlikely-hosts.ts";

/**
 * Gives a run its result without holding its lease, which any worker that has one then loses.
 * Gives nothing if the run is no longer as it was read.
 */
export async function endRun(
  job: JobRecord,
  host: string,
  read: Stored<"runs"> | undefined,
  outcome: RunOutcome,
  services: Services,
): Promise<RunRecord | undefined> {
  const { store, clock } = services;
  const run = read?.data ?? startedRun(job, host, 1, clock.now());
  const ended = await finishedRun(job, run, whenUnasked(job, run, outcome), services);
  const locks = read ? await store.getMany(locksOf(job, host)) : [];
  const ours = locks.flatMap((lock) => (lock?.data.jobId === job.id ? [remove(lock)] : []));
  if (!(await store.commit([replace(runKey(job, host), read, ended), ...ours]))) return undefined;
  if (ended.status === "interrupted" && read) await noteInterruption(job, ended, outcome, services);
  await publishResult(job, ended, services);
  return ended;
}

async function noteInterruption(
  job: JobRecord,
  run: RunRecord,
  outcome: RunOutcome,
  services: Services,
): Promise<void> {
  const { store, secretCache } = services;
  const vault = await secretCache.vault();
  const result = { job, call: openCall(job.sealedCall, vault), outcome, run, vault };
  await commitWithRetry(store, async () => {
    const host = await store.get(key("hosts", run.host));
    const writes = host && isSameMachine(job, host.data) ? [update(host, hostAfterResult(host.data, result))] : [];
    return { writes, result: undefined };
  });
}

export async function unstartedHosts(job: JobRecord, { store }: Pick<Services, "store">): Promise<string[]> {
  // Counting costs a thousandth of reading, and the runs of a long job are usually all claimed.
  if ((await store.count("runs", { parent: job.id })) >= job.hosts.length) return [];
  const claimed = new Set((await store.query("runs", { parent: job.id })).map(({ data }) => data.host));
  return job.hosts.filter((host) => !claimed.has(host));
}

export async function endUnstarted(job: JobRecord, outcome: RunOutcome, services: Services): Promise<void> {
  const hosts = await unstartedHosts(job, services);
  await awaitAll(hosts.map((host) => endRun(job, host, undefined, outcome, services)));
  await finishIfDone(job, services);
}

/** Ends the hosts that have not started. `reason` completes "Not run: ". */
export async function haltJob(jobId: string, reason: string, services: Services): Promise<void> {
  const job = (await services.store.get(key("jobs", jobId)))?.data;
  if (job?.status === "running") await endUnstarted(job, halted(reason), services);
}

/**
 * Marks the job finished if all of its runs are. Every worker calls this after its last write, so the one that finishes
 * last sees them all, and no shared counter is needed.
 */
export async function finishIfDone({ id, hosts, parent, orchestration }: JobRecord, ports: Ports): Promise<boolean> {
  const { store, clock } = ports;
  // An orchestration has no runs, and ends with its last step.
  if (orchestration) return false;
  if ((await store.count("runs", { parent: id, orderBy: ["finishedAt", "asc"] })) < hosts.length) return false;
  const hasFinishedIt = await commitWithRetry(store, async () => {
    const job = await store.get(key("jobs", id));
    const finished = { status: "finished", finishedAt: clock.now(), dueAt: undefined } as const;
    const writes = job?.data.status === "running" ? [update(job, finished)] : [];
    return { writes, result: writes.length > 0 };
  });
  if (hasFinishedIt && parent !== undefined) await wakeOrchestration(parent, ports);
  return true;
}
