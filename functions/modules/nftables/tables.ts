import { allOf, type Command, type FactReader, fail, linesOf, pathFact, sh, text, z } from "../api.ts";
import { readConfigFile, saveLines } from "../shared/config-file.ts";
import type { Backup, Save } from "../shared/firewall/change.ts";
import { defineQuery } from "../shared/one-command.ts";

const FAMILIES = {
  ipv4: "ip",
  ip4: "ip",
  ip: "ip",
  ipv6: "ip6",
  ip6: "ip6",
  inet: "inet",
  arp: "arp",
  bridge: "bridge",
  netdev: "netdev",
} as const;

type FamilyName = keyof typeof FAMILIES;
export type Family = (typeof FAMILIES)[FamilyName];

export const family = z
  .enum(Object.keys(FAMILIES) as FamilyName[], "must be ipv4, ipv6, inet, arp, bridge or netdev")
  .default("ipv4")
  .describe("ipv4, ipv6, inet, arp, bridge or netdev.");

export const identifier = text.pipe(z.string().regex(/^[a-z_.][\w./-]*$/i, "must be a name that nft allows"));
export const table = identifier.default("filter").describe("The table.");
export const chain = identifier.describe("The chain.");

export interface Table {
  family: FamilyName;
  table: string;
}

export const familyOf = (at: Pick<Table, "family">): Family => FAMILIES[at.family];

/** Names a table as nft's commands do. */
export const nameOf = (at: Table): string => `${familyOf(at)} ${at.table}`;

/** Runs commands as one transaction. */
export const nft = (...commands: string[]): Command => sh`nft -- ${commands.join("; ")}`;

export const backupOf = (at: Table): Backup => ({
  print: sh`printf '%s\n' ${[`add table ${nameOf(at)}`, `delete table ${nameOf(at)}`]} && ${nft(`list table ${nameOf(at)}`)}`,
  restore: sh`nft -f -`,
});

export interface Chain {
  /** Only a chain that is attached to a hook has these. */
  base?: { type: string; hook: string; policy: string };
  rules: { text: string; handle: string }[];
}

function chainsIn(listing: string): Map<string, Chain> {
  const chains = new Map<string, Chain>();
  let current: Chain = { rules: [] };
  for (const line of linesOf(listing)) {
    const name = /^\tchain "?([^\s"]+)"? \{/.exec(line)?.[1];
    const [, type, hook, policy] = /^\t\ttype (\w+) hook (\w+) .*policy (\w+);/.exec(line) ?? [];
    const [, rule, handle] = /^\t\t(.*) # handle (\d+)$/.exec(line) ?? [];
    if (name) chains.set(name, (current = { rules: [] }));
    else if (type) current.base = { type, hook: hook!, policy: policy! };
    else if (rule) current.rules.push({ text: rule.replace(/ comment "[^"]*"$/, ""), handle: handle! });
  }
  return chains;
}

/** The sets are left out, because they may be large, and may change with every packet. */
const tableFact = defineQuery({
  describe: (name: string) => `list the table ${name}`,
  ask: (name) => sh`tables=$(nft list tables) || exit
    printf '%s\n' "$tables" | grep -qxF ${`table ${name}`} || exit 0
    listing=$(nft --stateless --handle -- ${`list table ${name}`}) || exit
    echo found; printf '%s\n' "$listing" | sed -n ${"/^\tchain /,/^\t}/p"}`,
  parse: (output) => (output ? chainsIn(output) : undefined),
});

/** Gives the chains of a table, if there is such a table. */
export const chainsOf = (at: Table, host: FactReader): Promise<Map<string, Chain> | undefined> =>
  host.read(tableFact(nameOf(at)));

const TRIAL_CHAIN = "seaspray_trial";

/**
 * nft lists a rule in other words than it was given, and has no command that looks for one. So the rule is added in a
 * network namespace that exists only for this command, beside empty copies of what it refers to, and listed from there.
 */
const spellingFact = defineQuery({
  describe: ([, rule]: [table: string, rule: string]) => `have nft read the rule "${rule}"`,
  skipsRecheck: true,
  ask([name, rule]) {
    const named = (pattern: RegExp): string[] =>
      Array.from(rule.replace(/"[^"]*"/g, "").matchAll(pattern), ([, found]) => found!);
    const sets = named(/@([\w./-]+)(?![\w./-]|,\d)/g).map(
      (set) =>
        sh`nft --terse -- ${`list set ${name} ${set}`} 2>/dev/null || nft --terse -- ${`list map ${name} ${set}`}`,
    );
    const chains = [...named(/\b(?:jump|goto) ([\w./-]+)/g), TRIAL_CHAIN].map(
      (target) => `add chain ${name} ${target}`,
    );
    const trial = sh`nft -f - && nft --stateless --handle -- ${`list chain ${name} ${TRIAL_CHAIN}`}`;
    return sh`sets=$(${allOf(sets)}) || exit
      printf '%s\n' ${`add table ${name}`} "$sets" ${chains} ${`add rule ${name} ${TRIAL_CHAIN} ${rule}`} | unshare -n sh -c ${trial.text}`;
  },
  parse: (output, [, rule]) =>
    chainsIn(output).get(TRIAL_CHAIN)?.rules[0]?.text ?? fail(`nft did not list the rule "${rule}".`),
});

/** Finds the handles of a rule's copies in a chain. Comments are not compared. */
export async function handlesOf(at: Table, { rules }: Chain, rule: string, host: FactReader): Promise<string[]> {
  const usesSet = rule.includes("@");
  // A rule cannot be there if it uses a set and no listed rule does. That set may be yet to be made.
  if (rules.length === 0 || (usesSet && !rules.some(({ text: listed }) => listed.includes("@")))) return [];
  const spelling = await host.read(spellingFact([nameOf(at), rule]));
  return rules.filter(({ text: listed }) => listed === spelling).map(({ handle }) => handle);
}

const rulesetFact = defineQuery({
  describe: () => "list the rules of nftables",
  skipsRecheck: true,
  ask: (_all: null) => sh`nft --stateless list ruleset`,
  parse: linesOf,
});

/** The lines of the file of saved rules. */
export const rulesToSave = async (host: FactReader): Promise<string[]> => [
  "#! nft -f",
  "",
  ...(await host.read(rulesetFact(null))),
];

export async function dueSaves(given: string | null | undefined, host: FactReader): Promise<Save[]> {
  const place = given ?? "/etc/nftables";
  const path = (await host.read(pathFact(place))).kind === "directory" ? `${place}/salt-all-in-one.nft` : place;
  const [lines, file] = await Promise.all([rulesToSave(host), readConfigFile(path, host)]);
  return lines.join("\n") === file.lines.join("\n")
    ? []
    : [{ path, action: saveLines({ ...file, isUnended: false }, lines) }];
}
