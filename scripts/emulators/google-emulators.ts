import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import getPort from "get-port";
import which from "which";
import { ROOT } from "../paths.ts";
import { install } from "../setup.js";
import { type KeptProcess, startKept } from "./kept-process.ts";
import { sdkBinaries } from "./sdk-binaries.ts";

export const EMULATED_PROJECT = "demo-seaspray";
export const EMULATOR_CONFIG = join(ROOT, "emulator.config.json");

const FIREBASE_FOLDER = join(ROOT, "scripts/firebase");

/** Java's optimising compiler and Firebase's debug log would take a quarter of a small machine from what is being run. */
const JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dgoogle.cloud_firestore.debug_log_level=WARNING";

interface Listener {
  host: string;
  port: number;
  websocketPort?: number;
}

interface FirebaseConfig {
  emulators: Record<"firestore" | "pubsub" | "hub" | "logging", Listener>;
}

export interface GoogleEmulators extends KeptProcess {
  /** What points Google's clients at them. */
  env: Record<string, string>;
}

const readConfig = (path: string): FirebaseConfig => JSON.parse(readFileSync(path, "utf8")) as FirebaseConfig;

/** Writes `emulator.config.json` again with free ports, so that tests can run beside `npm run emulate`. */
export async function writeConfigOnFreePorts(path: string): Promise<void> {
  const config = readConfig(EMULATOR_CONFIG);
  const { firestore, pubsub, hub, logging } = config.emulators;
  for (const listener of [firestore, pubsub, hub, logging]) listener.port = await getPort({ host: listener.host });
  firestore.websocketPort = await getPort({ host: firestore.host });
  writeFileSync(path, JSON.stringify(config));
}

/** Google's Firestore and Pub/Sub emulators, through firebase-tools. With no `configFile`, on free ports. */
export async function startGoogleEmulators(configFile?: string): Promise<GoogleEmulators> {
  if (!which.sync("java", { nothrow: true }))
    throw new Error("Google's emulators need Java 17 or later, and there is no java on PATH.");
  install(FIREBASE_FOLDER, "firebase-tools (once; this takes a few minutes)");

  // Firebase leaves logs beside its configuration and a locator in the temporary folder, and would use a developer's login.
  const scratch = mkdtempSync(join(tmpdir(), "seaspray-emulators-"));
  const removeScratch = (): void => rmSync(scratch, { recursive: true, force: true });
  process.once("exit", removeScratch);
  const config = join(scratch, "emulator.config.json");
  if (configFile) copyFileSync(configFile, config);
  else await writeConfigOnFreePorts(config);

  const { firestore, pubsub } = readConfig(config).emulators;
  const offline = { METADATA_SERVER_DETECTION: "none" };
  const firebase = join(FIREBASE_FOLDER, "node_modules/firebase-tools/lib/bin/firebase.js");
  const kept = await startKept(
    [firebase, "emulators:start", "--config", config, "--project", EMULATED_PROJECT, "--only", "firestore,pubsub"],
    {
      name: "Google's emulators",
      ready: /All emulators ready/,
      cwd: scratch,
      env: {
        ...process.env,
        ...offline,
        ...sdkBinaries(scratch),
        _JAVA_OPTIONS: JAVA_OPTIONS,
        TMPDIR: scratch,
        XDG_CONFIG_HOME: scratch,
        CI: "true",
        NO_UPDATE_NOTIFIER: "1",
      },
    },
  );
  return {
    ...kept,
    env: {
      ...offline,
      FIRESTORE_EMULATOR_HOST: `${firestore.host}:${firestore.port}`,
      PUBSUB_EMULATOR_HOST: `${pubsub.host}:${pubsub.port}`,
    },
  };
}
