import {
  type Command,
  defineState,
  fail,
  type FactReader,
  refusedAtApply,
  type StateFunction,
  str,
  text,
  truthy,
  z,
} from "../api.ts";
import { changed, planFirewallChange, planSaves } from "../shared/firewall/change.ts";
import { buildRule, ruleParts } from "./rule.ts";
import {
  backupOf,
  chain,
  chainsOf,
  dueSaves,
  family,
  familyOf,
  handlesOf,
  nameOf,
  nft,
  type Table,
  table,
} from "./tables.ts";

export type Verb = "append" | "insert" | "delete";

export const handle = text
  .pipe(z.string().regex(/^\d+$/, "must be a rule's handle"))
  .nullish()
  .describe("A handle, as nft -a lists it: of the rule to insert before, or of the copy to delete.");

export const save = truthy.default(false).describe("Keep all the rules in /etc/nftables.");

export interface Placed extends Table {
  chain: string;
  position?: string | null;
}

export interface Examined {
  /** Says which of the table and the chain does not exist, if one does not. */
  missing: string;
  /** It is left out if there is nothing to do. */
  command?: Command;
}

export async function examine(verb: Verb, at: Placed, rule: string, host: FactReader): Promise<Examined> {
  const chains = await chainsOf(at, host);
  const found = chains?.get(at.chain);
  const lacking = chains ? `Chain ${at.chain} in table` : "Table";
  const missing = found ? "" : `${lacking} ${at.table} in family ${at.family} does not exist`;
  const handles = found ? await handlesOf(at, found, rule, host) : [];
  const place = `rule ${nameOf(at)} ${at.chain}`;
  if (verb === "delete") {
    const going = handles.filter((number) => !at.position || number === at.position);
    if (going.length === 0 && handles.length > 0)
      fail(`The rule "${rule}" has the handle ${handles.join(", ")}, and not ${at.position}.`);
    return {
      missing,
      command: going.length > 0 ? nft(...going.map((number) => `delete ${place} handle ${number}`)) : undefined,
    };
  }
  const start = verb === "append" ? `add ${place}` : `insert ${place}${at.position ? ` position ${at.position}` : ""}`;
  return { missing, command: handles.length > 0 ? undefined : nft(`${start} ${rule}`) };
}

const ruleArguments = z.object({
  name: text.describe("A name for the rule, which is no part of it."),
  family,
  table,
  chain,
  position: handle,
  save,
  ...ruleParts.shape,
});

function ruleState(verb: Verb, summary: string): StateFunction {
  return defineState(`nftables.${verb}`, {
    summary,
    args: ruleArguments,
    unsupported: verb === "append" ? ["to-ports", "position"] : ["to-ports"],
    takesAnything: true,
    async probe(args, host) {
      // To pass over a condition would make a rule that matches more than its author meant.
      const [unknown] = (await host.turn()).extras.keys();
      if (unknown !== undefined)
        fail(`nftables.${verb} does not support "${str(unknown)}".`, 'Write it in nft\'s own words in "jump".');
      const rule = buildRule(args, familyOf(args)) || fail(`The rule ${args.name} has no match and no target.`);
      const found = await examine(verb, args, rule, host);
      return { ...found, rule, saves: args.save && !found.command ? await dueSaves(null, host) : [] };
    },
    plan(args, { missing, command, rule, saves }) {
      const { name } = args;
      const isGoing = verb === "delete";
      const where = verb === "append" ? `(${rule}) for ${args.family}` : `for ${args.family} (${rule})`;
      if (!command)
        return planSaves(
          { result: true, comment: `nftables rule for ${name} already ${isGoing ? "absent" : "set"} ${where}` },
          saves,
        );
      const failed = `Failed to ${isGoing ? "delete" : "set"} nftables rule for ${name}`;
      return refusedAtApply(
        missing && `${failed}: ${missing}`,
        planFirewallChange({
          commands: [command],
          backups: [backupOf(args)],
          preview: `nftables rule for ${name} needs to be ${isGoing ? "deleted" : "set"} ${where}`,
          done: isGoing
            ? `Delete nftables rule for ${name} ${rule}`
            : `Set nftables rule for ${name} to: ${rule} for ${args.family}`,
          failed,
          changes: () => changed(name),
          afterwards: async (report, host) => planSaves(report, args.save ? await dueSaves(null, host) : []),
        }),
      );
    },
  });
}

export const ruleStates = [
  ruleState("append", "Adds a rule at the end of a chain, unless the chain has it."),
  ruleState("insert", "Adds a rule at the start of a chain or before another, unless the chain has it."),
  ruleState("delete", "Removes a rule."),
];
