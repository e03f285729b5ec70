import { matchesGlob } from "../../language/match/glob.ts";
import { allOf, Dict, fail, type Plan, type Prober, refusal, sh, unchanged } from "../api.ts";
import { missingUser } from "../cmd/own-script.ts";
import type { Arguments } from "./arguments.ts";
import { addressOf, refsIn, scriptFor } from "./checkout.ts";
import { planScript } from "./run.ts";
import { clonePreview, emptying, fetching, occupied, refspecsOf, settingUrl } from "./target.ts";

/** `git.latest` with `bare` or `mirror`. */

type Refs = ReadonlyMap<string, string>;

interface Repository {
  url: string;
  refs: Refs;
}

export interface Bare {
  remoteRefs: Refs;
  repository?: Repository;
  isOccupied: boolean;
  problem?: string;
}

export async function inspectBare(given: Arguments, host: Prober): Promise<Bare> {
  const { target, remote } = given;
  if (given.rev !== "HEAD") fail("'rev' is not compatible with the 'mirror' and 'bare' arguments");
  const unknown = { remoteRefs: new Map(), isOccupied: false };
  const problem = await missingUser(given, host);
  if (problem) return { ...unknown, problem };
  const script = sh`git ls-remote --refs -- ${addressOf(given).url} || exit
    if [ -d ${target}/refs ] && [ -f ${target}/HEAD ]; then
      cd ${target} && git rev-parse --git-dir >/dev/null || exit 3
      printf '\0%s\0' "$(git config ${`remote.${remote}.url`})"; git show-ref --head || [ $? = 1 ] || exit 3
    elif [ -e ${target} ] && [ -n "$(ls -A ${target})" ]; then printf '\0'; fi`;
  const { retcode, stdout, stderr } = await scriptFor(given, script).ask((await host.turn()).context);
  if (retcode === 3n) fail(stderr.trim());
  if (retcode !== 0n) return { ...unknown, problem: `Failed to check remote refs: ${stderr.trim()}` };
  const [listing = "", url, own] = stdout.split("\0");
  const repository = own === undefined ? undefined : { url: url ?? "", refs: refsIn(own) };
  return { remoteRefs: refsIn(listing), repository, isOccupied: url !== undefined };
}

const SAY_HEAD = sh`git rev-parse -q --verify HEAD || :`;

export function planBare(given: Arguments, found: Bare): Plan {
  if (given.depth) return refusal("'depth' is not compatible with the 'mirror' and 'bare' arguments");
  return found.repository ? planFetch(given, found.repository, found.remoteRefs) : planClone(given, found.isOccupied);
}

function planClone(given: Arguments, isOccupied: boolean): Plan {
  const { target, remote, mirror } = given;
  const { url } = addressOf(given);
  if (isOccupied && !given.force_clone) return occupied(target);
  const steps = [
    ...(isOccupied ? [emptying(target)] : []),
    // Before 2.39, git refuses --origin for a bare repository.
    sh`git -c clone.defaultRemoteName=origin clone -q ${mirror ? "--mirror" : "--bare"} -- ${url} ${target} && cd ${target}`,
    ...(remote === "origin" ? [] : [sh`git config --rename-section remote.origin ${`remote.${remote}`}`]),
    SAY_HEAD,
  ];
  const changes = { "forced clone": isOccupied || undefined, new: `${url} => ${target}` };
  const preview = { comment: clonePreview(url, target, isOccupied), changes: Dict.of(changes) };
  return planScript(scriptFor(given, allOf(steps)), preview, (head) => ({
    comment: `${url} cloned to ${target} as ${mirror ? "mirror" : "bare repository"}`,
    changes: Dict.of({ ...changes, revision: head ? Dict.of({ old: null, new: head }) : undefined }),
  }));
}

/** Lists the remote's refs that a fetch would bring or move. */
function staleRefs(given: Arguments, own: Refs, theirs: Refs): string[] {
  const patterns = given.mirror ? ["*"] : [`refs/heads/${given.refspec_branch}`, `refs/tags/${given.refspec_tag}`];
  // A bare clone starts with the branches under their own names, and has them under refs/remotes once it has fetched.
  const fetched = (ref: string): string | undefined =>
    given.mirror ? undefined : own.get(ref.replace(/^refs\/heads\//, () => `refs/remotes/${given.remote}/`));
  return [...theirs.keys()].filter(
    (ref) =>
      patterns.some((pattern) => matchesGlob(pattern, ref)) && (fetched(ref) ?? own.get(ref)) !== theirs.get(ref),
  );
}

function planFetch(given: Arguments, repository: Repository, remoteRefs: Refs): Plan {
  const { target, remote } = given;
  const { url } = addressOf(given);
  const stale = staleRefs(given, repository.refs, remoteRefs);
  const hasUrl = [url, given.name].includes(repository.url);
  if (hasUrl && stale.length === 0) return unchanged(`Repository ${target} is up-to-date`);
  const steps = [
    sh`cd ${target}`,
    ...(hasUrl ? [] : [settingUrl(remote, url, repository.url)]),
    fetching(remote, given.mirror ? ["+refs/*:refs/*"] : refspecsOf(given)),
    SAY_HEAD,
  ];
  const oldUrl = addressOf({ ...given, name: repository.url }).url;
  const changes = {
    [`remotes/${remote}`]: hasUrl ? undefined : Dict.of({ old: oldUrl, new: url }),
    refs: stale.length > 0 ? stale : undefined,
  };
  const old = repository.refs.get("HEAD") ?? null;
  const preview = { comment: `Bare repository at ${target} would be fetched`, changes: Dict.of(changes) };
  return planScript(scriptFor(given, allOf(steps)), preview, (head) => ({
    comment: `Bare repository at ${target} was fetched${stale.length > 0 ? ", resulting in updated refs" : ""}`,
    changes: Dict.of({ ...changes, revision: head && head !== old ? Dict.of({ old, new: head }) : undefined }),
  }));
}
