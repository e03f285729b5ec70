import {
  allOf,
  amended,
  type Command,
  defineState,
  DiagnosticError,
  Dict,
  type Plan,
  reporting,
  sh,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import type { Holds, PackageManager } from "./manager.ts";
import {
  installedVersions,
  LATEST,
  namesOf,
  type Package,
  packageArguments,
  type PackageHost,
  packagesOf,
  survey,
} from "./packages.ts";
import { withReplies } from "./reports.ts";

export function holdsOf({ holds }: PackageManager): Holds {
  if (holds) return holds;
  const cause = "This host's package manager cannot hold packages.";
  throw new DiagnosticError({ code: "no-holds", cause, fix: "Ask for an exact version instead." });
}

/** One package's hold, as it is wanted and as it is. */
export interface HoldStep {
  name: string;
  hold: boolean;
  isHeld: boolean;
}

export function stepsFor(names: readonly string[], hold: boolean, held: ReadonlySet<string>): HoldStep[] {
  return names.map((name) => ({ name, hold, isHeld: held.has(name) }));
}

export const isPending = ({ hold, isHeld }: HoldStep): boolean => hold !== isHeld;

export function settingHolds(steps: readonly HoldStep[], holds: Holds): Command {
  const pending = steps.filter(isPending);
  const toHold = namesOf(pending.filter(({ hold }) => hold));
  const toRelease = namesOf(pending.filter(({ hold }) => !hold));
  return allOf([
    ...(toHold.length > 0 ? [holds.hold(toHold)] : []),
    ...(toRelease.length > 0 ? [holds.unhold(toRelease)] : []),
  ]);
}

/** Lifts holds for the length of a command, whether or not it succeeds. */
export function despiteHolds(command: Command, names: readonly string[], holds: Holds): Command {
  if (names.length === 0) return command;
  return sh`${allOf([holds.unhold(names), command])}; code=$?; ${holds.hold(names)} && exit $code`;
}

export function holdComment(step: HoldStep, isDone: boolean): string {
  const set = step.hold ? "set to be held" : "set not to be held";
  if (!isPending(step)) return `Package ${step.name} is already ${set}.`;
  return `Package ${step.name} is ${isDone ? `${step.hold ? "now" : "no longer"} being held` : set}.`;
}

export function holdChange(step: HoldStep, { released }: Holds): { old: string; new: string } {
  return step.hold ? { old: released, new: "hold" } : { old: "hold", new: released };
}

/** Builds what Salt's pkg.hold and pkg.unhold return. */
export function holdResults(steps: readonly HoldStep[], holds: Holds): Dict {
  return new Dict(
    steps.map((step) => {
      const changes = Dict.of(isPending(step) ? holdChange(step, holds) : {});
      return [step.name, Dict.of({ name: step.name, changes, result: true, comment: holdComment(step, true) })];
    }),
  );
}

export interface HoldSurvey {
  holds: Holds;
  held: ReadonlySet<string>;
  names: string[];
  /** The packages that are installed at another version than the one that was named, and that version. */
  otherVersions: ReadonlyMap<string, string>;
}

export async function surveyHolds(named: readonly Package[], host: PackageHost): Promise<HoldSurvey> {
  const { manager, packages, inventory } = await survey(named, host);
  const holds = holdsOf(manager);
  const others = packages
    .filter(
      (one) => one.version !== LATEST && inventory.has(one.name) && !installedVersions(one, inventory, manager)[0],
    )
    .map(({ name }) => [name, inventory.get(name)!] as const);
  return { holds, held: await host.read(holds.held), names: namesOf(packages), otherVersions: new Map(others) };
}

function planHolds(steps: readonly HoldStep[], holds: Holds): Plan {
  const pending = steps.filter(isPending);
  if (pending.length === 0) return unchanged("No changes made");
  const wouldBe = pending.map(
    ({ name, hold }) => `The following package would be ${hold ? "held" : "unheld"}: ${name}`,
  );
  const said = pending.map((step) => (step.hold ? `Package ${step.name} is now being held` : holdComment(step, true)));
  return {
    ...reporting({ result: null, comment: wouldBe.join("\n") }),
    actions: [{ run: settingHolds(pending, holds) }],
    async conclude(replies, host) {
      const now = await host.read(holds.held);
      const done = pending.filter(({ name, hold }) => now.has(name) === hold);
      const failed = namesOf(pending.filter((step) => !done.includes(step))).join(", ");
      const comment = failed ? `The holds of these packages did not change: ${failed}` : said.join("\n");
      return withReplies({ result: !failed, comment, changes: holdResults(done, holds) }, replies, "holding");
    },
  };
}

const holdArguments = packageArguments.pick({ name: true, pkgs: true });
const { version } = packageArguments.shape;

export const held = defineState("pkg.held", {
  summary: "Keeps packages at the versions that they have.",
  args: z.object({
    ...holdArguments.shape,
    version: version.describe("Warn if another version is the one that is held."),
    replace: truthy.default(false).describe("Release every other package."),
  }),
  probe: (args, host) => surveyHolds(packagesOf(args), host),
  plan({ replace }, found) {
    const others = replace ? [...found.held].filter((name) => !found.names.includes(name)) : [];
    const steps = [...stepsFor(found.names, true, found.held), ...stepsFor(others, false, found.held)];
    const warnings = Array.from(
      found.otherVersions,
      ([name, actual]) => `${name} is held at ${actual}. For another version, use pkg.installed with "hold: True".`,
    );
    return amended(planHolds(steps, found.holds), (report) => (warnings.length > 0 ? { ...report, warnings } : report));
  },
});

export const unheld = defineState("pkg.unheld", {
  summary: "Keeps packages free to be upgraded.",
  args: z.object({
    ...holdArguments.shape,
    version: version.describe("Release it only if it has this version."),
    all: truthy.default(false).describe("Release every package."),
  }),
  probe: (args, host) => surveyHolds(args.all ? [] : packagesOf(args), host),
  plan({ all }, found) {
    const names = all ? [...found.held] : found.names.filter((name) => !found.otherVersions.has(name));
    return planHolds(stepsFor(names, false, found.held), found.holds);
  },
});
