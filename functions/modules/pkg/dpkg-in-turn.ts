import { HELD_LOCK, STATE_FOLDER } from "../../engine/journal/state-folder.ts";
import { type Command, sh } from "../api.ts";

const STOPPED = "Seaspray stopped after";
const FAILED = "Seaspray stopped at";

/**
 * Stands in for dpkg in a transaction that several states share. apt would unpack all the packages, and then set them up
 * in an order of its own. A package's scripts may look at what an earlier state has installed, or at what a later one
 * has not, so this unpacks and sets up one state's packages after another's. Packages with no scripts cannot tell.
 *
 * It stops at the first state whose packages fail. It also stops if the run no longer holds the host, or if a package has
 * changed apt's settings, by which the later packages were chosen.
 */
const STAND_IN = sh`#!/bin/sh
case " $* " in *" --unpack "*) ;; *) exec dpkg "$@" ;; esac
IFS=${"\n"}; files= are_files=
for word; do
  shift
  case $are_files$word in
    --unpack) are_files=yes ;;
    --no-triggers | yes-*) ;;
    yes*) if [ -d "$word" ]; then for file in "$word"/*; do files=$files$IFS$file; done; else files=$files$IFS$word; fi ;;
    *) set -- "$@" "$word" ;;
  esac
done
set -f; options=$*
unpack() { dpkg $options --no-triggers --unpack --auto-deconfigure "$@"; }
if members=$(for file in $files; do dpkg-deb --ctrl-tarfile "$file"; done | tar -itf -); then
  case $members in *inst* | *conffiles*) ;; *) unpack $files; exit ;; esac
fi
named=$(for file in $files; do printf '%s %s\n' "$(dpkg-deb --field "$file" Package)" "$file"; done)
settings() { find -L /etc/apt -type f -exec cksum {} + 2>/dev/null; }
stop() { printf '\n%s %s\n' "$1" "$2"; exit 1; }
last= chosen_by=$(settings)
for share in $SEASPRAY_SHARES; do
  set --
  for entry in $named; do case " $share " in *" \${entry%% *} "*) set -- "$@" "\${entry#* }" ;; esac; done
  [ $# != 0 ] || continue
  [ -z "$last" ] || { [ -d "\${SEASPRAY_LOCK:-/}" ] && [ "$(settings)" = "$chosen_by" ]; } || stop ${STOPPED} "$last"
  unpack "$@" && dpkg $options --configure --pending || stop ${FAILED} "$share"
  last=$share
done
`;

/** Runs apt with that stand-in. `shares` has the names of each state's packages, and `apt` is given its option for apt. */
export function withDpkgInTurn(shares: readonly (readonly string[])[], apt: (option: Command) => Command): Command {
  return sh`(stand_in=${STATE_FOLDER}/dpkg
    [ -d "\${stand_in%/*}" ] || mkdir -p -m 700 -- "\${stand_in%/*}"
    trap 'rm -f -- "$stand_in"' EXIT
    printf %s ${STAND_IN.text} >"$stand_in" && chmod 700 -- "$stand_in" || exit
    export SEASPRAY_LOCK=${HELD_LOCK} SEASPRAY_SHARES=${shares.map((share) => share.join(" ")).join("\n")}
    ${apt(sh`"-oDir::Bin::dpkg=$stand_in"`)}
  )`;
}

/** Tells which share the stand-in came to last, and whether that one failed. Gives nothing if it went through. */
export function stopIn(
  shares: readonly (readonly string[])[],
  output: Buffer,
): { index: number; hasFailed: boolean } | undefined {
  const lines = new Set(output.toString().split(/\r?\n/));
  const [stopped, failed] = [STOPPED, FAILED].map((said) =>
    shares.findIndex((share) => lines.has(`${said} ${share.join(" ")}`)),
  );
  const index = Math.max(stopped!, failed!);
  return index < 0 ? undefined : { index, hasFailed: index === failed };
}
