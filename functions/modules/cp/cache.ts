import { createHash } from "node:crypto";
import { dirname, join } from "node:path/posix";
import { parseSaltUrl } from "../../language/sls/tree.ts";
import { type Action, type FactReader, fail, pathFact, sh } from "../api.ts";
import type { Content } from "../shared/file/content.ts";
import { withoutCredentials } from "../shared/file/download.ts";
import { creatorFact } from "../shared/file/facts.ts";
import { writeFile } from "../shared/file/write.ts";

const MAX_NAME_LENGTH = 255;

/** Finds the host's cache. Root's is where Salt's is, since trees build paths from `opts['cachedir']`. */
export async function cacheFolder(host: FactReader): Promise<string> {
  const { uid, home } = await host.read(creatorFact());
  return uid === 0 ? "/var/cache/salt/minion" : `${home}/.cache/seaspray`;
}

/** Gives the path that a source has on the host, if it is one of the host's own files. */
export const localPathOf = (url: string): string | undefined =>
  /^(?:file:\/\/|[/~])/.test(url) ? url.replace(/^file:\/\//, "") : undefined;

/** Works out where a source's copy goes, below the cache. The names are those that Salt gives. */
function cacheNameOf(url: string, environment: string): string {
  const [place, local] = [parseSaltUrl(url, environment), localPathOf(url)];
  const inside = (...parts: string[]): string => join(...parts.map((part) => join("/", part)));
  if (place) return inside("files", place.environment, place.path);
  if (local) return inside("localfiles", local);
  if (!/^(?:https?|ftp):/.test(url) || !URL.canParse(url))
    fail(`${withoutCredentials(url)} must be salt://, http(s)://, ftp://, file:// or an absolute path.`);
  const { hostname, port, pathname, search } = new URL(url);
  const name = pathname + search.replace("?", "-");
  const short = name.length > MAX_NAME_LENGTH ? createHash("sha256").update(name).digest("hex") : name;
  return inside("extrn_files", environment, hostname + port, short);
}

export async function cachePathOf(url: string, environment: string, host: FactReader): Promise<string> {
  return (await cacheFolder(host)) + cacheNameOf(url, environment);
}

/** Gives the path of a source's copy, or "" if there is none. */
export async function cachedCopyOf(url: string, environment: string, host: FactReader): Promise<string> {
  const path = await cachePathOf(url, environment, host);
  return (await host.read(pathFact(path))).kind === "file" ? path : "";
}

/** Puts a file into the cache. A copy may hold secrets, so new folders are private. */
export function caching(path: string, content: Content): Action {
  return writeFile({ path, content, prepare: sh`(umask 077; mkdir -p -- ${dirname(path)})` });
}
