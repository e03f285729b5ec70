import type { HostRecord } from "../ports/records.ts";
import { connect, type Connection } from "../ssh/connect.ts";
import { fingerprint } from "../ssh/keys.ts";
import { HostError } from "../ssh/shell.ts";
import type { Services } from "./fleet.ts";
import { type Endpoint, endpointName, pinKey, pinnedKey } from "./host-keys.ts";

export interface ConnectOptions {
  acceptUnknownKeys: boolean;
  connectTimeoutSeconds?: number;
}

const DEFAULT_TIMEOUT_SECONDS = 10;

/** Logs in to a host under its pinned key. A VM's key is pinned to the instance; any other host's to its address. */
export async function connectHost(host: HostRecord, options: ConnectOptions, services: Services): Promise<Connection> {
  const { fleet, store, clock } = services;
  const login = fleet.login(host);
  const [credentials, hostKey] = await Promise.all([
    fleet.credentials(login),
    host.vm ? host.hostKey : pinnedKey(store, login),
  ]);
  const connection = await connect({
    address: login.address,
    port: login.port,
    user: login.user,
    sudo: login.sudo,
    sudoUser: login.sudoUser,
    tty: login.tty,
    timeoutSeconds: login.timeoutSeconds ?? options.connectTimeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS,
    ...credentials,
    hostKey,
    acceptUnknownKey: options.acceptUnknownKeys && !host.vm,
  }).catch((error: unknown) => {
    throw error instanceof HostError ? withFix(error, host, login) : error;
  });
  if (hostKey !== undefined) return connection;
  try {
    const pinned = await pinKey(store, login, connection.hostKey, clock.now());
    if (pinned === connection.hostKey) return connection;
    const message = `The host key of ${endpointName(login)} is not the pinned ${fingerprint(pinned)}.`;
    throw withFix(new HostError("changed-host-key", message), host, login);
  } catch (error) {
    await connection.shell.close();
    throw error;
  }
}

function withFix(error: HostError, host: HostRecord, endpoint: Endpoint): HostError {
  const fix = fixFor(error, host, endpoint);
  return fix ? new HostError(error.kind, `${error.message}\nfix: ${fix}`) : error;
}

function fixFor({ kind }: HostError, host: HostRecord, endpoint: Endpoint): string | undefined {
  if (kind === "unknown-host-key") return "If that is this host's key, run the command again with -i to pin it.";
  if (kind !== "changed-host-key") return undefined;
  if (host.vm) return "A VM keeps the key of its first boot. Destroy it and create it again.";
  const forget = `seaspray run hostkeys.forget ${endpointName(endpoint)}`;
  return `If the host was rebuilt, run "${forget}", then connect again with -i.`;
}
