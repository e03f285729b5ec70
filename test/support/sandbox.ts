import { afterAll, beforeAll, describe } from "vitest";
import { generateKeyPair } from "../../functions/ssh/keys.ts";
import { startSandboxHost } from "../../scripts/hosts/sandbox.ts";

/** For tests that need sandbox hosts. Where a machine cannot run them, the test runner sets the variable and says why. */
export function describeOnHosts(title, body) {
  describe.skipIf(process.env.SEASPRAY_SKIP_HOSTS)(title, () => {
    body();
  });
}

/** One host for the enclosing `describe`. The fields are there once its tests start. */
export function useSandboxHost(options) {
  const { privateKey, publicKey } = generateKeyPair();
  const host = {
    login: (overrides) => ({
      address: host.address,
      port: host.port,
      user: "root",
      privateKeys: [{ label: "test", text: privateKey }],
      sudo: false,
      tty: false,
      timeoutSeconds: 60,
      hostKeys: [host.hostKey],
      acceptUnknownKey: false,
      ...overrides,
    }),
  };
  beforeAll(async () => Object.assign(host, await startSandboxHost({ authorizedKey: publicKey, ...options })));
  afterAll(() => host.stop?.());
  return host;
}
