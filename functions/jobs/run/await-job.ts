import pLimit from "p-limit";
import type { Services } from "../../hosts/services.ts";
import { awaitAll } from "../../ports/await-all.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { JobRecord } from "../../ports/records/jobs.ts";
import { key } from "../../ports/store.ts";
import { batchSizeOf, failureLimitOutcome, releasedHosts } from "../batch.ts";
import { finishIfDone } from "../halt.ts";
import { runKey, type RunOutcome, storedOutcome } from "../outcome.ts";
import { driveHost } from "./run-host.ts";
import { sliceContext } from "./slice-context.ts";
import { notYetDue } from "./slice-lease.ts";
import { resultInHand } from "./unstored-result.ts";

type OnResult = (host: string, outcome: RunOutcome) => void;

/** This wait allows for a function's cold start, or for the next tick to queue a lost slice again. */
const DEFAULT_PATIENCE_SECONDS = 120;

/** Each poll reads a document for every host still out, so a large job is polled less often. */
const pollMilliseconds = (pending: number): number => 200 + 2 * pending;

/** Runs a direct job in this process. */
export async function driveJob(
  job: JobRecord,
  concurrency: number,
  onResult: OnResult,
  signal: AbortSignal,
  services: Services,
): Promise<void> {
  const limit = pLimit(Math.min(concurrency, batchSizeOf(job) ?? Infinity));
  const slice = sliceContext(job, services);
  // A host whose result could not be stored never gives up its place in the batch.
  const storeFailed = new AbortController();
  const drive = async (host: string): Promise<void> => {
    const outcome = await driveHost(slice, host, signal, services, storeFailed.signal).catch((error: unknown) => {
      // A host that gave up waiting has another host's error, and the result in that is not its own.
      const inHand = error === storeFailed.signal.reason ? undefined : resultInHand(error);
      storeFailed.abort(error);
      if (inHand) onResult(host, inHand);
      services.log("warning", inHand ? `The result of ${host} may not be stored.` : `There is no result for ${host}.`);
      throw error;
    });
    onResult(host, outcome);
    const wait = outcome.status !== "unmatched" && job.pace?.batchWaitSeconds;
    if (wait && limit.pendingCount > 0 && !(await failureLimitOutcome(job, services)))
      await services.clock.sleep(wait * 1000, signal);
  };
  await awaitAll(job.hosts.map((host) => limit(drive, host)));
  await finishIfDone(job, services);
}

/** Watches the store while others run the job. It waits as long as any run is under way, and a while when none is. */
export async function followJob(
  job: JobRecord,
  patienceSeconds: number | undefined,
  onResult: OnResult,
  signal: AbortSignal,
  services: Services,
): Promise<void> {
  const { store, clock } = services;
  const pending = new Set(job.hosts);
  // With `queue=True`, a host may have nothing to show for as long as the run before it lasts.
  const usual = job.whenBusy === "wait" && job.origin === "command" ? (+job.expiresAt - +job.createdAt) / 1000 : 0;
  const patience = (patienceSeconds ?? usual + DEFAULT_PATIENCE_SECONDS) + (job.pace?.batchWaitSeconds ?? 0);
  let lastSignOfLife = clock.now();
  while (pending.size > 0 && !signal.aborted && clock.now() < secondsAfter(lastSignOfLife, patience)) {
    // Hosts whose turn has not come have nothing to read, unless the job has ended without them.
    const isOver = job.pace && (await store.get(key("jobs", job.id)))?.data.status === "finished";
    const released = (isOver ? job.hosts : await releasedHosts(job, services)).filter((host) => pending.has(host));
    const runs = (await store.getMany(released.map((host) => runKey(job, host)))).flatMap((run) => run?.data ?? []);
    const finished = runs.filter(({ finishedAt }) => finishedAt);
    if (finished.length > 0 || (await notYetDue(runs, services)).length > 0) lastSignOfLife = clock.now();
    for (const run of finished) {
      pending.delete(run.host);
      onResult(run.host, await storedOutcome(run, services));
    }
    if (pending.size > 0) await clock.sleep(pollMilliseconds(released.length), signal);
  }
  const value = `Minion did not return. The job goes on: see "seaspray run jobs.lookup_jid ${job.jid}".`;
  for (const host of pending) onResult(host, { status: "failed", retcode: 1, value });
}
