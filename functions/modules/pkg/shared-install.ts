import { intersection, isEqual, partition, takeWhile, uniqBy } from "es-toolkit";
import {
  type Action,
  type CommandResult,
  type FactReader,
  type Plan,
  type Report,
  reporting,
  sh,
  type StateContext,
} from "../api.ts";
import { stopIn } from "./dpkg-in-turn.ts";
import { type Decision, type Found, reportHoldsAlone, reportInstall } from "./installed-report.ts";
import type { Arrival, Inventory, PackageTarget } from "./manager.ts";
import { namesOf } from "./packages.ts";
import { withReplies } from "./reports.ts";
import { installing, type Policy, targetFor, type Wanted } from "./targets.ts";

type Adjacent = ReturnType<StateContext["adjacent"]>[number];

/** A later `pkg.installed` that may share a transaction. */
export interface Sharer {
  state: Adjacent;
  packages: Wanted[];
}

/** One state's part of a transaction. The state that leads it has no `state`. */
interface Part extends Pick<Sharer, "packages"> {
  state?: Adjacent;
  targets: PackageTarget[];
}

/** `share` has the packages that the state would have brought alone, with their dependencies. */
type SharedPart = Part & { share: readonly string[] };

/** A transaction that has run, and the replies of the parts that failed in it or were then installed singly. */
interface Progress {
  common: Found & Pick<Decision, "args">;
  parts: readonly SharedPart[];
  shared: CommandResult;
  retries: ReadonlyMap<Part, CommandResult>;
}

/**
 * Plans one transaction for a state and its sharers, if each can be given the result that it would have had alone. A
 * state whose packages have not arrived afterwards has them installed singly, and so gets its own error.
 */
export async function sharedInstall(
  args: Policy,
  found: Found,
  sharers: readonly Sharer[],
  host: FactReader,
): Promise<Plan | undefined> {
  const { manager, inventory } = found;
  if (!manager.arrivals || sharers.length === 0) return undefined;
  const offered = await Promise.all(
    [{ packages: found.packages }, ...sharers].map(async (part): Promise<Part> => {
      const choices = await Promise.all(part.packages.map((wanted) => targetFor(wanted, found, args, host)));
      return { ...part, targets: choices.filter((target) => target !== undefined) };
    }),
  );
  const parts = takeWhile(offered, ({ targets }) =>
    targets.every(({ name, version }) => version && !inventory.has(name)),
  );
  const all = parts.flatMap(({ targets }) => targets);
  const targets = uniqBy(all, ({ name }) => name);
  const agree = uniqBy(all, ({ name, version }) => `${name} ${version}`).length === targets.length;
  if (!agree || !parts[0]?.targets.length || parts[0].targets.length === targets.length) return undefined;
  const arrivals = await host.read(manager.arrivals(targets, args));
  const shares =
    arrivals &&
    sharesOf(
      parts.map((part) => namesOf(part.targets)),
      arrivals,
      inventory,
    );
  if (!shares) return undefined;
  // A package that an earlier state brings along is not named, or apt would note that it was installed by hand.
  const own = new Set(parts.flatMap((part, index) => intersection(namesOf(part.targets), shares[index]!)));
  const [named, unnamed] = partition(targets, ({ name }) => own.has(name));
  if (unnamed.some(({ choice }) => choice === "exact")) return undefined;
  if (unnamed.length > 0 && !isEqual(await host.read(manager.arrivals(named, args)), arrivals)) return undefined;

  for (const { state } of parts) state?.share();
  const common = { ...found, args };
  const brought = parts.map((part, index) => ({ ...part, share: shares[index]! }));
  return attempting(await installing(named, found, { ...args, shares }, host), (shared, now) => {
    const stop = stopIn(shares, shared.stdout);
    if (!stop) return finishing({ common, parts: brought, shared, retries: new Map() }, now);
    // The states after a stop get no report, so they are planned afresh at their turn.
    const reached = brought.slice(0, stop.index + 1);
    const retries = new Map(stop.hasFailed ? [[reached.at(-1)!, shared]] : []);
    return finishing({ common, parts: reached, shared: { ...shared, code: 0 }, retries }, now);
  });
}

const FAILED = "The installation failed with exit code";

