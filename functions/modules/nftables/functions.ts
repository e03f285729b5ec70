import {
  actNow,
  ACTS,
  applyNow,
  type CallContext,
  defineFunction,
  Dict,
  type ExecutionFunction,
  fail,
  fromPlain,
  proberOf,
  READS,
  runNow,
  sh,
  z,
} from "../api.ts";
import { changeNow, planSaves } from "../shared/firewall/change.ts";
import { chainAbsent, chainPresent, flush, rulesFile, setPolicy, tableAbsent, tablePresent } from "./chains.ts";
import { ruleText } from "./rule.ts";
import { examine, handle, type Verb } from "./rules.ts";
import { backupOf, chain, chainsOf, dueSaves, family, familyOf, rulesToSave, table } from "./tables.ts";

const rule = ruleText.pipe(z.string().regex(/\S/, "must not be empty")).describe("The rule, in nft's words.");
const tableArguments = z.object({ table, family });
const chainArguments = z.object({ table, chain, family });
const ruleArguments = z.object({ table, chain, rule, family });

const answer = (result: boolean, comment: string): Dict => Dict.of({ comment, result });
const existence = (subject: string, exists: boolean): Dict =>
  answer(exists, `${subject} ${exists ? "exists" : "does not exist"}`);

const tableIn = (at: z.output<typeof tableArguments>): string => `${at.table} in family ${at.family}`;
const chainIn = (at: z.output<typeof chainArguments>): string => `${at.chain} in table ${tableIn(at)}`;

function ruleFunction(verb: Verb, summary: string): ExecutionFunction {
  const placed = z.object({ table, chain, position: handle, rule, family });
  return defineFunction(`nftables.${verb}`, {
    ...ACTS,
    summary,
    args: verb === "append" ? (ruleArguments as typeof placed) : placed,
    async run(args, context) {
      const { missing, command } = await examine(verb, args, args.rule, proberOf(context));
      if (missing) fail(missing);
      const isGoing = verb === "delete";
      if (!command)
        return answer(
          false,
          `Rule ${args.rule} chain ${chainIn(args)} ${isGoing ? "does not exist" : "already exists"}`,
        );
      await changeNow(context, command, backupOf(args), `Failed to ${verb} the rule`);
      return answer(true, `${isGoing ? "Deleted" : "Added"} rule "${args.rule}" chain ${chainIn(args)}.`);
    },
  });
}

async function tablesOf(args: { family: z.output<typeof family> }, context: CallContext): Promise<{ name: string }[]> {
  const listing = await runNow(sh`nft --json list tables ${familyOf(args)}`, context);
  return (JSON.parse(listing) as { nftables: { table?: { name: string } }[] }).nftables.flatMap(
    (item) => item.table ?? [],
  );
}

