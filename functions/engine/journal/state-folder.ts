import { type Command, sh } from "../../ssh/command.ts";

/** Saves the login's home. Run it before anything changes HOME, because that change must not move the lock. */
export const KEEP_LOGIN_HOME = sh`: "\${_login_home=$HOME}"`;

export const LOGIN_HOME = sh`"\${_login_home-$HOME}"`;

/**
 * Sets `_state` to our own folder on the host. `stateDir` is the roster's, in which a leading `~/` means the login's
 * home.
 */
export function findStateFolder(stateDir?: string): Command {
  if (stateDir === undefined) {
    return sh`if [ -O / ]; then _state=/var/lib/seaspray; else _state=${LOGIN_HOME}/.local/state/seaspray; fi`;
  }
  return stateDir.startsWith("/") ? sh`_state=${stateDir}` : sh`_state=${LOGIN_HOME}/${stateDir.replace(/^~\/?/, "")}`;
}

/** In an action, the folder that is there for as long as the run holds the host. It is empty if there is no journal. */
export const HELD_LOCK = sh`"\${_held-}"`;

/**
 * Our folder on the host, as one shell word. A login's set-up and the journal both set `_state`, and any other shell
 * gets the default folder.
 */
export const STATE_FOLDER = sh`"\${_state:-$(${findStateFolder()}; printf %s "$_state")}"`;
