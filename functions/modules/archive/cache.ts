import { createHash } from "node:crypto";
import { dirname } from "node:path/posix";
import { type Action, allOf, type Command, fail, sh } from "../api.ts";
import type { Entry } from "../file/tree-fact.ts";
import type { Content } from "../shared/file/content.ts";
import type { Creator } from "../shared/file/facts.ts";
import { writeFile } from "../shared/file/write.ts";
import type { Listing } from "./members.ts";
import type { Options } from "./options.ts";
import { mending } from "./zip.ts";

/** An archive on its way to a host. Its listing stays there, so that a clean run needs no copy of the archive. */
export interface Archive {
  options: Options;
  content: Content;
  /** The path that the archive is read from: in the cache, or its own place if it is a file of the host. */
  path: string;
  listing: Listing;
  password?: string;
}

export const keyOf = (...identity: string[]): string => createHash("sha256").update(identity.join("\0")).digest("hex");

export function cachePath({ uid, home }: Creator, ...identity: string[]): string {
  return `${uid === 0 ? "/var/cache" : `${home}/.cache`}/seaspray/archives/${keyOf(...identity)}`;
}

export const makeCache = (path: string): Command => sh`(umask 077; mkdir -p -- ${dirname(path)})`;

export function store({ path, content }: Archive): Action {
  return writeFile({ path, content, attributes: { mode: "0600" }, prepare: makeCache(path) });
}

/**
 * Sets "$@" to the host's unzip. Unless told not to, Info-ZIP's drops a final ";1" and control characters from names.
 */
export const UNZIP = sh`if unzip -v 2>/dev/null </dev/null | grep -q Info-ZIP; then set -- unzip -V '-^'
  elif command -v unzip >/dev/null; then set -- unzip
  elif command -v busybox >/dev/null; then set -- busybox unzip
  else ! echo 'The host has no unzip. Install it first, with pkg.installed.' >&2; fi`;

/** Gives tar's flag for the archive's compression, which not every BusyBox works out by itself. */
const compressionOf = ({ path, options }: Archive): Command =>
  options.namesCompression
    ? sh``
    : sh`$(case $(od -An -N4 -tx1 ${path}) in (' 1f 8b'*) echo -z ;; (' 42 5a 68 3'*) echo -j ;; (' fd 37 7a 58') echo -J ;; esac)`;

/** Lists a tar archive from inside the target, because an option may name a file that is relative to the target. */
export const printTar = (archive: Archive, root: string): Command =>
  sh`cd -P -- ${root} 2>/dev/null; LC_ALL=C tar -t ${compressionOf(archive)} -f ${archive.path} ${archive.options.listingWords}`;

export function saveListing({ listing: { file } }: Archive, print: Command): Command {
  return allOf([
    makeCache(file),
    sh`(${print}) >${file}.$$ && mv -f ${file}.$$ ${file} || { rm -f ${file}.$$; false; }`,
  ]);
}

/** Extracts a zip archive into the current directory. */
export function unpackZip({ path, options, listing, password }: Archive, listed: Buffer): Action {
  const stdin = mending(listed);
  if (password) {
    if (stdin) fail("A zip archive with a password cannot have Windows names outside ASCII, or with backslashes.");
    // Info-ZIP reads options from $UNZIP, where other users cannot see them as they could on a command line.
    const unzip = sh`IFS= read -r UNZIP && export UNZIP && "$@" -o ${options.words} ${path} </dev/null >/dev/null`;
    return { run: allOf([UNZIP, unzip]), stdin: Buffer.from(`-P "${password.replace(/["\\]/g, "\\$&")}"\n`) };
  }
  if (!stdin) return { run: allOf([UNZIP, sh`"$@" -qo ${options.words} ${path}`]) };
  const run = allOf([
    UNZIP,
    sh`mended=${listing.file}.$$.zip; trap 'rm -f "$mended"' EXIT; trap exit HUP INT TERM`,
    sh`sh -s ${path} >"$mended" && "$@" -qo ${options.words} "$mended"`,
  ]);
  return { run, stdin };
}

const RESTORE = sh`while [ $# != 0 ]; do
    [ -L "$3" ] || [ "$(stat -c '%u:%g %a' "$3")" = "$1 $2" ] || { chown "$1" "$3" && chmod "0000$2" "$3"; } || exit
    shift 3
  done`;

/**
 * Runs GNU tar, and excuses its complaints about other users' directories. Even when told to leave existing directories
 * alone, it sets their mode and times again, which fails on one that is another user's. It still extracts everything,
 * so if it has no other complaint, it has succeeded.
 */
const despiteOthersDirectories = (extract: Command): Command => sh`{
  { said=$({ LC_ALL=C; export LC_ALL; ${extract}; } 2>&1 >&3); code=$?; } 3>&1
  [ $code = 0 ] || printf '%s\n' "$said" | {
    while IFS= read -r line; do
      case $line in
        'tar: Exiting with failure status due to previous errors') continue ;;
        'tar: '*': Cannot change mode to '*': Operation not permitted' | 'tar: '*': Cannot utime: Operation not permitted')
          name=\${line#tar: }; name=\${name%: Cannot *}
          case $name in *\\*) name=$(printf -- "$(printf '%s\n' "$name" | sed 's/%/%%/g; s/\\:/:/g')") ;; esac
          if [ -d "./$name" ] && [ ! -O "./$name" ]; then excused=yes; continue; fi ;;
      esac
      printf '%s\n' "$line" >&2; code=1
    done
    [ $code = 2 ] && [ "\${excused:-}" ]
  }; }`;

/**
 * Extracts a tar archive into the current directory. tar would give the packer's owner and mode to the `existing`
 * directories, such as the target itself for an entry "./". GNU tar can be told not to. Otherwise they are put back.
 */
export function unpackTar(archive: Archive, existing: readonly Entry[]): Action {
  const { path, options } = archive;
  const extract = (...flags: string[]): Command =>
    sh`tar -x ${compressionOf(archive)} ${flags} -f ${path} ${options.words} </dev/null`;
  if (existing.length === 0) return { run: extract() };
  // Warnings are turned off, because `despiteOthersDirectories` would take one for a complaint.
  const byGnu = (...flags: string[]): Command => despiteOthersDirectories(extract("--warning=none", ...flags));
  const restoring = (run: Command): Command =>
    sh`${run}; code=$?; xargs -0 -n 48 sh -c ${RESTORE.text} sh && [ $code = 0 ]`;
  const records = existing.map(({ uid, gid, mode, path: name }) => `${uid}:${gid}\0${Number(mode)}\0./${name}\0`);
  return {
    run: sh`if tar --version 2>/dev/null | grep -q 'GNU tar'
      then ${options.namesOverwriting ? restoring(byGnu()) : byGnu("--no-overwrite-dir")}
      else ${restoring(extract())}; fi`,
    stdin: Buffer.from(records.join(""), "latin1"),
  };
}
