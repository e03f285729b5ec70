import { compileGlob, isGlob } from "../../language/match/glob.ts";
import {
  ACTS,
  anyValue,
  applyNow,
  bindArguments,
  type CallContext,
  defineFunction,
  DiagnosticError,
  Dict,
  type ExecutionFunction,
  proberOf,
  READS,
  runNow,
  str,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import { holdResults, settingHolds, stepsFor, surveyHolds } from "./holds.ts";
import { installed, installedArguments } from "./installed.ts";
import type { Scope } from "./manager.ts";
import { withoutEpoch } from "./ordering.ts";
import { LATEST, managerOf, type Package, packageArguments, scopeArguments, survey, upgradeOf } from "./packages.ts";
import { purged, removed } from "./removed.ts";
import { uptodate } from "./upgrades.ts";

const refresh = truthy.default(true).describe("Update the index first.");
const name = text.optional().describe("The package, or several joined by commas.");
const byName = ([left]: [string, unknown], [right]: [string, unknown]): number => (left < right ? -1 : 1);

async function refreshIndex(scope: Scope, context: CallContext): Promise<string> {
  return runNow(managerOf(await context.grains()).refresh(scope), context);
}

function namedBy(args: { name?: string; version?: string; pkgs?: Package[] }): Package[] {
  const packages = args.pkgs ?? args.name?.split(",").map((one) => ({ name: one.trim(), version: args.version }));
  if (packages) return packages;
  throw new DiagnosticError({ code: "bad-arguments", cause: "One of name, pkgs, or sources must be specified." });
}

/** Shapes answers as Salt does: the answer itself for one name, and a mapping for several. */
function oneOrAll(answers: readonly [string, string][]): Value {
  return answers.length > 1 ? new Dict(answers) : (answers[0]?.[1] ?? "");
}

const version = defineFunction("pkg.version", {
  ...READS,
  summary: 'The installed version of each package named, or "". Names may hold wildcards.',
  args: z.object({}),
  takesExtra: { args: true },
  async run(_args, context, extras) {
    const names = extras.args.map(str);
    const { manager, inventory } = await survey([], proberOf(context));
    const architecture = str((await context.grains()).get("osarch") ?? "");
    const answers = names.flatMap((asked): [string, string][] => {
      if (!isGlob(asked)) return [[asked, inventory.get(manager.normalize(asked, architecture)) ?? ""]];
      const matches = compileGlob(asked);
      return [...inventory].filter(([one]) => matches(one));
    });
    return names.some(isGlob) ? new Dict(answers) : oneOrAll(answers);
  },
});

const versionCmp = defineFunction("pkg.version_cmp", {
  ...READS,
  summary: "-1, 0 or 1, as the first version is older than, the same as or newer than the second.",
  args: z.object({
    pkg1: anyValue.transform(str).describe("A version."),
    pkg2: anyValue.transform(str).describe("Another version."),
    ignore_epoch: truthy.default(false).describe("Compare them without their epochs."),
  }),
  async run({ pkg1, pkg2, ignore_epoch: ignoresEpoch }, context) {
    const { compare } = managerOf(await context.grains());
    return BigInt(ignoresEpoch ? compare(withoutEpoch(pkg1), withoutEpoch(pkg2)) : compare(pkg1, pkg2));
  },
});

const listPkgs = defineFunction("pkg.list_pkgs", {
  ...READS,
  summary: "The installed packages and their versions.",
  args: z.object({
    versions_as_list: truthy.default(false).describe("Give a list of versions for each."),
    removed: truthy.default(false).describe("apt: list those that were removed but not purged instead."),
  }),
  async run(args, context) {
    const host = proberOf(context);
    const manager = managerOf(await context.grains());
    const fact = args.removed ? manager.leftovers : manager.inventory;
    const entries = fact ? [...(await host.read(fact))].toSorted(byName) : [];
    return new Dict(entries.map(([one, versions]) => [one, args.versions_as_list ? versions.split(",") : versions]));
  },
});

const lookupArguments = z.object({
  ...scopeArguments.shape,
  refresh,
  show_installed: truthy.default(false).describe("Give the version even if it is the one installed."),
});

async function newestOf(
  names: readonly string[],
  args: z.output<typeof lookupArguments>,
  context: CallContext,
): Promise<[string, string][]> {
  if (args.refresh) await refreshIndex(args, context);
  const host = proberOf(context);
  const found = await survey(
    names.map((asked) => ({ name: asked, asked })),
    host,
  );
  return Promise.all(
    found.packages.map(async (one): Promise<[string, string]> => {
      const { candidate } = await host.read(found.manager.offer(one.name, args));
      return [one.asked, (args.show_installed ? candidate : upgradeOf(one.name, candidate, found)) ?? ""];
    }),
  );
}

const latestVersion = (functionName: string): ExecutionFunction =>
  defineFunction(functionName, {
    ...ACTS,
    summary:
      'The version that each package named could be installed at or upgraded to, or "". Takes refresh, fromrepo and show_installed.',
    args: z.object({}),
    takesExtra: { args: true, kwargs: true },
    async run(_args, context, extras) {
      const { bound } = bindArguments(functionName, { args: lookupArguments }, [], extras.kwargs);
      return oneOrAll(await newestOf(extras.args.map(str), bound, context));
    },
  });

const upgradeAvailable = defineFunction("pkg.upgrade_available", {
  ...ACTS,
  summary: "Whether the index has a newer version of a package.",
  args: z.object({ name: text.describe("The package."), ...scopeArguments.shape, refresh }),
  run: async (args, context) =>
    oneOrAll(await newestOf([args.name], { ...args, show_installed: false }, context)) !== "",
});

const listUpgrades = defineFunction("pkg.list_upgrades", {
  ...ACTS,
  summary: "The packages that could be upgraded, and their new versions.",
  args: z.object({
    refresh,
    dist_upgrade: truthy.default(true).describe("apt: count upgrades that add or remove packages."),
    ...scopeArguments.shape,
  }),
  async run(args, context) {
    if (args.refresh) await refreshIndex(args, context);
    return new Dict(await proberOf(context).read(managerOf(await context.grains()).upgrades(args)));
  },
});

const refreshDb = defineFunction("pkg.refresh_db", {
  ...ACTS,
  summary: "Updates the index. apt gives each source's outcome: True if fetched, None if unchanged, False if not had.",
  args: scopeArguments,
  async run(args, context) {
    const lines = [...(await refreshIndex(args, context)).matchAll(/^(Get|Hit|Ign|Err):\d+ (.*?)(?: \[[^[]+B\])?$/gm)];
    if ((await context.grains()).get("os_family") !== "Debian") return true;
    return new Dict(lines.map(([, outcome, source = ""]) => [source, outcome === "Hit" ? null : outcome === "Get"]));
  },
});

const install = defineFunction("pkg.install", {
  ...ACTS,
  summary: "Installs or upgrades packages, and gives the versions that changed.",
  args: z.object({
    name,
    refresh: truthy.default(false).describe("Update the index first."),
    ...installedArguments.omit({ name: true, refresh: true, hold: true }).shape,
  }),
  run(args, context) {
    const pkgs = args.sources
      ? args.pkgs
      : namedBy(args).map((one) => ({ name: one.name, version: one.version ?? LATEST }));
    return applyNow(installed, { ...args, name: "", pkgs, hold: null }, context);
  },
});

const removal = (functionName: string, state: typeof removed, summary: string): ExecutionFunction =>
  defineFunction(functionName, {
    ...ACTS,
    summary,
    args: z.object({ name, ...packageArguments.pick({ pkgs: true, version: true, env: true, normalize: true }).shape }),
    run: (args, context) => applyNow(state, { ...args, name: "", pkgs: namedBy(args) }, context),
  });

const upgrade = defineFunction("pkg.upgrade", {
  ...ACTS,
  summary: "Upgrades the installed packages, and gives the versions that changed.",
  args: z.object({ refresh, ...uptodate.args.omit({ refresh: true }).shape }),
  run: (args, context) => applyNow(uptodate, args, context),
});

const holding = (functionName: string, hold: boolean, summary: string): ExecutionFunction =>
  defineFunction(functionName, {
    ...ACTS,
    summary,
    args: z.object({ name, pkgs: packageArguments.shape.pkgs }),
    async run(args, context) {
      const { holds, held, names } = await surveyHolds(namedBy(args), proberOf(context));
      const steps = stepsFor(names, hold, held);
      await runNow(settingHolds(steps, holds), context);
      return holdResults(steps, holds);
    },
  });

export const pkgFunctions = [
  version,
  versionCmp,
  listPkgs,
  latestVersion("pkg.latest_version"),
  latestVersion("pkg.available_version"),
  upgradeAvailable,
  listUpgrades,
  refreshDb,
  install,
  removal("pkg.remove", removed, "Removes packages, and gives the versions that changed."),
  removal("pkg.purge", purged, "Removes packages with their configuration files, and gives the versions that changed."),
  upgrade,
  holding("pkg.hold", true, "Holds packages at their versions."),
  holding("pkg.unhold", false, "Releases held packages."),
];
