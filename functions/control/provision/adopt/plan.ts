/**
 * Adoption makes a host of a VM that exists: an orphan, or one that salt-cloud made. `planAdoptions` only reads, and
 * `adopt.ts` then lets Seaspray in, labels the VM and stores the host. The command does both with the operator's own
 * credentials, so the deployed functions need no right to take a VM over.
 */

import { DiagnosticError } from "../../../errors/diagnostic.ts";
import type { Dict } from "../../../language/values/value.ts";
import type { Instance } from "../../../ports/compute.ts";
import { key } from "../../../ports/store.ts";
import { vmName } from "../../../project/profiles/keys.ts";
import { profileNamed } from "../../../project/profiles/profile.ts";
import { type Profile, withOverrides } from "../../../project/profiles/settings.ts";
import { discardKey } from "../discard.ts";
import { OWNER_LABEL, placeOfInstance, SWEEP } from "../labels.ts";
import { metadataValue } from "../metadata.ts";
import { orphanFate, projectsInUse, vmHosts } from "../orphans.ts";
import { hostIdIn, metadataMark, RETIRED } from "../pool/mark.ts";
import type { Worker } from "../worker.ts";
import { type KnownHostKeys, knownHostKeys } from "./host-key.ts";
import { type RecoveredValues, recoverValues } from "./values.ts";

/** A VM that the operator names: by its own name, or by the one under which a customer claimed it. */
export interface WantedVm {
  name: string;
  profile?: string;
  overrides?: Dict;
  zone?: string;
  /** The ID to give the host, if not that name. */
  as?: string;
}

export interface Adoption {
  id: string;
  instance: Instance;
  profile: Profile;
  /** It is empty for a stopped VM whose address was ephemeral. */
  address: string;
  hostKeys: KnownHostKeys;
  /** Its own grains and pillar, if the store still has them. */
  values?: RecoveredValues;
  /** Set if the VM is this host's already, which leaves nothing to do. */
  isDone?: true;
}

interface Candidate {
  instance: Instance;
  claimant?: string;
}

export function cannotAdopt(name: string, why: string, fix?: string): DiagnosticError {
  return new DiagnosticError({ code: "cannot-adopt", cause: `${name} cannot be adopted: ${why}`, fix });
}

/** Plans every adoption, and throws for the first that cannot be done, before anything is changed. */
export async function planAdoptions(wanted: readonly WantedVm[], worker: Worker): Promise<Adoption[]> {
  const candidates = await listCandidates(worker);
  const plan: Adoption[] = [];
  for (const vm of wanted) {
    const adoption = await planOne(vm, choose(vm, candidates), worker);
    if (plan.some(({ id, instance }) => id === adoption.id || instance.id === adoption.instance.id))
      throw cannotAdopt(vm.name, "another of the names is for the same VM or the same host.");
    plan.push(adoption);
  }
  return plan;
}

async function listCandidates(worker: Worker): Promise<Candidate[]> {
  const projects = await projectsInUse(worker.services);
  const listings = await Promise.all(projects.map((project) => worker.compute((compute) => compute.list(project))));
  const hosts = new Map((await vmHosts(worker.services)).map((host) => [host.vm!.instanceId, host]));
  return Promise.all(
    listings.flat().map(async (instance) => {
      const host = hosts.get(instance.id);
      if (host && host.status !== "pooled") return { instance, claimant: host.id };
      return { instance, claimant: OWNER_LABEL in instance.labels ? await metadataMark(instance, worker) : undefined };
    }),
  );
}

function choose({ name, zone }: WantedVm, candidates: readonly Candidate[]): Candidate {
  const found = candidates
    .filter(({ instance, claimant }) => instance.name === name || hostIdIn(claimant ?? "") === name)
    .filter(({ instance }) => zone === undefined || instance.zone === zone);
  if (found.length === 1) return found[0]!;
  if (found.length === 0)
    throw cannotAdopt(name, `no project of the profiles has such a VM${zone ? ` in ${zone}` : ""}.`, "-Q lists them.");
  const places = found.map(({ instance }) => `${instance.name} in ${instance.zone} of ${instance.project}`);
  throw cannotAdopt(name, `it could be ${places.join(" or ")}.`, "Give the VM's own name, and -L ZONE.");
}

