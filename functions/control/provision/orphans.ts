import { publishEvent } from "../../events/events.ts";
import type { Services } from "../../hosts/services.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { Instance } from "../../ports/compute.ts";
import type { Ports } from "../../ports/ports.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { Orphan, RequestRecord, VmTaskRecord } from "../../ports/records/provisioning.ts";
import { commitWithRetry, key, type Stored, update } from "../../ports/store.ts";
import type { Profiles } from "../../project/profiles/profile.ts";
import { reviewProvisioning } from "../status/troubles.ts";
import { discardKey, discardLater } from "./discard.ts";
import {
  IMPORTED,
  labelOfRequest,
  OWNER_LABEL,
  placeId,
  placeOfInstance,
  SWEEP,
  SWEEP_SECONDS,
  vmPlace,
  wasMadeBy,
} from "./labels.ts";
import { metadataValue } from "./metadata.ts";
import { claimantOf, hostIdIn, metadataMark } from "./pool/mark.ts";
import { unlessFinal, type Worker } from "./worker.ts";

export async function vmHosts({ store }: Ports): Promise<HostRecord[]> {
  return (await store.query("hosts", { where: ["source", "==", "provision"] })).map(({ data }) => data);
}

/** Lists the projects in which this store may have VMs. */
export async function projectsInUse(services: Services): Promise<string[]> {
  const { profiles } = await services.revisions.current();
  const orphans = (await services.store.get(SWEEP))?.data.orphanVms ?? [];
  const places = [...profiles.usable.map(({ instance }) => instance), ...orphans];
  return [...new Set([...places, ...(await vmHosts(services)).map(vmPlace)].map(({ project }) => project))];
}

/** Lists the VMs of a project that this store made or adopted. */
export async function listOwn(project: string, owner: string, worker: Worker): Promise<Instance[]> {
  const labelled = await worker.compute((compute) => compute.list(project, { [OWNER_LABEL]: owner }));
  const genuine = await Promise.all(labelled.map((instance) => wasMadeBy(owner, instance, worker.services)));
  return labelled.filter((_, index) => genuine[index]);
}

/**
 * Picks the VMs that no host has and no background task is to delete. Read `hosts` after the listing: a host is stored
 * before its VM is inserted, so a VM with none by then has lost it.
 */
export async function orphansAmong(own: Instance[], hosts: HostRecord[], ports: Ports): Promise<Instance[]> {
  const known = new Set(hosts.map((host) => placeId(vmPlace(host.vm!.setAside ?? host))));
  const unknown = own.filter((instance) => !known.has(placeId(placeOfInstance(instance))));
  const discards = await ports.store.getMany(unknown.map((instance) => discardKey(placeOfInstance(instance))));
  // A claim removes the background task in the commit that gives its host the VM, so hosts are read once more.
  const left = unknown.filter((_, index) => !discards[index]);
  const again = left.length > 0 ? await vmHosts(ports) : [];
  return left.filter(({ id }) => !again.some(({ vm }) => vm!.instanceId === id));
}

export type FoundOrphan = Instance & Pick<Orphan, "claimedAs">;

/** Gives the name that a VM was claimed as. One that came from no pool has only its own. */
function otherNameIn(claimant: string | undefined, { name }: Instance): string | undefined {
  const id = hostIdIn(claimant ?? "");
  return id === name ? undefined : id;
}

/** Looks for orphans now, for a command, and changes nothing. */
export async function findOrphans(worker: Worker): Promise<FoundOrphan[]> {
  const { services } = worker;
  const owner = (await services.store.get(SWEEP))?.data.owner;
  if (owner === undefined) return [];
  const own = (await Promise.all((await projectsInUse(services)).map((one) => listOwn(one, owner, worker)))).flat();
  const hosts = await vmHosts(services);
  const unknown = await orphansAmong(own, hosts, services);
  // A store from a backup lists customers' VMs as members, until their pool next checks them.
  const members = own.filter(({ id }) => hosts.some((host) => host.status === "pooled" && host.vm!.instanceId === id));
  const found = await Promise.all(
    [...unknown, ...members].map(async (vm) => ({
      ...vm,
      claimedAs: otherNameIn(await metadataMark(vm, worker), vm),
    })),
  );
  // A member may also have been claimed from this very store just now.
  const held = (await vmHosts(services)).filter(({ status }) => status !== "pooled").map(({ vm }) => vm!.instanceId);
  return found.filter(({ id, claimedAs }, index) => (index < unknown.length || claimedAs) && !held.includes(id));
}

/**
 * Reports orphans, and deletes those that may be. One sweep reports an orphan and only a later one deletes it, which leaves
 * time to save it. `unlisted` are the projects that could not be listed, whose orphans stay as they were last seen.
 */
