import { chunk } from "es-toolkit";
import { z } from "zod";
import { type Message, requestId } from "../../events/read-message.ts";
import type { Services } from "../../hosts/services.ts";
import { requestIdReused, REQUEUE_SECONDS } from "../../jobs/draft-job.ts";
import { dictFromStored, toStoredJson } from "../../language/values/stored-json.ts";
import { Dict } from "../../language/values/value.ts";
import { TOPICS } from "../../ports/bus.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { Ports } from "../../ports/ports.ts";
import type { RequestRecord } from "../../ports/records/provisioning.ts";
import { create, type Key, key, type Write } from "../../ports/store.ts";
import { vmName } from "../../project/profiles/keys.ts";
import { profileNamed, type Profiles, PROVIDER_PREFIX, providerProfile } from "../../project/profiles/profile.ts";
import { type Profile, withOverrides } from "../../project/profiles/settings.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import type { Vault } from "../../project/vault.ts";
import { answerAgain } from "./answer.ts";
import { tasksDueIn } from "./stored-answers.ts";

export const MOST_NAMES = 400;

const data = z.record(z.string(), z.unknown()).optional();

export const provisionMessage = z
  .strictObject({
    requestId,
    action: z.enum(["create", "destroy", "start", "stop", "reboot"]),
    profile: z.string().min(1).describe("An entry of cloud.profiles."),
    names: z
      .array(vmName)
      .min(1)
      .max(MOST_NAMES)
      .refine((names) => new Set(names).size === names.length, "must not hold a name twice")
      .describe("One VM for each. The name is also its host ID."),
    grains: data.describe("For a create: assigned to each VM. The profile lists the keys that are allowed."),
    pillar: data.describe(
      "For a create: merged last into each VM's pillar. The profile lists the keys that are allowed.",
    ),
    answerAgain: z
      .boolean()
      .optional()
      .describe("If this is a repeat, publish once more the answers that have been given already."),
  })
  .superRefine((message, context) => {
    for (const field of ["grains", "pillar"] as const) {
      if (message.action === "create" || Object.keys(message[field] ?? {}).length === 0) continue;
      context.addIssue({ code: "custom", path: [field], message: `is only for a create, not a ${message.action}` });
    }
  })
  .meta({ title: "A message on seaspray-provision" });

/**
 * Names work for the provisioning function: VMs of a request, pool slots, or background tasks (`chores`).
 */
export const vmSliceMessage = z.object({
  requestId: z.string().optional(),
  names: z.array(z.string()).optional(),
  slots: z.array(z.string()).optional(),
  chores: z.array(z.string()).optional(),
});

export type VmSlice = z.output<typeof vmSliceMessage>;

/** `overrides` are profile keys. Only a command gives them, since it can write to the store anyway. */
export type ProvisionMessage = Message<typeof provisionMessage> & { overrides?: Dict; messageId?: string };

/** A request expires this long after its publish, because nobody is still waiting for it by then. A destroy never does. */
const REQUEST_LIFE_SECONDS = 3600;
export const EXPIRED = "The request expired: it was published over an hour ago.";

export function hasExpired({ publishedAt }: RequestRecord, { clock }: Ports): boolean {
  return clock.now() > secondsAfter(publishedAt, REQUEST_LIFE_SECONDS);
}

export function taskKey(request: string, name: string): Key<"vms"> {
  return key("vms", name, request);
}

export function publishVmSlice(slice: VmSlice, { bus }: Ports): Promise<void> {
  return bus.publish(TOPICS.vmSlices, JSON.stringify(slice));
}

/** Queues the tasks that a commit has left due, which would otherwise wait for the tick. */
export async function queueDueTasks(writes: readonly Write[], ports: Ports): Promise<void> {
  await Promise.all(
    tasksDueIn(writes).map(({ requestId, name }) => publishVmSlice({ requestId, names: [name] }, ports)),
  );
}

export async function overridesOf({ sealedOverrides }: RequestRecord, { secretCache }: Services): Promise<Dict> {
  return sealedOverrides ? dictFromStored((await secretCache.vault()).open(sealedOverrides)) : new Dict();
}

