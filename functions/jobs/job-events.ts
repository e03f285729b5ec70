import { difference } from "es-toolkit";
import type { CallEvent } from "../engine/context.ts";
import { type Provenance, publishEvent } from "../events/events.ts";
import type { SharedListeners } from "../events/shared-listeners.ts";
import { isTruthy } from "../language/values/compare.ts";
import { dictFromPlain } from "../language/values/plain.ts";
import { Dict } from "../language/values/value.ts";
import { isReservedTag } from "../modules/event/send.ts";
import { LOG_EVENTS, type LogFields } from "../ports/log.ts";
import type { Ports } from "../ports/ports.ts";
import type { JobRecord, RunRecord } from "../ports/records/jobs.ts";
import type { Mask } from "../project/mask/mask.ts";
import { readable } from "../project/mask/readable.ts";
import { likelyHosts } from "./unlikely-hosts.ts";

const chainOf = ({ chain, chainDepth }: JobRecord): Provenance => ({ chain, chainDepth });

export const logFieldsOf = ({ id, jid, requestId }: JobRecord): LogFields => ({ jobId: id, jid, requestId });

/** Lists the IDs in a list target that name no host. A subset has none, since it leaves hosts out on purpose. */
export function unlistedHosts({ target, targetType, hosts, pace, origin }: JobRecord): string[] {
  if (targetType !== "list" || pace?.subset !== undefined || origin === "schedule") return [];
  return difference([target].flat().join(",").split(",").filter(Boolean), hosts);
}

export function publishNewJob(job: JobRecord, ports: Ports): Promise<void> {
  const { jid, requestId, target, targetType, schedule } = job;
  const missing = unlistedHosts(job);
  // A command warns its own user, so only other jobs log this.
  if (missing.length > 0 && job.origin !== "command")
    ports.log("warning", `Left out, as they are not in the roster: ${missing.join(", ")}`, logFieldsOf(job));
  const data = {
    jid,
    fun: job.function,
    tgt: target,
    tgt_type: targetType,
    minions: likelyHosts(job),
    missing,
    schedule,
  };
  return publishEvent(ports, { tag: `salt/job/${jid}/new`, requestId, data }, chainOf(job));
}

export async function publishResult(
  job: JobRecord,
  run: RunRecord,
  ports: Ports,
  listeners?: SharedListeners,
): Promise<void> {
  const { host, jid, status, retcode, states } = run;
  if (status === "unmatched") return;
  ports.log("info", `${job.function} ended as ${status}.`, {
    ...logFieldsOf(job),
    event: LOG_EVENTS.runFinished,
    host,
    function: job.function,
    origin: job.origin,
    schedule: job.schedule,
    status,
  });
  const data = {
    id: host,
    jid,
    fun: job.function,
    status,
    retcode,
    success: status === "succeeded",
    states,
    schedule: job.schedule,
  };
  const event = { tag: `salt/job/${jid}/ret/${host}`, requestId: job.requestId, data };
  await publishEvent(ports, event, chainOf(job), listeners);
}

/** Publishes an event from `fire_event` or `event.send`. `index` is the event's place among those of its run. */
export async function publishStateResult(
  job: JobRecord,
  host: string,
  { tag, data }: CallEvent,
  ports: Ports,
  index = 0,
): Promise<void> {
  const state = tag.startsWith(`salt/state_result/${job.jid}/${host}/`) ? data.get("ret") : undefined;
  if (!(state instanceof Dict) && isReservedTag(tag))
    return ports.log("warning", `The event "${tag}" was not sent: that tag is Seaspray's own.`, { host });
  // What the host says stays below `data`, as in Salt, so it cannot pass for another host.
  const body = state instanceof Dict ? { ret: summaryOf(state) } : { tag, data };
  const event = { tag, requestId: job.requestId, data: dictFromPlain({ id: host, jid: job.jid, ...body }) };
  await publishEvent(ports, event, { ...chainOf(job), occasion: String(index) });
}

/** Summarises a state's result without its comment and changes, since either may quote pillar. */
function summaryOf(state: Dict): Dict {
  const fields = ["name", "result", "__id__", "__sls__"].map((field) => [field, state.get(field) ?? null] as const);
  return new Dict(fields).set("changed", isTruthy(state.get("changes") ?? null));
}

/** Masks a `fire_event`, which quotes its state. What `event.send` sends is sent on purpose, and stays as it is. */
export function readableEvent(event: CallEvent, mask: Mask): CallEvent {
  const [, prefix, name] = /^(salt\/state_result\/[^/]*\/[^/]*\/)(.*)$/s.exec(event.tag) ?? [];
  const state = event.data.get("ret");
  if (name === undefined || !(state instanceof Dict)) return event;
  const masked = new Dict(state);
  for (const field of ["name", "__id__"]) masked.set(field, readable(state.get(field) ?? null, mask));
  return { tag: prefix + mask.label(name), data: Dict.of({ ret: masked }) };
}
