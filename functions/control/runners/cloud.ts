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

export const cloudRunners: Runner[] = [gone, giveValues];
