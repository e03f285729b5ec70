import { defineFact, linesOf } from "../../engine/facts.ts";
import { allOf, type Command, sh } from "../../ssh/command.ts";
import type { InstallOptions, Inventory, Offer, PackageManager, Target } from "./manager.ts";
import { compareApk } from "./ordering.ts";
import { defineFileVersionFact, patiently, when } from "./tools.ts";

const DATABASE = "/lib/apk/db/installed";

const run = (words: readonly string[]): Command =>
  patiently(sh`apk --no-progress ${words}`, "Unable to lock database: (Resource )?temporar");

const pairsOf = (matches: Iterable<string[]>): Inventory =>
  new Map(Array.from(matches, ([, name = "", version = ""]) => [name, version]));

const inventoryFact = defineFact<Inventory>({
  describe: () => "list the installed packages",
  ask: () => sh`sed -n '/^[PV]:/p' ${DATABASE}`,
  parse: (output) => [pairsOf(output.toString().matchAll(/^P:(.+)\nV:(.+)$/gm))],
});

const providedFact = defineFact<boolean>({
  describe: (name) => `learn what provides ${name}`,
  ask: () => sh`sed -n 's/^p://p' ${DATABASE}`,
  parse(output, names) {
    const provided = new Set(linesOf(output).flatMap((line) => line.replace(/=\S*/g, "").split(" ")));
    return names.map((name) => provided.has(name));
  },
});

const offerFact = defineFact<Offer>({
  describe: (name) => `look up ${name}`,
  ask: (names) => sh`apk policy ${names}`,
  parse(output, names) {
    const policies = pairsOf(output.toString().matchAll(/^(\S+) policy:\n((?: .*\n)*)/gm));
    return names.map((name) => {
      // A repository with a tag counts only for packages that ask for the tag.
      const entries = (policies.get(name) ?? "").matchAll(/^ {2}(\S+):\n(?: {4}@.*\n)* {4}[^@]/gm);
      const versions = Array.from(entries, ([, version = ""]) => version).toSorted(compareApk);
      return { candidate: versions.at(-1), versions };
    });
  },
});

const upgradesFact = defineFact<Inventory>({
  describe: () => "list the upgrades",
  ask: () => sh`apk upgrade --simulate`,
  parse: (output) => [pairsOf(output.toString().matchAll(/ Upgrading (\S+) \(\S+ -> (\S+)\)/g))],
});

function install(targets: readonly Target[], options: InstallOptions): Command {
  const trust = when(options.skip_verify, "--allow-untrusted");
  const latest = targets.filter(({ choice }) => choice === "latest").map(({ name }) => name);
  const again = targets.filter(({ change }) => change === "reinstall").map(({ name }) => name);
  const specs = targets.map(
    ({ name, version, choice, file }) => file ?? (choice === "exact" ? `${name}=${version}` : name),
  );
  const steps = [
    ["add", specs],
    ["upgrade", latest],
    ["fix", again],
  ] as const;
  return allOf(steps.flatMap(([verb, words]) => (words.length > 0 ? [run([...trust, verb, ...words])] : [])));
}

export const apk: PackageManager = {
  inventory: inventoryFact(),
  fileExtension: ".apk",
  isProvided: providedFact,
  offer: (name) => offerFact(name),
  upgrades: () => upgradesFact(),
  versionOfFile: defineFileVersionFact(sh`tar -xzOf "$file" .PKGINFO | sed -n 's/^pkgver = //p'`),
  compare: compareApk,
  isName: (name) => /^\w[\w+.:-]*$/.test(name),
  normalize: (name) => name,
  refresh: () => run(["update"]),
  install,
  remove: (packages, how) => run(["del", ...when(how === "purge", "--purge"), ...packages.map(({ name }) => name)]),
  upgrade: () => run(["upgrade"]),
};
