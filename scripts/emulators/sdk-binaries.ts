import { cpSync, existsSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { strToU8, zipSync } from "fflate";
import which from "which";

const FIRESTORE_JAR = "cloud-firestore-emulator/cloud-firestore-emulator.jar";
const FIRESTORE_MAIN_CLASS = "com.google.cloud.datastore.emulator.firestore.CloudFirestore";
const PUBSUB_FOLDER = "pubsub-emulator";

/** The Cloud SDK's `platform` folder, if the SDK is here with both emulators. Found by the `gcloud` link, which is not run. */
export function sdkEmulators(): string | undefined {
  const gcloud = which.sync("gcloud", { nothrow: true });
  const platform = gcloud && join(dirname(realpathSync(gcloud)), "../platform");
  return platform && [FIRESTORE_JAR, PUBSUB_FOLDER].every((path) => existsSync(join(platform, path)))
    ? platform
    : undefined;
}

/** The variables that make Firebase use the SDK's emulators. Without them it downloads its own, which fails offline. */
export function sdkBinaries(scratchFolder: string): NodeJS.ProcessEnv {
  const platform = sdkEmulators();
  if (!platform) return {};
  // Firebase runs chmod on both paths, so neither may be the SDK's own file.
  cpSync(join(platform, PUBSUB_FOLDER), join(scratchFolder, PUBSUB_FOLDER), { recursive: true, dereference: true });
  const launcher = join(scratchFolder, "firestore.jar");
  writeFileSync(launcher, launcherJar(join(platform, FIRESTORE_JAR)));
  return {
    FIRESTORE_EMULATOR_BINARY_PATH: launcher,
    PUBSUB_EMULATOR_BINARY_PATH: join(scratchFolder, PUBSUB_FOLDER, "bin/cloud-pubsub-emulator"),
  };
}

/** The SDK's jar names no main class, so this one holds only a manifest that does. */
function launcherJar(jar: string): Uint8Array {
  const headers = [
    "Manifest-Version: 1.0",
    `Main-Class: ${FIRESTORE_MAIN_CLASS}`,
    `Class-Path: ${pathToFileURL(jar).href}`,
  ];
  // A manifest's lines hold at most 72 bytes, and go on after a space.
  const folded = headers.map((header) => `${header.match(/.{1,70}/g)!.join("\n ")}\n`);
  return zipSync({ "META-INF/MANIFEST.MF": strToU8(folded.join("")) });
}
