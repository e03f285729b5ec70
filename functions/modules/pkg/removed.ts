import { defineState, Dict, type FactReader, type Report, type StateFunction, unchanged } from "../api.ts";
import type { Inventory } from "./manager.ts";
import {
  installedVersions,
  namesOf,
  type Package,
  packageArguments,
  packagesOf,
  type Survey,
  survey,
  UNSUPPORTED,
} from "./packages.ts";
import { changesBetween, withEnvironment, withReplies } from "./reports.ts";
import { type Policy, rulesOf } from "./targets.ts";

type How = "remove" | "purge";

interface Found extends Survey {
  /** What is partly there and must go too. Removing leaves configuration files, and purging does not. */
  leftovers: Inventory;
}

/** Lists the packages that must go, by exact version where one was asked for. */
function unwantedAmong({ manager, packages, inventory, leftovers }: Found, policy: Policy): Package[] {
  return packages.flatMap(({ name, version: asked }): Package[] => {
    const versions = installedVersions({ name, version: asked }, inventory, rulesOf(policy, manager));
    if (asked && versions.length > 0) return versions.map((version) => ({ name, version }));
    const partial = installedVersions({ name, version: asked }, leftovers, rulesOf(policy, manager));
    return versions.length + partial.length > 0 ? [{ name }] : [];
  });
}

const sortedNames = (packages: readonly Package[]): string[] => [...new Set(namesOf(packages))].toSorted();

function alreadyAbsent({ packages, inventory }: Found, how: How): string {
  if (how === "purge") return "None of the targeted packages are installed or partially installed";
  const versioned = packages.some(({ name, version }) => version && inventory.has(name));
  return `All specified packages${versioned ? " (matching specified versions)" : ""} are already absent`;
}

function report(before: Found, after: Found, policy: Policy, how: How): Report {
  const names = sortedNames(unwantedAmong(before, policy));
  const installed = changesBetween(before.inventory, after.inventory);
  const removed = changesBetween(before.leftovers, after.leftovers);
  const changes =
    how === "purge" && before.manager.leftovers
      ? Dict.of({ removed, installed })
      : new Dict([...removed, ...installed]);
  const left = sortedNames(unwantedAmong(after, policy)).join(", ");
  if (left) {
    const some = installed.size + removed.size > 0 ? changes : undefined;
    return { result: false, comment: `The following packages failed to ${how}: ${left}.`, changes: some };
  }
  const others = sortedNames(before.packages)
    .filter((name) => !names.includes(name))
    .join(", ");
  const comment = others
    ? `The following packages were not installed: ${others} The following packages were ${how}d: ${names.join(", ")}.`
    : `All targeted packages were ${how}d.`;
  return { result: true, comment, changes };
}

function defineRemoval(how: How, summary: string): StateFunction<typeof packageArguments, Found> {
  const look = async (found: Survey, host: FactReader): Promise<Found> => {
    const leftovers = how === "purge" ? found.manager.leftovers : found.manager.unfinished;
    return { ...found, leftovers: leftovers ? await host.read(leftovers) : new Map() };
  };
  return defineState(`pkg.${how}d`, {
    summary,
    args: packageArguments,
    unsupported: UNSUPPORTED,
    onWatch: "itself",
    probe: async (args, host) => look(await survey(packagesOf(args), host, args), host),
    plan(args, found) {
      const unwanted = unwantedAmong(found, args);
      if (unwanted.length === 0) return unchanged(alreadyAbsent(found, how));
      const names = sortedNames(unwanted);
      return {
        actions: [withEnvironment(found.manager.remove(unwanted, how), args)],
        preview: () => ({
          result: null,
          comment: `The following packages will be ${how}d: ${names.join(", ")}.`,
          changes: new Dict(names.map((name) => [name, Dict.of({ new: `${how}d`, old: "" })])),
        }),
        async conclude(replies, host) {
          const after = await look({ ...found, inventory: await host.read(found.manager.inventory) }, host);
          return withReplies(report(found, after, args, how), replies, "removing");
        },
      };
    },
  });
}

export const removed = defineRemoval("remove", "Keeps packages off the host. Their configuration files stay.");
export const purged = defineRemoval("purge", "Keeps packages and their configuration files off the host.");
