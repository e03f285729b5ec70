import { defineState, refusal, refusedAtApply, sh, text, unchanged, z } from "../api.ts";
import { changed, planFirewallChange, planSaves } from "../shared/firewall/change.ts";
import { planCommand } from "../shared/one-command.ts";
import { destinationsOf, dueSaves, save } from "./save.ts";
import { backupOf, chain, chainsFact, family, iptables, policy, table } from "./tables.ts";

const chainArguments = z.object({ name: chain, table, family });
const label = text.describe("A name for the state.");

export const chainPresent = defineState("iptables.chain_present", {
  summary: "Makes a chain.",
  args: chainArguments,
  probe: (args, host) => host.read(chainsFact(args)),
  plan(args, chains) {
    const { name } = args;
    if (chains.has(name))
      return unchanged(`iptables ${name} chain is already exist in ${args.table} table for ${args.family}`);
    const subject = `${name} chain in ${args.table} table`;
    return planCommand(iptables(args, ["-N", name]), {
      preview: `iptables ${subject} needs to be set for ${args.family}`,
      done: `iptables ${subject} create success for ${args.family}`,
      failed: `Failed to create ${subject}`,
      changes: changed(name),
    });
  },
});

export const chainAbsent = defineState("iptables.chain_absent", {
  summary: "Removes a chain with its rules, unless another rule leads to it.",
  args: chainArguments,
  probe: (args, host) => host.read(chainsFact(args)),
  plan(args, chains) {
    const { name } = args;
    const found = chains.get(name);
    if (!found) return unchanged(`iptables ${name} chain is already absent in ${args.table} table for ${args.family}`);
    const subject = `${name} chain in ${args.table} table`;
    if (found.policy) return refusal(`Failed to delete ${subject}: it is built in`);
    // Both steps are one transaction, so a chain that is still in use keeps its rules.
    const steps = [`*${args.table}`, `-F ${name}`, `-X ${name}`, "COMMIT"];
    return planCommand(sh`printf '%s\n' ${steps} | ${backupOf(args).restore} --noflush`, {
      preview: `iptables ${subject} needs to be removed ${args.family}`,
      done: `iptables ${subject} delete success for ${args.family}`,
      failed: `Failed to delete ${subject}`,
      changes: changed(name),
    });
  },
});

export const setPolicy = defineState("iptables.set_policy", {
  summary: "Sets what a built-in chain does with a packet that no rule has decided.",
  args: z.object({ name: label, table, family, chain, policy, save }),
  async probe(args, host) {
    const current = (await host.read(chainsFact(args))).get(args.chain)?.policy;
    const destinations = await destinationsOf(args.family, args.save, host);
    return { current, destinations, saves: current === args.policy ? await dueSaves(destinations, host) : [] };
  },
  plan(args, { current, destinations, saves }) {
    const subject = `iptables default policy for chain ${args.chain} on table ${args.table} for ${args.family}`;
    const failed = "Failed to set iptables default policy";
    if (!current) return refusal(`${failed}: ${args.chain} is not a built-in chain of the ${args.table} table`);
    if (current === args.policy)
      return planSaves({ result: true, comment: `${subject} already set to ${current}` }, saves);
    return planFirewallChange({
      commands: [iptables(args, ["-P", args.chain, args.policy])],
      backups: [backupOf(args)],
      preview: `${subject} needs to be set to ${args.policy}`,
      done: `Set default policy for ${args.chain} to ${args.policy} family ${args.family}`,
      failed,
      changes: () => changed(args.name),
      afterwards: async (report, host) => planSaves(report, await dueSaves(destinations, host)),
    });
  },
});

export const chainOrAll = z
  .union([z.literal(""), chain], "must be the name of a chain")
  .default("")
  .describe("Only this chain.");

export const flush = defineState("iptables.flush", {
  summary: "Removes all the rules of a table or of a chain.",
  args: z.object({ name: label, table, family, chain: chainOrAll }),
  probe: (args, host) => host.read(chainsFact(args)),
  plan(args, chains) {
    const subject = `iptables rules in ${args.table} table ${args.chain} chain ${args.family} family`;
    const failed = "Failed to flush iptables rules";
    const flushed = [...chains].filter(([name]) => !args.chain || name === args.chain);
    const isMissing = args.chain !== "" && flushed.length === 0;
    if (!isMissing && flushed.every(([, { ruleCount }]) => ruleCount === 0))
      return unchanged(`There are no ${subject}`);
    return refusedAtApply(
      isMissing ? `${failed}: there is no chain ${args.chain}` : "",
      planFirewallChange({
        commands: [iptables(args, args.chain ? ["-F", args.chain] : ["-F"])],
        backups: [backupOf(args)],
        preview: `${subject} needs to be flushed`,
        done: `Flush ${subject}`,
        failed,
        changes: () => changed(args.name),
      }),
    );
  },
});
