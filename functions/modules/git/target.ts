import { type Command, type Plan, refusal, sh } from "../api.ts";
import type { Arguments } from "./arguments.ts";

/** What the states that clone and fetch share. */

export const emptying = (target: string): Command => sh`find ${`${target}/`} -mindepth 1 -maxdepth 1 -exec rm -rf {} +`;

export function occupied(target: string): Plan {
  const advice =
    "Set the 'force_clone' option to True to remove this directory's contents and proceed with cloning the remote repository";
  return refusal(`Target '${target}' exists, is non-empty and is not a git repository. ${advice}`);
}

export function clonePreview(url: string, target: string, isOccupied: boolean): string {
  return isOccupied
    ? `Target directory ${target} exists. Since force_clone=True, the contents of ${target} would be deleted, and ${url} would be cloned into this directory.`
    : `Repository ${url} would be cloned to ${target}`;
}

/** Gives a remote its URL. `current` is the one that it has, and is empty if there is no such remote. */
export const settingUrl = (remote: string, url: string, current: string): Command =>
  sh`git remote ${current ? "set-url" : "add"} -- ${remote} ${url}`;

export function refspecsOf(
  given: Pick<Arguments, "remote" | "force_fetch" | "refspec_branch" | "refspec_tag">,
): string[] {
  const { remote, refspec_branch: branch, refspec_tag: tag } = given;
  return [
    `${given.force_fetch ? "+" : ""}refs/heads/${branch}:refs/remotes/${remote}/${branch}`,
    `+refs/tags/${tag}:refs/tags/${tag}`,
  ];
}

export const fetching = (remote: string, refspecs: readonly string[], flags: readonly string[] = []): Command =>
  sh`git fetch --no-recurse-submodules ${flags} -- ${remote} ${refspecs} ||
    ! echo "Fetch failed. If the remote's history was rewritten, set 'force_fetch' to True." >&2`;
