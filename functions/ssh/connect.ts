import ssh2, { type AnyAuthMethod, type Client, type ConnectConfig, type ServerHostKeyAlgorithm } from "ssh2";
import { messageOf } from "../errors/diagnostic.ts";
import { startShell } from "./framed-shell.ts";
import { fingerprint, formatPublicKey, parsePrivateKey } from "./keys.ts";
import { launchShell } from "./launch.ts";
import type { Login } from "./login.ts";
import { HostError, type Shell } from "./shell.ts";

export { fingerprint };

export interface Connection {
  shell: Shell;
  /** The key that the host showed, as `TYPE BASE64`. */
  hostKey: string;
}

const KEEPALIVE = { keepaliveInterval: 10_000, keepaliveCountMax: 3 };

/** Logs in and starts the shell, or throws a `HostError`. */
export async function connect(login: Login): Promise<Connection> {
  const client = new ssh2.Client();
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_, reject) => {
    const error = new HostError("unreachable", `${placeOf(login)} did not answer within ${login.timeoutSeconds} s.`);
    timer = setTimeout(reject, login.timeoutSeconds * 1000, error);
  });
  try {
    return await Promise.race([open(client, login), timeout]);
  } catch (error) {
    client.destroy();
    if (error instanceof HostError) throw error;
    throw new HostError("unreachable", `Could not connect to ${placeOf(login)}: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
  }
}

async function open(client: Client, login: Login): Promise<Connection> {
  const hostKey = await logIn(client, login);
  const channel = await launchShell(client, login);
  const close = async (): Promise<void> => {
    // Destroyed as well as ended, because a dead peer would never finish the goodbye.
    client.end().destroy();
  };
  return { hostKey, shell: await startShell({ input: channel, output: channel, close }) };
}

function logIn(client: Client, login: Login): Promise<string> {
  const { methods, unusable } = authMethods(login);
  let offeredKey = "";
  return new Promise((resolve, reject) => {
    // This listener stays for the client's whole life: errors can follow the end, and an unheard one is thrown.
    client.on("error", (error) => {
      if (error.level === "agent") unusable.push(`The agent failed: ${error.message}.`);
      else reject(error.level === "client-authentication" ? loginRefusal(login, unusable) : error);
    });
    client.on("close", () => reject(new Error("it closed the connection")));
    client.on("ready", () => resolve(offeredKey));
    client.connect({
      host: login.address,
      port: login.port,
      username: login.user,
      authHandler: methods,
      readyTimeout: 0,
      algorithms: preferring(login.hostKey),
      ...KEEPALIVE,
      // Never async: ssh2 takes a promise for a yes.
      hostVerifier(blob: Buffer): boolean {
        offeredKey = formatPublicKey(blob);
        const refusal = keyRefusal(login, offeredKey);
        if (refusal) reject(refusal);
        return refusal === undefined;
      },
    });
    client.setNoDelay(true);
  });
}

function authMethods(login: Login): { methods: AnyAuthMethod[]; unusable: string[] } {
  const { user: username, agentSocket, password } = login;
  const methods: AnyAuthMethod[] = [];
  const unusable: string[] = [];
  for (const { label, text, passphrase } of login.privateKeys) {
    const key = parsePrivateKey(text, passphrase);
    if (key instanceof Error) unusable.push(`The key ${label} cannot be read: ${key.message}.`);
    else methods.push({ type: "publickey", username, key });
  }
  if (agentSocket !== undefined) methods.push({ type: "agent", username, agent: agentSocket });
  if (password !== undefined) {
    methods.push(
      { type: "password", username, password },
      {
        type: "keyboard-interactive",
        username,
        prompt: (_name, _instructions, _language, prompts, finish) => finish(prompts.map(() => password)),
      },
    );
  }
  return { methods, unusable };
}

/** A host has a key of each type, and must show the pinned one. The other types stay, so that a change is named. */
function preferring(hostKey: string | undefined): ConnectConfig["algorithms"] {
  if (hostKey === undefined) return undefined;
  const byType: [type: string, algorithm: ServerHostKeyAlgorithm][] = [
    ["ssh-ed25519", "ssh-ed25519"],
    ["ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"],
    ["ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"],
    ["ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"],
    ["ssh-rsa", "rsa-sha2-512"],
    ["ssh-rsa", "rsa-sha2-256"],
    ["ssh-rsa", "ssh-rsa"],
  ];
  const pinned = byType.filter(([type]) => hostKey.startsWith(`${type} `));
  return { serverHostKey: [...new Set([...pinned, ...byType])].map(([, algorithm]) => algorithm) };
}

function keyRefusal(login: Login, offeredKey: string): HostError | undefined {
  const { hostKey, acceptUnknownKey } = login;
  if (hostKey === undefined ? acceptUnknownKey : hostKey === offeredKey) return undefined;
  const subject = `The host key of ${placeOf(login)}`;
  if (hostKey === undefined) {
    return new HostError("unknown-host-key", `${subject} is not known (${fingerprint(offeredKey)}).`, offeredKey);
  }
  const change = `from ${fingerprint(hostKey)} to ${fingerprint(offeredKey)}`;
  return new HostError("changed-host-key", `${subject} has changed, ${change}.`, offeredKey);
}

function loginRefusal(login: Login, unusable: readonly string[]): HostError {
  const tried = [
    ...login.privateKeys.map(({ label }) => `the key ${label}`),
    ...(login.agentSocket === undefined ? [] : ["the agent"]),
    ...(login.password === undefined ? [] : ["the password"]),
  ];
  const attempts = tried.length > 0 ? `Tried ${tried.join(", ")}.` : "There was no key or password to try.";
  const refusal = `${placeOf(login)} refused the login of ${login.user}.`;
  return new HostError("login-refused", [refusal, attempts, ...unusable].join(" "));
}

function placeOf({ address, port }: Login): string {
  return `${address} port ${port}`;
}
