import { findStateFolder } from "../engine/journal/state-folder.ts";
import { REPAIR_REQUEST, repairWrites } from "../modules/shared/file/write-repair.ts";
import type { HostRecord } from "../ports/records/hosts.ts";
import { OWN_SECRETS, readOrCreate } from "../ports/secrets.ts";
import { keysIn } from "../project/credentials.ts";
import type { LocalLogin } from "../project/roster/entry.ts";
import { type Command, sh } from "../ssh/command.ts";
import { connect, type Connection } from "../ssh/connect.ts";
import type { ShellStart } from "../ssh/framed-shell.ts";
import { generateKeyPair, publicKeyOf } from "../ssh/keys.ts";
import { HostError } from "../ssh/shell.ts";
import { deployKey, runPreFlight } from "./first-contact.ts";
import { openRoute } from "./open-route.ts";
import type { Services } from "./services.ts";
import { type KeyRules, underKnownKey, withFix } from "./verify-host.ts";

export interface ConnectOptions extends Pick<ShellStart, "expected"> {
  acceptUnknownKeys: boolean;
  connectTimeoutSeconds?: number;
  /** Ends a new instance's wait for its network. */
  signal?: AbortSignal;
}

const DEFAULT_TIMEOUT_SECONDS = 10;

/** Logs in to a host, and first puts right any file that an earlier run was cut short in writing. */
export async function connectHost(host: HostRecord, options: ConnectOptions, services: Services): Promise<Connection> {
  const expected = [REPAIR_REQUEST, ...(options.expected ?? [])];
  const open = (): Promise<Connection> => connectUnderKey(host, { ...options, expected }, services);
  const { address, jumps } = services.fleet.login(host);
  const connection = await (services.coldNetwork?.outwait(jumps?.[0]?.address ?? address, open, options.signal) ??
    open());
  // Under a key that has only now been pinned, they did not go with the login.
  connection.shell.sendAhead?.(expected);
  for (const repair of await repairWrites(connection.shell)) services.log("warning", `${host.id}: ${repair}`);
  return connection;
}

/** Connects and verifies the host key. A VM's key is pinned to the instance, and any other host's to its address. */
async function connectUnderKey(host: HostRecord, options: ConnectOptions, services: Services): Promise<Connection> {
  const login = services.fleet.login(host);
  if (host.vm) {
    // Node would take an empty address for this machine.
    if (!login.address) throw new HostError("unreachable", "The VM has no address while it is stopped.");
    return logIn(
      login,
      { hostKeys: host.hostKey ? [host.hostKey] : [], acceptUnknownKey: false },
      options,
      services,
    ).catch((error: unknown) => {
      throw withFix(error, "A VM keeps the key of its first boot. Destroy it and create it again.");
    });
  }
  const open = (as: LocalLogin, expected?: ShellStart["expected"]): Promise<Connection> =>
    underKnownKey(
      as,
      options.acceptUnknownKeys,
      { open: (rules) => logIn(as, rules, { ...options, expected }, services), close: ({ shell }) => shell.close() },
      services,
    );

  // The key is deployed and the pre-flight script is run as the login user, since they may be what makes sudo work.
  if (login.deploysKey || login.preFlight)
    await prepare(login, await open({ ...login, sudo: false, preHook: undefined }), services);
  return open(login, options.expected);
}

async function logIn(
  login: LocalLogin,
  rules: KeyRules,
  options: ConnectOptions,
  services: Services,
): Promise<Connection> {
  const { address, port, user, sudo, sudoUser, tty, remoteForwards } = login;
  const timeoutSeconds = login.timeoutSeconds ?? options.connectTimeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS;
  const credentials = await services.fleet.credentials(login);
  const tunnel = await openRoute(login, login.jumps ?? [], { login, timeoutSeconds, ...options }, services);
  const session = {
    sudo,
    sudoUser,
    tty,
    remoteForwards,
    forwardsAgent: login.local?.forwardsAgent,
    setUp: setUpOf(login),
    // Requests are sent ahead only under a known key. A new key may yet be refused, if another is pinned first.
    expected: rules.hostKeys.length > 0 ? options.expected : undefined,
  };
  return connect({ address, port, user, timeoutSeconds, tunnel, ...credentials, ...rules, ...session });
}

/**
 * Builds the shell's set-up. `set_path` and `ssh_pre_hook` are shell text by the roster's author, so they are
 * evaluated.
 */
function setUpOf({ umask, path, preHook, stateDir }: LocalLogin): Command {
  return sh`:
    ${umask === undefined ? [] : sh`umask ${umask.padStart(4, "0")}`}
    ${path === undefined ? [] : sh`eval ${`export PATH="${path}"`}`}
    ${preHook === undefined ? [] : sh`eval ${preHook}`}
    ${findStateFolder(stateDir)}`;
}

async function prepare(login: LocalLogin, { shell }: Connection, services: Services): Promise<void> {
  try {
    if (login.deploysKey) await deployKey(shell, await keyToDeploy(login, services));
    if (login.preFlight) await runPreFlight(shell, login.preFlight);
  } finally {
    await shell.close();
  }
}

async function keyToDeploy(login: LocalLogin, { fleet, secrets }: Services): Promise<string> {
  const [chosen] = login.priv === undefined ? [] : (await fleet.credentials(login)).privateKeys;
  if (chosen) return publicKeyOf(chosen.text, chosen.passphrase);
  const [newest] = keysIn(await readOrCreate(secrets, OWN_SECRETS.sshKey, () => generateKeyPair().privateKey));
  return publicKeyOf(newest!);
}
