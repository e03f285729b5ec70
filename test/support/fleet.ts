import { afterAll, beforeAll } from "vitest";
import { generateKeyPair } from "../../functions/ssh/keys.ts";
import { startSandboxHost } from "../../scripts/hosts/sandbox.ts";

/** OpenSSH hosts for the enclosing `describe`, which all take one key. */
export function useSandboxFleet(names) {
  const { privateKey, publicKey } = generateKeyPair();
  const fleet = {
    privateKey,
    hosts: {},
    start: async (name, options) =>
      (fleet.hosts[name] = await startSandboxHost({ name, authorizedKey: publicKey, ...options })),
    entry: (name, priv) => `  host: ${fleet.hosts[name].address}\n  port: ${fleet.hosts[name].port}\n  priv: ${priv}\n`,
    roster: (priv) => names.map((name) => `${name}:\n${fleet.entry(name, priv)}`).join(""),
  };
  beforeAll(() => Promise.all(names.map((name) => fleet.start(name))));
  afterAll(() => Promise.all(Object.values(fleet.hosts).map((host) => host.stop())));
  return fleet;
}