export const nftablesFunctions = [
  defineFunction("nftables.version", {
    ...READS,
    summary: "The version of nft.",
    args: z.object({}),
    run: async (_args, context) => (await runNow(sh`nft --version`, context)).split(/\s/)[1] ?? "",
  }),
  defineFunction("nftables.list_tables", {
    ...READS,
    summary: "The tables of a family.",
    args: z.object({ family }),
    run: async (args, context) => fromPlain(await tablesOf(args, context)),
  }),
  defineFunction("nftables.get_rules", {
    ...READS,
    summary: "The listing of each table of a family.",
    args: z.object({ family }),
    async run(args, context) {
      const listing = await runNow(sh`nft --numeric list ruleset ${familyOf(args)}`, context);
      return listing.match(/^table [^]*?^\}/gm)?.slice() ?? [];
    },
  }),
  defineFunction("nftables.check_table", {
    ...READS,
    summary: "Whether a table exists, as result and comment.",
    args: tableArguments,
    run: async (args, context) =>
      existence(`Table ${tableIn(args)}`, (await chainsOf(args, proberOf(context))) !== undefined),
  }),
  defineFunction("nftables.check_chain", {
    ...READS,
    summary: "Whether a chain exists, as result and comment.",
    args: chainArguments,
    run: async (args, context) =>
      existence(`Chain ${chainIn(args)}`, (await chainsOf(args, proberOf(context)))?.has(args.chain) ?? false),
  }),
  defineFunction("nftables.check", {
    ...READS,
    summary: "Whether a chain has a rule, as result and comment.",
    args: ruleArguments,
    async run(args, context) {
      const { missing, command } = await examine("append", args, args.rule, proberOf(context));
      return missing ? answer(false, missing) : existence(`Rule ${args.rule} in chain ${chainIn(args)}`, !command);
    },
  }),
  defineFunction("nftables.get_policy", {
    ...READS,
    summary: "A base chain's policy, or None.",
    args: chainArguments,
    run: async (args, context) => (await chainsOf(args, proberOf(context)))?.get(args.chain)?.base?.policy ?? null,
  }),
  defineFunction("nftables.set_policy", {
    ...ACTS,
    summary: "Sets a base chain's policy.",
    args: z.object({ table, chain, policy: setPolicy.args.shape.policy, family }),
    async run(args, context) {
      await applyNow(setPolicy, { ...args, name: args.chain, save: false }, context);
      return true;
    },
  }),
  defineFunction("nftables.new_table", {
    ...ACTS,
    summary: "Makes a table.",
    args: z.object({ table: tablePresent.args.shape.name, family }),
    async run(args, context) {
      const { size } = await applyNow(tablePresent, { ...args, name: args.table }, context);
      return answer(true, `Table ${tableIn(args)} ${size > 0 ? "created" : "exists"}`);
    },
  }),
  defineFunction("nftables.delete_table", {
    ...ACTS,
    summary: "Removes a table.",
    args: z.object({ table: tableAbsent.args.shape.name, family }),
    async run(args, context) {
      const { size } = await applyNow(tableAbsent, { ...args, name: args.table }, context);
      return answer(size > 0, `Table ${tableIn(args)} ${size > 0 ? "deleted" : "does not exist"}`);
    },
  }),
  defineFunction("nftables.new_chain", {
    ...ACTS,
    summary: "Makes a chain.",
    args: z.object({ table, chain, ...chainPresent.args.omit({ name: true, table: true }).shape }),
    async run(args, context) {
      const { size } = await applyNow(chainPresent, { ...args, name: args.chain }, context);
      return answer(size > 0, `Chain ${chainIn(args)} ${size > 0 ? "created" : "already exists"}`);
    },
  }),
  defineFunction("nftables.delete_chain", {
    ...ACTS,
    summary: "Removes a chain with its rules.",
    args: chainArguments,
    async run(args, context) {
      const { size } = await applyNow(chainAbsent, { ...args, name: args.chain }, context);
      return answer(size > 0, `Chain ${chainIn(args)} ${size > 0 ? "deleted" : "does not exist"}`);
    },
  }),
  ruleFunction("append", "Adds a rule at the end of a chain."),
  ruleFunction("insert", "Adds a rule at the start of a chain, or before another."),
  ruleFunction("delete", "Removes a rule."),
  defineFunction("nftables.flush", {
    ...ACTS,
    summary: "Removes all the rules of a table or of a chain.",
    args: z.object({ table, chain: flush.args.shape.chain, family }),
    async run(args, context) {
      await applyNow(flush, { ...args, name: args.table, ignore_absence: false }, context);
      return answer(true, `Flushed rules from ${args.chain ? `chain ${chainIn(args)}` : `table ${tableIn(args)}`}.`);
    },
  }),
  defineFunction("nftables.save", {
    ...ACTS,
    summary: "Saves the rules of all families, and gives their text.",
    args: z.object({
      filename: rulesFile,
      family: family.describe("As in Salt, all families are saved whichever is named."),
    }),
    async run({ filename }, context) {
      await actNow(context, async (host) => planSaves({ result: true, comment: "" }, await dueSaves(filename, host)));
      return `${(await rulesToSave(proberOf(context))).join("\n")}\n`;
    },
  }),
];
