import { defineState, refusal, refusedAtApply, text, truthy, unchanged, z } from "../api.ts";
import { changed, planFirewallChange, planSaves } from "../shared/firewall/change.ts";
import { planCommand } from "../shared/one-command.ts";
import { save } from "./rules.ts";
import { backupOf, chain, chainsOf, dueSaves, family, identifier, nameOf, nft, table } from "./tables.ts";

const label = text.describe("A name for the state.");
const tableArguments = z.object({ name: identifier.describe("The table."), family });

export const tablePresent = defineState("nftables.table_present", {
  summary: "Makes a table.",
  args: tableArguments,
  probe: (args, host) => chainsOf({ ...args, table: args.name }, host),
  plan({ name, family: of }, chains) {
    if (chains) return unchanged(`nftables table ${name} already exists in family ${of}`);
    return planCommand(nft(`add table ${nameOf({ family: of, table: name })}`), {
      preview: `nftables table ${name} would be created in family ${of}`,
      done: `nftables table ${name} successfully created in family ${of}`,
      failed: `Failed to create table ${name} for family ${of}`,
      changes: changed(name),
    });
  },
});

export const tableAbsent = defineState("nftables.table_absent", {
  summary: "Removes a table, with all that is in it.",
  args: tableArguments,
  probe: (args, host) => chainsOf({ ...args, table: args.name }, host),
  plan({ name, family: of }, chains) {
    if (!chains) return unchanged(`nftables table ${name} is already absent from family ${of}`);
    const at = { family: of, table: name };
    return planFirewallChange({
      commands: [nft(`delete table ${nameOf(at)}`)],
      backups: [backupOf(at)],
      preview: `nftables table ${name} would be deleted from family ${of}`,
      done: `nftables table ${name} successfully deleted from family ${of}`,
      failed: `Failed to delete table ${name} from family ${of}`,
      changes: () => changed(name),
    });
  },
});

export const chainPresent = defineState("nftables.chain_present", {
  summary: "Makes a chain. One that exists is left as it is.",
  args: z.object({
    name: chain,
    table,
    table_type: identifier.nullish().describe("For a base chain: filter, nat or route."),
    hook: identifier.nullish().describe("For a base chain: such as input."),
    priority: text
      .pipe(z.string().regex(/^[\w +-]+$/, "must be a priority"))
      .nullish()
      .describe("For a base chain: such as 0."),
    family,
  }),
  probe: chainsOf,
  plan(args, chains) {
    const { name, table_type: type, hook, priority } = args;
    const subject = `${name} chain in ${args.table} table`;
    const failed = `Failed to create ${subject}`;
    const found = chains?.get(name);
    if (found) {
      const differs = (hook && found.base?.hook !== hook) || (type && found.base?.type !== type);
      return differs
        ? refusal(`The ${subject} has another type or hook, which nftables cannot change.`)
        : unchanged(`nftables ${name} chain is already exist in ${args.table} table for ${args.family}`);
    }
    const given = [type, hook, priority].filter(Boolean).length;
    if (given === 1 || given === 2) return refusal(`${failed}: Table_type, hook, and priority required.`);
    const base = type ? ` { type ${type} hook ${hook} priority ${priority}; }` : "";
    return refusedAtApply(
      chains ? "" : `${failed}: Table ${args.table} in family ${args.family} does not exist`,
      planCommand(nft(`add chain ${nameOf(args)} ${name}${base}`), {
        preview: `nftables chain ${name} would be created in table ${args.table} for family ${args.family}`,
        done: `nftables ${subject} create success for ${args.family}`,
        failed,
        changes: changed(name),
      }),
    );
  },
});

