import { messageOf } from "../../errors/diagnostic.ts";
import { withoutUrlSecrets } from "../../errors/url-secrets.ts";
import { isForRoster } from "../../hosts/select-hosts.ts";
import { Dict } from "../../language/values/value.ts";
import { askedDryRun } from "../../modules/state/dry-run.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import { halted } from "../batch.ts";
import type { RunOutcome } from "../outcome.ts";
import { openCall } from "../stored-call.ts";
import { isStateRun } from "../traits.ts";
import { whenUnasked } from "../unlikely-hosts.ts";
import { HOST_GONE, interruption, isResumable, MAX_ATTEMPTS, paused, superseded } from "./admission.ts";
import type { ClaimedRun, Wait } from "./claimed-run.ts";
import { HostConnection } from "./host-connection.ts";
import { type AttemptEnd, attemptOnce } from "./one-attempt.ts";
import type { RunTimeout } from "./run-timeout.ts";
import { holding } from "./unstored-result.ts";
import { skippedByNow, skippedForVm } from "./vm-down.ts";

/** What follows an attempt: its result, a wait in the store, or the seconds until this worker's next attempt. */
type Next = RunOutcome | Wait | number;

const DEFAULT_RECONNECT_SECONDS = 300;
/** OpenSSH charges an address five seconds for a failed login, and shuts it out if that adds up. */
const LONGEST_RETRY_SECONDS = 6;
const BUSY_HOST_SECONDS = 15;
const SAME_MACHINE_SECONDS = 1;
/** A connection that lasted this long ended the outage, so losing it begins a new one. */
const STEADY_SECONDS = 60;

/** Makes attempts, each on a new connection to the host, until the run has a result or is left for another worker. */
export async function attemptUntilSettled(
  claimed: ClaimedRun,
  timeout: RunTimeout,
): Promise<RunOutcome | "continues" | undefined> {
  const { run, signal, services } = claimed;
  for (;;) {
    const host = await claimed.readHost();
    if (host?.vm) run.vmShutdowns ??= host.vm.shutdowns ?? 0;
    const skipped = skippedForVm(claimed.job, run, host);
    if (skipped) return claimed.finish(whenUnasked(claimed.job, run, skipped));
    const refusal = host ? await refusalOf(host, claimed) : HOST_GONE;
    if (!host || refusal) {
      const isUnstarted = run.journal === undefined;
      return claimed.finish(isUnstarted ? whenUnasked(claimed.job, run, refusal!) : cutShort(refusal!));
    }

    const connection = new HostConnection(host, claimed);
    let next: Next;
    let discarding: Promise<void> | undefined;
    try {
      const end = await attemptOnce(connection, claimed);
      next =
        (await unlessVmWentDown(end, claimed)) ??
        (timeout.hasPassed && end.retryReason !== undefined
          ? await timeout.enforce(end.outcome, connection)
          : await whatFollows(end, connection, claimed));
      if (typeof next === "object" && "status" in next) {
        const stored = await claimed.finish(next).catch(holding(next));
        if (stored && !next.foundVmDown) discarding = connection.discardJournal();
        return stored;
      }
    } finally {
      const tidying = discarding ? discarding.then(() => connection.hangUp()) : connection.hangUp();
      if (discarding && claimed.slice.waitLater) claimed.slice.waitLater(tidying);
      else await tidying;
    }
    if (typeof next === "object") return (await claimed.leave(next)) && next.seconds === 0 ? "continues" : undefined;
    await services.clock.sleep(next * 1000, signal);
    if (!(await claimed.save({ attempt: run.attempt + 1 }))) return undefined;
  }
}

/** Gives the outcome of an attempt that went badly because its VM went down. A shutdown can also make a state fail. */
async function unlessVmWentDown({ outcome }: AttemptEnd, claimed: ClaimedRun): Promise<RunOutcome | undefined> {
  const skipped = outcome.retcode === 0 ? undefined : await skippedByNow(claimed);
  if (skipped) await claimed.keepProgress(outcome);
  return skipped && whenUnasked(claimed.job, claimed.run, skipped);
}

async function refusalOf(host: HostRecord, { job, run, services }: ClaimedRun): Promise<RunOutcome | undefined> {
  const { rosterFile } = services.fleet;
  // Here the same ID may be another machine.
  if (host.source === "roster" && rosterFile !== undefined && !isForRoster(job, rosterFile))
    return halted(`the job is for the roster ${job.rosterFile}, and serve is using ${rosterFile}.`);
  const pause = run.journal === undefined ? paused(job, host, services.clock.now()) : undefined;
  if (pause && !(isStateRun(job) && askedDryRun(openCall(job.sealedCall, await services.secretCache.vault()))))
    return pause;
  return superseded(job, host);
}

