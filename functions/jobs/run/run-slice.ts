import { SharedListeners } from "../../events/shared-listeners.ts";
import type { Services } from "../../hosts/services.ts";
import { loggingWith } from "../../ports/log.ts";
import type { JobRecord } from "../../ports/records/jobs.ts";
import { key } from "../../ports/store.ts";
import { batchSizeOf, failureLimitOutcome, releasedHosts } from "../batch.ts";
import { endUnstarted, finishIfDone } from "../halt.ts";
import { logFieldsOf } from "../job-events.ts";
import type { RunOutcome } from "../outcome.ts";
import { publishSlices, type Slice } from "../start-job.ts";
import { isLeftToRequest } from "./provision-runs.ts";
import { runHost } from "./run-host.ts";
import { sliceContext } from "./slice-context.ts";
import { SliceLease } from "./slice-lease.ts";
import { runPastStragglers } from "./stragglers.ts";

/** A function is billed for sleeping, so a longer wait between batches is left to the tick. */
const LONGEST_SLEEP_SECONDS = 120;

/** Runs a slice's hosts side by side. It throws only when the store or the bus fails. */
export async function runSlice({ jobId, hosts }: Slice, signal: AbortSignal, services: Services): Promise<void> {
  const job = (await services.store.get(key("jobs", jobId)))?.data;
  if (job?.status !== "running") return;
  // Nobody waits for the events of a schedule's job, so a new listener may get them a little late.
  const listeners = job.origin === "schedule" ? new SharedListeners(services) : undefined;
  const slice = { ...sliceContext(job, services), lease: new SliceLease(services), listeners };
  const unfinished: string[] = [];
  const run = async (host: string): Promise<void> => {
    if (await isLeftToRequest(job, host, services.store)) return;
    const outcome = await runHost(slice, host, signal, loggingWith({ ...logFieldsOf(job), host }, services));
    if (outcome === "continues") unfinished.push(host);
    else if (outcome && batchSizeOf(job)) await releaseNext(job, outcome, signal, services);
  };
  const ours = hosts.filter((host) => slice.hostIds.has(host));
  await runPastStragglers(job, ours, run, signal, services).finally(() => listeners?.catchUp());
  if (unfinished.length > 0) await publishSlices(job, unfinished, services);
  else await finishIfDone(job, services);
}

/** Gives a finished host's place in the batch to the next. Any host that this misses is found by the tick. */
async function releaseNext(
  job: JobRecord,
  { status }: RunOutcome,
  signal: AbortSignal,
  services: Services,
): Promise<void> {
  const { store, clock } = services;
  const overLimit = await failureLimitOutcome(job, services);
  if (overLimit) return endUnstarted(job, overLimit, services);
  const wait = status === "unmatched" ? 0 : (job.pace?.batchWaitSeconds ?? 0);
  const started = await store.count("runs", { parent: job.id });
  if (started >= job.hosts.length || wait > LONGEST_SLEEP_SECONDS) return;
  if (wait > 0) await clock.sleep(wait * 1000, signal);
  await publishSlices(job, (await releasedHosts(job, services)).slice(started), services);
}
