import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import ssh2, { type AuthContext, type Connection, type ParsedKey, type ServerChannel } from "ssh2";
import { generateKeyPair } from "../../functions/ssh/keys.ts";
import { requirePart } from "../test-parts.ts";

export interface DemoHostOptions {
  home: string;
  /** The only key that may log in. */
  authorizedKey: string;
  /** On loopback. */
  address?: string;
  port?: number;
  /** Its own, for a host that is started again. */
  keyPair?: ReturnType<typeof generateKeyPair>;
  /** Shell scripts that come first on its PATH, by name. */
  programs?: Record<string, string>;
}

export interface DemoHost {
  address: string;
  port: number;
  hostKey: string;
  connections(): number;
  /** How many shells are running. One may outlive its connection. */
  shells(): number;
  stop(): Promise<void>;
}

/**
 * An SSH server that needs no root and no sshd. It has a home of its own and no other isolation: its commands run as
 * the user who started it, on this machine's disk.
 */
export async function startDemoHost({
  home,
  authorizedKey,
  address = "127.0.0.1",
  port = 0,
  keyPair: hostKey = generateKeyPair(),
  programs = {},
}: DemoHostOptions): Promise<DemoHost> {
  requirePart("an SSH host", ["hosts", "cloud"]);
  await mkdir(home, { recursive: true });
  const path = await install(programs, join(home, ".programs"));
  const allowed = ssh2.utils.parseKey(authorizedKey);
  if (allowed instanceof Error) throw allowed;
  const clients = new Set<Connection>();
  const shells = new Set<ChildProcess>();

  const server = new ssh2.Server({ hostKeys: [hostKey.privateKey] }, (client) => {
    clients.add(client);
    (client as unknown as { setNoDelay(on: boolean): void }).setNoDelay(true);
    client.on("close", () => clients.delete(client));
    // Clients hang up without a goodbye, which is no fault of the host.
    client.on("error", () => undefined);
    client.on("authentication", (context) =>
      proves(context, allowed) ? context.accept() : context.reject(["publickey"]),
    );
    client.on("session", (acceptSession) =>
      acceptSession().on("exec", (accept, _reject, { command }) => {
        const shell = execute(command, accept(), home, path);
        shells.add(shell.on("exit", () => shells.delete(shell)));
      }),
    );
  });
  await once(server.listen(port, address), "listening");

  return {
    address,
    port: (server.address() as AddressInfo).port,
    hostKey: hostKey.publicKey,
    connections: () => clients.size,
    shells: () => shells.size,
    async stop() {
      for (const client of clients) client.end();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

/** Gives the PATH that finds the programs. */
async function install(programs: Record<string, string>, folder: string): Promise<string | undefined> {
  if (Object.keys(programs).length === 0) return process.env.PATH;
  await mkdir(folder, { recursive: true });
  for (const [name, script] of Object.entries(programs))
    await writeFile(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return `${folder}:${process.env.PATH}`;
}

/** With no signature, the client is only asking whether this key would do. */
function proves(context: AuthContext, allowed: ParsedKey): boolean {
  if (context.method !== "publickey" || !context.key.data.equals(allowed.getPublicSSH())) return false;
  return !context.signature || allowed.verify(context.blob!, context.signature, context.hashAlgo) === true;
}

function execute(command: string, channel: ServerChannel, home: string, path: string | undefined): ChildProcess {
  const shell: ChildProcess = spawn("/bin/sh", ["-c", command], {
    cwd: home,
    env: { HOME: home, PATH: path },
  });
  channel.pipe(shell.stdin!).on("error", () => undefined);
  shell.stdout!.pipe(channel, { end: false });
  shell.stderr!.pipe(channel.stderr, { end: false });
  // Like sshd, this closes both ends when the client has gone.
  channel.on("close", () => (shell.stdin!.end(), shell.stdout!.destroy()));
  shell.on("error", () => channel.close());
  shell.on("close", (code) => {
    channel.exit(code ?? 255);
    channel.end();
  });
  return shell;
}
