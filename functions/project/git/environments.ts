/** Which state environments the remotes make, and which ref each one has. The rules are those of Salt's gitfs. */

import { compileGlob } from "../../language/match/glob.ts";
import type { StateRemote } from "../../language/sls/settings/git-remotes.ts";
import { compilePattern } from "../../language/values/regex.ts";
import type { Exposure } from "./listing.ts";

export const mayBeCommit = (ref: string): boolean => /^[\da-f]{4,}$/i.test(ref);

export function isExposed(environment: string, { whitelist, blacklist }: Exposure): boolean {
  const matches = (pattern: string): boolean => compileGlob(pattern)(environment) || matchesWhole(pattern, environment);
  return !blacklist.some(matches) && (whitelist.length === 0 || whitelist.some(matches));
}

function matchesWhole(pattern: string, text: string): boolean {
  try {
    return compilePattern(`\\A${pattern}\\Z`).search(text) !== undefined;
  } catch {
    // A glob such as `*-old` is no regular expression.
    return false;
  }
}

/** Lists the environments that one remote makes. `refs` are the names of its branches and tags, as `ref_types` allows. */
export function environmentsFrom(remote: StateRemote, refs: readonly string[]): string[] {
  const mapped = [...remote.environments].filter(([, { ref }]) => ref !== undefined);
  const unmapped = refs.filter((name) => !mapped.some(([, { ref }]) => ref === name));
  return [
    ...mapped.map(([environment]) => environment),
    ...(mayBeCommit(remote.base) || unmapped.includes(remote.base) ? ["base"] : []),
    ...(remote.mapsRefs ? unmapped.filter((name) => name !== remote.base) : []),
  ].filter((environment) => isExposed(environment, remote));
}

/** Lists the refs to try for an environment, in order. With no name, it is one that the remote has no ref for. */
export function refsToTry(remote: StateRemote, environment?: string): string[] {
  const mapped = environment === undefined ? undefined : remote.environments.get(environment)?.ref;
  const own = remote.allSaltenvs ?? (environment === "base" ? remote.base : mapped);
  if (own === undefined && !remote.mapsRefs) return [];
  return [own ?? environment, remote.fallback].filter((ref) => ref !== undefined);
}
