/** What every command must know of the git settings. The rest is in `git/`, which is loaded only if there is a remote. */

import type { Diagnostic } from "../errors/diagnostic.ts";
import { withoutUrlSecrets } from "../errors/url-secrets.ts";
import { listOption } from "../language/sls/options.ts";
import { extPillarEntries } from "../language/sls/settings/ext-pillar.ts";
import { isTruthy } from "../language/values/compare.ts";
import { Dict, type Value } from "../language/values/value.ts";
import type { Mapping } from "./config-files.ts";

/** Lists the places that states come from, with the one that wins first. */
export function backendsOf(settings: Dict): string[] {
  const written = listOption(settings, "fileserver_backend").flatMap((names) => names.split(","));
  return written.length > 0 ? written.map((name) => (name === "git" ? "gitfs" : name)) : ["roots"];
}

export function refusedBackends(master: Mapping): Diagnostic[] {
  return backendsOf(master.entries)
    .filter((name) => name !== "roots" && name !== "gitfs")
    .map((name) => ({
      code: "unsupported-setting",
      at: master.positionOf("fileserver_backend"),
      cause: `The fileserver_backend "${name}" is not supported.`,
      fix: "There are only roots and gitfs. Copy its files to a folder, and list that in file_roots.",
      lacks: `the fileserver_backend ${name}`,
    }));
}

/** Gives what follows each `git` in `ext_pillar`. */
export function gitPillarsOf(settings: Dict): Value[] {
  return extPillarEntries(settings).flatMap(({ name, given }) => (name === "git" ? [given] : []));
}

export const namesRemotes = (settings: Dict): boolean =>
  isTruthy(settings.get("gitfs_remotes") ?? null) || gitPillarsOf(settings).length > 0;

/** Hides the passwords in the URLs of remotes. Only the command fetches, so neither a revision nor a template needs them. */
export function withoutRemotePasswords(name: Value, value: Value): Value {
  if (name === "gitfs_remotes") return hidden(value);
  if (name !== "ext_pillar" || !Array.isArray(value)) return value;
  return value.map((it) =>
    it instanceof Dict && it.has("git") ? new Dict(it).set("git", hidden(it.get("git")!)) : it,
  );
}

function hidden(value: Value): Value {
  if (typeof value === "string") return withoutUrlSecrets(value);
  if (Array.isArray(value)) return value.map(hidden);
  return value instanceof Dict ? new Dict(Array.from(value, ([key, inner]) => [hidden(key), hidden(inner)])) : value;
}
