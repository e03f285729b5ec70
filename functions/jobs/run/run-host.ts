/**
 * Runs a job on its hosts. A slice from the bus enters at `run-slice.ts`, and a command's own job at `await-job.ts`.
 * Both come to `runHost` here, which claims one host's run if `admission.ts` allows it. `attempts.ts` then tries until
 * the run is settled. Each attempt (`one-attempt.ts`) is a connection, on which `call-on-host.ts` calls the function.
 * `local-run.ts` does the same for `seaspray call`, without a store.
 */

import type { Services } from "../../hosts/services.ts";
import type { JobRecord, RunRecord } from "../../ports/records/jobs.ts";
import type { Key, Stored } from "../../ports/store.ts";
import { halted, mayStart } from "../batch.ts";
import { endRun } from "../halt.ts";
import { runKey, type RunOutcome, startedRun, storedOutcome } from "../outcome.ts";
import { hasOnlyAsked, isOnlyAsking, UNMATCHED } from "../unlikely-hosts.ts";
import { admit, crashesAfter, isResumable, isUnderWay, locksOf } from "./admission.ts";
import { attemptUntilSettled } from "./attempts.ts";
import { ClaimedRun } from "./claimed-run.ts";
import { RunTimeout } from "./run-timeout.ts";
import type { SliceContext } from "./slice-context.ts";
import { isInForce, notYetDue } from "./slice-lease.ts";
import { watchVm } from "./vm-down.ts";

/**
 * Takes one host of a job to its result, or as far as there is time for, after which it `continues` in another
 * message. Gives `undefined` when there is nothing for this caller to do: the run is finished, in other hands, or
 * waiting for its turn or for its host to be free.
 */
export async function runHost(
  slice: SliceContext,
  host: string,
  signal: AbortSignal,
  services: Services,
): Promise<RunOutcome | "continues" | undefined> {
  const claimed = signal.aborted ? undefined : await claimUnread(slice, host, signal, services);
  return claimed ? carryOut(claimed) : readAndRun(slice, host, signal, services);
}

/** Claims a run without reading first. Most runs are new and find their host free, which the preconditions check. */
async function claimUnread(
  slice: SliceContext,
  host: string,
  signal: AbortSignal,
  services: Services,
): Promise<ClaimedRun | undefined> {
  const { job } = slice;
  const now = services.clock.now();
  if (job.pace || (await mayStart(job, host, services)) !== "start" || now >= job.expiresAt) return undefined;
  const lock = isOnlyAsking(job, { host }) ? undefined : await chooseLock(job, locksOf(job, host), [], services);
  return ClaimedRun.claim({ slice, run: startedRun(job, host, 1, now), lock }, signal, services);
}

async function readAndRun(
  slice: SliceContext,
  host: string,
  signal: AbortSignal,
  services: Services,
): Promise<RunOutcome | "continues" | undefined> {
  const { job } = slice;
  const { store, clock } = services;
  const lockKeys = locksOf(job, host);
  const [previous, locks] = await Promise.all([store.get(runKey(job, host)), store.getMany(lockKeys)]);
  if (previous && (previous.data.dueAt === undefined || (await notYetDue([previous.data], services)).length > 0))
    return undefined;
  if (signal.aborted) return undefined;
  const now = clock.now();

  const needsLock = !isOnlyAsking(job, previous?.data ?? { host });
  const lock = needsLock ? await chooseLock(job, lockKeys, locks, services) : undefined;
  const unfinished = previous && hasOnlyAsked(previous.data) ? undefined : previous?.data;
  const turn =
    (previous && isUnderWay(previous.data)) || now >= job.expiresAt ? "start" : await mayStart(job, host, services);
  const admission =
    turn === "start" ? admit(job, unfinished, lock || !needsLock ? undefined : locks[0]?.data, now) : turn;
  if (admission === "later") return undefined;
  if (admission !== "start") {
    const ended = await endRun(job, host, previous, admission, services);
    return ended && (ended.status === "unmatched" ? UNMATCHED : admission);
  }

  const run = previous ? nextAttempt(previous.data, now) : startedRun(job, host, 1, now);
  const claimed = await ClaimedRun.claim({ slice, run, previous, lock }, signal, services);
  // If the claim failed, another worker took the run or another job took the lock. Reading again tells which.
  return claimed ? carryOut(claimed) : readAndRun(slice, host, signal, services);
}

function carryOut(claimed: ClaimedRun): Promise<RunOutcome | "continues" | undefined> {
  const timeout = new RunTimeout(claimed);
  const ended = new AbortController();
  void watchVm(claimed, ended.signal);
  return attemptUntilSettled(claimed, timeout).finally(() => {
    ended.abort();
    timeout.cancel();
    claimed.endLease();
  });
}

function nextAttempt(run: RunRecord, now: Date): RunRecord {
  const waitedUntil = run.waitsFor === "host" ? now : run.waitedUntil;
  return { ...run, attempt: run.attempt + 1, crashes: crashesAfter(run), waitsFor: undefined, waitedUntil };
}

async function chooseLock(
  job: JobRecord,
  keys: readonly Key<"locks">[],
  locks: readonly (Stored<"locks"> | undefined)[],
  services: Services,
): Promise<{ key: Key<"locks">; read?: Stored<"locks"> } | undefined> {
  const choices = keys.map((key, index) => ({ key, read: locks[index] }));
  const own = choices.find(({ read }) => read?.data.jobId === job.id);
  if (own) return own;
  for (const choice of choices) if (!choice.read || !(await isInForce(choice.read.data, services))) return choice;
  return undefined;
}

const BUSY_POLL_MILLISECONDS = 1000;

const STOPPED: RunOutcome = { status: "interrupted", retcode: 1, value: "Interrupted before it had a result." };

/** Stays with one host of a direct job until it has a result, waiting for its lock if the job says so. */
export async function driveHost(
  slice: SliceContext,
  host: string,
  signal: AbortSignal,
  services: Services,
  waitIsHopeless?: AbortSignal,
): Promise<RunOutcome> {
  const { job } = slice;
  for (;;) {
    const outcome = await runHost(slice, host, signal, services);
    if (typeof outcome === "object") return outcome;
    const run = await services.store.get(runKey(job, host));
    if (run?.data.finishedAt) return storedOutcome(run.data, services);
    if (signal.aborted) {
      if (isResumable(job)) return STOPPED;
      const ending = run ? STOPPED : halted("the command was stopped.");
      return (await endRun(job, host, run, ending, services))?.status === "unmatched" ? UNMATCHED : ending;
    }
    waitIsHopeless?.throwIfAborted();
    await services.clock.sleep(BUSY_POLL_MILLISECONDS, signal);
  }
}
