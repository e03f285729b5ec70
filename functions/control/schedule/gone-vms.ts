import type { TargetExpression } from "../../hosts/select-hosts.ts";
import type { JobRequest } from "../../jobs/draft-job.ts";
import type { TargetType } from "../../language/match/target.ts";
import { withoutHost } from "../../language/match/without-host.ts";
import type { Store } from "../../ports/store.ts";

/**
 * Gives a message's target without the names of the VMs that have gone while it waited. A schedule would otherwise keep
 * such a name, and run on the next VM that has it. Gives nothing if the target names only those. A command never waits.
 */
export async function withoutGoneVms(request: JobRequest, store: Store): Promise<TargetExpression | undefined> {
  if (request.origin === "command") return request;
  const [destroyed, lost] = await Promise.all([
    store.query("tombstones", { where: ["at", ">", request.publishedAt] }),
    store.query("formerVms", { where: ["goneAt", ">", request.publishedAt] }),
  ]);
  const { targetType, delimiter } = request;
  let target: TargetExpression["target"] | undefined = request.target;
  for (const id of [...destroyed.map(({ data }) => data.name), ...lost.map(({ data }) => data.id)])
    target &&= withoutHost(target, targetType as TargetType, { id, addresses: [] }, delimiter);
  return target === undefined ? undefined : { ...request, target };
}
