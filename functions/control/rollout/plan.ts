import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import { assignedGrainsOf } from "../../hosts/kept-values.ts";
import type { Services } from "../../hosts/services.ts";
import { flagOption } from "../../language/sls/options.ts";
import { mentions } from "../../language/sls/tree.ts";
import { dictFromStored } from "../../language/values/stored-json.ts";
import { EMPTY_TREE, type FileTree } from "../../ports/file-tree.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { GitCommit } from "../../ports/records/project.ts";
import type { Checkout } from "../../project/checkout.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import { CURRENT_REVISION } from "../../project/revision/revisions.ts";
import { rosterOf } from "../../project/revision/stored-roster.ts";
import { STAND_IN } from "../check/check-project.ts";
import { type KnownHost, sessionWithoutHost } from "../check/hosts.ts";
import { compareRevisions, type FileChange } from "./compare.ts";
import { judgeOrder } from "./order.ts";
import { renderHost, type Rendering } from "./render-host.ts";
import { compareRosters, type RosterChanges } from "./roster.ts";

type FileKind = FileChange["change"] | "mode changed";

/** What a push would change. It holds only names, so that it can be shown in the log of a pipeline. */
export interface PushPlan {
  /** The current revision, with which the folder was compared. */
  against?: string;
  commit?: GitCommit;
  /** The refs of git remotes that have moved. */
  remotes?: Record<string, string>;
  files: Record<"states" | "pillar" | "sources" | "reactors", Record<string, FileKind>>;
  settings: string[];
  roster: RosterChanges;
  affected: Affected;
  /** What could not be told, in sentences. */
  doubts: string[];
  /** Why the push needs `--force`, if it does. */
  refusals: Diagnostic[];
}

/** The IDs of hosts that are in the project both before and after the push. */
interface Affected {
  states: string[];
  pillar: string[];
  /** These showed no change of states, but could not be rendered whole, or run modules that change. */
  unknown: string[];
  /** These were rendered with assumed grains, as they have never been reached. */
  assumed: string[];
}

/** A project as it is, or as a push would leave it. */
export interface ProjectView {
  revision: ProjectRevision;
  hosts: readonly HostRecord[];
}

const DROPS_PILLAR: Diagnostic = {
  code: "pillar-dropped",
  cause: "This push would drop the whole pillar: the current revision has pillar, and this folder gives none.",
  fix: "Check that pillar/ and its top.sls are here, or set pillar_roots. To drop it all the same, add --force.",
};

