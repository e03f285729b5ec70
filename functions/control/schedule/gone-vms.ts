import type { TargetExpression } from "../../hosts/select-hosts.ts";
import type { JobRequest } from "../../jobs/draft-job.ts";
import type { TargetType } from "../../language/match/target.ts";
import { withoutHost } from "../../language/match/without-host.ts";
import { key, type Store } from "../../ports/store.ts";

/**
 * Gives a message's target without the names of the VMs that have gone while it waited. A schedule would otherwise keep
 * such a name, and run on the next VM that has it. Gives nothing if the target names only those. A command never waits.
 */
export async function withoutGoneVms(request: JobRequest, store: Store): Promise<TargetExpression | undefined> {
  if (request.origin === "command") return request;
  const [destroyed, lost, failed] = await Promise.all([
    store.query("tombstones", { where: ["at", ">", request.publishedAt] }),
    store.query("formerVms", { where: ["goneAt", ">", request.publishedAt] }),
    failedSince(request.publishedAt, store),
  ]);
  const { targetType, delimiter } = request;
  let target: TargetExpression["target"] | undefined = request.target;
  for (const id of [...destroyed.map(({ data }) => data.name), ...lost.map(({ data }) => data.id), ...failed])
    target &&= withoutHost(target, targetType as TargetType, { id, addresses: [] }, delimiter);
  return target === undefined ? undefined : { ...request, target };
}

/** Lists the VMs that were made, and deleted because their create failed after `since`. They leave no tombstone. */
async function failedSince(since: Date, store: Store): Promise<string[]> {
  // Running requests are read first, so that one which ends meanwhile is not missed.
  const running = await store.query("requests", { where: ["status", "==", "running"] });
  const ended = await store.query("requests", { where: ["finishedAt", ">", since] });
  const creates = [...running, ...ended].filter(({ data }) => data.action === "create" && data.status !== "succeeded");
  const tasks = await Promise.all(
    creates.map(({ data }) => store.query("vms", { parent: data.requestId, where: ["status", "==", "failed"] })),
  );
  const failed = tasks
    .flat()
    .map(({ data }) => data)
    .filter(({ instanceId, phases: { finished } }) => instanceId !== undefined && finished && finished > since);
  const hosts = await store.getMany(failed.map(({ name }) => key("hosts", name)));
  // The profile may have kept the VM.
  return failed.filter(({ instanceId }, at) => hosts[at]?.data.vm?.instanceId !== instanceId).map(({ name }) => name);
}
