import { isDeepStrictEqual } from "node:util";
import { omit } from "es-toolkit";
import {
  anyValue,
  defineState,
  DiagnosticError,
  type FactReader,
  isTruthy,
  type Plan,
  type Prober,
  refusedAtApply,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { fetchToHost } from "./fetch.ts";
import { holdsOf, isPending, settingHolds, stepsFor } from "./holds.ts";
import { type Found, preview, reportHoldsAlone, reportInstall } from "./installed-report.ts";
import {
  entriesWith,
  installArguments,
  namesOf,
  packageArguments,
  packagesOf,
  survey,
  UNSUPPORTED,
} from "./packages.ts";
import { afterPreparing, refreshing, sentences, withReplies } from "./reports.ts";
import { type Sharer, sharedInstall } from "./shared-install.ts";
import { installing, isSettled, obstacleTo, targetFor } from "./targets.ts";
import { verified, verifyArguments, withAltered, withRepairs } from "./verify.ts";

export const installedArguments = z.object({
  ...packageArguments.shape,
  ...installArguments.shape,
  sources: entriesWith("source")
    .pipe(z.array(z.object({ name: text, source: text })))
    .optional()
    .describe('Package files, each as "name: source": a salt:// path, a URL, or a path on the host.'),
  hold: anyValue.default(null).describe("True holds the packages at their versions, and False releases them."),
  allow_updates: truthy.default(false).describe("Accept a version newer than the one asked for."),
  reinstall: truthy.default(false).describe("Install the packages again, on every run."),
  only_upgrade: truthy.default(false).describe("apt: install nothing that is not there already."),
  skip_suggestions: anyValue.optional().describe("Accepted. Names are never suggested."),
  resolve_capabilities: anyValue.optional().describe("Accepted. A virtual package is always resolved."),
  ...verifyArguments.shape,
});
type Arguments = z.output<typeof installedArguments>;

async function probe(args: Arguments, host: Prober): Promise<Found & { sharers?: Sharer[] }> {
  if (args.sources?.length) return probeSources(args, host);
  const found = await verified(
    await survey(args.sources && !args.pkgs ? [] : packagesOf(args), host, args),
    args,
    host,
  );
  if (args.hold !== null && found.manager.holds) await host.read(found.manager.holds.held);
  if (found.packages.every((wanted) => isSettled(wanted, found, args))) return { ...found, preparations: [] };
  const turn = await host.turn();
  return {
    ...found,
    preparations: refreshing(args, found.manager, turn),
    states: turn.states,
    sharers: await sharersOf(args, host),
  };
}

/** Lists the states right after this one that differ from it only in their packages. */
async function sharersOf(args: Arguments, host: Prober): Promise<Sharer[]> {
  if (args.hold !== null || args.reinstall || args.pkg_verify || args.only_upgrade || isTruthy(args.refresh)) return [];
  const optionsOf = (given: Arguments): object => omit(given, ["name", "version", "pkgs"]);
  const sharers: Sharer[] = [];
  for (const state of (await host.turn()).adjacent()) {
    const theirs = state.args as Arguments;
    if (!isDeepStrictEqual(optionsOf(theirs), optionsOf(args))) break;
    // A bad name is met again, and reported, at the state's own turn.
    const found = await survey(packagesOf(theirs), host, theirs).catch(() => undefined);
    if (!found?.packages.length) break;
    sharers.push({ state, packages: found.packages });
  }
  return sharers;
}

async function probeSources(args: Arguments, host: Prober): Promise<Found> {
  if (args.pkgs?.length)
    throw new DiagnosticError({ code: "bad-package", cause: 'Only one of "pkgs" and "sources" is permitted.' });
  const found = await survey(args.sources ?? [], host, args);
  const fetched = await Promise.all(
    found.packages.map(async ({ name, source }) => ({
      name,
      ...(await fetchToHost(source, found.manager.fileExtension, host)),
    })),
  );
  const files = fetched.map(({ name, file }) => ({ name, file }));
  const { packages } = await verified({ ...found, packages: files }, args, host);
  // The index is refreshed for package files too, because their dependencies come from it.
  const isAnyMissing = packages.some(({ name }) => !found.inventory.has(name));
  const refresh = isAnyMissing ? refreshing(args, found.manager, await host.turn()) : [];
  const preparations = [...fetched.flatMap(({ actions }) => actions), ...refresh];
  return { ...found, packages, preparations, states: isAnyMissing ? (await host.turn()).states : undefined };
}

export const installed = defineState("pkg.installed", {
  summary: "Keeps packages installed.",
  args: installedArguments,
  unsupported: UNSUPPORTED,
  onWatch: "itself",
  looksAgain: true,
  probe,
  plan(args, found) {
    if (found.packages.length === 0) return unchanged("No packages to install provided");
    return afterPreparing(
      found.preparations,
      async (host) => (await sharedInstall(args, found, found.sharers ?? [], host)) ?? decide(args, found, host),
    );
  },
});

async function decide(args: Arguments, found: Found, host: FactReader): Promise<Plan> {
  const { manager, packages } = found;
  const choices = await Promise.all(packages.map((wanted) => targetFor(wanted, found, args, host)));
  const targets = choices.filter((target) => target !== undefined);
  const obstacles = packages.map((wanted, index) => choices[index] && obstacleTo(choices[index], wanted));
  const hold = isTruthy(args.hold);
  const holds = hold ? holdsOf(manager) : args.hold === null ? undefined : manager.holds;
  const holdSteps = holds ? stepsFor(namesOf(packages), hold, await host.read(holds.held)) : [];
  const decision = { ...found, args, targets, holdSteps };

  const actions = targets.length > 0 ? [await installing(targets, found, args, host)] : [];
  if (holds && holdSteps.some(isPending)) actions.push({ run: settingHolds(holdSteps, holds) });
  return refusedAtApply(sentences(obstacles, " "), {
    actions,
    preview: () => (targets.length > 0 ? withAltered(preview(decision), packages) : reportHoldsAlone(decision, false)),
    async conclude(replies, after) {
      const isHeld = replies.every(({ code }) => code === 0);
      const done = isHeld ? decision : { ...decision, holdSteps: [] };
      const report =
        targets.length > 0
          ? await reportInstall(done, await after.read(manager.inventory), after)
          : reportHoldsAlone(done, true);
      return withReplies(await withRepairs(report, packages, args, after), replies, "installing");
    },
  });
}
