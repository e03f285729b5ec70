/**
 * The `git` module. `git.latest` is here, and its bare repositories are in `bare.ts`. `cloned.ts`, `detached.ts`,
 * `present.ts` and `config.ts` have the other states, and `functions.ts` the execution functions. They share
 * `arguments.ts`, `checkout.ts`, which inspects a checkout and its remote, `target.ts`, which clears the way for a
 * clone, `submodules.ts`, and `run.ts`, which runs a script of git commands as a user.
 */
import { allOf, type Command, defineState, Dict, named, type Plan, refusal, reporting, sh, unchanged } from "../api.ts";
import { type Arguments, latestArguments } from "./arguments.ts";
import { type Bare, inspectBare, planBare } from "./bare.ts";
import {
  addressOf,
  askingRemote,
  type Checkout,
  type Found,
  type Goal,
  inspect,
  scriptFor,
  unlessProblem,
} from "./checkout.ts";
import { planScript, sentences } from "./run.ts";
import { planSubmodules, updatingSubmodules } from "./submodules.ts";
import { clonePreview, emptying, fetching, occupied, refspecsOf, settingUrl } from "./target.ts";

export const latest = defineState("git.latest", {
  summary: "Keeps a checkout at a revision of a remote repository.",
  args: latestArguments,
  unsupported: ["password"],
  manages: ({ target }) => [{ path: target, coversRoot: true }],
  probe: (given, host): Promise<Found | Bare> =>
    given.bare || given.mirror ? inspectBare(given, host) : inspect(given, askingRemote(given, given.rev), host),
  plan: (given, found) => named(addressOf(given).url, unlessProblem(found.problem, decide(given, found))),
});

function decide(given: Arguments, found: Found | Bare): Plan {
  if ("remoteRefs" in found) return planBare(given, found);
  return found.checkout ? planUpdate(given, found.checkout, found.goal) : planClone(given, found);
}

const short = (commit: string): string => commit.slice(0, 7);

function revisionName({ remote, rev }: Arguments, { kind, commit }: Goal): string {
  if (kind === "commit") return short(commit);
  return `${kind === "head" ? "remote HEAD" : kind === "branch" ? `${remote}/${rev}` : rev} (${short(commit)})`;
}

const finishing = (given: Arguments, goal: Goal, previous?: string): Command[] => [
  ...(goal.kind === "branch"
    ? [sh`! git symbolic-ref -q HEAD >/dev/null || git branch -q --set-upstream-to ${`${given.remote}/${given.rev}`}`]
    : []),
  ...(given.submodules ? [updatingSubmodules(given, previous)] : []),
  sh`git rev-parse HEAD`,
];

function planClone(given: Arguments, { goal, isOccupied }: Found): Plan {
  const { target, branch, depth, rev } = given;
  const { url } = addressOf(given);
  if (isOccupied && !given.force_clone) return occupied(target);
  if (depth && goal?.kind === "commit")
    return refusal("When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository");
  const shallow = depth
    ? ["--depth", String(depth), "--no-single-branch", ...(rev === "HEAD" ? [] : ["--branch", rev])]
    : [];
  const steps = [
    ...(isOccupied ? [emptying(target)] : []),
    sh`git clone -q --origin ${given.remote} ${shallow} -- ${url} ${target} && cd ${target}`,
    ...(goal
      ? [
          branch ? sh`git checkout -q -B ${branch} ${goal.commit}` : sh`git reset -q --hard ${goal.commit}`,
          ...finishing(given, goal),
        ]
      : []),
  ];
  const changes = Dict.of({ "forced clone": isOccupied || undefined, new: `${url} => ${target}` });
  const comment = clonePreview(url, target, isOccupied);
  return planScript(scriptFor(given, allOf(steps)), { comment, changes }, (commit) => ({
    comment: `${url} cloned to ${target}`,
    changes: new Dict([...changes, ...Dict.of({ revision: commit ? Dict.of({ old: null, new: commit }) : undefined })]),
  }));
}

