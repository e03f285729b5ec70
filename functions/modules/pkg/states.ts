import { anyValue, text, truthy } from "../../engine/arguments.ts";
import { defineState } from "../../engine/define-state.ts";
import type { FactReader } from "../../engine/facts.ts";
import { type Report, unchanged } from "../../engine/plan.ts";
import { isTruthy } from "../../values/compare.ts";
import { Dict } from "../../values/value.ts";
import type { Inventory, Package } from "./manager.ts";
import { changesBetween, fits, isInstalled, packageArguments, type Survey, survey, withReplies } from "./packages.ts";

const REFRESHED = "pkg: index refreshed";
const UNSUPPORTED = ["runas", "env", "debconf"];

export const installed = defineState("pkg.installed", {
  summary: "Keeps packages installed.",
  args: packageArguments.extend({
    refresh: anyValue.default(null).describe("Whether to update the index before installing. By default, once a run."),
    fromrepo: text.optional().describe("The release to install from, such as bookworm-backports."),
    install_recommends: truthy.default(true).describe("Install recommended packages too."),
    hold: anyValue
      .refine((given) => given === null, "is not supported")
      .optional()
      .describe("Not supported."),
  }),
  unsupported: [
    ...UNSUPPORTED,
    ..."sources reinstall allow_updates pkg_verify skip_verify update_holds only_upgrade force_yes".split(" "),
    ..."force_conf_new cache_valid_time downloadonly download_only repo".split(" "),
  ],
  onWatch: "itself",
  probe: async (args, host) => ({ ...(await survey(args, host)), isFresh: (await host.turn()).hasDone(REFRESHED) }),
  plan(args, found) {
    const { manager, inventory, packages } = found;
    if (packages.length === 0) return unchanged("No packages to install provided");
    const missing = packages.filter((wanted) => !isInstalled(wanted, inventory));
    if (missing.length === 0) {
      const versioned = packages.some(({ version }) => version) ? " and are at the desired version" : "";
      return unchanged(`All specified packages are already installed${versioned}`);
    }
    const refresh = isTruthy(args.refresh ?? !found.isFresh) ? [{ run: manager.refresh(), marks: REFRESHED }] : [];
    return {
      actions: [...refresh, { run: manager.install(missing, args) }],
      preview: (host) => previewInstall(missing, found, host),
      conclude: async (replies, host) =>
        withReplies(reportInstall(missing, found, await host.read(manager.inventory)), replies, "installing"),
    };
  },
});

async function previewInstall(missing: readonly Package[], { manager }: Survey, host: FactReader): Promise<Report> {
  const changes = await Promise.all(
    missing.map(async ({ name, version }) => {
      const candidate = await host.read(manager.candidate(name));
      const coming = candidate !== undefined && fits(version, candidate) ? candidate : version;
      return [name, Dict.of({ new: coming ?? "installed", old: "" })] as const;
    }),
  );
  const comment = `The following packages would be installed/updated: ${missing.map(({ name }) => name).join(", ")}`;
  return { result: null, comment, changes: new Dict(changes) };
}

function reportInstall(missing: readonly Package[], { packages, inventory }: Survey, after: Inventory): Report {
  const done = missing.filter((wanted) => isInstalled(wanted, after));
  const failed = missing.filter((wanted) => !isInstalled(wanted, after));
  const present = packages.filter((wanted) => isInstalled(wanted, inventory));
  const lines = [
    failed.length > 0 && `The following packages failed to install/update: ${listed(failed)}`,
    done.length > 0 &&
      (listed(done).length < 20
        ? `The following packages were installed/updated: ${listed(done)}`
        : `${counted(done)} installed/updated.`),
    present.length > 0 &&
      (present.length <= 20
        ? `The following packages were already installed: ${listed(present)}`
        : `${counted(present)} already installed`),
  ];
  const comment = lines.filter(Boolean).join("\n");
  return { result: failed.length === 0, comment, changes: changesBetween(inventory, after) };
}

function listed(packages: readonly Package[]): string {
  return packages.map(({ name, version }) => (version ? `${name}=${version}` : name)).join(", ");
}

function counted({ length }: readonly Package[]): string {
  return `${length} targeted ${length > 1 ? "packages were" : "package was"}`;
}

export const removed = defineState("pkg.removed", {
  summary: "Keeps packages off the host. Their configuration files stay.",
  args: packageArguments,
  unsupported: UNSUPPORTED,
  onWatch: "itself",
  probe: survey,
  plan(_args, found) {
    const { manager, inventory, packages } = found;
    const names = namesOf(packages.filter((unwanted) => isInstalled(unwanted, inventory)));
    if (names.length === 0) {
      const versioned = packages.some(({ name, version }) => version && inventory.has(name));
      return unchanged(`All specified packages${versioned ? " (matching specified versions)" : ""} are already absent`);
    }
    return {
      actions: [{ run: manager.remove(names) }],
      preview: () => ({
        result: null,
        comment: `The following packages will be removed: ${names.join(", ")}.`,
        changes: new Dict(names.map((name) => [name, Dict.of({ new: "removed", old: "" })])),
      }),
      conclude: async (replies, host) =>
        withReplies(reportRemoval(names, found, await host.read(manager.inventory)), replies, "removing"),
    };
  },
});

function reportRemoval(names: readonly string[], { packages, inventory }: Survey, after: Inventory): Report {
  const changes = changesBetween(inventory, after);
  const left = names.filter((name) => after.has(name)).join(", ");
  if (left) return { result: false, comment: `The following packages failed to remove: ${left}.`, changes };
  const others = namesOf(packages.filter((unwanted) => !isInstalled(unwanted, inventory))).join(", ");
  const comment = others
    ? `The following packages were not installed: ${others} The following packages were removed: ${names.join(", ")}.`
    : "All targeted packages were removed.";
  return { result: true, comment, changes };
}

function namesOf(packages: readonly Package[]): string[] {
  return packages.map(({ name }) => name).toSorted();
}

export const pkgStates = [installed, removed];
