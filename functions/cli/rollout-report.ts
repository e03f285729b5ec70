import { slotKey } from "../control/provision/pool/slot.ts";
import { advanceRollout, readJob } from "../control/rollout/advance.ts";
import { describeRestoration } from "../control/rollout/summary.ts";
import type { Services } from "../hosts/services.ts";
import { returnsOf } from "../jobs/history.ts";
import { notYetDue } from "../jobs/run/slice-lease.ts";
import { Dict } from "../language/values/value.ts";
import { secondsAfter } from "../ports/clock.ts";
import type { RolloutRecord } from "../ports/records/project.ts";
import type { Printer } from "./output/printer.ts";

const POLL_MILLISECONDS = 1000;

/** With no run under way for this long, the canaries are busy with other work, or no function is deployed. */
const PATIENCE_SECONDS = 900;

/**
 * Follows a rollout, and takes each step without waiting for the tick. If `signal` has already fired, it takes only the
 * steps that are due.
 */
export async function followRollout(
  begun: RolloutRecord,
  signal: AbortSignal,
  services: Services,
): Promise<RolloutRecord> {
  const { clock } = services;
  let lastSignOfLife = clock.now();
  for (;;) {
    const rollout = (await advanceRollout(begun.id, services)) ?? begun;
    if (rollout.finishedAt || signal.aborted) return rollout;
    const { runs } = await readJob(rollout, rollout.restoreJid ? "restore" : "canary", services);
    const slots = (rollout.trials ?? []).map(({ profile }) => slotKey({ profile, slot: 0, trial: rollout.id }));
    const trials = slots.length > 0 ? await services.store.getMany(slots) : [];
    const isTrying = trials.some((slot) => slot && slot.data.dueAt > clock.now());
    if (isTrying || (await notYetDue(runs, services)).length > 0) lastSignOfLife = clock.now();
    if (clock.now() > secondsAfter(lastSignOfLife, PATIENCE_SECONDS)) return rollout;
    await clock.sleep(POLL_MILLISECONDS, signal);
  }
}

export async function printFailures(rollout: RolloutRecord, printer: Printer, services: Services): Promise<void> {
  const { job } = await readJob(rollout, "canary", services);
  if (!job || rollout.status !== "withdrawn") return;
  for (const { run, value } of await returnsOf(job.data, services))
    if (run.status !== "succeeded") printer.print(new Dict([[run.host, value]]), job.data.function);
}

export function describeOutcome(rollout: RolloutRecord): string[] {
  return [...describeVerdict(rollout), ...(rollout.roster ? describeRestoration(rollout.roster) : [])];
}

function passersOf({ canary, trials }: RolloutRecord): string {
  return trials ? `The ${canary ? "canaries and the " : ""}new VMs` : "The canaries";
}

function describeVerdict(rollout: RolloutRecord): string[] {
  const { id, revision, status, cause, finishedAt, restoreJid, unrestored = [] } = rollout;
  const goesOn = `The rollout goes on: see "seaspray run rollouts.show ${id}".`;
  if (status === "testing") return [goesOn];
  if (status === "promoted") return [`${passersOf(rollout)} passed. Revision ${revision} is now current.`];
  const verdict = `Revision ${revision} was ${status}. ${cause}`;
  if (!finishedAt) return [verdict, goesOn];
  if (restoreJid === undefined) return [verdict];
  if (unrestored.length === 0) return [verdict, "The canaries are back on the current revision."];
  const fix = `  fix: See why with "seaspray run jobs.lookup_jid ${restoreJid}".`;
  return [verdict, `The current revision could not be applied again on: ${unrestored.join(", ")}`, fix];
}
