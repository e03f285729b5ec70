import { createHash } from "node:crypto";
import { basename, dirname, isAbsolute } from "node:path/posix";
import { STATE_FOLDER } from "../../../engine/journal/state-folder.ts";
import { DECLINED } from "../../../engine/preconditions.ts";
import { printfFormatOf } from "../../../ssh/printing.ts";
import { type Action, type Command, sh } from "../../api.ts";
import { NETWORK_FILE_SYSTEMS } from "./write-rename.ts";
import type { Write } from "./write.ts";

/**
 * The write of a file as a member of a group. It keeps write.ts's promises, and starts far fewer processes: the files of
 * one directory share a private folder, the shell writes each draft itself, and what holds for many files is looked at
 * once for them all.
 */

const GIVE_UP = sh`return ${String(DECLINED)}`;

const PRIVATE_FOLDER = sh`_folder=
  _leave() { [ -z "$_folder" ] || { [ . -ef "$_folder" ] || _folder=$(readlink /proc/self/cwd); rm -rf -- "$_folder" "$_note"; _folder=; }; }
  _enter() {
    _tidy; _seen= _is_plain= _note=
    cd -P -- "$1" && _made=$(mktemp -d "\${PWD%/}/.seaspray.XXXXXXXX") || return
    cd -P "$_made" && [ "$PWD" = "$_made" ] && [ -O . ] || { rmdir -- "$_made"; return 1; }
    _folder=$_made _writes=${STATE_FOLDER}/writes; _note=$_writes/draft\${_folder##*/.seaspray}
    [ -d "$_writes" ] || (umask 077; mkdir -p -- "$_writes"); printf %s "$_folder" >"$_note" || _note=
  }
  trap '_leave; exit 1' HUP INT TERM`;

/** `_create` is given the directory, the name, the owner, the group, the mode, a umask for it, and the bytes. */
const CREATE = sh`${PRIVATE_FOLDER}
  _has() { set -- $(stat -c '%u %g %a' "./$1") "$2" "$3" "$4"; _uid=$1 _gid=$2 _mode=$3; [ "$1 $2 $((0$3))" = "\${4:-$1} \${5:-$2} $((0$6))" ]; }
  _create() {
    { [ -n "$_folder" ] && [ .. -ef "$1" ]; } || _enter "$1" || ${GIVE_UP}
    umask $6; printf "$7" >"./$2" || ${GIVE_UP}
    _is_first=; [ "$_seen" = "$3:$4:$5" ] || _is_first=yes _chowns= _chmods=
    if [ -n "$_is_first" ] && ! _has "$2" "$3" "$4" $5; then
      [ "$_uid $_gid" = "\${3:-$_uid} \${4:-$_gid}" ] || _chowns=yes
      [ $((0$_mode)) = $((0$5)) ] || _chmods=yes
    fi
    [ -z "$_chowns" ] || chown "$3\${4:+:$4}" "./$2" || ${GIVE_UP}
    [ -z "$_chmods" ] || chmod $5 "./$2" || ${GIVE_UP}
    [ -z "$_is_first" ] || [ -z "$_chowns$_chmods" ] || _has "$2" "$3" "$4" $5 || ${GIVE_UP}
    _seen=$3:$4:$5
    [ ! -e "../$2" ] && [ ! -L "../$2" ] && mv -f -- "./$2" .. || ${GIVE_UP}
    [ ! -e /sys/fs/selinux/enforce ] || restorecon -- "$1/$2" >&2 || :
    echo $5
  }`;

/** In hundredths of a second. */
const LISTING_LIFE = "10";

/**
 * `_replace` is given the directory, the name, the owner, group and mode that the file has and keeps, and the bytes. It
 * declines unless write-rename.ts would rename. Listing what is mounted or open for writing is slow on a busy host, so
 * the files of a tenth of a second share one list.
 */
