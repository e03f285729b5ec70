import { unescape } from "node:querystring";
import { type Command, fail, type Plan, type Prober, refusal, refusedAtApply, sh } from "../api.ts";
import { missingUser, type OwnScript } from "../cmd/own-script.ts";
import type { Access, Checkable } from "./arguments.ts";
import { gitScript } from "./run.ts";

/** The revision that is wanted. */
export interface Goal {
  commit: string;
  kind: "head" | "branch" | "tag" | "commit";
}

export interface Checkout {
  /** The commit that is checked out. It is empty before the first commit. */
  commit: string;
  /** The branch that is checked out. It is empty when HEAD is detached. */
  branch: string;
  url: string;
  isDirty: boolean;
  /** Whether a submodule that is wanted is missing, or at another commit. */
  hasStaleSubmodules: boolean;
}

export interface Found {
  /** The wanted revision. It is missing if the remote repository is empty. */
  goal?: Goal;
  checkout?: Checkout;
  isOccupied: boolean;
  /** Why the remote could not be asked. An earlier state may yet mend that. */
  problem?: string;
}

/** Splits the repository's URL from the credentials that it may hold. */
export function addressOf({ name, https_user: user, https_pass: password }: Access): {
  url: string;
  user?: string;
  password?: string;
} {
  // A password that was not escaped may hold any character, so it runs to the last "@", unless a whole host name
  // follows the first.
  const parts =
    /^(https?:\/\/)([^/]*)@((?:[\w-]+\.[\w.-]+|localhost|\[[^\]]*\])(?::\d+)?(?:\/.*)?)$/is.exec(name) ??
    /^(https?:\/\/)([^/:[]*:(?!\d+\/).*|[^/]*)@(.*)$/is.exec(name);
  if (!parts) return { url: name, user, password };
  const [, scheme = "", login = "", rest = ""] = parts;
  const [written = "", ...secret] = login.split(":");
  return { url: scheme + rest, user: user ?? unescape(written), password: password ?? unescape(secret.join(":")) };
}

export function scriptFor(given: Access, script: Command): OwnScript {
  const { url, user, password = "" } = addressOf(given);
  // The login is for this server alone: a submodule may be on anybody's.
  const server = /^https?:\/\/[^/]+/i.exec(url)?.[0];
  const helper = sh`f() { printf 'username=%s\npassword=%s\n' "$SEASPRAY_GIT_USER" "$SEASPRAY_GIT_PASSWORD"; }; f`;
  const login =
    user === undefined || server === undefined
      ? sh`:`
      : sh`git() { command git -c credential.helper= -c ${`credential.${server}.helper=!${helper.text}`} "$@"; }`;
  const keys = given.identity.flatMap((key) => ["-i", key]);
  const ssh = keys.length > 0 ? sh`export GIT_SSH_COMMAND=${sh`ssh -o BatchMode=yes ${keys}`.text}` : sh`:`;
  return gitScript(sh`${login}; ${ssh}; ${script}`, given, {
    SEASPRAY_GIT_USER: user ?? "",
    SEASPRAY_GIT_PASSWORD: password,
  });
}

/** Lists the remote's HEAD, and its branch or tag of this name. */
export const askingRemote = (given: Access, rev: string): Command =>
  sh`git ls-remote -- ${addressOf(given).url} HEAD ${[`refs/heads/${rev}`, `refs/tags/${rev}`, `refs/tags/${rev}^{}`]}`;

/** Answers as `askingRemote` would for a tag, with the first of `names` that the checkout has. Fails if it has none. */
export const askingCheckout = (target: string, rev: string, names: readonly string[]): Command =>
  sh`([ -e ${target}/.git ] && for name in ${names}; do
      commit=$(git -C ${target} rev-parse -q --verify "$name^{commit}" 2>/dev/null) || continue
      printf '%s\trefs/tags/%s\n' "$commit" ${rev}; exit 0
    done; exit 1)`;

/** Fails a plan for a problem. A dry run still previews it if an earlier state may install git or make the user. */
export function unlessProblem(problem: string | undefined, plan: Plan): Plan {
  const isMendable = /has no git|is not available/.test(problem ?? "");
  return problem && !isMendable ? refusal(problem) : refusedAtApply(problem ?? "", plan);
}

/** Reads the checkout, and finds `rev` in what `lookUp` prints. */
export async function inspect(given: Checkable, lookUp: Command, host: Prober): Promise<Found> {
  const { target, remote, rev } = given;
  const problem = await missingUser(given, host);
  if (problem) return { isOccupied: false, problem };
  const { context } = await host.turn();
  const script = sh`{ ${lookUp}; } || exit
    if [ -e ${target}/.git ]; then
      cd ${target} && changes=$(git --no-optional-locks status --porcelain -uno --ignore-submodules) || exit 3
      printf '\0%s' "$(git rev-parse -q --verify HEAD)" "$(git symbolic-ref -q --short HEAD)" "$(git config ${`remote.${remote}.url`})" "\${changes:+dirty}"
      ${given.submodules ? sh`printf '\0'; git submodule status --recursive || exit 3` : []}
    elif [ -e ${target} ] && [ -n "$(ls -A ${target})" ]; then printf '\0'; fi`;
  const { retcode, stdout, stderr } = await scriptFor(given, script).ask(context);
  if (retcode === 3n) fail(stderr.trim());
  if (retcode !== 0n) return { isOccupied: false, problem: `Failed to check remote refs: ${stderr.trim()}` };
  const [listing = "", commit, branch, url = "", dirty, submodules = ""] = stdout.split("\0");
  const state = { isDirty: Boolean(dirty), hasStaleSubmodules: /^[-+U]/m.test(submodules) };
  const checkout = branch === undefined ? undefined : { commit: commit ?? "", branch, url, ...state };
  return { goal: goalOf(rev, listing), checkout, isOccupied: commit !== undefined };
}

/** Reads the commit of each ref, from the output of `ls-remote` or `show-ref`. */
export const refsIn = (listing: string): Map<string, string> =>
  new Map(Array.from(listing.matchAll(/^(\w+)[\t ](.+)$/gm), ([, commit = "", ref = ""]) => [ref, commit]));

function goalOf(rev: string, listing: string): Goal | undefined {
  const refs = refsIn(listing);
  const candidates = [
    ["head", rev === "HEAD" ? refs.get("HEAD") : undefined],
    ["branch", refs.get(`refs/heads/${rev}`)],
    ["tag", refs.get(`refs/tags/${rev}^{}`) ?? refs.get(`refs/tags/${rev}`)],
    ["commit", /^[\da-f]{4,64}$/i.exec(rev)?.[0].toLowerCase()],
  ] as const;
  for (const [kind, commit] of candidates) if (commit) return { kind, commit };
  return rev === "HEAD" ? undefined : fail(`No revision matching '${rev}' exists in the remote repository`);
}
