import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { messageOf } from "../functions/errors/diagnostic.ts";
import { startGoogleEmulators } from "./emulators/google-emulators.ts";
import { sdkEmulators } from "./emulators/sdk-binaries.ts";
import { ensureSandboxImage, sandboxUnavailable } from "./hosts/sandbox.ts";
import { ROOT } from "./paths.ts";
import { runScript } from "./run-script.ts";

interface Skip {
  part: string;
  why: string;
  /** Nothing that could be installed would help, so even CI lets it pass. */
  unobtainable: boolean;
}

await runScript(async (onExit) => {
  const env: NodeJS.ProcessEnv = {
    ...process.env,
    FIRESTORE_EMULATOR_HOST: undefined,
    PUBSUB_EMULATOR_HOST: undefined,
  };
  const skips: Skip[] = [];

  const prepareHosts = async (): Promise<void> => {
    const why = sandboxUnavailable() ?? (await ensureSandboxImage().then(() => undefined, messageOf));
    if (why === undefined) return;
    env.SEASPRAY_SKIP_HOSTS = "1";
    skips.push({ part: "OpenSSH hosts", why, unobtainable: process.getuid?.() !== 0 });
  };
  const prepareEmulators = async (): Promise<void> => {
    try {
      const emulators = await startGoogleEmulators();
      onExit(() => emulators.stop());
      Object.assign(env, emulators.env);
    } catch (error) {
      const why = messageOf(error);
      skips.push({
        part: "Google's emulators",
        why,
        unobtainable: !sdkEmulators() && /download|Failed to make request/i.test(why),
      });
    }
  };
  await Promise.all([prepareHosts(), prepareEmulators()]);

  const vitest = spawn(
    process.execPath,
    [join(ROOT, "node_modules/vitest/vitest.mjs"), "run", ...process.argv.slice(2)],
    { cwd: ROOT, env, stdio: "inherit" },
  );
  onExit(() => vitest.kill());
  const [code] = (await once(vitest, "exit")) as [number | null];

  for (const { part, why } of skips) console.log(`Skipped the tests on ${part}: ${why}`);
  if (!process.env.CI || skips.every(({ unobtainable }) => unobtainable)) return code ?? 1;
  console.log("In CI a skip is a failure.");
  return 1;
});