export const chainAbsent = defineState("nftables.chain_absent", {
  summary: "Removes a chain with its rules, unless another rule leads to it.",
  args: z.object({ name: chain, table, family }),
  probe: chainsOf,
  plan(args, chains) {
    const { name } = args;
    if (!chains?.has(name))
      return unchanged(`nftables ${name} chain is already absent in ${args.table} table for ${args.family}`);
    const subject = `${name} chain in ${args.table} table`;
    return planFirewallChange({
      commands: [nft(`flush chain ${nameOf(args)} ${name}`, `delete chain ${nameOf(args)} ${name}`)],
      backups: [backupOf(args)],
      preview: `nftables ${subject} would be deleted for ${args.family}`,
      done: `nftables ${subject} delete success for ${args.family}`,
      failed: `Failed to delete ${subject}`,
      changes: () => changed(name),
    });
  },
});

export const flush = defineState("nftables.flush", {
  summary: "Removes all the rules of a table or of a chain.",
  args: z.object({
    name: label,
    family,
    ignore_absence: truthy.default(false).describe("Succeed if the table or the chain does not exist."),
    table,
    chain: z
      .union([z.literal(""), chain], "must be a name that nft allows")
      .default("")
      .describe("Only this chain."),
  }),
  probe: chainsOf,
  plan(args, chains) {
    const subject = `nftables rules in ${args.table} table ${args.chain} chain ${args.family} family`;
    const lacking = !chains ? "table" : args.chain && !chains.has(args.chain) ? "chain" : "";
    const isEmpty = [...(chains ?? [])].every(
      ([name, { rules }]) => rules.length === 0 || (args.chain && name !== args.chain),
    );
    if (lacking ? args.ignore_absence : isEmpty) return unchanged(`There are no ${subject}`);
    const what = `${lacking === "chain" ? `chain ${args.chain} in ` : ""}table ${args.table} in family ${args.family}`;
    return refusedAtApply(
      lacking && `Failed to flush ${what}, ${lacking} does not exist.`,
      planFirewallChange({
        commands: [nft(args.chain ? `flush chain ${nameOf(args)} ${args.chain}` : `flush table ${nameOf(args)}`)],
        backups: [backupOf(args)],
        preview: `${subject} would be flushed`,
        done: `Flush ${subject}`,
        failed: "Failed to flush nftables rules",
        changes: () => changed(args.name),
      }),
    );
  },
});

export const rulesFile = text
  .pipe(z.string().startsWith("/", "must be an absolute path"))
  .nullish()
  .describe("The file to save to, in place of /etc/nftables.");

export const setPolicy = defineState("nftables.set_policy", {
  summary: "Sets what a base chain does with a packet that no rule has decided.",
  args: z.object({
    name: label,
    table,
    family,
    chain,
    policy: text.pipe(z.string().regex(/^(accept|drop)$/i, "must be accept or drop")).describe("accept or drop."),
    save,
    save_filename: rulesFile,
  }),
  async probe(args, host) {
    const current = (await chainsOf(args, host))?.get(args.chain)?.base?.policy;
    const isSet = current === args.policy.toLowerCase();
    return { current, isSet, saves: isSet && args.save ? await dueSaves(args.save_filename, host) : [] };
  },
  plan(args, { current, isSet, saves }) {
    const subject = `nftables default policy for chain ${args.chain} on table ${args.table} for ${args.family}`;
    if (isSet) return planSaves({ result: true, comment: `${subject} already set to ${args.policy}` }, saves);
    const failed = "Failed to set nftables default policy";
    return refusedAtApply(
      current ? "" : `${failed}: table ${args.table} has no base chain ${args.chain}`,
      planFirewallChange({
        commands: [nft(`add chain ${nameOf(args)} ${args.chain} { policy ${args.policy.toLowerCase()}; }`)],
        backups: [backupOf(args)],
        preview: `${subject} needs to be set to ${args.policy}`,
        done: `Set default policy for ${args.chain} to ${args.policy} family ${args.family}`,
        failed,
        changes: () => changed(args.name),
        afterwards: async (report, host) =>
          planSaves(report, args.save ? await dueSaves(args.save_filename, host) : []),
      }),
    );
  },
});
