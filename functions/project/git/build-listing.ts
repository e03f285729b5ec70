import { union } from "es-toolkit";
import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import {
  type PillarRemote,
  pillarSourceName,
  type Placement,
  type RefType,
  type Remote,
  type StateRemote,
} from "../../language/sls/settings/git-remotes.ts";
import { environmentsFrom, isExposed, mayBeCommit, refsToTry } from "./environments.ts";
import { emptyFolder, type FolderTable } from "./folders.ts";
import type { GitLayer, GitListing } from "./listing.ts";
import type { Commit, GitObjects } from "./objects.ts";

/** A remote, with what its last fetch found. */
export interface Opened<Kind extends Remote> {
  remote: Kind;
  objects: GitObjects;
  /** The ID of each branch and tag, by its name. */
  refs: Record<"branch" | "tag", ReadonlyMap<string, string>>;
}

interface Resolved {
  ref: string;
  commit: Commit;
}

/** Resolves lists of refs to the first of each that exists, and reads their trees. */
async function resolve(
  { objects, refs }: Opened<Remote>,
  types: readonly RefType[],
  choices: readonly (readonly string[])[],
): Promise<(Resolved | undefined)[]> {
  const idsOf = (ref: string): string[] =>
    types.flatMap((type) => (type === "sha" ? (mayBeCommit(ref) ? ref : []) : (refs[type].get(ref) ?? [])));
  const commits = await objects.commits(choices.flat().flatMap(idsOf));
  const found = choices.map((names) =>
    names
      .flatMap((ref) => idsOf(ref).flatMap((id) => (commits.has(id) ? { ref, commit: commits.get(id)! } : [])))
      .at(0),
  );
  await objects.loadTrees(found.flatMap((it) => it?.commit.tree ?? []));
  return found;
}

function placed(
  { label }: Remote,
  { ref, commit }: Resolved,
  { root, mountpoint }: Placement,
  folder: number,
): GitLayer {
  return { remote: label, ref, commit: commit.id, root, mountpoint, folder };
}

function layerOf(
  { remote, objects }: Opened<Remote>,
  found: Resolved,
  placement: Placement,
  table: FolderTable,
  followsFolders: boolean,
): GitLayer | undefined {
  const folder = table.add({ objects, tree: found.commit.tree, followsFolders }, placement.root);
  return folder === undefined ? undefined : placed(remote, found, placement, folder);
}

/** Lays out the state environments. `ofRoots` are those that `file_roots` has. */
export async function listStates(
  opened: readonly Opened<StateRemote>[],
  ofRoots: readonly string[],
  table: FolderTable,
): Promise<Pick<GitListing, "states" | "fallbacks"> & { warnings: Diagnostic[] }> {
  const made = new Set(
    opened.flatMap(({ remote, refs }) => {
      const names = remote.refTypes.flatMap((type) => (type === "sha" ? [] : [...refs[type].keys()]));
      return environmentsFrom(remote, names);
    }),
  );
  const names = union(["base", ...ofRoots], [...made].toSorted());
  const states = new Map(names.map((name) => [name, [] as GitLayer[]]));
  const [fallbacks, warnings] = [[] as GitListing["fallbacks"], [] as Diagnostic[]];
  const unresolved: [StateRemote, string][] = [];
  for (const one of opened) {
    const { remote } = one;
    const { whitelist, blacklist, fallback } = remote;
    const served = names.filter((name) => isExposed(name, remote) && (made.has(name) || fallback !== undefined));
    const choices = [fallback === undefined ? [] : refsToTry(remote), ...served.map((name) => refsToTry(remote, name))];
    const [other, ...found] = await resolve(one, remote.refTypes, choices);
    for (const [index, name] of served.entries()) {
      const placement = { ...remote, ...remote.environments.get(name) };
      const layer = found[index] && layerOf(one, found[index], placement, table, false);
      if (!found[index]) unresolved.push([remote, name]);
      if (layer) states.get(name)!.push(layer);
      else if (name === "base" || remote.environments.get(name)?.ref !== undefined)
        warnings.push(addsNothing(remote, name, found[index], placement));
    }
    if (!served.includes("base") && isExposed("base", remote)) warnings.push(addsNothing(remote, "base"));
    const layer = other && layerOf(one, other, remote, table, false);
    if (layer) fallbacks.push({ ...layer, whitelist, blacklist });
  }
  for (const [remote, name] of unresolved) requirePinned(remote, name, states.get(name)!);
  return { states: [...states], fallbacks, warnings };
}

/** If a force-push has dropped a pinned commit, the other remotes must not stand in for it. */
function requirePinned(remote: StateRemote, environment: string, layers: readonly GitLayer[]): void {
  const [ref = ""] = refsToTry(remote, environment);
  const isPin = ref !== environment && /^[\da-f]{7,}$/i.test(ref) && /\D/.test(ref);
  // A global setting pins every remote to the commit, and only one of them can have it.
  if (!isPin || layers.some((layer) => layer.ref === ref)) return;
  const cause = `No branch or tag of the remote ${remote.label} leads to the commit ${ref}.`;
  throw new DiagnosticError({ code: "missing-ref", at: remote.at, cause, fix: "Pin a commit that this remote has." });
}

function addsNothing(remote: StateRemote, environment: string, found?: Resolved, placement?: Placement): Diagnostic {
  const lack = found
    ? `folder "${placement!.root}" in ${found.ref}`
    : `branch, tag or commit "${refsToTry(remote, environment)[0]}"`;
  return {
    code: "missing-ref",
    at: remote.at,
    cause: `The remote ${remote.label} has no ${lack}, so it adds nothing to the environment "${environment}".`,
    fix: found
      ? "Correct its root."
      : environment === "base"
        ? 'Name the right one, as in "gitfs_base: main".'
        : undefined,
  };
}

/** Lays out one pillar remote. With `__env__`, a run may ask for any branch or tag, so all are kept. */
export async function listPillar(one: Opened<PillarRemote>, table: FolderTable): Promise<GitListing["sources"]> {
  const { remote, refs } = one;
  const fixed = remote.branch === "__env__" ? remote.allSaltenvs : remote.branch;
  const usual = fixed ?? remote.base;
  const fallback = remote.fallback === undefined ? [] : [remote.fallback];
  const others = fixed === undefined ? union([...refs.branch.keys()], [...refs.tag.keys()]).toSorted() : [];
  const [first, ...rest] = await resolve(
    one,
    ["branch", "tag"],
    [[usual, ...fallback], ...others.map((name) => [name])],
  );
  if (fixed !== undefined && !(first && layerOf(one, first, remote, table, true))) {
    const lack = first ? `folder "${remote.root}" in ${first.ref}` : `branch or tag "${usual}"`;
    const cause = `The pillar remote ${remote.label} has no ${lack}.`;
    throw new DiagnosticError({ code: "missing-ref", at: remote.at, cause, fix: "Correct it in ext_pillar." });
  }
  return [first, ...rest]
    .filter((it) => it !== undefined)
    .map((found) => {
      // A branch that lacks the root is kept as an empty one, so that a run does not take the fallback for it.
      const layer =
        layerOf(one, found, remote, table, true) ?? placed(remote, found, remote, table.indexOf(emptyFolder()));
      return [pillarSourceName(remote, found.ref), { ...layer, isChosenByEnvironment: found.ref !== first?.ref }];
    });
}
