import type { HostSession } from "../engine/context.ts";
import { DiagnosticError } from "../errors/diagnostic.ts";
import { compileTarget, type Matcher, type TargetType } from "../language/match/target.ts";
import { flagOption } from "../language/sls/options.ts";
import { str } from "../language/values/repr.ts";
import { Dict, type Value } from "../language/values/value.ts";
import { matchesTarget } from "../modules/loader/call.ts";
import type { HostRecord } from "../ports/records/hosts.ts";
import type { ProjectRevision } from "../project/revision/revision-store.ts";
import { storedSession } from "./host-session.ts";
import { assignedGrainsOf } from "./kept-values.ts";
import { newOutside } from "./outside.ts";
import type { Services } from "./services.ts";

/** A target, as jobs and schedules store it. */
export interface TargetExpression {
  target: string | string[];
  targetType: string;
  delimiter?: string;
  /** If this is set, the target matches nothing while another roster is in use. */
  rosterFile?: string;
}

export function isForRoster(target: Pick<TargetExpression, "rosterFile">, rosterFile: string | undefined): boolean {
  return target.rosterFile === undefined || target.rosterFile === rosterFile;
}

export interface SelectedHosts {
  /** The hosts' IDs, sorted. */
  hosts: string[];
  /**
   * Those of `hosts` that may or may not match: we have yet to see their grains, their own grains would change the
   * answer, or their pillar does not render here.
   */
  unconfirmed: string[];
  /** Hosts that are not among `hosts` only because of grains that were detected over an hour ago. */
  unlikely: string[];
}

/** What a stored host's pillar may read besides the revision. */
export type PillarReach = Pick<HostSession, "outside" | "readMine">;

interface Verdict {
  /** It is `undefined` if the answer depends on grains that are not detected yet. */
  matches: boolean | undefined;
  restsOnDetectedGrains: boolean;
}

/** How long detected grains are enough to leave a host out of a job. */
const GRAINS_LAST_MILLISECONDS = 3_600_000;

/** Matches a target against what the store knows. A host that it cannot judge is kept, never dropped unseen. */
export async function selectHosts(
  target: TargetExpression,
  candidates: readonly HostRecord[],
  revision: ProjectRevision,
  services: Services,
  reach: PillarReach = services.leavesOutsideToRuns ? {} : { outside: newOutside(services) },
): Promise<SelectedHosts> {
  const judge = hostJudge(target, revision, services, reach);
  const selection: SelectedHosts = { hosts: [], unconfirmed: [], unlikely: [] };
  if (!isForRoster(target, services.fleet.rosterFile)) return selection;
  // A VM that was kept after failing its states is there to be looked at, but only by name.
  const usable = candidates.filter(
    ({ status }) => status === "ready" || (status === "failed" && target.targetType === "list"),
  );
  for (const host of usable.toSorted((one, other) => (one.id < other.id ? -1 : 1))) {
    const verdict = await judge(host).catch((error: unknown) => {
      if (!(error instanceof DiagnosticError)) throw error;
    });
    if (verdict?.matches !== false) selection.hosts.push(host.id);
    else if (verdict.restsOnDetectedGrains && hasOldGrains(host, services.clock.now()))
      selection.unlikely.push(host.id);
    if (verdict?.matches === undefined) selection.unconfirmed.push(host.id);
  }
  return selection;
}

function hasOldGrains({ grainsAt }: HostRecord, now: Date): boolean {
  return grainsAt === undefined || Math.abs(+now - +grainsAt) > GRAINS_LAST_MILLISECONDS;
}

/** Makes a test of one host, which gives `undefined` if the answer depends on grains that are not detected yet. */
export function hostMatcher(
  target: TargetExpression,
  revision: ProjectRevision,
  services: Services,
  reach: PillarReach,
): (host: HostRecord) => Promise<boolean | undefined> {
  const judge = hostJudge(target, revision, services, reach);
  return async (host) => (await judge(host)).matches;
}

function hostJudge(
  target: TargetExpression,
  revision: ProjectRevision,
  services: Services,
  reach: PillarReach,
): (host: HostRecord) => Promise<Verdict> {
  const matcher = matcherOf(target, revision);
  return async (host) => {
    const decided = await matchByAssigned(matcher, host, revision, services);
    if (decided !== undefined) return { matches: decided, restsOnDetectedGrains: false };
    if (host.grains === undefined && !matcher.needs.pillar) return { matches: undefined, restsOnDetectedGrains: true };

    // Only rendering a pillar shows which grains it depends on.
    const fixed = await fixedGrains(host, revision, services);
    let restsOnDetectedGrains = false;
    const onGrainRead = (key?: Value): void => void (restsOnDetectedGrains ||= key === undefined || !fixed.has(key));
    const session = await storedSession(host, revision, services);
    const knownGrains = session.knownGrains ?? new Dict();
    const matches = await matchesTarget(matcher, { ...session, ...reach, knownGrains, onGrainRead });
    return { matches: session.knownGrains || !restsOnDetectedGrains ? matches : undefined, restsOnDetectedGrains };
  };
}

/** Matches by a host's ID and assigned grains alone. Gives `undefined` if they do not decide it. */
export async function matchByAssigned(
  matcher: Matcher,
  host: HostRecord,
  revision: ProjectRevision,
  services: Services,
): Promise<boolean | undefined> {
  const grains = matcher.needs.grains ? await fixedGrains(host, revision, services) : new Dict();
  return matcher.decides({ id: host.id, grains });
}

/** Gives the grains that nothing on the host can change. With `grains_deep_merge`, the host may add to a mapping. */
async function fixedGrains(host: HostRecord, revision: ProjectRevision, { secretCache }: Services): Promise<Dict> {
  const merges = flagOption(revision.optionsFor(host.id), "grains_deep_merge");
  const assigned = await assignedGrainsOf(host, () => secretCache.vault());
  return new Dict([...assigned].filter(([, value]) => !(merges && value instanceof Dict))).set("id", host.id);
}

export function matcherOf({ target, targetType, delimiter }: TargetExpression, { options }: ProjectRevision): Matcher {
  return compileTarget(target, targetType as TargetType, { nodegroups: nodegroupsOf(options), delimiter });
}

/** Merges `nodegroups` with `ssh_list_nodegroups`, whose groups are plain lists of IDs with no patterns. */
export function nodegroupsOf(options: Dict): Dict {
  const [lists, expressions] = ["ssh_list_nodegroups", "nodegroups"].map((name) => options.get(name));
  const groups = new Dict(expressions instanceof Dict ? expressions : []);
  for (const [name, ids] of lists instanceof Dict ? lists : [])
    groups.set(
      name,
      `L@${
        [ids]
          .flat()
          .map((id) => str(id))
          .join(",") || ","
      }`,
    );
  return groups;
}
