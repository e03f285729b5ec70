import { matchesGlob } from "../../language/match/glob.ts";
import { str } from "../../language/values/repr.ts";
import { dictFromStored } from "../../language/values/stored-json.ts";
import type { Dict } from "../../language/values/value.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { HostVm } from "../../ports/records/provisioning.ts";
import { create, key, type Write } from "../../ports/store.ts";
import type { Profile } from "../../project/profiles/settings.ts";
import { claimOf, freeMember, noteClaim, type PoolClaim } from "./pool/claim.ts";
import { EXPIRED, grainsOver, hasExpired } from "./request.ts";
import type { VmTask } from "./task.ts";
import { countTowardsLimit } from "./vm-limit.ts";
import { TaskRefusal } from "./worker.ts";

export function nameRefusal(name: string, profile: Profile): TaskRefusal | undefined {
  if (matchesGlob(profile.names, name)) return undefined;
  return new TaskRefusal(`The profile "${profile.name}" allows only names that match "${profile.names}".`);
}

export function requireAllowedName(name: string, profile: Profile): void {
  const refusal = nameRefusal(name, profile);
  if (refusal) throw refusal;
}

/**
 * Takes the name, by creating a host that no target matches yet. Of two requests for one name, only one can. If the
 * name has been offered a member of the pool, the same commit sets that aside, and this returns the host.
 */
export async function reserveName(task: VmTask, profile: Profile): Promise<HostRecord | undefined> {
  let offer = task.batch.offers?.get(task.name);
  let claim: PoolClaim | undefined;
  await task.commit(async () => {
    const slots = offer ? [offer] : [];
    offer = undefined;
    const [reserved, member] = await Promise.all([planReservation(task, profile), freeMember(slots, task, profile)]);
    claim = reserved && member && claimOf(member, reserved.host, task);
    if (!reserved) return [];
    const host = create(key("hosts", task.name), claim?.host ?? reserved.host);
    return [host, ...reserved.writes, ...(claim?.writes ?? [])];
  });
  task.markPhase("accepted");
  return claim && noteClaim(claim, task);
}

/** Checks the request and plans the host that reserves the name. Gives nothing if an earlier attempt has taken it. */
async function planReservation(
  task: VmTask,
  profile: Profile,
): Promise<{ host: HostRecord; writes: Write[] } | undefined> {
  const { request, name, label, services } = task;
  const { requestId, publishedAt, sealedPillar } = request;
  const grains = dictFromStored(request.grains);
  const pillar = dictFromStored((await services.secretCache.vault()).open(sealedPillar));
  requireAllowedName(name, profile);
  requireAllowedKeys("grain", grains, profile.allowedGrains, profile);
  requireAllowedKeys("pillar", pillar, profile.allowedPillar, profile);

  const [host, tombstone] = await Promise.all([task.readHost(), services.store.get(key("tombstones", name))]);
  if (host && task.builds(host.data)) return undefined;
  if (host) throw new TaskRefusal(`${name} already exists.`);
  if (tombstone && tombstone.data.at >= publishedAt)
    throw new TaskRefusal(`${name} was destroyed after this request was published.`);
  if (hasExpired(request, services)) throw new TaskRefusal(EXPIRED);

  const { seat, writes } = await countTowardsLimit(task, profile);
  const reserved = unbuiltHost(name, profile, { requestId, requestedAt: publishedAt, label, seat });
  const assignedGrains = grainsOver(profile.grains, grains);
  return { host: { ...reserved, assignedGrains, sealedPillar }, writes };
}

function requireAllowedKeys(kind: string, given: Dict, allowed: readonly string[], profile: Profile): void {
  const forbidden = given
    .keys()
    .map((name) => str(name))
    .filter((name) => !allowed.includes(name));
  if (forbidden.length === 0) return;
  throw new TaskRefusal(
    `The profile "${profile.name}" does not let a request set these ${kind} keys: ${forbidden.join(", ")}.`,
  );
}

export function unbuiltHost(
  id: string,
  profile: Profile,
  vm: Omit<HostVm, "profile" | "project" | "zone">,
): HostRecord {
  const { project, zone } = profile.instance;
  return {
    id,
    source: "provision",
    status: "provisioning",
    address: "",
    ...profile.login,
    assignedGrains: profile.grains,
    vm: { profile: profile.name, project, zone, ...vm },
  };
}
