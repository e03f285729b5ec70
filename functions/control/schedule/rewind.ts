import type { Services } from "../../hosts/services.ts";
import { halted } from "../../jobs/batch.ts";
import { endUnstarted, unstartedHosts } from "../../jobs/halt.ts";
import { isResumable } from "../../jobs/run/admission.ts";
import { alertWorker } from "../../jobs/run/slice-lease.ts";
import { secondsAfter } from "../../ports/clock.ts";
import { LEASE_SECONDS } from "../../ports/lease.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { JobRecord } from "../../ports/records/jobs.ts";
import type { ClockStep, Timed } from "../../ports/records/schedules.ts";
import { commitWithRetry, key, type Stored, update } from "../../ports/store.ts";
import { slotOf } from "./start-runs.ts";
import { startOf } from "./store/entry.ts";

/** The clocks of two machines may differ by this much with neither having been set back. */
const SKEW_SECONDS = 30;
const MOST_STEPS_KEPT = 5;

/** Has the schedules go on from now, if the clock has gone back since they last fired or were added. */
export async function rewindSchedules(services: Services): Promise<void> {
  const { store, clock } = services;
  const now = clock.now();
  const future = secondsAfter(now, SKEW_SECONDS);
  const ahead = await timersAhead(future, services);
  if (ahead.length === 0) return;
  const running = await store.query("jobs", { where: ["status", "==", "running"] });
  const early = running.map(({ data }) => data).filter((job) => isEarly(job, future));
  // The hosts that are owed a run are noted before their jobs are halted, because a tick may die in between.
  for (const stored of ahead) await noteStep(stored, early, now, services);
  await rewindJobs(running, now, future, services);
  await rewindHosts(now, future, services);
  // The timers are set back last, because they are what tells the next tick that there is something to do.
  for (const stored of await timersAhead(future, services))
    if (hasNotedStep(stored.data)) await store.commit([update(stored, rewound(stored.data, now))]);
}

async function timersAhead(future: Date, { store }: Services): Promise<Stored<"schedules" | "timers">[]> {
  const where = ["firedThrough", ">", future] as const;
  return (await Promise.all([store.query("schedules", { where }), store.query("timers", { where })])).flat();
}

function isEarly(job: JobRecord, future: Date): boolean {
  return isResumable(job) && job.schedule !== undefined && job.createdAt > future;
}

function hasNotedStep({ clockSteps, firedThrough }: Timed): boolean {
  return clockSteps?.at(-1)?.from.getTime() === firedThrough!.getTime();
}

async function noteStep(
  stored: Stored<"schedules" | "timers">,
  early: readonly JobRecord[],
  now: Date,
  services: Services,
): Promise<void> {
  const timer = stored.data;
  if (hasNotedStep(timer)) return;
  const step: ClockStep = { from: timer.firedThrough!, to: now, lastRun: timer.lastRuns?.at(-1)?.at, owed: [] };
  for (const job of early) {
    const slot = slotOf(job.id, timer.id);
    if (slot) step.owed.push({ slot, hosts: await unstartedHosts(job, services) });
  }
  const clockSteps = [...(timer.clockSteps ?? []), step].slice(-MOST_STEPS_KEPT);
  await services.store.commit([update(stored, { clockSteps })]);
}

function rewound(timer: Timed, now: Date): Partial<Timed> {
  const { owed } = timer.clockSteps!.at(-1)!;
  // An interval's start moves back by whole intervals, so that its slots stay where they were.
  const unit = timer.intervalSeconds * 1000 || 1;
  const start = startOf(timer);
  return {
    firedThrough: new Date(Math.min(+now, ...owed.map(({ slot }) => +slot - 1))),
    dueAt: now,
    countsFrom: new Date(start - Math.max(0, Math.ceil((start - +now) / unit)) * unit),
    lastRuns: timer.lastRuns?.filter(({ at }) => at <= now),
    zones: timer.zones?.map((group) => ({ ...group, through: undefined, asked: undefined })),
  };
}

/** Work that is set to wait until a time far ahead would keep its host, or its schedule's batch, until then. */
async function rewindJobs(
  running: readonly Stored<"jobs">[],
  now: Date,
  future: Date,
  services: Services,
): Promise<void> {
  const { store } = services;
  const leaseEnd = secondsAfter(future, LEASE_SECONDS);
  for (const lease of await store.query("leases", { where: ["until", ">", leaseEnd] })) {
    const runs = lease.data.runs.map(({ host }) => ({ host, until: leaseEnd }));
    await store.commit([update(lease, { until: leaseEnd, runs })]);
  }
  for (const stored of running) {
    const job = stored.data;
    if (!isResumable(job)) continue;
    if (!job.direct) await store.commit([update(stored, { dueAt: now })]);
    for (const run of await store.query("runs", { parent: job.id, where: ["dueAt", ">", leaseEnd] }))
      if (await store.commit([update(run, { dueAt: leaseEnd })])) await alertWorker(run.data, services);
    if (isEarly(job, future))
      await endUnstarted(job, halted("the clock was set back to before the job was made."), services);
  }
}

async function rewindHosts(now: Date, future: Date, { store }: Services): Promise<void> {
  const ahead = (await store.query("hosts")).filter(({ data }) => pulledBack(data, now, future));
  for (const { data } of ahead) {
    await commitWithRetry(store, async () => {
      const host = await store.get(key("hosts", data.id));
      const changes = host && pulledBack(host.data, now, future);
      return { writes: changes ? [update(host, changes)] : [], result: null };
    });
  }
}

/** A revision that was applied in the future would supersede all later ones, and such a zone would hide later changes. */
function pulledBack({ applied, timezoneSince }: HostRecord, now: Date, future: Date): Partial<HostRecord> | undefined {
  const changes: Partial<HostRecord> = {};
  if (timezoneSince && timezoneSince > future) changes.timezoneSince = now;
  if (applied && applied.jobCreatedAt > future) {
    const revisionSince = applied.revisionSince && applied.revisionSince <= now ? applied.revisionSince : undefined;
    changes.applied = { ...applied, jobCreatedAt: now, revisionSince };
  }
  return Object.keys(changes).length > 0 ? changes : undefined;
}
