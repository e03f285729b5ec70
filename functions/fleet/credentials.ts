import { accessSync, constants } from "node:fs";
import { attempt } from "es-toolkit";
import { DiagnosticError } from "../errors/diagnostic.ts";
import { OWN_SECRETS, SECRET_NAME, type Secrets } from "../ports/secrets.ts";
import type { Login } from "../ssh/login.ts";
import { readText, shownPath } from "./config-files.ts";
import type { LocalLogin } from "./roster/entry.ts";

export type Credentials = Pick<Login, "privateKeys" | "password" | "agentSocket">;

const SECRET_PREFIX = "secret://";

/** Salt's way to say "use the agent". */
export const AGENT = "agent-forwarding";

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

/** With no `priv`, our own key is tried, and then on a laptop the keys that OpenSSH would try. */
export async function readCredentials(login: LocalLogin, secrets: Secrets): Promise<Credentials> {
  const { priv, local } = login;
  const passphrase = await readPassword(login.privPasswd, secrets);
  const keys =
    priv === undefined ? await usualKeys(local?.identityFiles ?? [], secrets) : await chosenKeys(priv, secrets);
  return {
    privateKeys: keys.map((key) => ({ ...key, passphrase })),
    password: await readPassword(login.passwd, secrets),
    agentSocket: local?.agentSocket,
  };
}

async function chosenKeys(priv: string, secrets: Secrets): Promise<Login["privateKeys"]> {
  if (priv === AGENT) return [];
  return [isSecretName(priv) ? { label: priv, text: await readSecret(priv, secrets) } : keyFile(priv)];
}

async function usualKeys(identityFiles: readonly string[], secrets: Secrets): Promise<Login["privateKeys"]> {
  const ownKey = await secrets.read(OWN_SECRETS.sshKey);
  const own = ownKey === undefined ? [] : [{ label: secretName(OWN_SECRETS.sshKey), text: ownKey }];
  return [...own, ...identityFiles.filter(isReadable).map(keyFile)];
}

function isReadable(path: string): boolean {
  return attempt(() => accessSync(path, constants.R_OK))[0] === null;
}

function keyFile(path: string): { label: string; text: string } {
  return { label: shownPath(path), text: readText(path) };
}

async function readPassword(written: string | undefined, secrets: Secrets): Promise<string | undefined> {
  if (written === undefined || !isSecretName(written)) return written;
  // `echo` and editors end a file with a newline, and no password prompt could take one.
  return (await readSecret(written, secrets)).replace(/\r?\n$/, "");
}