/** Runs an action, and goes on to another plan even if it fails. */
function attempting({ run, stdin }: Action, then: (reply: CommandResult, host: FactReader) => Promise<Plan>): Plan {
  const unreached = (): Report => ({ result: false, comment: "" });
  return {
    actions: [
      {
        run: sh`(${run}
) || printf '\n%s %s\n' ${FAILED} $?`,
        stdin,
      },
    ],
    preview: unreached,
    conclude: (replies) => withReplies(unreached(), replies, "installing"),
    next([reply], host) {
      const code = new RegExp(`^${FAILED} (\\d+)$`, "m").exec(reply!.stdout.toString())?.[1];
      return then({ ...reply!, code: Number(code ?? 0) }, host);
    },
  };
}

/**
 * Installs singly what the transaction left out. The states are judged again after each such step, because it also
 * configures what was unpacked for the others.
 */
async function finishing(progress: Progress, host: FactReader): Promise<Plan> {
  const { common, parts, retries } = progress;
  const inventory = await host.read(common.manager.inventory);
  const missingOf = (part: Part): PackageTarget[] => part.targets.filter(({ name }) => !inventory.has(name));
  const unfinished = parts.filter((part) => !retries.has(part) && missingOf(part).length > 0);
  const reports = await reportsOf(progress, inventory, host);
  for (const [index, part] of parts.entries()) if (!unfinished.includes(part)) part.state?.settle(reports[index]!);
  const [next] = unfinished;
  if (!next) return reporting(reports[0]!);
  return attempting(await installing(missingOf(next), common, common.args, host), (reply, now) =>
    finishing({ ...progress, retries: new Map(retries).set(next, reply) }, now),
  );
}

/** Makes each state's report, from the packages as they would have been before and after it. */
async function reportsOf(
  { common, parts, shared, retries }: Progress,
  final: Inventory,
  host: FactReader,
): Promise<Report[]> {
  const isWhole = ({ share }: SharedPart): boolean => share.every((name) => final.has(name));
  // If every package has arrived, the failure came from a trigger, a hook or an older package, and may be any state's.
  const isUnexplained = retries.size === 0 && parts.every(isWhole);
  const reports: Report[] = [];
  let inventory = common.inventory;
  for (const [index, part] of parts.entries()) {
    const later = new Set(parts.slice(index + 1).flatMap(({ share }) => share));
    const after = new Map([...final].filter(([name]) => !later.has(name)));
    const targets = part.targets.filter(({ name }) => !inventory.has(name));
    const decision = { ...common, packages: part.packages, inventory, targets, holdSteps: [] };
    const report = targets.length > 0 ? await reportInstall(decision, after, host) : reportHoldsAlone(decision, true);
    const bearsShared = targets.length > 0 && (isUnexplained || !isWhole(part));
    // The leader reports any wait for the lock, whoever bears a failure.
    const unblamed = index === 0 ? [{ ...shared, code: 0 }] : [];
    const reply = retries.get(part) ?? (bearsShared && shared.code !== 0 ? shared : undefined);
    reports.push(withReplies(report, reply ? [reply] : unblamed, "installing"));
    inventory = after;
  }
  return reports;
}

/**
 * Tells which of the packages of one transaction each state would have brought, had the states run in turn. `wanted` has
 * the names that each state asks for. Gives nothing if they might then have brought others, as when a later state's
 * package meets a need for which an earlier one alone would have chosen something else.
 */
export function sharesOf(
  wanted: readonly (readonly string[])[],
  arrivals: readonly Arrival[],
  inventory: Inventory,
): string[][] | undefined {
  const byName = new Map(arrivals.map((arrival) => [arrival.name, arrival]));
  const offering = (name: string): string[] =>
    arrivals.flatMap((arrival) => (arrival.name === name || arrival.provides.includes(name) ? arrival.name : []));
  const brought = new Set<string>();
  const shares: string[][] = [];
  for (const names of wanted) {
    const share = names.filter((name) => !brought.has(name));
    for (const name of share) brought.add(name);
    for (const name of share) {
      const needs = byName.get(name)?.needs;
      if (!needs) return undefined;
      for (const { choices, mayBeMet } of needs) {
        const meeting = new Set(choices.flatMap(offering));
        const isMet = choices.some((choice) => inventory.has(choice)) || [...meeting].some((met) => brought.has(met));
        if (isMet || meeting.size === 0) continue;
        if (mayBeMet || meeting.size > 1 || !meeting.has(choices[0]!)) return undefined;
        share.push(choices[0]!);
        brought.add(choices[0]!);
      }
    }
    shares.push(share);
  }
  return brought.size === byName.size ? shares : undefined;
}
