import { sortBy, uniq } from "es-toolkit";
import { z } from "zod";
import { dict, text } from "../../engine/arguments.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { dictFromStored } from "../../language/values/stored-json.ts";
import { Dict } from "../../language/values/value.ts";
import type { FormerVmRecord } from "../../ports/records/provisioning.ts";
import type { Vault } from "../../project/vault.ts";
import { setValues } from "../provision/adopt/values.ts";
import { defineRunner, type Runner } from "./define.ts";
import { defineDurable } from "./orchestrate.ts";

function summaryOf({ id, vm, goneAt }: FormerVmRecord): Dict {
  const { profile, zone, instanceId, requestId } = vm!;
  return Dict.of({ name: id, profile, zone, instanceId, requestId, goneAt: goneAt.toISOString() });
}

function settingsOf(record: FormerVmRecord, vault: Vault): Dict {
  return summaryOf(record)
    .set("grains", dictFromStored(record.assignedGrains))
    .set("pillar", record.sealedPillar ? dictFromStored(vault.open(record.sealedPillar)) : new Dict());
}

const gone = defineRunner("cloud.gone", {
  summary: "The VMs that were found gone, latest first. With a NAME, those of that name with their grains and pillar.",
  args: z.object({ name: text.optional() }),
  verbatim: ["name"],
  async run({ name }, { store, secretCache }) {
    const stored = await store.query("formerVms", name === undefined ? {} : { where: ["id", "==", name] });
    const records = sortBy(
      stored.map(({ data }) => data),
      [({ goneAt }) => -goneAt.getTime()],
    );
    if (name === undefined) return { value: records.map(summaryOf) };
    if (records.length === 0)
      throw new DiagnosticError({
        code: "unknown-vm",
        cause: `No record is kept of a VM named ${name} that was found gone.`,
        fix: 'A VM that was destroyed on request leaves none. "seaspray run cloud.gone" lists those that are kept.',
      });
    const vault = await secretCache.vault();
    return { value: records.map((record) => settingsOf(record, vault)) };
  },
});

const giveValues = defineRunner("cloud.set_values", {
  summary: "Gives the adopted VMs of NAMES, a list with commas, their own GRAINS and PILLAR. Give {} for none.",
  args: z.object({ names: text, grains: dict, pillar: dict }),
  verbatim: ["names"],
  async run({ names, ...values }, services) {
    const ids = uniq(names.split(","));
    await setValues(ids, values, services);
    return { value: ids };
  },
});

const changes = [
  defineDurable("cloud.profile", "Creates the VMs INSTANCES from the profile PROF.", ["prof", "instances"]),
  defineDurable("cloud.create", "Creates them from a PROVIDER, and the keys that are given.", [
    "provider",
    "instances",
  ]),
  defineDurable("cloud.map_run", "Creates the VMs of the map at the salt:// PATH, or in MAP_DATA.", [
    "path",
    "map_data",
  ]),
  defineDurable("cloud.destroy", "Destroys the VMs INSTANCES.", ["instances"]),
  defineDurable("cloud.action", "Has FUNC, which is start, stop or reboot, done to INSTANCES.", [
    "func",
    "instances",
    "instance",
  ]),
];

const queries = [false, true].map((inFull) =>
  defineRunner(inFull ? "cloud.full_query" : "cloud.query", {
    summary: inFull ? "The same, with more about each." : "The VMs that Compute Engine has, by provider.",
    args: z.object({}),
    async run(_args, services) {
      const { queryVms } = await import("../provision/inventory.ts");
      return { value: await queryVms((await services.revisions.current()).profiles, { inFull }, services) };
    },
  }),
);

const offerings = (["images", "sizes", "locations"] as const).map((kind) =>
  defineRunner(`cloud.list_${kind}`, {
    summary: `The ${kind} that a PROVIDER offers.`,
    args: z.object({ provider: text.default("all") }),
    async run({ provider }, services) {
      const { offeringsOf, providersIn } = await import("../provision/inventory.ts");
      const providers = providersIn((await services.revisions.current()).profiles, provider);
      return { value: await offeringsOf(kind, providers, undefined, services) };
    },
  }),
);

export const cloudRunners: Runner[] = [...changes, ...queries, ...offerings, gone, giveValues];