const REPLACE = sh`${PRIVATE_FOLDER}
  _listed_at=0 _kinds=mode,ownership,xattr; [ ! -e /sys/fs/selinux/enforce ] || _kinds=$_kinds,context
  _read_clock() { IFS='. ' read -r _seconds _hundredths _ </proc/uptime && _now=$_seconds$_hundredths; }
  _list_shared() {
    _shared=$(LC_ALL=C ls -ln /proc/[0-9]*/fd 2>/dev/null | LC_ALL=C grep '^l.w'
      cat /proc/[0-9]*/mountinfo 2>/dev/null | LC_ALL=C awk '!seen[$4 " " $5]++ { print $4; print $5 }' && echo listed)
    case $_shared in *listed) _read_clock && _listed_at=$_now ;; *) false ;; esac
  }
  _is_plain_folder() {
    case $(stat -f -c %T .) in ${NETWORK_FILE_SYSTEMS}) return 1 ;; esac
    case $(LC_ALL=C ls -ldn .) in ??????????+*) return 1 ;; esac
  }
  _has_same_flags() { set -- $(lsattr "../$1" "./$1" 2>/dev/null); [ "$1" = "$3" ]; }
  _replace() {
    [ -O / ] && { { [ -n "$_folder" ] && [ .. -ef "$1" ]; } || _enter "$1"; } || ${GIVE_UP}
    [ -n "$_is_plain" ] || _is_plain_folder || ${GIVE_UP}
    _is_plain=yes; umask 077; printf "$4" >"./$2" || ${GIVE_UP}
    [ -f "../$2" ] && cp -P --attributes-only --preserve=$_kinds -- "../$2" "./$2" 2>/dev/null && [ ! -L "./$2" ] &&
      _has_same_flags "$2" && sync -d -- "./$2" 2>/dev/null || ${GIVE_UP}
    _read_clock && { [ $((_now - _listed_at)) -lt ${LISTING_LIFE} ] || _list_shared; } || ${GIVE_UP}
    case $_shared in *"/$2"${"\n"}*) ${GIVE_UP} ;; esac
    [ "$(stat -c '%h %u %g %a' "../$2" "./$2")" = "1 $3"${"\n"}"1 $3" ] && [ .. -ef "$1" ] && mv -f -- "./$2" .. || ${GIVE_UP}
    echo \${3##* }
  }`;

/** Gives the quick form of a write, if its file is a plain one. `run` is its usual command. */
export function quickWrite(write: Write, run: Command): Action["quick"] {
  const { path, content } = write;
  if (write.check || write.isRealPath || content?.producer || content?.sourceHash || !isAbsolute(path))
    return undefined;
  const form = write.before === null ? creation(write) : replacement(write);
  return (
    form && {
      replaces: run,
      functions: form.functions,
      tidy: sh`_leave`,
      // The host does not verify these bytes, so a source that has changed since it was hashed is caught here.
      call: (input) =>
        content && createHash("sha256").update(input).digest("hex") !== content.sha256
          ? undefined
          : sh`{ ${form.call} ${printfFormatOf(input)}; }`,
    }
  );
}

interface Form {
  functions: Command;
  /** The call, up to its last word, which is the bytes. */
  call: Command;
}

function creation({ path, attributes = {}, newMode, prepare }: Write): Form | undefined {
  const mode = attributes.mode ?? newMode;
  // The `mv` of uutils takes a name which ends in a backslash for a directory.
  if (mode === undefined || path.endsWith("\\")) return undefined;
  const folder = dirname(path);
  const umask = (0o777 & ~Number.parseInt(mode, 8)).toString(8).padStart(3, "0");
  const words = [folder, basename(path), String(attributes.uid ?? ""), String(attributes.gid ?? ""), mode, umask];
  const preparing = prepare && sh`[ -d ${folder} ] || { _tidy; (${prepare}); };`;
  return { functions: CREATE, call: sh`${preparing ?? []} _create ${words}` };
}

function replacement({ path, keeps, before, appends, prepare, backupSuffix }: Write): Form | undefined {
  // `ls` and the kernel may escape any other character in a name.
  const isPlainName = /^[\w.@+=,:~-]+$/.test(basename(path));
  if (!keeps || before || appends || prepare || backupSuffix || !isPlainName) return undefined;
  const attributes = `${keeps.uid} ${keeps.gid} ${Number(keeps.mode)}`;
  return { functions: REPLACE, call: sh`_replace ${[dirname(path), basename(path), attributes]}` };
}
