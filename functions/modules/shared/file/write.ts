/**
 * What the modules share for files on a host. `facts.ts` and `content-facts.ts` look at paths and read them.
 * `source.ts`, `source-hash.ts` and `download.ts` find, verify and fetch a source, and `content.ts` is what a file
 * should hold. `edit.ts`, `lines.ts` and `diff.ts` edit text and report the change.
 * This file and `write-*.ts` do the writing.
 */
import { createHash } from "node:crypto";
import { basename, dirname } from "node:path/posix";
import { STATE_FOLDER } from "../../../engine/journal/state-folder.ts";
import { OUTDATED } from "../../../engine/preconditions.ts";
import { type Action, allOf, type Command, type CommandResult, reasonOf, sh } from "../../api.ts";
import { splitWords } from "../words.ts";
import { type Content, hashOf, held } from "./content.ts";
import type { Attributes } from "./facts.ts";
import { hashMismatch } from "./source-hash.ts";
import { WRITE_IN_PLACE } from "./write-in-place.ts";
import { quickWrite } from "./write-quick.ts";
import { CHOOSE_RENAME, COPY_ATTRIBUTES } from "./write-rename.ts";

/**
 * The one way in which any module writes a file.
 *
 * The bytes go to a draft in a private folder, where they are verified and checked, so an upload that was cut short
 * changes nothing. A new file is then renamed into place. So is an old one, if nobody could tell (write-rename.ts).
 * Otherwise the file itself is written, in a way that can be undone (write-in-place.ts).
 */

const CHECK_FAILED = 97;
const WRONG_HASH = 96;

export interface Write {
  path: string;
  /** What the file should hold. It is left empty when this is omitted. */
  content?: Content;
  /** The owner and mode that the file must have afterwards. On a file that exists, all else stays as it is. */
  attributes?: Partial<Attributes>;
  /** The owner and mode of the file that is there, if the plan rests on them and leaves them as they are. */
  keeps?: Required<Attributes>;
  /** The mode of a new file, if `attributes` has none. A file system that has no modes may ignore it. */
  newMode?: string;
  /** The bytes that the content was made from, or null for no file. If the file differs, the state is planned again. */
  before?: Buffer | null;
  /** Whether the content goes at the end of the file, whatever that holds by then. */
  appends?: boolean;
  /** A command that runs first, to make the parents. */
  prepare?: Command;
  /** A command that is given the draft's path, and must accept the draft. */
  check?: string;
  /** A directory in which the check is given a copy, for a program that may read no other. */
  checkFolder?: string;
  /** The extension of the draft's name. */
  extension?: string;
  /** If given, the old file is kept beside the new one, with this after its name. */
  backupSuffix?: string;
  /** Whether to fail if the way to the file leads through a symlink. */
  isRealPath?: boolean;
}

/** Builds the action that writes a file. It prints the mode that the file has in the end. */
export function writeFile(write: Write): Action {
  const { path, content, prepare, check, isRealPath } = write;
  const way = [prepare, sh`start=$PWD; cd -P -- ${dirname(path)}`, isRealPath ? stillAt(dirname(path)) : undefined];
  const draft = [sh`{ ${content?.producer ?? sh`cat`}; } >"$draft"`, content && verify(content, path)];
  const checking = check ? sh`(${checkOf(check, write.checkFolder)}) 4<&- 7<&- || exit ${String(CHECK_FAILED)}` : sh`:`;
  const run = sh`${allOf(way.filter((step) => step !== undefined))} || exit
    ${variablesOf(write)}
    check() { ${checking}; }
    ${ENTER_FOLDER}
    ${allOf(draft.filter((step) => step !== undefined))} || exit
    ${INSTALL}`;
  // A check is a program of the user's, and a download may take long.
  const isBrief = !check && !content?.producer;
  return { run, stdin: content?.body(), touches: isBrief ? [path] : undefined, quick: quickWrite(write, run) };
}

function checkOf(check: string, folder: string | undefined): Command {
  if (!folder) return sh`cd "$start"; ${splitWords(check)} "$folder/\${draft#./}"`;
  return sh`copy=$(mktemp ${`${folder}/tmpXXXXXXXX`}) || exit; named=$copy\${draft#./draft}
    trap 'rm -f -- "$copy" "$named"' EXIT
    cat "$draft" >"$copy" && { [ "$named" = "$copy" ] || mv -fT -- "$copy" "$named"; } && cd "$start" && ${splitWords(check)} "$named"`;
}

/**
 * Builds the action that turns `before`, which is undefined for no file, into `after`. An edit that only adds to the
 * end is appended, so that no other program's line is at risk.
 */
export function writeEdit(write: Write, before: Buffer | undefined, after: Buffer): Action {
  const appends = before && after.length > before.length && after.subarray(0, before.length).equals(before);
  if (appends) return writeFile({ ...write, content: held(after.subarray(before.length)), appends });
  return { ...writeFile({ ...write, content: held(after), before: before ?? null }), checksItself: true };
}