/** Plans an update. It fetches first, since only then can it be known whether local commits would be lost. */
function planUpdate(given: Arguments, checkout: Checkout, goal: Goal | undefined): Plan {
  const { target, remote, branch, depth } = given;
  const { url } = addressOf(given);
  const upToDate = `Repository ${target} is up-to-date`;
  if (!goal)
    return checkout.commit
      ? refusal("Remote repository is empty, cannot update from a non-empty to an empty repository")
      : unchanged(upToDate);
  const isThere = checkout.commit.startsWith(goal.commit) && (branch ?? checkout.branch) === checkout.branch;
  const hasUrl = [url, given.name].includes(checkout.url);
  if (isThere && hasUrl && !(checkout.isDirty && given.force_reset === true)) {
    const comment = checkout.isDirty
      ? `${upToDate}, but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.`
      : upToDate;
    return checkout.hasStaleSubmodules ? planSubmodules(given, comment) : unchanged(comment);
  }
  const base = branch ? `refs/heads/${branch}` : "HEAD";
  // `depth` applies here only with `force_reset`. Cutting the history short again hides that the new commits follow
  // from the old, so every update would have to be forced.
  const shallow = depth && given.force_reset ? ["--depth", String(depth)] : [];
  const refspecs = refspecsOf({ ...given, force_fetch: given.force_fetch || shallow.length > 0 });
  const steps = [
    sh`cd ${target}`,
    ...(hasUrl ? [] : [settingUrl(remote, url, checkout.url)]),
    fetching(remote, refspecs, shallow),
    sh`git rev-parse -q --verify ${`${goal.commit}^{commit}`} >/dev/null || ! echo ${`Fetch did not successfully retrieve rev '${given.rev}'`} >&2`,
    sh`! git rev-parse -q --verify ${base} >/dev/null || git merge-base --is-ancestor ${base} ${goal.commit} || echo diverged`,
    ...(isThere && checkout.hasStaleSubmodules ? [updatingSubmodules(given)] : []),
  ];
  if (!given.update_head && !isThere && (branch ?? checkout.branch) === checkout.branch)
    return planFetchOnly(given, checkout, goal, allOf(steps));
  const changes = Dict.of(
    isThere
      ? { "forced update": checkout.isDirty || undefined }
      : { revision: Dict.of({ old: checkout.commit || null, new: goal.commit }) },
  );
  const comment = sentences([
    `Remote '${remote}' would be fetched`,
    `Repository would be updated from ${short(checkout.commit)} to ${short(goal.commit)}`,
  ]);
  return {
    ...planScript(scriptFor(given, allOf(steps)), { comment, changes }, () => ({ comment })),
    next: ([reply]) =>
      isThere && !(checkout.isDirty && given.force_reset === true)
        ? urlChanged(given, checkout)
        : planMove(given, checkout, goal, reply?.stdout.includes("diverged") ?? false),
  };
}

/** Plans a fetch that leaves HEAD behind. As in Salt, the fetch alone is no change. */
function planFetchOnly(given: Arguments, checkout: Checkout, goal: Goal, fetch: Command): Plan {
  const comment = `Local HEAD (${short(checkout.commit)}) does not match ${revisionName(given, goal)}, but update_head=False.`;
  const hasUrl = [addressOf(given).url, given.name].includes(checkout.url);
  return {
    ...planScript(scriptFor(given, fetch), { comment }, () => ({ comment })),
    preview: () => ({ result: hasUrl || null, comment }),
    next: () => (hasUrl ? unchanged(comment) : urlChanged(given, checkout)),
  };
}

function urlChanged(given: Arguments, checkout: Checkout): Plan {
  const [old, url] = [addressOf({ ...given, name: checkout.url }).url, addressOf(given).url];
  const comment = `Repository ${given.target} is up-to-date\n\nChanges made: Remote '${given.remote}' changed from ${old} to ${url}`;
  return reporting({
    result: true,
    comment,
    changes: new Dict([[`remotes/${given.remote}`, Dict.of({ old, new: url })]]),
  });
}

function planMove(given: Arguments, checkout: Checkout, goal: Goal, hasDiverged: boolean): Plan {
  const { branch, force_reset: mayReset } = given;
  const switches = branch !== undefined && branch !== checkout.branch;
  const isDirty = checkout.isDirty && !(switches && given.force_checkout);
  if (switches && isDirty)
    return refusal(
      `Local branch '${checkout.branch}' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed.`,
    );
  if (isDirty && !mayReset) {
    const advice = "Set 'force_reset' to True (or 'remote-changes') to force this update and discard these changes.";
    return refusal(
      `Repository would be updated from ${short(checkout.commit)} to ${short(goal.commit)}, but there are uncommitted changes. ${advice}`,
    );
  }
  if (hasDiverged && !mayReset) {
    return refusal(
      `Repository would be updated to ${short(goal.commit)}, but this is not a fast-forward merge. Set 'force_reset' to True to force this update.`,
    );
  }
  const discards = hasDiverged || isDirty;
  // As in Salt, an update that moves forward does not count as forced, even if it discards uncommitted changes.
  const isForced = hasDiverged || (isDirty && checkout.commit.startsWith(goal.commit));
  const force = given.force_checkout || discards ? ["-f"] : [];
  const move = switches
    ? sh`git checkout -q ${force} -B ${branch} ${goal.commit}`
    : sh`git ${discards ? ["reset", "--hard"] : ["merge", "--ff-only"]} -q ${goal.commit}`;
  const comment = sentences([
    !checkout.commit.startsWith(goal.commit) && `${addressOf(given).url} was fetched, resulting in updated refs`,
    switches && `'${branch}' was checked out`,
    isDirty && "Uncommitted changes were discarded",
    `Repository was ${isForced ? "hard-reset" : "fast-forwarded"} to ${revisionName(given, goal)}`,
  ]);
  return planScript(
    scriptFor(given, allOf([sh`cd ${given.target}`, move, ...finishing(given, goal, checkout.commit)])),
    { comment },
    (commit) => ({
      comment,
      changes: Dict.of({
        "forced update": isForced || undefined,
        "local branch": switches ? Dict.of({ old: checkout.branch, new: branch }) : undefined,
        revision: commit === checkout.commit ? undefined : Dict.of({ old: checkout.commit || null, new: commit }),
      }),
    }),
  );
}
