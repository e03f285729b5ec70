import { publishEvent } from "../../events/events.ts";
import { isPaused } from "../../hosts/pauses.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { Instance } from "../../ports/compute.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { PowerRequest } from "../../ports/records/provisioning.ts";
import { update } from "../../ports/store.ts";
import type { Profile } from "../../project/profiles/settings.ts";
import { awaitLogin, loginError, retryMilliseconds } from "./boot.ts";
import { createTimeoutOf } from "./create-timeout.ts";
import { namedHost, noSuchVm, requireWithinReach } from "./destroy-vm.ts";
import { followMachine, isHalted, isRunning } from "./follow-machine.ts";
import { applyFirstStates, applyStates } from "./highstate.ts";
import { vmPlace } from "./labels.ts";
import { finishEarlierCall, sendPowerCall } from "./power-call.ts";
import { hasEndedBefore, markEnded } from "./power-mark.ts";
import { goneEvent } from "./reconcile.ts";
import { removalOfLost } from "./remove-vm.ts";
import type { VmTask } from "./task.ts";
import { isFinalError, TaskFailure, TaskRefusal } from "./worker.ts";

/** How long a VM may stay between running and stopped. A guest has about two minutes to shut down. */
const TRANSITION_SECONDS = 300;
const TRANSITION_POLL_MILLISECONDS = 2000;
/** A VM that the sweep finds running has nearly always finished booting. These tries are for one that has not. */
const SWEEP_LOGIN_TRIES = 30;
/** A start applies a newer revision that is pushed meanwhile, but pushes cannot keep it going for ever. */
const MOST_HIGHSTATES = 3;

/**
 * Starts, stops or reboots a VM. As in salt-cloud, a reboot is Compute Engine's reset: the guest does not shut down.
 * The latest request takes the host over, and any earlier one fails at its next step.
 */
export async function powerVm(task: VmTask, action: PowerRequest): Promise<void> {
  const isUnderWay = await admit(task, action);
  try {
    if (task.record.cause !== undefined) throw new TaskFailure(task.record.cause);
    if (isUnderWay) await carryOut(task, action);
  } catch (error) {
    if (!isFinalError(error)) throw error;
    await task.save({ cause: error.message });
    await giveUp(task);
    await markEnded(task);
    throw error;
  }
  await markEnded(task);
}

async function carryOut(task: VmTask, action: PowerRequest): Promise<void> {
  const host = (await task.requireHost()).data;
  if (await hasEndedBefore(task, host)) {
    await task.changeHost(({ vm }) => ({ vm: { ...vm!, call: undefined } }));
    throw new TaskFailure(
      `This ${action}, or a later request for ${task.name}, had ended before the store was restored. It is not repeated.`,
    );
  }
  task.requireAttemptsLeft();
  await finishEarlierCall(task, host);
  await (action === "stop" ? stop(task) : bringUp(task, action));
}

/** Takes the host over, unless an earlier attempt has. Tells whether there is still work to do. */
async function admit(task: VmTask, action: PowerRequest): Promise<boolean> {
  const { name, request, record } = task;
  if (record.phases.accepted) return (await task.requireHost()).data.vm!.changing !== undefined;
  let instanceId: string | undefined;
  await task.commit(async () => {
    const stored = await namedHost(task);
    if (!stored) throw noSuchVm(task);
    requireWithinReach(stored.data, task);
    const { status, vm } = stored.data;
    const { poweredAt, changing, shutdowns = 0 } = vm!;
    const isOurs = task.builds(stored.data) && changing === action;
    instanceId = vm!.instanceId;
    if (status !== "ready" && status !== "stopped")
      throw new TaskRefusal(`${name} is not ready: its status is ${status}.`);
    if (poweredAt && poweredAt > request.publishedAt)
      throw new TaskRefusal(`${name} was started, stopped or rebooted after this request was published.`);
    if (isOurs) return [];
    if (action === "reboot" && (changing ? changing === "stop" : status === "stopped"))
      throw new TaskRefusal(`${name} is not ready: it is ${changing ? "being stopped" : "stopped"}.`);
    const taken = { poweredAt: request.publishedAt, poweredBy: request.requestId, changing: action };
    // The stop or reboot that a start overtakes may yet take effect, so jobs must keep away until the start has ended.
    const mayGoDown = action === "start" && (changing === "stop" || changing === "reboot");
    return [
      update(stored, {
        status: mayGoDown ? "stopped" : status,
        vm: { ...vm!, ...taken, shutdowns: action === "start" ? shutdowns : shutdowns + 1 },
      }),
    ];
  });
  await task.savePhase("accepted", { instanceId });
  return true;
}

async function stop(task: VmTask): Promise<void> {
  if ((await follow(task)).instance.status !== "TERMINATED") {
    await sendPowerCall(task, "stop");
    if (!isHalted((await follow(task)).instance))
      throw new TaskFailure(`Something else started ${task.name} again as soon as it had stopped.`);
  }
  await task.changeHost(({ vm }) => ({ vm: { ...vm!, changing: undefined } }));
}