/** Turns a refusal into an interruption, because "not run" would be untrue of a run that has acted. */
function cutShort({ value }: RunOutcome): RunOutcome {
  return interruption((value as string).replace(/^Not run: /, ""));
}

async function whatFollows(
  { outcome, retryReason }: AttemptEnd,
  connection: HostConnection,
  claimed: ClaimedRun,
): Promise<Next> {
  const { job, run } = claimed;
  if (retryReason === undefined) return outcome;
  if (retryReason === "matches") {
    run.matchedAtAttempt = run.attempt;
    return { waitsFor: "worker", seconds: 0 };
  }
  if (retryReason === "same-machine")
    return claimed.services.clock.now() < job.expiresAt ? SAME_MACHINE_SECONDS : outcome;
  if (retryReason === "busy") {
    if (job.whenBusy !== "wait") return outcome;
    if (isResumable(job)) return { waitsFor: "host", seconds: BUSY_HOST_SECONDS };
    return claimed.services.clock.now() < job.expiresAt ? LONGEST_RETRY_SECONDS : outcome;
  }
  if (retryReason === "stopped" && !isResumable(job)) return stoppedByHand(outcome, connection, claimed);
  // A run that acted without a journal is not tried again, because nothing tells what it did.
  if (run.journal === 0) return outcome;
  await claimed.keepProgress(outcome);
  if (retryReason === "link") return afterLostLink(outcome, connection, claimed);
  if (retryReason === "stopped") {
    run.crashes = 0;
    const fromEntry = connection.unjournalledFrom;
    if (fromEntry !== undefined && isStateRun(job)) run.slowGuards ??= { fromEntry };
    return { waitsFor: "worker", seconds: 0 };
  }
  run.crashes = (run.crashes ?? 0) + 1;
  return run.crashes < MAX_ATTEMPTS ? LONGEST_RETRY_SECONDS : { ...outcome, status: "interrupted" };
}

async function afterLostLink(outcome: RunOutcome, connection: HostConnection, claimed: ClaimedRun): Promise<Next> {
  const { job, run, services } = claimed;
  const now = services.clock.now();
  const isFirstContact = outcome.status === "unreachable" && run.journal === undefined;
  if (isFirstContact && run.lostAt === undefined) return outcome;

  const { reconnectSeconds = DEFAULT_RECONNECT_SECONDS } = (await services.revisions.get(job.revision)).settings;
  const wasSteady =
    connection.hasAdvanced || (connection.loggedInAt && secondsAfter(connection.loggedInAt, STEADY_SECONDS) <= now);
  if (run.lostAt === undefined || wasSteady) {
    // A run that was killed from elsewhere also looks like a lost link. It is no longer ours, and will not be carried
    // on.
    const isOurs = await claimed.save({ lostAt: now });
    if (isOurs && reconnectSeconds > 0)
      services.log("warning", `Lost ${run.host}, and will try for ${reconnectSeconds} s to carry on there.`, {
        jid: job.jid,
      });
  }
  const lostSeconds = (now.getTime() - run.lostAt!.getTime()) / 1000;
  if (lostSeconds < reconnectSeconds) return Math.min(Math.max(lostSeconds, 0.5), LONGEST_RETRY_SECONDS);
  if (outcome.status !== "unreachable" || isFirstContact) return outcome;
  const gone = interruption(`the host did not come back within ${reconnectSeconds} s. ${outcome.value as string}`);
  return { ...gone, retcode: outcome.retcode };
}

/** Frees the host after Ctrl-C. A command that has started is left to finish, since killing it could do more harm. */
async function stoppedByHand(
  outcome: RunOutcome,
  connection: HostConnection,
  { job, run, mask, services }: ClaimedRun,
): Promise<RunOutcome> {
  const warn = (text: string): string => (
    services.log("warning", job.origin === "command" ? text : mask.text(text)),
    text
  );
  const remark = await connection.releaseAnew().then(
    (process) =>
      process &&
      warn(
        `Still running on ${run.host}, as process ${process.pid}: ${withoutUrlSecrets(connection.lastActor ?? job.function)}. ` +
          `To end it: seaspray -L ${run.host} saltutil.kill_job ${job.jid}`,
      ),
    (error: unknown) => warn(`${run.host} could not be freed, and will be in a minute. ${messageOf(error)}`),
  );
  return remark && !(outcome.value instanceof Dict)
    ? { ...outcome, value: `${outcome.value as string} ${remark}` }
    : outcome;
}
