import { whyDown } from "../../hosts/vm-state.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { JobRecord, RunRecord } from "../../ports/records/jobs.ts";
import { key } from "../../ports/store.ts";
import type { RunOutcome } from "../outcome.ts";
import { hasBeenDown, instanceOf, isSameMachine } from "./admission.ts";
import type { ClaimedRun } from "./claimed-run.ts";

/** A reset or a deletion closes no connection, so a run on a VM reads its host's record this often. */
const WATCH_MILLISECONDS = 10_000;

/**
 * Gives the outcome of a run whose VM is down, or has been since the run began. `host` is the record of the job's own
 * machine, if that still has one.
 */
export function skippedForVm(job: JobRecord, run: RunRecord, host: HostRecord | undefined): RunOutcome | undefined {
  const why = host ? whySkipped(job, run, host) : instanceOf(job, run.host) && "is gone";
  if (!why) return undefined;
  const warning = run.journal === undefined ? "" : " The function may have run, in whole or in part.";
  return { status: "skipped", retcode: 0, value: `Skipped: the VM ${why}.${warning}`, foundVmDown: true };
}

function whySkipped(job: JobRecord, run: RunRecord, host: HostRecord): string | undefined {
  const { vm, status } = host;
  if (!vm) return undefined;
  const isProvisioning = job.origin === "provision";
  // Only a VM that never got an instance ID can pass for the next one of its name, while that has none either.
  if (status === "provisioning" && !isProvisioning) return "is gone";
  const startsVm = isProvisioning && vm.changing && vm.poweredBy === job.requestId && status !== "destroying";
  const why = startsVm ? undefined : whyDown(host);
  if (why) return `is ${why}`;
  const isOfRequest = isProvisioning && job.requestId && [vm.requestId, vm.poweredBy].includes(job.requestId);
  if (isOfRequest && !startsVm && status !== "provisioning") return "is no longer being created or started";
  return hasBeenDown(run, host) ? "was stopped or rebooted during the run" : undefined;
}

/** Reads the host's record anew, and gives what `skippedForVm` makes of it. It reads nothing for a roster's host. */
export async function skippedByNow({ job, run, services }: ClaimedRun): Promise<RunOutcome | undefined> {
  if (instanceOf(job, run.host) === undefined) return undefined;
  const host = (await services.store.get(key("hosts", run.host)))?.data;
  return skippedForVm(job, run, host && isSameMachine(job, host) ? host : undefined);
}

/** Stops the run's attempt once its VM goes down, unless `ended` has fired first. */
export async function watchVm(claimed: ClaimedRun, ended: AbortSignal): Promise<void> {
  if (instanceOf(claimed.job, claimed.run.host) === undefined) return;
  for (;;) {
    await claimed.services.clock.sleep(WATCH_MILLISECONDS, ended);
    if (ended.aborted) return;
    // If the store fails, the next look makes up for it.
    if (await skippedByNow(claimed).catch(() => undefined)) return claimed.stop("the VM is going down.");
  }
}
