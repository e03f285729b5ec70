import { createHash } from "node:crypto";
import { dirname } from "node:path/posix";
import type { Action } from "../../engine/plan.ts";
import { allOf, type Command, sh } from "../../ssh/command.ts";
import { splitWords } from "../cmd/words.ts";
import type { Content } from "../file/content.ts";
import type { Creator } from "../file/facts.ts";
import { writeFile } from "../file/write.ts";
import type { Format } from "./members.ts";

/** An archive on its way to a host. Its listing stays there, so that a clean run needs no copy of the archive. */
export interface Archive {
  format: Format;
  options: string;
  content: Content;
  /** Where it is read: the cache, or its own place if it is a file of the host. */
  path: string;
  listing: string;
}

export function cachePath({ uid, home }: Creator, ...identity: string[]): string {
  const key = createHash("sha256").update(identity.join("\0")).digest("hex");
  return `${uid === 0 ? "/var/cache" : `${home}/.cache`}/seaspray/archives/${key}`;
}

export const makeCache = (path: string): Command => sh`(umask 077; mkdir -p -- ${dirname(path)})`;

export function store({ path, content }: Archive): Action {
  return writeFile({ path, content, attributes: { mode: "0600" }, prepare: makeCache(path) });
}

const UNZIP = sh`if command -v unzip >/dev/null; then set -- unzip; elif command -v busybox >/dev/null; then set -- busybox unzip
  else ! echo 'The host has no unzip. Install it first, with pkg.installed.' >&2; fi`;

/** tar's flag for a file's compression, which not every BusyBox works out by itself. */
const compressionOf = (path: string): Command =>
  sh`$(case $(od -An -N4 -tx1 ${path}) in (' 1f 8b'*) echo -z ;; (' 42 5a 68 3'*) echo -j ;; (' fd 37 7a 58') echo -J ;; esac)`;

export function list({ format, path, listing }: Archive): Command {
  const print =
    format === "zip" ? allOf([UNZIP, sh`"$@" -l ${path}`]) : sh`LC_ALL=C tar -t ${compressionOf(path)} -f ${path}`;
  return allOf([
    makeCache(listing),
    sh`{ ${print}; } >${listing}.$$ && mv -f ${listing}.$$ ${listing} || { rm -f ${listing}.$$; false; }`,
  ]);
}

/** Into the current directory. As in Salt, options that start without a dash are tar's short ones. */
export function unpack({ format, path, options }: Archive): Command {
  const words = splitWords(options);
  if (format === "zip") return allOf([UNZIP, sh`"$@" -qo ${words} ${path}`]);
  const short = words[0]?.startsWith("-") ? "" : (words.shift() ?? "").replace(/[xfv]/g, "");
  return sh`tar ${`-x${short}`} ${words} ${compressionOf(path)} -f ${path}`;
}
