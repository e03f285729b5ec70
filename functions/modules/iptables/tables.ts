import { type Command, fail, linesOf, sh, text, z } from "../api.ts";
import type { Backup } from "../shared/firewall/change.ts";
import { defineQuery } from "../shared/one-command.ts";

export const family = z.enum(["ipv4", "ipv6"], "must be ipv4 or ipv6").default("ipv4").describe("ipv4 or ipv6.");
export const table = text
  .pipe(z.string().regex(/^\w+$/, "must be the name of a table"))
  .default("filter")
  .describe("The table.");
export const chain = text.pipe(z.string().regex(/^[^-!\s]\S*$/, "must be the name of a chain")).describe("The chain.");
export const policy = text
  .pipe(
    z
      .string()
      .toUpperCase()
      .pipe(z.enum(["ACCEPT", "DROP"], "must be ACCEPT or DROP")),
  )
  .describe("ACCEPT or DROP.");
export const position = text
  .pipe(z.string().regex(/^-?[1-9]\d*$/, "must be a whole number other than 0"))
  .transform(Number);

export type Family = z.output<typeof family>;

export interface Table {
  family: Family;
  table: string;
}

export interface Rule extends Table {
  chain: string;
  words: string[];
}

export const programOf = (of: Family): string => (of === "ipv6" ? "ip6tables" : "iptables");

export const iptables = (at: Table, words: readonly string[]): Command =>
  sh`${programOf(at.family)} --wait -t ${at.table} ${words}`;

export const backupOf = (at: Table): Backup => ({
  print: sh`${`${programOf(at.family)}-save`} -c -t ${at.table}`,
  restore: sh`${`${programOf(at.family)}-restore`} --wait -c`,
});

export interface Chain {
  /** Only a built-in chain has one. */
  policy?: string;
  ruleCount: number;
}

/** iptables says this in a comment, and succeeds, if nft has put rules in a table that it cannot show. */
export function requireComplete(listing: string): void {
  const warning = /^# (Table .* incompatible.*)/m.exec(listing)?.[1];
  if (warning) fail(`iptables cannot list all the rules: ${warning}`);
}

const listingFact = defineQuery({
  describe: (at: Table) => `list the ${at.table} table of ${programOf(at.family)}`,
  ask: (at) => iptables(at, ["-S"]),
  parse(output) {
    requireComplete(output);
    const chains = new Map<string, Chain>();
    for (const [command, name = "", target] of linesOf(output).map((line) => line.split(" "))) {
      if (command === "-P" || command === "-N") chains.set(name, { policy: target, ruleCount: 0 });
      else if (command === "-A" && chains.has(name)) chains.get(name)!.ruleCount++;
    }
    return chains;
  },
});

export const chainsFact = (at: Table): ReturnType<typeof listingFact> =>
  listingFact({ family: at.family, table: at.table });

/** What iptables says when the rule is not there, or when it names a chain or a set that is not. */
const NOT_THERE = /Bad rule|No chain\/target\/match|does not exist|Set \S+ doesn't exist|Couldn't load target/;

const checkFact = defineQuery({
  describe: (rule: Rule) => `look for a rule in ${rule.chain}`,
  ask: (rule) =>
    sh`said=$(LC_ALL=C ${iptables(rule, ["-C", rule.chain, ...rule.words])} 2>&1 >/dev/null); printf '%s %s' $? "$said"`,
  parse(output, rule) {
    const [code, said = ""] = output.split(/ (.*)/s);
    if (code === "0") return true;
    const isMissing = (code === "1" || code === "2") && NOT_THERE.test(said);
    return isMissing ? false : fail(`Could not look for the rule in ${rule.chain}: ${said || `exit code ${code}`}`);
  },
});

export const hasRuleFact = (rule: Rule): ReturnType<typeof checkFact> =>
  checkFact({ family: rule.family, table: rule.table, chain: rule.chain, words: rule.words });

/** Gives the place for a new rule. A negative one counts from the end, so that -1 comes before the last rule. */
export const placeIn = (found: Chain | undefined, wanted: number): string =>
  String(wanted > 0 ? wanted : Math.max(1, (found?.ruleCount ?? 0) + wanted + 1));
