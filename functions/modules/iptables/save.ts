import { uniqBy } from "es-toolkit";
import { compilePattern } from "../../language/values/regex.ts";
import { Dict, type FactReader, fail, flag, linesOf, oneOrMany, type Prober, sh, str, text, z } from "../api.ts";
import { pattern } from "../file/patterns.ts";
import { readConfigFile, saveLines } from "../shared/config-file.ts";
import type { Save } from "../shared/firewall/change.ts";
import { defineQuery } from "../shared/one-command.ts";
import { type Family, programOf, requireComplete } from "./tables.ts";

export const rulesFile = text.pipe(z.string().startsWith("/", "must be an absolute path"));

export const save = z
  .union([flag, rulesFile], "must be True, False or an absolute path")
  .default(false)
  .describe("Keep all the family's rules in the file that is loaded at boot, or in this file.");

const USUAL_FILES: Record<string, Record<Family, string>> = {
  Debian: { ipv4: "/etc/iptables/rules.v4", ipv6: "/etc/iptables/rules.v6" },
  RedHat: { ipv4: "/etc/sysconfig/iptables", ipv6: "/etc/sysconfig/ip6tables" },
  Alpine: { ipv4: "/etc/iptables/rules-save", ipv6: "/etc/iptables/rules6-save" },
  Arch: { ipv4: "/etc/iptables/iptables.rules", ipv6: "/etc/iptables/ip6tables.rules" },
};

export async function usualFile(family: Family, host: Pick<Prober, "grains">): Promise<string> {
  const system = str((await host.grains()).get("os_family") ?? null);
  return (
    USUAL_FILES[system]?.[family] ??
    fail(`Seaspray does not know where ${system} keeps its rules.`, "Give the file's path.")
  );
}

/** It is not asked again before an action, because its counters change with every packet. */
export const dumpFact = defineQuery({
  describe: (family: Family) => `list the rules of ${programOf(family)}`,
  skipsRecheck: true,
  ask: (family) => sh`${`${programOf(family)}-save`}`,
  parse(output) {
    requireComplete(output);
    return linesOf(output);
  },
});

export interface Destination {
  family: Family;
  path: string;
  /** Patterns for the lines to leave out. */
  filters: string[];
}

/** Works out where to save before anything is changed, so that a mistake in that changes nothing. */
export async function destinationsOf(family: Family, given: boolean | string, host: Prober): Promise<Destination[]> {
  if (!given) return [];
  const { context, environment } = await host.turn();
  const call = { function: "config.option", args: ["iptables.save_filters", []], kwargs: new Dict() };
  const filters = oneOrMany(pattern).safeParse((await context.call(call, { environment })).value);
  if (!filters.success) fail(`iptables.save_filters ${filters.error.issues[0]?.message}.`);
  return [{ family, path: given === true ? await usualFile(family, host) : given, filters: filters.data }];
}

/** Drops the comments and the counters, and sorts the tables, whose order depends on which was used first. */
function essenceOf(lines: readonly string[]): string {
  const rules = lines
    .filter((line) => /^[^#]/.test(line))
    .map((line) => `${line.replace(/^\[\d+:\d+\] | \[\d+:\d+\]$/, "")}\n`);
  return rules
    .join("")
    .split(/^(?=\*)/m)
    .toSorted()
    .join("");
}

export async function dueSaves(destinations: readonly Destination[], host: FactReader): Promise<Save[]> {
  const saves = uniqBy(destinations, ({ path }) => path).map(async ({ family, path, filters }) => {
    const [live, file] = await Promise.all([host.read(dumpFact(family)), readConfigFile(path, host)]);
    const lines = live.filter((line) => !filters.some((filter) => compilePattern(filter).search(`${line}\n`)));
    return essenceOf(lines) === essenceOf(file.lines)
      ? []
      : [{ path, action: saveLines({ ...file, isUnended: false }, lines) }];
  });
  return (await Promise.all(saves)).flat();
}
