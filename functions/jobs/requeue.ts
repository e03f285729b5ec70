import { difference, minBy, sumBy } from "es-toolkit";
import { wakeOrchestration } from "../events/events.ts";
import { awaitAll } from "../ports/await-all.ts";
import { secondsAfter } from "../ports/clock.ts";
import { MOST_PER_TICK, overdue } from "../ports/overdue.ts";
import type { Ports } from "../ports/ports.ts";
import type { RunRecord } from "../ports/records/jobs.ts";
import { type Stored, update } from "../ports/store.ts";
import { failureLimitOutcome, nextRelease, releasedHosts } from "./batch.ts";
import { requeueSecondsOf } from "./draft-job.ts";
import { finishIfDone, unstartedHosts } from "./halt.ts";
import { notYetDue } from "./run/slice-lease.ts";
import { publishSlice, publishSlices } from "./start-job.ts";

/** Queues overdue jobs and runs again, which heals a lost publish and a dead worker in the same way. */
export async function requeueOverdueJobs(ports: Ports): Promise<void> {
  const [jobs, runs] = await Promise.all([overdue("jobs", ports), abandonedRuns(ports)]);
  await awaitAll([
    ...jobs.map((job) => requeueUnclaimed(job, ports)),
    // Each run gets its own slice, so that a host which brings its worker down takes no other host with it again.
    ...runs.map(({ jobId, host }) => publishSlice({ jobId, hosts: [host] }, ports)),
  ]);
}

/** Does the same for one job, for a command that carries it out with no tick. */
export async function requeueJob(job: Stored<"jobs">, ports: Ports): Promise<void> {
  const now = ports.clock.now();
  if (job.data.dueAt! <= now) await requeueUnclaimed(job, ports);
  const due = await ports.store.query("runs", { parent: job.key.id, where: ["dueAt", "<=", now] });
  const runs = due.map(({ data }) => data);
  for (const { jobId, host } of difference(runs, await notYetDue(runs, ports)))
    await publishSlice({ jobId, hosts: [host] }, ports);
}

/** Lists the overdue runs that no slice's lease keeps alive. */
async function abandonedRuns(ports: Ports): Promise<RunRecord[]> {
  let page = await overdue("runs", ports);
  if (page.length === MOST_PER_TICK) {
    // Long runs look overdue too, and must not hide a dead worker's runs behind them.
    const live = await ports.store.query("leases", { where: ["until", ">", ports.clock.now()] });
    if (live.length > 0)
      page = await overdue("runs", ports, MOST_PER_TICK + sumBy(live, ({ data }) => data.runs.length));
  }
  const runs = page.map(({ data }) => data);
  return difference(runs, await notYetDue(runs, ports));
}

async function requeueUnclaimed(stored: Stored<"jobs">, ports: Ports): Promise<void> {
  const { store, clock } = ports;
  const [job, now] = [stored.data, clock.now()];
  if (await finishIfDone(job, ports)) return;
  const again = secondsAfter(now, requeueSecondsOf(job));
  if (!(await store.commit([update(stored, { dueAt: minBy([again, nextRelease(job, now) ?? again], Number) })])))
    return;
  if (job.orchestration) return wakeOrchestration(job.id, ports);
  const hosts = await unstartedHosts(job, ports);
  if (hosts.length === 0) return;
  const isOver = now >= job.expiresAt || (await failureLimitOutcome(job, ports));
  const released = new Set(isOver ? hosts : await releasedHosts(job, ports));
  await publishSlices(
    job,
    hosts.filter((host) => released.has(host)),
    ports,
  );
}
