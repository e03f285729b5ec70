/**
 * This folder gives the rest of Seaspray a shell on a host: one long-lived `sh`, over SSH or on this machine
 * (`local.ts`). Callers need `shell.ts` for its interface and `command.ts` for quoting commands.
 *
 * Start at `connect`: `log-in.ts` logs in, `launch.ts` starts `sh`, under sudo if asked, and `framed-shell.ts` sends it
 * requests and reads the replies. `time-limit.ts` and `shared-limit.ts` have the host end a request that hangs.
 */
import { createConnection } from "node:net";
import { pipeline } from "node:stream";
import type { Client } from "ssh2";
import { startShell } from "./framed-shell.ts";
import { launchShell } from "./launch.ts";
import { hangUp, withLogin } from "./log-in.ts";
import type { Login } from "./login.ts";
import { HostError, type Shell } from "./shell.ts";

export interface Connection {
  shell: Shell;
  /** The key that the host showed, as `TYPE BASE64`. */
  hostKey: string;
}

export const REMOTE_FORWARD = /^(?:(?<bind>[^:]+):)?(?<port>\d+):(?<host>[^:]+):(?<hostPort>\d+)$/;

/** Logs in and starts the shell, or throws a `HostError`. */
export function connect(login: Login): Promise<Connection> {
  return withLogin(login, async (client, hostKey) => {
    await Promise.all((login.remoteForwards ?? []).map((forward) => forwardFromHost(client, forward)));
    const channel = await launchShell(client, login);
    const link = { input: channel, output: channel, close: async () => hangUp(client, login) };
    return { hostKey, shell: await startShell(link, login) };
  });
}

function forwardFromHost(client: Client, forward: string): Promise<void> {
  const { bind = "localhost", port, host, hostPort } = REMOTE_FORWARD.exec(forward)!.groups!;
  client.on("tcp connection", ({ destPort }, accept) => {
    if (destPort !== Number(port)) return;
    const remote = accept();
    // A failure shows on the host, as a connection that closes.
    pipeline(remote, createConnection(Number(hostPort), host), remote, () => undefined);
  });
  return new Promise((resolve, reject) => {
    const refusal = new HostError(
      "login-refused",
      `The host would not listen on port ${port} for the forward ${forward}.`,
    );
    client.forwardIn(bind, Number(port), (error) => (error ? reject(refusal) : resolve()));
  });
}
