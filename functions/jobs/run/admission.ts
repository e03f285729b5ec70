import { range } from "es-toolkit";
import { startTimeOf } from "../../events/jid.ts";
import { awaitingValues } from "../../hosts/pauses.ts";
import { secondsAfter } from "../../ports/clock.ts";
import { LONGEST_RUN_SECONDS } from "../../ports/lease.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { JobRecord, LockRecord, RunRecord, TimedOutRun } from "../../ports/records/jobs.ts";
import { type Key, key } from "../../ports/store.ts";
import { holdsUpBatch } from "../batch.ts";
import type { RunOutcome } from "../outcome.ts";
import { isStateRun } from "../traits.ts";

/** A run gets a first attempt and three retries. */
export const MAX_ATTEMPTS = 4;

const MOST_RUNNING = 100;
/** A host that stays frozen must not make its record grow without end. */
const MOST_UNSTOPPED = 20;

export function interruption(why: string): RunOutcome {
  const value = `Interrupted: ${why} The function may have run, in whole or in part.`;
  return { status: "interrupted", retcode: 1, value };
}

const WORKER_STOPPED = interruption("the worker stopped before it had a result.");

export function instanceOf({ instances }: JobRecord, host: string): string | undefined {
  return Object.hasOwn(instances, host) ? instances[host] : undefined;
}

/** Tells whether another worker may carry the job on. A command's own job ends with that command. */
export function isResumable({ direct, origin }: JobRecord): boolean {
  return !direct || origin === "provision";
}

const SETS_GRAINS = /^grains\.(set|setvals?|append|remove|delval|delkey)$/;

/**
 * Lists the locks of which a run needs any one. State runs exclude one another on a host. So do the functions that set
 * grains, since each works from the grains that it started with. Others exclude only themselves, and only on a schedule.
 */
export function locksOf(job: JobRecord, host: string): Key<"locks">[] {
  const instance = instanceOf(job, host);
  const machine = instance === undefined ? host : `@${instance}`;
  if (isStateRun(job) || SETS_GRAINS.test(job.function)) return [key("locks", machine)];
  if (job.schedule === undefined) return [];
  return range(Math.min(job.maxRunning ?? 1, MOST_RUNNING)).map((place) =>
    key("locks", `${machine} schedule ${job.schedule}${place === 0 ? "" : ` #${place}`}`),
  );
}

/** Decides whether a run may start now, should be left for later, or ends here without touching its host. */
export function admit(
  job: JobRecord,
  unfinished: RunRecord | undefined,
  heldByOther: LockRecord | undefined,
  now: Date,
): "start" | "later" | RunOutcome {
  if (unfinished && !isResumable(job)) return WORKER_STOPPED;
  if (unfinished && crashesAfter(unfinished) >= MAX_ATTEMPTS) return WORKER_STOPPED;
  if (unfinished && isUnderWay(unfinished)) {
    // A run with a time limit is left to the worker, which also stops its command.
    const isLeftToWorker = job.runTimeoutSeconds !== undefined && !heldByOther;
    if (!isLeftToWorker && now >= secondsAfter(unfinished.startedAt, LONGEST_RUN_SECONDS))
      return interruption(`the run had not ended after ${LONGEST_RUN_SECONDS / 3600} hours.`);
    return heldByOther ? "later" : "start";
  }
  if (now >= job.expiresAt) return expiry(job);
  if (!heldByOther) return "start";
  // Waiting for a hung run would keep this host's place in the batch from the others.
  if (holdsUpBatch(job, heldByOther.host, heldByOther.takenAt, now))
    return busy({ ...job, whenBusy: "skip" }, heldByOther);
  return job.whenBusy === "wait" ? "later" : busy(job, heldByOther);
}

/** Tells whether a run has got far enough to go on after its job has expired. */
export function isUnderWay({ journal, slowGuards, waitsFor }: RunRecord): boolean {
  return journal !== undefined || (slowGuards !== undefined && waitsFor !== "host");
}

/** Counts the workers that have died in a row on a run that was found unfinished. */
export function crashesAfter({ crashes = 0, waitsFor }: RunRecord): number {
  return waitsFor ? crashes : crashes + 1;
}

export function busy({ whenBusy }: JobRecord, holder: Pick<LockRecord, "jid" | "function">): RunOutcome {
  const text = runningText(holder);
  return whenBusy === "skip"
    ? { status: "skipped", retcode: 0, value: `Skipped: ${text}` }
    : { status: "failed", retcode: 1, value: [text], foundBusy: true };
}

export function runningText({ jid, function: name }: Pick<LockRecord, "jid" | "function">, pid?: number): string {
  const process = pid === undefined ? "" : ` as PID ${pid}`;
  return `The function "${name}" is running${process} and was started at ${startTimeOf(jid)} with jid ${jid}`;
}

export function expiry({ expiresAt }: JobRecord): RunOutcome {
  return { status: "expired", retcode: 1, value: `Not run: the job expired at ${expiresAt.toISOString()}.` };
}

export function isSameMachine(job: JobRecord, host: HostRecord): boolean {
  return host.vm?.instanceId === instanceOf(job, host.id);
}

/** Tells whether the run's VM may have gone down since the run began. */
export function hasBeenDown({ vmShutdowns }: RunRecord, { vm }: HostRecord): boolean {
  return vmShutdowns !== undefined && vmShutdowns !== (vm?.shutdowns ?? 0);
}

/** Gives the host's `unstopped` field with one more run for the next login to deal with. */
export function withUnstopped({ unstopped = [] }: HostRecord, run: TimedOutRun): TimedOutRun[] {
  return [...unstopped, run].slice(0, MOST_UNSTOPPED);
}

export const HOST_GONE: RunOutcome = { status: "failed", retcode: 1, value: "Not run: the host has left the roster." };

/** Gives the host's `applied` field after this job has applied its revision. A later revision's entry is kept. */
export function appliedBy(job: JobRecord, { applied }: HostRecord): HostRecord["applied"] {
  const ours = { revision: job.revision, jobCreatedAt: job.createdAt, revisionSince: job.revisionSince };
  // A late job on the same revision must not move the time back, which would let in the revisions between.
  return applied && sinceOf(applied) > sinceOf(ours) ? applied : ours;
}

function sinceOf({ revisionSince, jobCreatedAt }: NonNullable<HostRecord["applied"]>): Date {
  return revisionSince ?? jobCreatedAt;
}

/** Refuses a state run on a host that has a newer revision, so that late work never undoes new work. */
export function superseded(job: JobRecord, host: HostRecord): RunOutcome | undefined {
  const { revision } = appliedBy(job, host)!;
  if (!isStateRun(job) || revision === job.revision) return undefined;
  return { status: "superseded", retcode: 1, value: `Not run: the host already has the newer revision ${revision}.` };
}

export function paused(job: JobRecord, { id, pause, vm }: HostRecord, now: Date): RunOutcome | undefined {
  const isAutomatic = ["schedule", "reactor", "rollout"].includes(job.origin);
  if (vm?.awaitsValues && isAutomatic)
    return { status: "skipped", retcode: 0, value: `Skipped: ${awaitingValues(id)}` };
  if (vm?.awaitsValues && isStateRun(job))
    return { status: "halted", retcode: 1, value: `Not run: ${awaitingValues(id)}` };
  if (!pause || pause.until <= now || !isAutomatic) return undefined;
  const value = `Skipped: the host is paused until ${pause.until.toISOString()}: ${pause.reason}`;
  return { status: "skipped", retcode: 0, value };
}
