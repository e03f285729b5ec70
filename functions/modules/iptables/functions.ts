import {
  actNow,
  ACTS,
  askHost,
  type CallContext,
  defineFunction,
  Dict,
  fail,
  proberOf,
  READS,
  READS_CONTENTS,
  runNow,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import { readConfigFile } from "../shared/config-file.ts";
import { changeNow, planSaves } from "../shared/firewall/change.ts";
import { splitWords } from "../shared/words.ts";
import { chainOrAll } from "./chains.ts";
import { parseListing } from "./listing.ts";
import { ruleText, ruleWords } from "./rule.ts";
import { destinationsOf, dueSaves, dumpFact, rulesFile, usualFile } from "./save.ts";
import {
  backupOf,
  chain,
  chainsFact,
  family,
  type Family,
  hasRuleFact,
  iptables,
  placeIn,
  policy,
  position,
  programOf,
  type Table,
  table,
} from "./tables.ts";

const rule = text.pipe(z.string().regex(/\S/, "must not be empty")).describe("The rule, as on iptables' command line.");
const file = rulesFile.nullish().describe("The file. By default, the one that is loaded at boot.");
const chainArguments = z.object({ table, chain, family });
const ruleArguments = z.object({ table, chain, rule, family });

/** As in Salt, most changes give an empty text when they succeed. */
async function change(at: Table, words: readonly string[], context: CallContext): Promise<""> {
  await changeNow(context, iptables(at, words), backupOf(at), `Failed to change the ${at.table} table`);
  return "";
}

const hasRule = (args: z.output<typeof ruleArguments>, context: CallContext): Promise<boolean> =>
  askHost(context, hasRuleFact({ ...args, words: splitWords(args.rule) }));

async function savedRules(args: { conf_file?: string | null; family: Family }, context: CallContext): Promise<Dict> {
  const saved = await readConfigFile(args.conf_file ?? (await usualFile(args.family, context)), proberOf(context));
  return saved.bytes ? parseListing(saved.lines) : fail(`${saved.path} does not exist.`);
}

export const iptablesFunctions = [
  defineFunction("iptables.version", {
    ...READS,
    summary: "The version of iptables.",
    args: z.object({ family }),
    run: async (args, context) => (await runNow(sh`${programOf(args.family)} --version`, context)).split(/\s/)[1] ?? "",
  }),
  defineFunction("iptables.build_rule", {
    ...READS,
    summary: "Spells a rule from the keyword arguments that iptables.append takes as a state.",
    args: z.object({
      table,
      chain: chain.nullish(),
      command: text.nullish().describe("Such as A or I."),
      position: text.default("").describe("The rule's place."),
      full: truthy.default(false).describe("Give the whole command."),
      family,
    }),
    takesExtra: { kwargs: true },
    run(args, _context, { kwargs }) {
      const options = new Dict([...kwargs].filter(([key]) => key !== "name" && key !== "state" && key !== "save"));
      const written = ruleText(ruleWords(options));
      if (!args.full) return written;
      if (!args.chain || !args.command) fail('A full rule needs a "chain" and a "command".');
      const flag = args.command.length === 1 ? `-${args.command}` : `--${args.command}`;
      return `${programOf(args.family)} --wait -t ${args.table} ${flag} ${args.chain} ${args.position} ${written}`;
    },
  }),
  defineFunction("iptables.get_rules", {
    ...READS,
    summary: "The rules in force, by table and chain.",
    args: z.object({ family }),
    run: async (args, context) => parseListing(await askHost(context, dumpFact(args.family))),
  }),
  defineFunction("iptables.get_saved_rules", {
    ...READS_CONTENTS,
    summary: "The saved rules, by table and chain.",
    args: z.object({ conf_file: file, family }),
    run: savedRules,
  }),
  defineFunction("iptables.get_policy", {
    ...READS,
    summary: "A chain's policy, or None if there is no such chain.",
    args: chainArguments,
    async run(args, context) {
      const found = (await askHost(context, chainsFact(args))).get(args.chain);
      return found ? (found.policy ?? "-") : null;
    },
  }),
  defineFunction("iptables.get_saved_policy", {
    ...READS,
    summary: "A chain's saved policy, or None.",
    args: z.object({ table, chain, conf_file: file, family }),
    async run(args, context) {
      const chains = (await savedRules(args, context)).get(args.table) as Dict | undefined;
      return (chains?.get(args.chain) as Dict | undefined)?.get("policy") ?? null;
    },
  }),
  defineFunction("iptables.check", {
    ...READS,
    summary: "Whether a chain has a rule.",
    args: ruleArguments,
    run: hasRule,
  }),
  defineFunction("iptables.check_chain", {
    ...READS,
    summary: "Whether a chain exists.",
    args: chainArguments,
    run: async (args, context) => (await askHost(context, chainsFact(args))).has(args.chain),
  }),
  ...Object.entries({ new_chain: ["-N", "Makes a chain."], delete_chain: ["-X", "Removes an empty chain."] }).map(
    ([name, [flag, summary]]) =>
      defineFunction(`iptables.${name}`, {
        ...ACTS,
        summary: summary!,
        args: chainArguments,
        async run(args, context) {
          await runNow(iptables(args, [flag!, args.chain]), context);
          return true;
        },
      }),
  ),
  defineFunction("iptables.set_policy", {
    ...ACTS,
    summary: "Sets a built-in chain's policy.",
    args: z.object({ table, chain, policy, family }),
    run: (args, context) => change(args, ["-P", args.chain, args.policy], context),
  }),
  defineFunction("iptables.append", {
    ...ACTS,
    summary: "Adds a rule at the end of a chain. Gives False if the chain has it already.",
    args: ruleArguments,
    async run(args, context) {
      if (await hasRule(args, context)) return false;
      await change(args, ["-A", args.chain, ...splitWords(args.rule)], context);
      return true;
    },
  }),
  defineFunction("iptables.insert", {
    ...ACTS,
    summary: "Adds a rule at a position. Gives False if the chain has it already.",
    args: z.object({ table, chain, position: position.describe("From 1, or from the end if negative."), rule, family }),
    async run(args, context) {
      if (await hasRule(args, context)) return false;
      const place = placeIn((await askHost(context, chainsFact(args))).get(args.chain), args.position);
      return change(args, ["-I", args.chain, place, ...splitWords(args.rule)], context);
    },
  }),
  defineFunction("iptables.delete", {
    ...ACTS,
    summary: "Removes a rule, by its position or its text.",
    args: z.object({ table, chain, position: position.nullish().describe("From 1."), rule: rule.nullish(), family }),
    run(args, context) {
      if (!args.position === !args.rule) fail("iptables.delete needs either a position or a rule.");
      return change(args, ["-D", args.chain, ...splitWords(args.rule ?? String(args.position))], context);
    },
  }),
  defineFunction("iptables.flush", {
    ...ACTS,
    summary: "Removes all the rules of a table or of a chain.",
    args: z.object({ table, chain: chainOrAll, family }),
    run: (args, context) => change(args, args.chain ? ["-F", args.chain] : ["-F"], context),
  }),
  defineFunction("iptables.save", {
    ...ACTS,
    summary: "Saves the rules that are in force.",
    args: z.object({ filename: file, family }),
    async run(args, context) {
      const path = args.filename ?? (await usualFile(args.family, context));
      await actNow(context, async (host) =>
        planSaves({ result: true, comment: "" }, await dueSaves(await destinationsOf(args.family, path, host), host)),
      );
      return `Wrote 1 lines to "${path}"`;
    },
  }),
];