export async function noteOrphans(found: Instance[], unlisted: string[], worker: Worker): Promise<void> {
  const { services } = worker;
  const { store, log } = services;
  const { orphans: reported = [], orphanVms: before = [] } = (await store.get(SWEEP))!.data;
  const { profiles } = await services.revisions.current();
  const isNew = ({ id }: Instance): boolean => !before.some((orphan) => orphan.id === id);
  const requests = found.some(isNew) ? await store.query("requests") : [];
  const orphans = before.filter(({ project }) => unlisted.includes(project));
  for (const instance of found) {
    const { project, zone, name, id } = instance;
    const orphan = before.find((seen) => seen.id === id) ?? (await describe(instance, requests, worker));
    const isDoomed = (): boolean => orphan.isAccountedFor === true && deletesOrphans(project, profiles);
    const isDue = isDoomed() && services.clock.now() >= secondsAfter(orphan.since, SWEEP_SECONDS / 2);
    const fate = isDue ? await orphanFate(instance, worker, "deleted").catch(unlessFinal) : undefined;
    orphans.push(orphan);
    if (fate === "deleted") {
      await store.commit([discardLater(placeOfInstance(instance), services)]);
      continue;
    }
    if (fate) orphan.isAccountedFor = false;
    const otherwise = isDoomed() ? "it will be deleted" : "delete it with --delete-orphan";
    log("warning", `The VM ${name} in ${zone} is an orphan. Adopt it with seaspray cloud --adopt, or ${otherwise}.`);
    if (!reported.includes(id)) await announce(orphan, services);
  }
  await changeOrphans(() => orphans, services);
}

/**
 * Gives what has become of an orphan, after deciding for `wanted` if nothing had. The VM's metadata holds this, so that no
 * restored or copied store deletes a VM that has been adopted, or adopts one that is being deleted.
 */
export function orphanFate(vm: Instance, worker: Worker, wanted?: "adopted" | "deleted"): Promise<string | undefined> {
  return metadataValue(vm, "seaspray-orphan", worker, wanted);
}

/** Reports one orphan without waiting for a sweep, which a project that only direct commands serve may never have. */
export async function noteOrphan(instance: Instance, worker: Worker): Promise<void> {
  const { services } = worker;
  if ((await services.store.get(SWEEP))?.data.orphans?.includes(instance.id)) return;
  const orphan = await describe(instance, [], worker);
  await announce(orphan, services);
  await changeOrphans((orphans) => [...orphans.filter(({ id }) => id !== orphan.id), orphan], services);
}

function announce({ name, project, zone, id, claimedAs }: Orphan, ports: Ports): Promise<void> {
  const data = { name, project, zone, instanceId: id, claimedAs };
  return publishEvent(ports, { tag: `salt/cloud/${name}/orphaned`, data });
}

/** Changes the list of orphans that `seaspray status` and the webhook report. */
export async function changeOrphans(change: (orphans: Orphan[]) => Orphan[], services: Services): Promise<void> {
  await commitWithRetry(services.store, async () => {
    const stored = (await services.store.get(SWEEP))!;
    const orphanVms = change(stored.data.orphanVms ?? []);
    return { writes: [update(stored, { orphanVms, orphans: orphanVms.map(({ id }) => id) })], result: undefined };
  });
  await reviewProvisioning(services);
}

/**
 * Describes a new orphan. A store that was restored or copied lacks the requests that came afterwards, so a VM is
 * accounted for only if this store has the request that it was made for or claimed by. An export is not taken in one
 * moment, and may have a request without its host, so imported requests do not count.
 */
async function describe(instance: Instance, requests: Stored<"requests">[], worker: Worker): Promise<Orphan> {
  const { project, zone, name, id } = instance;
  const claimant = await metadataMark(instance, worker).catch(unlessFinal);
  const create = await createOf(instance, claimant, requests, worker.services);
  const importedAt = (await worker.services.store.get(IMPORTED))?.data.nextAt;
  const isAccountedFor = create?.task.instanceId === id && !(importedAt && create.request.publishedAt <= importedAt);
  const since = worker.services.clock.now();
  return { project, zone, name, id, claimedAs: otherNameIn(claimant, instance), isAccountedFor, since };
}

/** Finds the create that a VM's metadata names as its `claimant`, or else that its label names. */
export async function createOf(
  instance: Instance,
  claimant: string | undefined,
  requests: Stored<"requests">[],
  { store }: Ports,
): Promise<{ request: RequestRecord; task: VmTaskRecord } | undefined> {
  const claimedAs = hostIdIn(claimant ?? "");
  const request = requests.find(({ data }) =>
    claimedAs === undefined
      ? labelOfRequest(data) === placeOfInstance(instance).label
      : claimantOf({ id: claimedAs, vm: { requestId: data.requestId, requestedAt: data.publishedAt } }) === claimant,
  )?.data;
  const task = request && (await store.get(key("vms", claimedAs ?? instance.name, request.requestId)))?.data;
  return request && task && { request, task };
}

/**
 * Tells whether a project's orphans may be deleted. An orphan names no profile, so all that might have made it must
 * agree.
 */
function deletesOrphans(project: string, { usable, unusable }: Profiles): boolean {
  const own = usable.filter(({ instance }) => instance.project === project);
  return unusable.length === 0 && own.length > 0 && own.every((profile) => profile.deletesOrphans);
}