function variablesOf({
  path,
  attributes = {},
  newMode,
  before,
  appends,
  extension = "",
  backupSuffix,
}: Write): Command {
  const digest = before ? createHash("sha256").update(before).digest("hex") : before === null ? "none" : "";
  return sh`path=${path} name=${basename(path)} draft=${`./draft${extension.replaceAll("/", "")}`}
    want_uid=${String(attributes.uid ?? "")} want_gid=${String(attributes.gid ?? "")} want_mode=${attributes.mode ?? ""}
    new_mode=${attributes.mode ?? newMode ?? ""} suffix=${backupSuffix ?? ""}
    before=${digest} before_size=${String(before?.length ?? "")} appends=${appends ? "yes" : ""}`;
}

/**
 * Makes the private folder and enters it. The work is done from inside, so that whoever owns its parent gains nothing
 * by swapping it for a symlink. It is beside the file, or else in our own folder, since a login may be able to write a
 * file and not its directory. A note of it lets the next login remove it after a crash.
 */
const ENTER_FOLDER = sh`die() { printf '%s\n' "$*" >&2; exit 1; }
  here=\${PWD%/} state=${STATE_FOLDER} folder= record= note=
  is_same_folder() { [ "$target" != "../$name" ] || [ .. -ef "$here/" ]; }
  new_record() { (umask 077; mkdir -p -- "$state/writes") && mktemp -d "$state/writes/XXXXXXXXXXXX"; }
  trap '[ "$PWD" != "$folder" ] || [ . -ef "$folder" ] || folder=$(readlink /proc/self/cwd); rm -rf -- "$folder" "$record" "$note"' EXIT; trap exit HUP INT TERM
  if folder=$(mktemp -d "$here/.seaspray.XXXXXXXX" 2>&1); then
    target=../$name; cd -P "$folder" && [ "$PWD" = "$folder" ] && [ -O . ] || exit
    note=$state/writes/draft\${folder##*/.seaspray}
    { [ -d "$state/writes" ] || (umask 077; mkdir -p -- "$state/writes"); printf %s "$folder" >"$note" || note=; } 2>/dev/null
  else
    why=$folder folder= target=$here/$name
    [ -f "./$name" ] && [ ! -L "./$name" ] || die "$why"
    folder=$(new_record) && cd -P "$folder" && exec 7<. || exit
  fi`;

/**
 * Defines `put`, which moves a file into place, and `has`, which checks its owner and mode. `mv` is given the
 * directory, so that it replaces a symlink and does not follow it. The `mv` of uutils takes a name which ends in a
 * backslash for a directory, unless it has -T, which an older BusyBox lacks.
 */
const PUT = sh`put() {
    case $2 in *\\) mv -fT -- "$1" "../$2" ;; *) { [ "$1" = "./$2" ] || mv -- "$1" "./$2"; } && mv -f -- "./$2" .. ;; esac
  }
  has() { set -- $(stat -L -c '%u %g %a' -- "$1"); [ "$1 $2 $((0$3))" = "$to_uid $to_gid $((0$to_mode))" ]; }`;

const CREATE = sh`case $before$appends in '' | none) ;; *) ${OUTDATED} ;; esac
  [ -z "$want_uid$want_gid" ] || chown "$want_uid\${want_gid:+:$want_gid}" "$draft" || exit
  [ -z "$new_mode" ] || chmod "$new_mode" "$draft" || [ -z "$want_mode" ] || exit
  set -- $(stat -c '%u %g %a' "$draft")
  [ "$1 $2 $((0$3))" = "\${want_uid:-$1} \${want_gid:-$2} $((0\${want_mode:-$3}))" ] ||
    die "$path cannot be given that owner and mode on its file system"
  check
  is_same_folder && { [ -z "$before" ] || { [ ! -e "$target" ] && [ ! -L "$target" ]; }; } || ${OUTDATED}
  put "$draft" "$name" || exit
  [ ! -e /sys/fs/selinux/enforce ] || restorecon -- "$path" >&2 || :
  echo "$3"`;

/**
 * Opens the file once. It is then reached through that descriptor, so a symlink that is swapped in leads nowhere. A new
 * owner or group does not inherit the right to run as the old one (setuid or setgid).
 */
const OPEN = sh`[ -f "$target" ] || die "$path is not a regular file"
  [ "$before" != none ] || ${OUTDATED}
  exec 4<"$target"; held=/proc/self/fd/4; [ -e $held ] || held=$target
  format='%h %u %g %a %d %i|%s %y'
  was=$(stat -L -c "$format" -- "$held") || exit
  set -- \${was#*|}; size=$1
  set -- $was; links=$1 uid=$2 gid=$3 mode=$4
  to_uid=\${want_uid:-$uid} to_gid=\${want_gid:-$gid} bits=$((0$mode))
  [ $to_uid = $uid ] || bits=$((bits & 03777))
  [ $to_gid = $gid ] || bits=$((bits & 05777))
  to_mode=\${want_mode:-$(printf %o $bits)}`;

