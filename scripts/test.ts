// `npm test -- [PART...] [FILTER...] [FLAG...]` prepares what the chosen test files need, and runs them with vitest.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { partition } from "es-toolkit";
import { messageOf } from "../functions/errors/diagnostic.ts";
import { startGoogleEmulators } from "./emulators/google-emulators.ts";
import { sdkEmulators } from "./emulators/sdk-binaries.ts";
import { ensureSandboxImage, sandboxUnavailable, type System } from "./hosts/sandbox-image.ts";
import {
  ACCESS_TOOLS,
  ACCOUNT_TOOLS,
  DATABASE_SERVERS,
  FILE_TOOLS,
  OTHER_SERVERS,
  SIGNING_TOOLS,
  SMALL_TOOLS,
  SOFTWARE_TOOLS,
} from "./hosts/software.ts";
import { ensureVmImage, vmUnavailable } from "./hosts/vm.ts";
import { ROOT } from "./paths.ts";
import { runScript } from "./run-script.ts";
import { PARTS } from "./test-parts.ts";

type OnExit = (stop: () => unknown) => void;

interface Skip {
  what: string;
  why: string;
  /** Nothing that could be installed would help, so even CI lets it pass. */
  unobtainable: boolean;
}

const VITEST = join(ROOT, "node_modules/vitest/vitest.mjs");

const words = process.argv.slice(2);
// A part is named before any flag, because a later word may be a flag's value, as in `--project cloud`.
const [namedParts, vitestWords] = partition(
  words,
  (word, index) =>
    PARTS.some((part) => part === word) && !words.slice(0, index).some((before) => before.startsWith("-")),
);
const parts: readonly string[] = namedParts.length > 0 ? namedParts : PARTS;

const env: NodeJS.ProcessEnv = { ...process.env, FIRESTORE_EMULATOR_HOST: undefined, PUBSUB_EMULATOR_HOST: undefined };
const skips: Skip[] = [];

await runScript(async (onExit) => {
  const projects = await chosenProjects();
  if (projects.size === 0) throw new Error(`No test file matches: ${words.join(" ")}`);

  // These parts need nothing, so they run while the others are prepared.
  const early = ["pure", "local"].filter((part) => projects.delete(part));
  const [earlyCode] = await Promise.all([early.length > 0 ? vitest(early, onExit) : 0, prepare(projects, onExit)]);
  const others = parts.filter((part) => !early.includes(part));
  const code = projects.size > 0 ? await vitest(others, onExit) : 0;

  if (earlyCode !== 0 && projects.size > 0)
    console.log("A pure or local test failed. Its report is above the others'.");
  for (const { what, why } of skips) console.log(`Skipped the tests on ${what}: ${why}`);
  if (!process.env.CI || skips.every(({ unobtainable }) => unobtainable)) return earlyCode || code;
  console.log("In CI a skip is a failure.");
  return 1;
});

/** The projects of vitest.config.ts that have a file to run. */
async function chosenProjects(): Promise<Set<string>> {
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [VITEST, "list", ...vitestWords, "--filesOnly", "--json"],
    { cwd: ROOT, env: { ...env, SEASPRAY_TEST_PARTS: parts.join() } },
  );
  return new Set((JSON.parse(stdout) as { projectName: string }[]).map(({ projectName }) => projectName));
}

async function vitest(partsToRun: readonly string[], onExit: OnExit): Promise<number> {
  const child = spawn(process.execPath, [VITEST, "run", ...vitestWords], {
    cwd: ROOT,
    env: { ...env, SEASPRAY_TEST_PARTS: partsToRun.join() },
    stdio: "inherit",
  });
  onExit(() => child.kill());
  const [code] = (await once(child, "exit")) as [number | null];
  return code ?? 1;
}

async function prepare(projects: ReadonlySet<string>, onExit: OnExit): Promise<void> {
  if (projects.size === 0) return;
  console.log("Preparing what the tests run on. The first time, this takes a few minutes.");
  const started = performance.now();
  const systems = (["debian12", "debian13"] as const).filter((system) => projects.has(system));
  const buildSandboxes = (): Promise<unknown> =>
    Promise.all([...systems.map(buildImagesOf), projects.has("cloud") && ensureSandboxImage([], "debian12")]);
  await Promise.all([
    (systems.length > 0 || projects.has("cloud")) &&
      prepareHosts("OpenSSH hosts", "SEASPRAY_SKIP_HOSTS", sandboxUnavailable(), buildSandboxes),
    projects.has("vm") && prepareHosts("the VM", "SEASPRAY_SKIP_VM", vmUnavailable(), ensureVmImage),
    projects.has("cloud") && prepareEmulators(onExit),
  ]);
  console.log(`Preparing took ${Math.round((performance.now() - started) / 1000)} s.`);
}

function buildImagesOf(system: System): Promise<unknown> {
  const onlyDebian12 =
    system === "debian12" ? [OTHER_SERVERS, ACCESS_TOOLS, SIGNING_TOOLS, SMALL_TOOLS, ACCOUNT_TOOLS] : [];
  return Promise.all(
    [FILE_TOOLS, SOFTWARE_TOOLS, DATABASE_SERVERS, ...onlyDebian12].map((packages) =>
      ensureSandboxImage(packages, system),
    ),
  );
}

/** `lack` is why this machine cannot have such hosts, and `variable` is what then skips their tests. */
async function prepareHosts(
  what: string,
  variable: string,
  lack: string | undefined,
  build: () => Promise<unknown>,
): Promise<void> {
  const why = lack ?? (await build().then(() => undefined, messageOf));
  if (why === undefined) return;
  env[variable] = "1";
  skips.push({ what, why, unobtainable: lack !== undefined && !lack.endsWith("is not installed") });
}

async function prepareEmulators(onExit: OnExit): Promise<void> {
  try {
    const emulators = await startGoogleEmulators();
    onExit(() => emulators.stop());
    Object.assign(env, emulators.env);
  } catch (error) {
    const why = messageOf(error);
    env["SEASPRAY_SKIP_EMULATORS"] = "1";
    const unobtainable = !sdkEmulators() && /download|Failed to make request/i.test(why);
    skips.push({ what: "Google's emulators", why, unobtainable });
  }
}
