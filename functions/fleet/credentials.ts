import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { DiagnosticError } from "../errors/diagnostic.ts";
import type { HostLogin } from "../ports/records.ts";
import { OWN_SECRETS, SECRET_NAME, type Secrets } from "../ports/secrets.ts";
import type { Login } from "../ssh/login.ts";
import { readText, shownPath } from "./config-files.ts";

export type Credentials = Pick<Login, "privateKeys" | "password" | "agentSocket">;

const SECRET_PREFIX = "secret://";

/** Salt's way to say "use the agent". */
export const AGENT = "agent-forwarding";

/** The keys that OpenSSH tries by itself, and so salt-ssh does too. */
const USUAL_IDENTITIES = ["id_ed25519", "id_ecdsa", "id_rsa"];

export function isSecretName(written: string): boolean {
  return written.startsWith(SECRET_PREFIX);
}

export function secretName(name: string): string {
  return SECRET_PREFIX + name;
}

export async function readSecret(written: string, secrets: Secrets): Promise<string> {
  const name = written.slice(SECRET_PREFIX.length);
  if (!SECRET_NAME.test(name)) {
    const cause = `"${written}" is not a secret's name, which holds only letters, digits, "-" and "_".`;
    throw new DiagnosticError({ code: "bad-secret-name", cause });
  }
  const value = await secrets.read(name);
  if (value !== undefined) return value;
  const fix = `Put its value in ${secrets.placeOf(name)}.`;
  throw new DiagnosticError({ code: "missing-secret", cause: `The secret "${name}" does not exist.`, fix });
}

/** `onLaptop` allows what a function lacks: key files, the agent and the user's own keys. */
export async function readCredentials(login: HostLogin, secrets: Secrets, onLaptop: boolean): Promise<Credentials> {
  const password = await readPassword(login.passwd, secrets);
  const passphrase = await readPassword(login.privPasswd, secrets);
  const agentSocket = onLaptop ? process.env.SSH_AUTH_SOCK : undefined;
  if (login.priv === AGENT) return { privateKeys: [], password, agentSocket };
  if (login.priv !== undefined) {
    const key = isSecretName(login.priv)
      ? { label: login.priv, text: await readSecret(login.priv, secrets) }
      : keyFile(login.priv);
    return { privateKeys: [{ ...key, passphrase }], password, agentSocket };
  }
  const ownKey = await secrets.read(OWN_SECRETS.sshKey);
  const usualFiles = onLaptop ? USUAL_IDENTITIES.map((name) => join(homedir(), ".ssh", name)) : [];
  const keys = [
    ...(ownKey === undefined ? [] : [{ label: secretName(OWN_SECRETS.sshKey), text: ownKey }]),
    ...usualFiles.filter((path) => existsSync(path)).map(keyFile),
  ];
  return { privateKeys: keys.map((key) => ({ ...key, passphrase })), password, agentSocket };
}

function keyFile(path: string): { label: string; text: string } {
  return { label: shownPath(path), text: readText(path) };
}

async function readPassword(written: string | undefined, secrets: Secrets): Promise<string | undefined> {
  if (written === undefined || !isSecretName(written)) return written;
  // `echo` and editors end a file with a newline, and no password prompt could take one.
  return (await readSecret(written, secrets)).replace(/\r?\n$/, "");
}
