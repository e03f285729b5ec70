import { type Command, sh } from "../api.ts";
import { limitedTo } from "./time-limit.ts";

const PROFILE_SECONDS = 20;
const [BEGIN, END] = ["seaspray-profile-begins", "seaspray-profile-ends"];

/**
 * Puts in front of `"$@"` the words that run it as the user, with that user's groups and our environment. As in Salt
 * this is no login, so an account that is locked or has expired will do: util-linux's `su` would refuse one, and is the
 * last choice. BusyBox's `setpriv` cannot change the user. The new session keeps the user away from our terminal.
 */
export function switchingTo(user: Command): Command {
  return sh`case $(setpriv --help 2>&1) in
    *--init-groups*) set -- setpriv --reuid=${user} --regid="$(id -g -- ${user})" --init-groups -- "$@" ;;
    *) if command -v runuser >/dev/null; then set -- runuser -u ${user} -- "$@"
      else set -- su -s /bin/sh -c 'exec "$@"' -- ${user} sh "$@"; fi ;;
    esac
    set -- setsid "$@"`;
}

/** As `switchingTo`, with another primary group. */
const switchingWithGroup = (user: Command, group: string, refuse: (reason: string) => Command): Command =>
  sh`getent group -- ${group} >/dev/null || ${refuse(`Group '${group}' is not available`)}
    case $(setpriv --help 2>&1) in
      *--init-groups*) set -- setsid setpriv --reuid=${user} --regid=${group} --init-groups -- "$@" ;;
      *) echo 'The host needs the setpriv of util-linux for "group".' >&2; exit 1 ;;
    esac`;

/** Sets `_user`, `_uid` and `_home`, or fails. A host with BusyBox alone has no getent. */
const lookingUp = (user: string): Command => sh`_entry=$(getent passwd -- ${user} 2>/dev/null) ||
    _entry=$(while IFS= read -r _line; do case $_line in ${user}:*) printf %s "$_line"; exit ;; esac; done </etc/passwd; exit 1) && {
    _user=\${_entry%%:*} _uid=\${_entry#*:*:} _home=\${_entry%:*}
    _uid=\${_uid%%:*} _home=\${_home##*:}
  }`;

/**
 * A line that prints the exported variables, and in bash the exported functions too. It holds nothing that tcsh or fish
 * would read differently. BusyBox's sed reads a line ahead, so an empty line comes last.
 */
const DUMP = `echo; echo ${BEGIN}; export -p; [ -z "$BASH" ] || export -pf; echo ${END}; echo`;

/**
 * A script that runs a line in the user's login shell. It takes the shell, the user, the home, the line, and the words
 * that become the user. Where `su` is missing or refuses the account, the login shell is started without it. The
 * reading stops at the end of the variables, since a child of the profile may keep the pipe open.
 */
const LOG_IN = sh`_shell=$1 _user=$2 _home=$3 _line=$4; shift 4
  exec </dev/null 2>/dev/null
  { su -l -s "$_shell" -c "$_line" -- "$_user" || {
      cd -- "$_home"
      "$@" env -i PATH="$PATH" HOME="$_home" USER="$_user" LOGNAME="$_user" SHELL="$_shell" "$_shell" -l -c "$_line"
    }
  } | sed -n -e ${`/^${BEGIN}$/,/^${END}$/p`} -e ${`/^${END}$/q`}`;

/** The variables that describe our own login, and would lead the user's programs to root's sockets and folders. */
const OWN_VARIABLES =
  `SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_TTY SUDO_COMMAND SUDO_GID SUDO_HOME SUDO_UID SUDO_USER
  XDG_RUNTIME_DIR XDG_SESSION_ID DBUS_SESSION_BUS_ADDRESS MAIL TMPDIR TMP TEMP TEMPDIR`.split(/\s+/);

/**
 * Sets `"$@"` to the words of a POSIX shell that runs as the user. Its script should start with `ADOPT_LOGIN`.
 * As in Salt, the user's profile runs beforehand in a `$shell` of its own, and only its variables are kept, so nothing
 * else that it does can reach the command. They are the user's text, and only the user's shell evaluates them.
 */
export function shellOfUser(user: string, refuse: (reason: string) => Command, group?: string | null): Command {
  const tooSlow = `The profile of ${user} did not end within ${PROFILE_SECONDS} seconds, so its variables are not set.`;
  const logIn = sh`/bin/sh -c ${LOG_IN.text} sh "$shell" "$_user" "$_home" "exec $_posix -c "${`'${DUMP}'`} "$@"`;
  return sh`${lookingUp(user)} || ${refuse(`User '${user}' is not available`)}
    case $shell in /bin/bash | /usr/bin/bash | /usr/local/bin/bash) _posix=$shell ;; *) _posix=/bin/sh ;; esac
    set --
    case $(id -u) in
      0)
        ${group ? switchingWithGroup(sh`"$_user"`, group, refuse) : switchingTo(sh`"$_user"`)}
        unset ${OWN_VARIABLES}
        _profile=$(${limitedTo(PROFILE_SECONDS, logIn, sh`printf '%s\n' ${tooSlow} >&2`)})
        case $_profile in *${END}) _profile=\${_profile#${BEGIN}} _profile=\${_profile%${END}} ;; *) _profile= ;; esac
        _umask=$(umask)
        export _profile _umask _user _home ;;
      ${group ? [] : sh`"$_uid") ;;`}
      *) echo ${`Only root may use "${group ? "group" : "runas"}". Log in as root, or set "sudo: True" in the roster.`} >&2; exit 1 ;;
    esac
    set -- "$@" "$_posix"`;
}

/**
 * Takes on the profile's variables. As in Salt, HOME and USER are set whatever the profile says. SHLVL keeps bash from
 * reading .bashrc.
 */
export const ADOPT_LOGIN = sh`if [ -n "$_umask" ]; then
    set -- "$PWD" "$_user" "$_home" "$@"
    umask "$_umask"
    export LOGNAME="$_user"
    command eval "$_profile" 2>/dev/null
    export PWD="$1" USER="$2" HOME="$3" SHLVL=3
    unset _profile _umask _user _home
    shift 3
  fi`;

/** Runs a script of ours with the variables that the user's commands get. It takes no input. */
export function scriptAsUser(user: string, script: Command): Command {
  const refuse = (reason: string): Command => sh`{ printf '%s\n' ${reason} >&2; exit 1; }`;
  return sh`(shell=/bin/sh; cd /; ${shellOfUser(user, refuse)}; "$@" -c ${sh`${ADOPT_LOGIN}; ${script}`.text})`;
}
