import { unescape } from "node:querystring";

/** How git is told of a remote. */
export interface Login {
  url: string;
  /** The words that go before git's command. */
  settings: string[];
  variables: Record<string, string>;
}

const WITH_LOGIN = /^(https?:\/\/)([^/:@]*)(?::([^/]*))?@([^/@]+)(.*)$/is;
/** A name with no password is left for the user's own helper to complete, unless it looks like a token. */
const TOKEN = /^[\w-]{20,}$/;
const HELPER = `!f() { printf 'username=%s\\npassword=%s\\n' "$SEASPRAY_GIT_USER" "$SEASPRAY_GIT_PASSWORD"; }; f`;

/** Moves a password from a URL to git's environment, because any user of the machine can read a program's arguments. */
export function loginTo(url: string): Login {
  const [, scheme, user = "", password, server, path] = WITH_LOGIN.exec(url) ?? [];
  if (password === undefined && !TOKEN.test(user)) return { url, settings: [], variables: {} };
  return {
    url: `${scheme}${server}${path}`,
    // The first setting drops the user's helpers, which would store the password. The second is for this server alone.
    settings: ["-c", "credential.helper=", "-c", `credential.${scheme}${server}.helper=${HELPER}`],
    variables: { SEASPRAY_GIT_USER: unescape(user), SEASPRAY_GIT_PASSWORD: unescape(password ?? "") },
  };
}
