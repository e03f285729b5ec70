import { partition, sum } from "es-toolkit";
import { secondsAfter } from "../ports/clock.ts";
import type { Ports } from "../ports/ports.ts";
import type { JobRecord, RunStatus } from "../ports/records/jobs.ts";
import { key, type Store } from "../ports/store.ts";
import { hasHadShare, mayHaveHungRuns, outlastsInterval, unusuallyLong } from "./hung-runs.ts";
import type { RunOutcome } from "./outcome.ts";

/*
 * Which of a job's hosts may start is worked out from how many runs have finished, which only ever rises. So there is
 * no counter to contend for, and a worker with an old count can only be too careful.
 */

const NOT_DONE: RunStatus[] = ["failed", "interrupted", "unreachable", "skipped", "superseded", "expired"];

type Batched = Pick<JobRecord, "hosts" | "unlikely" | "pace" | "delays">;

/**
 * Gives the size of a job's batch. As in Salt, a share rounds down, to no less than one. A failure limit stands in for
 * a missing size, because it means nothing if all hosts start at once.
 */
export function batchSizeOf({ hosts, unlikely = [], pace, delays }: Batched): number | undefined {
  const batch = pace?.batch ?? (delays ? undefined : pace?.failureLimit);
  const likely = hosts.length - unlikely.length;
  return typeof batch === "string" ? Math.max(1, Math.floor((likely * parseFloat(batch)) / 100)) : batch;
}

/** Lists the hosts in the order in which they start, each with its earliest time. */
function queueOf({ hosts, delays, createdAt }: JobRecord): { host: string; from: Date }[] {
  return hosts
    .map((host, index) => ({ host, from: secondsAfter(createdAt, delays?.[index] ?? 0) }))
    .toSorted((one, other) => +one.from - +other.from);
}

/** Lists, in order, the hosts that are free to start or have started. */
export async function releasedHosts(job: JobRecord, ports: Ports): Promise<string[]> {
  const [size, now] = [batchSizeOf(job), ports.clock.now()];
  if (size === undefined && !job.delays) return job.hosts;
  const places = size && Math.max(size + (await placesFreed(job, ports)) - (await hostsAhead(job, ports)), 0);
  return queueOf(job)
    .slice(0, places)
    .filter(({ from }) => !job.delays || from <= now)
    .map(({ host }) => host);
}

/** Counts the finished runs whose `batch_wait` is over. Nobody waits after a host that did not match. */
async function countWaitedFor({ id, pace, unlikely }: JobRecord, longEnoughAgo: Date, store: Store): Promise<number> {
  const waitedFor = await store.count("runs", { parent: id, where: ["finishedAt", "<=", longEnoughAgo] });
  if (!unlikely || !pace?.batchWaitSeconds) return waitedFor;
  const recent = await store.query("runs", { parent: id, where: ["finishedAt", ">", longEnoughAgo] });
  return waitedFor + recent.filter(({ data }) => data.status === "unmatched").length;
}

/** Counts the batches of a job that are left once `started` of its hosts have started. */
function batchesAfter(job: JobRecord, started: number): number {
  return Math.ceil((job.hosts.length - (job.unlikely?.length ?? 0) - started) / (batchSizeOf(job) ?? Infinity));
}

/** Tells whether a host has held its place, since the given time, for too long for the job's other hosts to wait. */
export function holdsUpBatch(job: JobRecord, host: string, since: Date, now: Date): boolean {
  if (job.hungAfterSeconds === undefined) return false;
  const size = batchSizeOf(job) ?? 1;
  const ownBatch = Math.floor(queueOf(job).findIndex((queued) => queued.host === host) / size);
  return outlastsInterval(job, since, now) || hasHadShare(job, batchesAfter(job, (ownBatch + 1) * size), since, now);
}

/**
 * Counts the job's runs that have given up their place in the batch, by finishing or by hanging. `waiting` is a later
 * job that shares the batch, and whose time is running out too.
 */
async function placesFreed(job: JobRecord, { store, clock }: Ports, waiting?: JobRecord): Promise<number> {
  const now = clock.now();
  const longEnoughAgo = secondsAfter(now, -(job.pace?.batchWaitSeconds ?? 0));
  const finished = await countWaitedFor(job, longEnoughAgo, store);
  if (!mayHaveHungRuns(job, now) && !(waiting && mayHaveHungRuns(waiting, now))) return finished;
  // The running ones are read second, so that a run which finishes in between is not counted twice.
  const running = await store.query("runs", { parent: job.id, where: ["status", "==", "running"] });
  const [hung, others] = partition(
    running.map(({ data }) => data),
    ({ startedAt }) => outlastsInterval(job, startedAt, now),
  );
  const inTheWay = others.filter(
    ({ host, startedAt }) =>
      holdsUpBatch(job, host, startedAt, now) ||
      (waiting !== undefined && hasHadShare(waiting, batchesAfter(waiting, 0), startedAt, now)),
  );
  return finished + hung.length + (await unusuallyLong(inTheWay, job, now, store)).length;
}

/** Counts the hosts of the jobs before this one that have a place in the batch, or are waiting for one. */
async function hostsAhead(job: JobRecord, ports: Ports): Promise<number> {
  const counts = (job.queuedBehind ?? []).map(async (id) => {
    const earlier = (await ports.store.get(key("jobs", id)))?.data;
    return earlier?.status === "running" ? earlier.hosts.length - (await placesFreed(earlier, ports, job)) : 0;
  });
  return sum(await Promise.all(counts));
}

/** Gives the time at which the next host's delay ends. */
export function nextRelease(job: JobRecord, now: Date): Date | undefined {
  return job.delays && queueOf(job).find(({ from }) => from > now)?.from;
}

/**
 * Gives the outcome for the hosts not yet started, once too many have failed. A host that is down has not failed,
 * unless the job needs every host.
 */
export async function failureLimitOutcome(job: JobRecord, { store }: Ports): Promise<RunOutcome | undefined> {
  const { id, pace, sharesFailuresWith = [] } = job;
  if (pace?.failureLimit === undefined) return undefined;
  const countOf = async (value: string, field: "status" | "excuse" = "status"): Promise<number> =>
    sum(
      await Promise.all(
        [id, ...sharesFailuresWith].map((parent) => store.count("runs", { parent, where: [field, "==", value] })),
      ),
    );
  const limitReached = halted(`the job reached its limit of ${pace.failureLimit} failed host(s).`);
  if (pace.needsEveryHost)
    return sum(await Promise.all(NOT_DONE.map((status) => countOf(status)))) < pace.failureLimit
      ? undefined
      : limitReached;
  const [failed, interrupted] = await Promise.all([countOf("failed"), countOf("interrupted")]);
  if (failed + interrupted < pace.failureLimit) return undefined;
  // Failures over a host's own grains do not count, or a host could stop a job by editing them. They are counted last,
  // so that none of those among the failed is missed.
  const disputed = await countOf("own-grains", "excuse");
  if (failed + interrupted - disputed < pace.failureLimit) return undefined;
  return limitReached;
}

export function halted(why: string): RunOutcome {
  return { status: "halted", retcode: 1, value: `Not run: ${why}` };
}

/** Decides whether a host starts now, waits for its turn, or is halted by the failure limit. */
export async function mayStart(job: JobRecord, host: string, ports: Ports): Promise<"start" | "later" | RunOutcome> {
  if (!job.pace && !job.delays) return "start";
  // The failure limit is checked second, so that the failure which made room for the host is counted.
  const isReleased = (await releasedHosts(job, ports)).includes(host);
  return (await failureLimitOutcome(job, ports)) ?? (isReleased ? "start" : "later");
}