async function bringUp(task: VmTask, action: "start" | "reboot"): Promise<void> {
  const { request, services } = task;
  let { host, instance } = await follow(task);
  if (!task.record.phases.booted && !request.isFromSweep && (action === "reboot" || isHalted(instance))) {
    // A reboot finds its VM off if it has overtaken a start, or if the VM was preempted.
    await sendPowerCall(task, isHalted(instance) ? "start" : "reset");
    ({ host, instance } = await follow(task));
  }
  if (!isRunning(instance)) throw new TaskFailure(`Something else stopped ${task.name} as soon as it had started.`);
  const booted = await task.savePhase("booted", { address: host.address });
  const hasLoggedIn = await (request.isFromSweep ? tryLogins(task) : awaitLogin(task, booted).then(() => true));
  if (hasLoggedIn) await task.savePhase("reachable");
  const profile = (await services.revisions.current()).profiles.usable.find(({ name }) => name === request.profile);
  task.createTimeout = profile && createTimeoutOf(profile, booted);
  if ((action === "start" || host.status === "stopped") && getsStates(host, profile, task)) await catchUp(task);
  else if (!hasLoggedIn) throw new TaskFailure(`${task.name} is running again, but could not be logged in to.`);
  await task.changeHost((latest) => ({ ...backInService(latest, services.clock.now()), unreachable: undefined }));
}

async function tryLogins(task: VmTask): Promise<boolean> {
  for (let tries = 0; tries < SWEEP_LOGIN_TRIES; tries++) {
    const error = await loginError((await task.requireHost()).data, task.services);
    if (!error) return true;
    await task.pause(retryMilliseconds(error));
  }
  return false;
}

/** A VM that was made without states gets none now. Nor does a paused one, unless somebody asked for the start. */
function getsStates(host: HostRecord, profile: Profile | undefined, { request, services }: VmTask): boolean {
  return (
    (host.applied !== undefined || host.vm!.recovered === true) &&
    !profile?.skipsStates &&
    !(request.isFromSweep && isPaused(host, services.clock.now()))
  );
}

/** Applies the highstate of the current revision. No job has reached the VM while it was stopped. */
async function catchUp(task: VmTask): Promise<void> {
  const { request, services } = task;
  const { requestId } = request;
  const apply = request.isFromSweep ? applyStates : applyFirstStates;
  let applied: string | undefined;
  for (let round = 1; round <= MOST_HIGHSTATES; round++) {
    const [revision, host] = [await services.revisions.current(), (await task.requireHost()).data];
    if (revision.id === applied) return;
    const id = `provision:${requestId}:${host.id}:${host.vm!.instanceId}:${round}`;
    applied = await apply(task, { id, host, revision, requestId });
  }
}

function backInService({ vm }: HostRecord, now: Date): Partial<HostRecord> {
  return { status: "ready", reviewAt: now, vm: { ...vm!, changing: undefined } };
}

/** Lets go of the host after a failure. A VM that came up stays in service, so that a job can mend it. */
async function giveUp(task: VmTask): Promise<void> {
  const { record, services } = task;
  const isUp = await follow(task).then(
    ({ instance }) => isRunning(instance),
    (error: unknown) => (isFinalError(error) ? false : Promise.reject(error as Error)),
  );
  await task.commit(async () => {
    const host = await task.readHost();
    if (!host?.data.vm?.changing || !task.builds(host.data)) return [];
    if (isUp && record.phases.booted) return [update(host, backInService(host.data, services.clock.now()))];
    return [update(host, { vm: { ...host.data.vm, changing: undefined } })];
  });
}

/** Waits until the VM is either running or off, and stores what it then is. */
async function follow(task: VmTask): Promise<{ host: HostRecord; instance: Instance }> {
  const { request, services } = task;
  const deadline = secondsAfter(services.clock.now(), TRANSITION_SECONDS);
  for (;;) {
    const before = (await task.requireHost()).data;
    const instance = await task.findVm(vmPlace(before), before.vm!.instanceId);
    if (!instance) {
      await task.commit(async () => removalOfLost(await task.requireHost(), services, request.requestId));
      await publishEvent(services, goneEvent(before));
      throw new TaskFailure(`The VM of ${task.name} is gone: Compute Engine no longer has it.`);
    }
    if (isRunning(instance) || isHalted(instance)) {
      await task.commit(async () => {
        const stored = await task.requireHost();
        return followMachine(stored, stored.data, instance, services, request.requestId);
      });
      return { host: (await task.requireHost()).data, instance };
    }
    if (services.clock.now() > deadline)
      throw new TaskFailure(`${task.name} is still ${instance.status} after ${TRANSITION_SECONDS} s.`);
    await task.pause(TRANSITION_POLL_MILLISECONDS);
  }
}
