import { publishEvent, wakeOrchestration } from "../../events/events.ts";
import type { Ports } from "../../ports/ports.ts";
import { OUTCOME_OF, type RequestRecord, type VmTaskRecord } from "../../ports/records/provisioning.ts";
import { commitWithRetry, key, update } from "../../ports/store.ts";
import { correctionOf } from "./stored-answers.ts";

export function hasOutcome({ status }: VmTaskRecord): boolean {
  return status !== "queued" && status !== "running";
}

export function noteOn({ warm }: VmTaskRecord): string | undefined {
  return warm === false ? "The warm pool had no VM ready, so this is a cold create." : undefined;
}

export function answer(request: RequestRecord, task: VmTaskRecord, ports: Ports, isRepeat = false): Promise<void> {
  const { profile, action, publishedAt, messageId, chain, chainDepth } = request;
  const requestId = request.isFromSweep ? undefined : request.requestId;
  const { name, status, address, instanceId, instanceName, jid, cause, phases, warm } = task;
  const vm = { name, profile, action, address, instanceId, instanceName };
  const data = { ...vm, jid, cause, warm, note: noteOn(task), publishedAt, messageId, phases };
  return publishEvent(ports, { tag: `salt/cloud/${name}/${status}`, requestId, data }, { isRepeat, chain, chainDepth });
}

/**
 * Publishes a request's outcomes again, as they stand now, for a caller who has restarted and so missed them. They
 * name the repeat's message, which tells them from older copies that the caller's subscription may still hold.
 */
export async function answerAgain(request: RequestRecord, messageId: string | undefined, ports: Ports): Promise<void> {
  const { store } = ports;
  const tasks = (await store.query("vms", { parent: request.requestId })).filter(({ data }) => hasOutcome(data));
  // The answers that are still to come name the first message. This tells the sender of a repeat that they are its own.
  if (messageId !== request.messageId) {
    const data = { messageId, answered: tasks.map(({ key: { id } }) => id) };
    await publishEvent(ports, { tag: "seaspray/repeated", requestId: request.requestId, data });
  }
  const hosts = await store.getMany(tasks.map(({ data }) => key("hosts", data.name)));
  await Promise.all(
    tasks.map(async (task, index) => {
      // A stored answer is out of date only if an earlier release stored it, or if it is its worker's to correct.
      const correction = correctionOf(task.data, hosts[index]?.data);
      if (correction && !task.data.dueAt) await store.commit([update(task, correction)]);
      await answer({ ...request, messageId }, { ...task.data, ...correction }, ports, true);
    }),
  );
}

/**
 * Finishes the request if all of its tasks have an outcome. Every worker calls this after its last write, so the one
 * that finishes last sees them all. The others make one read.
 */
export async function closeIfDone({ requestId, action, parent }: RequestRecord, ports: Ports): Promise<void> {
  const { store, clock } = ports;
  const running = await store.query("vms", { parent: requestId, where: ["status", "==", "running"], limit: 1 });
  if (running.length > 0) return;
  const tasks = (await store.query("vms", { parent: requestId })).map(({ data }) => data);
  if (!tasks.every(hasOutcome)) return;
  const status = tasks.every((task) => [OUTCOME_OF[action], "gone"].includes(task.status)) ? "succeeded" : "failed";
  await commitWithRetry(store, async () => {
    const request = await store.get(key("requests", requestId));
    // A destroy that has failed succeeds after all once its VM is deleted.
    const isOpen = request?.data.status === "running" || (request?.data.status === "failed" && status === "succeeded");
    const writes = isOpen ? [update(request, { status, finishedAt: clock.now() })] : [];
    return { writes, result: undefined };
  });
  if (parent !== undefined) await wakeOrchestration(parent, ports);
}