export async function profileOf(
  request: RequestRecord,
  { profiles }: ProjectRevision,
  services: Services,
): Promise<Profile> {
  const overrides = await overridesOf(request, services);
  // No message may make a VM from a bare provider, which has none of a profile's limits.
  return request.parent === undefined
    ? withOverrides(profileNamed(request.profile, profiles), overrides)
    : profileOfStep(request.profile, overrides, profiles);
}

export function profileOfStep(name: string, overrides: Dict, profiles: Profiles): Profile {
  if (name.startsWith(PROVIDER_PREFIX)) return providerProfile(name, overrides, profiles);
  return withOverrides(profileNamed(name, profiles), overrides);
}

/** Lays one VM's own grains over stored ones, such as its profile's, and gives them as stored. */
export function grainsOver(stored: string, own: Dict): string {
  return toStoredJson(new Dict([...dictFromStored(stored), ...own]));
}

/** Stores a request and queues its tasks, leaving all of the work to whoever handles the slices. */
export async function acceptRequest(message: ProvisionMessage, publishedAt: Date, services: Services): Promise<void> {
  const request = await storeRequest(message, publishedAt, services);
  if (request.status === "running") await queueTasks(request, request.names, services);
}

export async function queueTasks(request: RequestRecord, names: string[], services: Services): Promise<void> {
  const { sliceSize } = (await services.revisions.get(request.revision)).settings;
  const slices = chunk(names, sliceSize).map((some) => ({ requestId: request.requestId, names: some }));
  await Promise.all(slices.map((slice) => publishVmSlice(slice, services)));
}

/** Stores a request with a task for each VM, or finds it stored. */
export async function storeRequest(
  message: ProvisionMessage,
  publishedAt: Date,
  services: Services,
): Promise<RequestRecord> {
  const { store, revisions, secretCache } = services;
  const { fields, messageId } = message;
  const existing = (await store.get(key("requests", fields.requestId)))?.data;
  if (existing) {
    if (existing.digest !== digestOf(message, await secretCache.vault())) throw requestIdReused(fields.requestId);
    if (fields.answerAgain) await answerAgain(existing, messageId, services);
    return existing;
  }
  const { request, writes } = await draftRequest(message, { publishedAt }, await revisions.current(), services);
  return (await store.commit(writes)) ? request : storeRequest(message, publishedAt, services);
}

function digestOf({ values }: ProvisionMessage, vault: Vault): string {
  const body = new Dict([...values].filter(([name]) => name !== "answerAgain"));
  return vault.digest(toStoredJson(body, { sortKeys: true }));
}

/** Gives a new request, and the writes that store it with its tasks. */
export async function draftRequest(
  message: ProvisionMessage,
  cause: Pick<RequestRecord, "publishedAt" | "parent" | "chain" | "chainDepth">,
  revision: ProjectRevision,
  services: Services,
): Promise<{ request: RequestRecord; writes: Write[] }> {
  const { fields, values, overrides, messageId } = message;
  const vault = await services.secretCache.vault();
  const at = key("requests", fields.requestId);
  const request: RequestRecord = {
    requestId: fields.requestId,
    action: fields.action,
    profile: fields.profile,
    names: fields.names,
    status: "running",
    grains: toStoredJson(values.get("grains") ?? new Dict()),
    sealedPillar: vault.seal(toStoredJson(values.get("pillar") ?? new Dict())),
    sealedOverrides: overrides?.size ? vault.seal(toStoredJson(overrides)) : undefined,
    revision: revision.id,
    ...cause,
    messageId,
    digest: digestOf(message, vault),
  };
  if (fields.action === "create") await profileOf(request, revision, services);
  const dueAt = secondsAfter(services.clock.now(), REQUEUE_SECONDS);
  const tasks = fields.names.map((name) =>
    create(taskKey(at.id, name), { name, requestId: at.id, status: "queued", attempt: 0, phases: {}, dueAt }),
  );
  return { request, writes: [create(at, request), ...tasks] };
}