async function planOne(wanted: WantedVm, candidate: Candidate, worker: Worker): Promise<Adoption> {
  const { instance, claimant } = candidate;
  const id = wanted.as ?? hostIdIn(claimant ?? "") ?? instance.name;
  const problem = vmName.safeParse(id).error?.issues[0]?.message;
  if (problem) throw cannotAdopt(wanted.name, `the name "${id}" ${problem}.`);
  const host = (await worker.services.store.get(key("hosts", id)))?.data;
  const isDone = host?.vm?.instanceId === instance.id && host.status !== "pooled" ? true : undefined;
  if (!isDone) await requireAdoptable(wanted.name, candidate, worker);
  if (host && !isDone) {
    const fix = host.source === "roster" ? "Take it out of the roster first, or give" : "Give";
    throw cannotAdopt(wanted.name, `there is a host named ${id}.`, `${fix} it another name with --as.`);
  }

  const profile = await profileFor(isDone ? { name: id, profile: host!.vm!.profile } : wanted, instance, worker);
  const address = (profile.usesExternalAddress ? instance.externalAddress : instance.internalAddress) ?? "";
  if (!isDone && !address && instance.status === "RUNNING")
    throw cannotAdopt(wanted.name, "it has no external address.", "Use a profile with ssh_interface: private_ips.");
  const hostKeys = await knownHostKeys(instance, { address, port: profile.login.port }, worker);
  const values = isDone ? undefined : await recoverValues(instance, claimant, profile, worker);
  return { id, instance, profile, address, hostKeys, values, isDone };
}

async function requireAdoptable(name: string, { instance, claimant }: Candidate, worker: Worker): Promise<void> {
  const { store } = worker.services;
  const owner = instance.labels[OWNER_LABEL];
  if (owner !== undefined && owner !== (await store.get(SWEEP))?.data.owner) {
    const fix = `If that deployment or store is gone, remove the VM's ${OWNER_LABEL} label first.`;
    throw cannotAdopt(name, "it belongs to another Seaspray deployment.", fix);
  }
  const { label } = placeOfInstance(instance);
  const holder = (await vmHosts(worker.services)).find(
    ({ id, vm }) =>
      (vm!.setAside ?? { vm }).vm!.instanceId === instance.id || (id === instance.name && vm!.label === label),
  );
  // A store from a backup may still list a customer's VM as a member.
  if (holder && !(holder.status === "pooled" && claimant))
    throw cannotAdopt(name, holder.status === "pooled" ? "it is a pool member." : `it is the host ${holder.id}.`);
  const chore = (await store.get(discardKey(placeOfInstance(instance))))?.data;
  const isDiscarded = chore && (chore.kind === "discard" || !claimant);
  if (claimant === RETIRED || isDiscarded || (await orphanFate(instance, worker)) === "deleted")
    throw cannotAdopt(name, "it is being deleted.");
  if (!["RUNNING", "TERMINATED", "SUSPENDED"].includes(instance.status))
    throw cannotAdopt(name, `it is ${instance.status}.`, "Try again when it is running or stopped.");
  // Turning OS Login off would shut out everybody who logs in by it, which is not for us to decide.
  if (/^(true|y|yes|1)$/i.test((await metadataValue(instance, "enable-oslogin", worker)) ?? ""))
    throw cannotAdopt(name, "it uses OS Login, which ignores our key.", "Set its enable-oslogin metadata to FALSE.");
}

/** Finds the VM's profile. Both salt-cloud and Seaspray note it in the metadata. */
async function profileFor(
  { name, profile, overrides }: WantedVm,
  instance: Instance,
  worker: Worker,
): Promise<Profile> {
  const { profiles } = await worker.services.revisions.current();
  const chosen = profile ?? (await metadataValue(instance, "salt-cloud-profile", worker));
  if (!chosen) throw cannotAdopt(name, "its metadata names no salt-cloud-profile.", "Give -p PROFILE.");
  const named = profileNamed(chosen, profiles);
  const found = overrides ? withOverrides(named, overrides) : named;
  if (found.instance.project === instance.project) return found;
  throw cannotAdopt(
    name,
    `it is in ${instance.project}, and the profile "${chosen}" is for ${found.instance.project}.`,
  );
}
