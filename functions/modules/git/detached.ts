import {
  allOf,
  type Command,
  defineState,
  Dict,
  named,
  type Plan,
  refusal,
  sh,
  truthy,
  unchanged,
  type z,
} from "../api.ts";
import { checkoutArguments, forceClone, word } from "./arguments.ts";
import {
  addressOf,
  askingCheckout,
  askingRemote,
  type Checkout,
  type Found,
  inspect,
  scriptFor,
  unlessProblem,
} from "./checkout.ts";
import { planScript, sentences } from "./run.ts";
import { planSubmodules, updatingSubmodules } from "./submodules.ts";
import { clonePreview, emptying, fetching, occupied, refspecsOf, settingUrl } from "./target.ts";

const args = checkoutArguments.extend({
  rev: word.describe("A branch, a tag or a commit."),
  force_clone: forceClone,
  force_checkout: truthy.default(false).describe("Discard uncommitted changes that are in the way."),
  fetch_remote: truthy.default(true).describe("False finds the revision in what the checkout already has."),
  hard_reset: truthy.default(false).describe("Discard uncommitted changes, on every run."),
});
type Arguments = z.output<typeof args>;

export const detached = defineState("git.detached", {
  summary: "Keeps a checkout at a revision, on no branch.",
  args,
  unsupported: ["password"],
  manages: ({ target }) => [{ path: target, coversRoot: true }],
  probe: (given, host) => inspect(given, lookingUp(given), host),
  plan: (given, found) => named(addressOf(given).url, unlessProblem(found.problem, decide(given, found))),
});

/** The remote is not asked about a commit that the checkout has. */
function lookingUp(given: Arguments): Command {
  const { target, rev, remote } = given;
  const commit = /^[\da-f]{4,64}$/i.test(rev) ? [rev] : [];
  const refs = given.fetch_remote ? [] : [`refs/remotes/${remote}/${rev}`, `refs/tags/${rev}`];
  const isOffline = given.fetch_remote ? sh`false` : sh`[ -e ${target}/.git ]`;
  return sh`${askingCheckout(target, rev, [...refs, ...commit])} || ${isOffline} || ${askingRemote(given, rev)}`;
}

function decide(given: Arguments, { checkout, goal, isOccupied, problem }: Found): Plan {
  if (!checkout && isOccupied && !given.force_clone) return occupied(given.target);
  if (!goal && !problem) return refusal(`Revision '${given.rev}' does not exist`);
  const commit = goal?.commit ?? given.rev;
  return checkout ? planMove(given, checkout, commit) : planClone(given, commit, isOccupied);
}

const hasCommit = (commit: string): Command => sh`git rev-parse -q --verify ${`${commit}^{commit}`} >/dev/null`;

const checkingOut = (given: Arguments, commit: string, previous?: string): Command[] => [
  sh`${hasCommit(commit)} || ! echo ${`Revision '${given.rev}' does not exist`} >&2`,
  sh`git checkout -q ${given.force_checkout ? ["-f"] : []} --detach ${commit} --`,
  ...(given.submodules ? [updatingSubmodules({ force_reset: given.hard_reset }, previous)] : []),
  sh`git rev-parse HEAD`,
];

function planClone(given: Arguments, commit: string, isOccupied: boolean): Plan {
  const { target } = given;
  const { url } = addressOf(given);
  const steps = [
    ...(isOccupied ? [emptying(target)] : []),
    sh`git clone -q --origin ${given.remote} -- ${url} ${target} && cd ${target}`,
    ...checkingOut(given, commit),
  ];
  return planScript(scriptFor(given, allOf(steps)), { comment: clonePreview(url, target, isOccupied) }, (head) => ({
    comment: sentences([`${url} cloned to ${target}`, `Commit ID ${head} was checked out at ${target}`]),
    changes: Dict.of({ "forced clone": isOccupied || undefined, HEAD: Dict.of({ old: null, new: head }) }),
  }));
}

function planMove(given: Arguments, checkout: Checkout, commit: string): Plan {
  const { target, remote } = given;
  const { url } = addressOf(given);
  const moves = checkout.branch !== "" || !checkout.commit.startsWith(commit);
  const resets = given.hard_reset && checkout.isDirty;
  const hasUrl = [url, given.name].includes(checkout.url);
  const isThere = "Already checked out at correct revision";
  if (!moves && !resets && hasUrl) {
    if (!checkout.hasStaleSubmodules) return unchanged(isThere);
    return planSubmodules({ ...given, force_reset: given.hard_reset }, isThere);
  }
  const fetch = fetching(remote, refspecsOf({ remote, force_fetch: true, refspec_branch: "*", refspec_tag: "*" }));
  const steps = [
    sh`cd ${target}`,
    ...(hasUrl ? [] : [settingUrl(remote, url, checkout.url)]),
    ...(given.fetch_remote ? [sh`${hasCommit(commit)} || { ${fetch}; }`] : []),
    ...(resets ? [sh`git reset -q --hard`] : []),
    ...checkingOut(given, commit, checkout.commit),
  ];
  const oldUrl = addressOf({ ...given, name: checkout.url }).url;
  const reportAt = (head: string, was: string): { comment: string; changes: Dict } => ({
    comment: sentences([
      !hasUrl && `Remote ${remote} ${was} set to ${url}`,
      resets && `Uncommitted changes in ${target} ${was.replace("was", "were")} discarded`,
      moves ? `Commit ID ${head} ${was} checked out at ${target}` : isThere,
    ]),
    changes: Dict.of({
      [`remotes/${remote}`]: hasUrl ? undefined : Dict.of({ old: oldUrl, new: url }),
      "forced update": resets || undefined,
      HEAD: moves ? Dict.of({ old: checkout.commit || null, new: head }) : undefined,
    }),
  });
  return planScript(scriptFor(given, allOf(steps)), reportAt(commit, "would be"), (head) => reportAt(head, "was"));
}
