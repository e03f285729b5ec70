import type { Action, FactReader } from "../api.ts";
import { apt } from "./apt.ts";
import { despiteHolds } from "./holds.ts";
import type { InstallOptions, Offer, PackageManager, PackageTarget } from "./manager.ts";
import { installedVersions, LATEST, namesOf, type Package, type Survey, upgradeOf } from "./packages.ts";
import { type Environment, withEnvironment } from "./reports.ts";
import { fits, type VersionRules } from "./versions.ts";

/** This file decides what to install. */

export interface Wanted extends Package {
  /** A package file on the host. */
  file?: string;
  /** Its files that `pkg_verify` found altered, if there are any. */
  altered?: string[];
}

export interface Policy extends InstallOptions, Environment, Omit<VersionRules, "compare"> {
  reinstall?: boolean;
}

export const rulesOf = (policy: Policy, { compare }: PackageManager): VersionRules => ({ ...policy, compare });

/** Whether the inventory alone shows that there is nothing to do. */
export function isSettled(wanted: Wanted, { manager, inventory }: Survey, policy: Policy): boolean {
  if (policy.reinstall || wanted.altered || wanted.file || wanted.version === LATEST) return false;
  return installedVersions(wanted, inventory, rulesOf(policy, manager)).length > 0;
}

/** Decides what to install for one package. Returns undefined if the package is as wanted. */
export async function targetFor(
  wanted: Wanted,
  found: Survey,
  policy: Policy,
  host: FactReader,
): Promise<PackageTarget | undefined> {
  if (isSettled(wanted, found, policy)) return undefined;
  const { manager, inventory } = found;
  const { name, file } = wanted;
  const installed = inventory.get(name)?.split(",").at(-1);
  const version = file
    ? await host.read(manager.versionOfFile(file))
    : chooseVersion(wanted, await host.read(manager.offer(name, policy)), found, policy);
  const choice = wanted.version === LATEST ? "latest" : wanted.version || installed ? "exact" : "any";
  const target = { name, version, file, choice } as const;

  if (installed === undefined) {
    const isVirtual = !file && !wanted.version && !version;
    return isVirtual && (await host.read(manager.isProvided(name))) ? undefined : { ...target, change: "install" };
  }
  const order = version === undefined ? 1 : manager.compare(version, installed);
  if (order !== 0) return { ...target, change: order < 0 ? "downgrade" : "install" };
  return policy.reinstall || wanted.altered ? { ...target, change: "reinstall" } : undefined;
}

/** Chooses the version to install. Returns undefined when the index has nothing that fits. */
function chooseVersion(
  wanted: Wanted,
  { candidate, versions }: Offer,
  found: Survey,
  policy: Policy,
): string | undefined {
  const { name, version: asked } = wanted;
  const { manager, inventory } = found;
  if (asked === LATEST) return upgradeOf(name, candidate, found) ?? inventory.get(name)?.split(",").at(-1);
  const rules = rulesOf(policy, manager);
  const newestFirst = versions.toSorted(manager.compare).toReversed();
  const preferred = [...installedVersions(wanted, inventory, rules).toReversed(), ...(candidate ? [candidate] : [])];
  return (
    [...preferred, ...newestFirst].find((version) => fits(asked, version, { ...rules, allow_updates: false })) ??
    preferred.find((version) => fits(asked, version, rules))
  );
}

/** Says why a target cannot be installed if no version fits. The manager would take that for "any version". */
export function obstacleTo(target: PackageTarget, { version: asked }: Wanted): string | undefined {
  if (target.version || !asked || asked === LATEST) return undefined;
  return `No version matching '${asked}' could be found for package '${target.name}'.`;
}

export async function installing(
  targets: readonly PackageTarget[],
  { manager }: Survey,
  policy: Policy,
  host: FactReader,
): Promise<Action> {
  const { holds } = manager;
  const install = manager.install(targets, policy);
  // With --force-yes alone, apt would change a held package and drop its hold.
  const liftsHolds = policy.update_holds || (policy.force_yes && manager === apt);
  if (!holds || !liftsHolds) return withEnvironment(install, policy);
  const held = await host.read(holds.held);
  return withEnvironment(
    despiteHolds(
      install,
      namesOf(targets).filter((name) => held.has(name)),
      holds,
    ),
    policy,
  );
}