/** Compares what a push would leave with what is there. It writes nothing and reaches no host. */
export async function planPush(
  next: ProjectView,
  hosts: readonly HostRecord[],
  checkout: Checkout,
  services: Services,
): Promise<PushPlan> {
  const { doubts, refusals } = await judgeOrder(checkout, next.revision.id, services);
  const current = await openCurrent(doubts, services);
  const nothing = {
    ...next.revision,
    states: EMPTY_TREE,
    pillar: EMPTY_TREE,
    sources: EMPTY_TREE,
    reactors: [],
    commits: [],
  };
  const old = { revision: current ?? nothing, hosts };
  const ids = new Set(hosts.map(({ id }) => id));
  const kept = next.hosts.map(({ id }) => id).filter((id) => ids.has(id));
  const shown = { showsStates: false, showsPillar: false, hosts: kept };
  const {
    remotes,
    states,
    pillar,
    sources,
    reactors,
    settings = [],
  } = await compareRevisions(old.revision, next.revision, shown);
  const roster = compareRosters(rosterOf(hosts), rosterOf(next.hosts));

  const touchesPillar = pillar !== undefined || sources !== undefined || remotes !== undefined || settings.length > 0;
  // Through the mine, a host's states may depend on which other hosts there are.
  const touchesMine =
    Object.values(roster).some((changed) => changed.length > 0) && (await mentions(next.revision.states, "mine"));
  const touched = new Set(touchesPillar || states || touchesMine ? kept : roster.changed);
  const rendered = current ? await renderBoth(old, next, touched, services) : [];
  if (touchesPillar && current && (await dropsPillar(old, next, rendered, services))) refusals.push(DROPS_PILLAR);
  const changesModules = Object.keys(states ?? {}).some((path) => /^([^/]+:)?_(modules|states|grains)\//.test(path));
  return {
    against: current?.id,
    commit: checkout.commit,
    remotes,
    files: { states: kindsOf(states), pillar: kindsOf(pillar), sources: kindsOf(sources), reactors: kindsOf(reactors) },
    settings,
    roster,
    affected: affectedAmong(rendered, changesModules),
    doubts,
    refusals,
  };
}

const kindsOf = (changes: Record<string, FileChange> = {}): Record<string, FileKind> =>
  Object.fromEntries(
    Object.entries(changes).map(([path, { change, diff }]) => [path, diff === undefined ? "mode changed" : change]),
  );

/** A push is the cure for a current revision that does not open, so that must not stop one. */
async function openCurrent(doubts: string[], { store, revisions }: Services): Promise<ProjectRevision | undefined> {
  if (!(await store.get(CURRENT_REVISION))) return undefined;
  return revisions.current().catch((error: unknown) => {
    if (!(error instanceof DiagnosticError)) throw error;
    doubts.push(`Cannot compare with the current revision. ${error.diagnostics[0]!.cause}`);
    return undefined;
  });
}

interface Rendered {
  host: HostRecord;
  before: Rendering;
  after: Rendering;
}

async function renderBoth(
  old: ProjectView,
  next: ProjectView,
  ids: ReadonlySet<string>,
  services: Services,
): Promise<Rendered[]> {
  const now = services.clock.now();
  const earlier = new Map(old.hosts.map((host) => [host.id, host]));
  const rendered: Rendered[] = [];
  for (const host of next.hosts.filter(({ id, status }) => ids.has(id) && status === "ready")) {
    // Both sides get the same detected grains, so that only the push makes a difference.
    const was = { ...earlier.get(host.id)!, grains: host.grains };
    const before = await render(await knownHostOf(was, services), old, now, services);
    rendered.push({ host, before, after: await render(await knownHostOf(host, services), next, now, services) });
  }
  return rendered;
}

function render(host: KnownHost, { revision }: ProjectView, now: Date, { secrets }: Services): Promise<Rendering> {
  return renderHost(sessionWithoutHost({ ...host, options: revision.optionsFor(host.id) }, revision, secrets), now);
}

async function knownHostOf(host: HostRecord, { secretCache }: Services): Promise<KnownHost> {
  return {
    id: host.id,
    grains: host.grains === undefined ? undefined : dictFromStored(host.grains),
    assignedGrains: await assignedGrainsOf(host, () => secretCache.vault()),
    assignedPillar: host.sealedPillar && dictFromStored((await secretCache.vault()).open(host.sealedPillar)),
  };
}

function affectedAmong(rendered: readonly Rendered[], changesModules: boolean): Affected {
  const idsWhere = (test: (one: Rendered) => boolean): string[] =>
    rendered
      .filter(test)
      .map(({ host }) => host.id)
      .toSorted();
  return {
    states: idsWhere(({ before, after }) => before.states !== after.states),
    pillar: idsWhere(({ before, after }) => before.pillar !== after.pillar),
    unknown: idsWhere(
      ({ before, after }) => before.states === after.states && (changesModules || !before.isWhole || !after.isWhole),
    ),
    assumed: idsWhere(({ host }) => host.grains === undefined),
  };
}

/** The pillar is dropped if its files go, and also if they stay but reach no host, as when `top.sls` is missing. */
async function dropsPillar(
  old: ProjectView,
  next: ProjectView,
  rendered: readonly Rendered[],
  services: Services,
): Promise<boolean> {
  // The files may have moved to a git remote, or to the folder of another source.
  const loses = (name: RegExp): boolean =>
    hasFile(old.revision.pillar, name) &&
    ![next.revision.pillar, next.revision.sources].some((tree) => hasFile(tree, name));
  if (loses(/\.sls$/)) return true;
  // A source gives pillar without a top file, so what follows would not notice that one has gone.
  if (loses(/^top\.sls$/) && flagOption(next.revision.options, "ext_pillar")) return true;
  const standIn = (view: ProjectView): Promise<Rendering> =>
    render({ id: STAND_IN }, view, services.clock.now(), services);
  const pairs = rendered.length > 0 ? rendered : [{ before: await standIn(old), after: await standIn(next) }];
  // A pillar that does not render fails the runs that need it, and so blanks nothing.
  const isEmpty = ({ pillar, hasPillar }: Rendering): boolean => pillar !== undefined && !hasPillar;
  const hadPillar = loses(/^top\.sls$/) || pairs.some(({ before }) => before.hasPillar);
  return hadPillar && pairs.every(({ after }) => isEmpty(after));
}

function hasFile(tree: FileTree, name: RegExp): boolean {
  return tree.environments.some((environment) =>
    tree.paths(environment).some((path) => name.test(path) && tree.file(environment, path)!.size > 0),
  );
}
