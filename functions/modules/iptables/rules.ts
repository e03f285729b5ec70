import { uniq, uniqBy } from "es-toolkit";
import {
  amended,
  bindArguments,
  type Command,
  defineState,
  dict,
  Dict,
  fail,
  listOf,
  type Prober,
  sh,
  type StateFunction,
  str,
  text,
  z,
} from "../api.ts";
import { planFirewallChange, planSaves } from "../shared/firewall/change.ts";
import { onePerAddress, ruleText, ruleWords } from "./rule.ts";
import { type Destination, destinationsOf, dueSaves, save } from "./save.ts";
import {
  backupOf,
  chain,
  chainsFact,
  family,
  hasRuleFact,
  iptables,
  placeIn,
  position,
  programOf,
  type Rule,
  table,
} from "./tables.ts";

const ruleArguments = z.object({
  name: text.describe("A name for the rule, which is no part of it."),
  table,
  family,
  chain: chain.optional(),
  position: position
    .nullish()
    .describe("The rule's place in the chain, from 1. To insert, a negative one counts from the end."),
  save,
});

const stateArguments = ruleArguments.extend({
  rules: listOf(dict).nullish().describe("Several rules in place of one. Each is a mapping of these same arguments."),
});

type Verb = "append" | "insert" | "delete";

interface Wanted extends Rule, Pick<z.output<typeof ruleArguments>, "name" | "position" | "save"> {}

/** A rule, and the command that is needed for it, if any is. */
interface Examined extends Wanted {
  command?: Command;
}

function rulesOf(verb: Verb, args: z.output<typeof stateArguments>, extras: Dict): Wanted[] {
  if (args.rules && extras.size > 0)
    fail(`"${str(extras.keys()[0]!)}" cannot be given beside "rules".`, "Put it in each rule.");
  const written = args.rules?.map((rule) => {
    const named = new Dict([["name", args.name], ...rule]);
    const bound = bindArguments(`iptables.${verb}`, { args: ruleArguments, takesExtra: { kwargs: true } }, [], named);
    return { ...bound.bound, save: bound.bound.save || args.save, options: bound.extras.kwargs };
  }) ?? [{ ...args, options: extras }];
  const given = written.flatMap(({ options, ...rule }) =>
    onePerAddress(options).map((one) => ({ ...rule, words: ruleWords(one) })),
  );
  for (const rule of given) {
    if (!rule.chain) fail(`The rule ${rule.name} needs a "chain".`);
    if (verb === "insert" && !rule.position) fail(`The rule ${rule.name} needs a "position".`);
    if (rule.words.length === 0 && !(verb === "delete" && rule.position))
      fail(`The rule ${rule.name} has no match and no target.`);
  }
  return uniqBy(given as Wanted[], (rule) =>
    JSON.stringify([rule.family, rule.table, rule.chain, rule.words, rule.position]),
  );
}

async function commandFor(verb: Verb, rule: Wanted, host: Prober): Promise<Command | undefined> {
  const run = (flag: string, ...place: string[]): Command =>
    iptables(rule, [flag, rule.chain, ...place, ...rule.words]);
  const place = rule.position ?? 1;
  if (rule.words.length === 0) {
    const found = (await host.read(chainsFact(rule))).get(rule.chain);
    return Math.abs(place) > (found?.ruleCount ?? 0) ? undefined : run("-D", placeIn(found, place));
  }
  const exists = await host.read(hasRuleFact(rule));
  // A chain may hold the same rule several times.
  if (verb === "delete")
    return exists ? sh`while ${run("-D")} || exit; ${run("-C")} 2>/dev/null; do :; done` : undefined;
  if (exists) return undefined;
  if (verb === "append") return run("-A");
  return run("-I", placeIn(place < 0 ? (await host.read(chainsFact(rule))).get(rule.chain) : undefined, place));
}

function commentsOn(verb: Verb, rule: Wanted): Record<"same" | "preview" | "done", string> {
  const { name, family: of } = rule;
  const place = verb !== "append" && rule.position ? [String(rule.position)] : [];
  const flag = { append: "-A", insert: "-I", delete: "-D" }[verb];
  const shown = ruleText([programOf(of), "--wait", "-t", rule.table, flag, rule.chain, ...place, ...rule.words]);
  const where = verb === "append" ? `(${shown}) for ${of}` : `for ${of} (${shown})`;
  const isGoing = verb === "delete";
  return {
    same: `iptables rule for ${name} already ${isGoing ? "absent" : "set"} ${where}`,
    preview: `iptables rule for ${name} needs to be ${isGoing ? "deleted" : "set"} ${where}`,
    done: isGoing
      ? `Delete iptables rule for ${name} ${shown}`
      : `Set iptables rule for ${name} to: ${shown} for ${of}`,
  };
}

function ruleState(verb: Verb, summary: string): StateFunction {
  return defineState(`iptables.${verb}`, {
    summary: `${summary} Any other argument is an option of iptables, such as \`jump\`, \`dport\` or \`source\`.`,
    args: stateArguments,
    takesAnything: true,
    async probe(args, host) {
      const wanted = rulesOf(verb, args, (await host.turn()).extras);
      const destinations: Destination[] = [];
      for (const rule of wanted) destinations.push(...(await destinationsOf(rule.family, rule.save, host)));
      const rules: Examined[] = await Promise.all(
        wanted.map(async (rule) => ({ ...rule, command: await commandFor(verb, rule, host) })),
      );
      const saves = rules.some(({ command }) => command) ? [] : await dueSaves(destinations, host);
      return { rules, destinations, saves };
    },
    plan(args, { rules, destinations, saves }) {
      const due = rules.filter(({ command }) => command);
      const comment = (stage: "preview" | "done"): string =>
        rules.map((rule) => commentsOn(verb, rule)[rule.command ? stage : "same"]).join("\n");
      const names = due.map(({ name }) => name);
      const plan =
        due.length === 0
          ? planSaves({ result: true, comment: comment("done") }, saves)
          : planFirewallChange({
              commands: due.map(({ command }) => command!),
              backups: uniqBy(due.map(backupOf), ({ print }) => print.text),
              preview: comment("preview"),
              done: comment("done"),
              failed: `Failed to ${verb === "delete" ? "delete" : "set"} iptables rule for ${args.name}`,
              changes: (count) => Dict.of({ locale: args.rules ? uniq(names.slice(0, count)) : args.name }),
              afterwards: async (report, host) => planSaves(report, await dueSaves(destinations, host)),
            });
      if (verb !== "append" || !rules.some((rule) => rule.position)) return plan;
      const warnings = ['iptables.append ignores "position", as it does in Salt. Use iptables.insert.'];
      return amended(plan, (report) => ({ ...report, warnings }));
    },
  });
}

export const ruleStates = [
  ruleState("append", "Adds a rule at the end of a chain, unless the chain has it."),
  ruleState("insert", "Adds a rule at a position in a chain, unless the chain has it anywhere."),
  ruleState("delete", "Removes a rule. Given only a position, it removes whichever rule is there."),
];