/**
 * Checks that the file still has the bytes that an edit was planned on. Lines that were appended since do no harm to a
 * write in place that does not shorten the file, since they can stay at its end. `is_as_planned` is cheap while the
 * file is untouched.
 */
const VERIFY_BEFORE = sh`starts_as_planned() { [ "$(head -c $before_size <"$held" | sha256sum)" = "$before  -" ]; }
  is_as_planned() {
    now=$(stat -c "$format" -- "$target") && [ "\${now%|*}" = "\${was%|*}" ] && is_same_folder || return
    [ -z "$before" ] || [ "$now $size" = "$was $before_size" ] ||
      { [ -z "$renames" ] && [ $draft_size -ge $before_size ] && starts_as_planned; }
  }
  [ -z "$before" ] || { draft_size=$(wc -c <"$draft") && starts_as_planned; } || ${OUTDATED}
  is_as_planned || ${OUTDATED}`;

/** Fails for a file that is immutable or append-only, before anything is added to it or a backup is made. */
const REQUIRE_WRITABLE = sh`if [ -z "$renames" ] && { [ -O / ] || [ -w "$held" ] || [ ! -O "$held" ]; }; then
    why=$({ if [ -n "$appends" ]; then true >>"$held"; else true 5<>"$held"; fi; } 2>&1) || die "$path: \${why##*: }"
  fi`;

/**
 * Makes the backup. If an ACL could not be copied, the group's bits may be only its mask, so the group gets no more
 * than others do.
 */
const BACK_UP = sh`if [ -n "$suffix" ]; then
    cat <"$held" >./copy && touch -r "$held" ./copy || exit
    chown $uid:$gid ./copy 2>/dev/null && copy_attributes ./copy ||
      chmod "$(printf %o $((0$mode & (0707 | (0$mode & 7) << 3))))" ./copy || exit
    if [ "$target" = "../$name" ]; then put ./copy "$name$suffix"
    else (umask 077; mkdir -p -- "$state/backups$here") && mv -f ./copy "$state/backups$here/$name$suffix"; fi || exit
  fi`;

/**
 * Puts the draft in place. The kernel's files in /proc and /sys take a value in one write, and have no bytes to keep.
 */
const INSTALL = sh`${PUT}
  if [ -L "$target" ] || [ ! -e "$target" ]; then ${CREATE}; exit; fi
  case $here/ in /proc/* | /sys/*) check; cat "$draft" >"$target"; exit ;; esac
  ${OPEN}
  ${COPY_ATTRIBUTES}
  check
  ${CHOOSE_RENAME}
  ${REQUIRE_WRITABLE}
  ${VERIFY_BEFORE}
  ${BACK_UP}
  if [ -n "$renames" ]; then
    sync -d -- "$draft" 2>/dev/null || sync
    is_as_planned || ${OUTDATED}
    put "$draft" "$name" || exit
  else ${WRITE_IN_PLACE}; fi
  echo "$to_mode"`;

/** After `cd -P`, fails if a symlink led somewhere other than `folder`. */
export const stillAt = (folder: string): Command =>
  sh`[ "$PWD" = ${folder} ] || ! printf '%s is a symlink\n' ${folder} >&2`;

function verify(content: Content, path: string): Command | undefined {
  const hash = hashOf(content);
  if (!hash) return undefined;
  const [before = "", after = ""] = hashMismatch(hash, path, "\0").split("\0");
  const complain = content.sourceHash
    ? sh`{ printf %s ${before} "$actual" ${after} >&2; exit ${String(WRONG_HASH)}; }`
    : sh`! echo 'it arrived damaged' >&2`;
  return sh`actual=$(${`${hash.type}sum`} <"$draft") && actual=\${actual%% *} && [ "$actual" = ${hash.digest} ] || ${complain}`;
}

/** Reads the mode that a successful write has left on its file. */
export const writtenMode = ({ stdout }: CommandResult): string =>
  (/(\d+)\n$/.exec(stdout.toString())?.[1] ?? "").slice(-4).padStart(4, "0");

export function writeFailure(reply: CommandResult): { comment: string; skipWatch?: true } {
  if (reply.code === WRONG_HASH) return { comment: reasonOf(reply).split("\n").at(-1) ?? "" };
  if (reply.code !== CHECK_FAILED) return { comment: `Unable to manage file: ${reasonOf(reply)}` };
  const said = [reply.stdout, reply.stderr].map((output) => output.toString().trimEnd()).filter(Boolean);
  return { comment: ["check_cmd execution failed", ...said].join("\n"), skipWatch: true };
}
