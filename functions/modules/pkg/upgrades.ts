import {
  anyValue,
  defineState,
  Dict,
  type FactReader,
  flag,
  oneOrMany,
  type Plan,
  refusal,
  type StateContext,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { withDisplaced } from "./displaced.ts";
import type { PackageTarget } from "./manager.ts";
import {
  installArguments,
  LATEST,
  namesOf,
  packageArguments,
  packagesOf,
  type Survey,
  survey,
  UNSUPPORTED,
} from "./packages.ts";
import { afterPreparing, changesBetween, refreshing, sentences, withEnvironment, withReplies } from "./reports.ts";
import { installing, type Policy, targetFor } from "./targets.ts";

const MAX_LISTED = 10;

const expected = (targets: readonly PackageTarget[], { inventory }: Survey): Dict =>
  new Dict(targets.map(({ name, version }) => [name, Dict.of({ new: version, old: inventory.get(name) ?? "" })]));

export const latest = defineState("pkg.latest", {
  summary: "Keeps packages installed, at their newest versions.",
  args: z.object({
    ...packageArguments.pick({ name: true, pkgs: true, env: true, normalize: true }).shape,
    ...installArguments.shape,
    only_upgrade: truthy.default(false).describe("Install nothing that is not there already."),
    watch_flags: anyValue.optional().describe("Accepted. It is for Gentoo."),
  }),
  unsupported: [...UNSUPPORTED, "sources"],
  onWatch: "itself",
  async probe(args, host) {
    const found = await survey(
      packagesOf(args).map(({ name }) => ({ name, version: LATEST })),
      host,
      args,
    );
    // The offers are asked for here, so that they share a request with other states' packages.
    await Promise.all(found.packages.map(({ name }) => host.read(found.manager.offer(name, args))));
    const turn = await host.turn();
    return { ...found, refresh: refreshing(args, found.manager, turn), states: turn.states };
  },
  plan(args, found) {
    if (found.packages.length === 0) return unchanged("No packages to install provided");
    return afterPreparing(found.refresh, (host) => planLatest(args, found, host));
  },
});

async function planLatest(
  policy: Policy,
  found: Survey & Pick<StateContext, "states">,
  host: FactReader,
): Promise<Plan> {
  const { manager, inventory } = found;
  const packages = found.packages.filter(({ name }) => !policy.only_upgrade || inventory.has(name));
  const choices = await Promise.all(packages.map((wanted) => targetFor(wanted, found, policy, host)));
  const targets = choices.filter((target) => target !== undefined);
  const unknown = targets.filter(({ version }) => !version).map(({ name }) => `No information found for '${name}'.`);
  if (unknown.length > 0) return refusal(unknown.join(" "));
  const names = namesOf(targets).toSorted();
  const current = namesOf(found.packages)
    .filter((name) => !names.includes(name))
    .toSorted();
  if (targets.length === 0) return unchanged(allCurrent(current));

  const upToDate = (verb: string, spelled: string[]): string | false =>
    current.length > MAX_LISTED
      ? `${current.length} packages ${verb} already up-to-date`
      : spelled.length > 0 && `The following packages ${verb} already up-to-date: ${spelled.join(", ")}`;
  return {
    actions: [await installing(targets, found, policy, host)],
    preview: () => ({
      result: null,
      changes: expected(targets, found),
      comment: sentences([
        `The following packages would be installed/upgraded: ${names.join(", ")}`,
        upToDate(
          "are",
          current.map((name) => `${name} (${inventory.get(name) ?? ""})`),
        ),
      ]),
    }),
    async conclude(replies, later) {
      const after = await later.read(manager.inventory);
      const failed = [
        ...namesOf(targets.filter(({ name, version = "" }) => !after.get(name)?.split(",").includes(version))),
        ...current.filter((name) => inventory.has(name) && !after.has(name)),
      ];
      const done = names.filter((name) => !failed.includes(name)).join(", ");
      const parts = [
        failed.length > 0 && `The following packages failed to update: ${failed.toSorted().join(", ")}`,
        done && `The following packages were successfully installed/upgraded: ${done}`,
        upToDate(
          "were",
          current.filter((name) => !failed.includes(name)),
        ),
      ];
      const report = {
        result: failed.length === 0,
        comment: sentences(parts, " "),
        changes: changesBetween(inventory, after),
      };
      return withReplies(withDisplaced(report, found.states, inventory, after), replies, "installing");
    },
  };
}

function allCurrent(names: readonly string[]): string {
  if (names.length > MAX_LISTED) return `All ${names.length} packages are up-to-date.`;
  return names.length > 1
    ? `All packages are up-to-date (${names.join(", ")}).`
    : `Package ${names[0]} is already up-to-date`;
}

export const uptodate = defineState("pkg.uptodate", {
  summary: "Keeps the installed packages at their newest versions.",
  args: z.object({
    ...installArguments.omit({ update_holds: true }).shape,
    env: packageArguments.shape.env,
    refresh: flag.default(false).describe("Update the index first."),
    pkgs: oneOrMany(text).optional().describe("The packages to upgrade. All when omitted."),
    dist_upgrade: truthy.default(false).describe("apt: add and remove packages where an upgrade needs it."),
  }),
  unsupported: [...UNSUPPORTED, "allow_downgrades", "minimal", "obsoletes"],
  async probe(args, host) {
    const found = await survey(
      (args.pkgs ?? []).map((name) => ({ name })),
      host,
    );
    return { ...found, refresh: refreshing(args, found.manager, await host.turn()) };
  },
  plan: (args, found) => afterPreparing(found.refresh, (host) => planUpgrade(args, found, host)),
});

async function planUpgrade(policy: Policy & { pkgs?: string[] }, found: Survey, host: FactReader): Promise<Plan> {
  const { manager, inventory, packages } = found;
  const targets = [...(await host.read(manager.upgrades(policy)))]
    .filter(([name]) => !policy.pkgs || namesOf(packages).includes(name))
    .map(([name, version]): PackageTarget => ({ name, version, choice: "latest", change: "install" }));
  if (targets.length === 0) return unchanged("System is already up-to-date");
  return {
    actions: [withEnvironment(policy.pkgs ? manager.install(targets, policy) : manager.upgrade(policy), policy)],
    preview: () => ({ result: null, comment: "System update will be performed", changes: expected(targets, found) }),
    async conclude(replies, later) {
      const changes = changesBetween(inventory, await later.read(manager.inventory));
      const failed = policy.pkgs
        ? namesOf(targets)
            .filter((name) => !changes.has(name))
            .join(", ")
        : "";
      const comment = failed ? `The following package(s) failed to update: ${failed}` : "Upgrade ran successfully";
      return withReplies({ result: !failed, comment, changes }, replies, "upgrading");
    },
  };
}
