import { randomUUID } from "node:crypto";
import { describe } from "vitest";

/** `npm test` starts the emulators and sets their variables. Where it cannot, it says why. */
export const emulatorsRun = Boolean(process.env.FIRESTORE_EMULATOR_HOST && process.env.PUBSUB_EMULATOR_HOST);

export function describeOnEmulators(title, body) {
  describe.skipIf(!emulatorsRun)(title, () => {
    body();
  });
}

/** The emulators keep projects apart, so each test takes its own. */
export const newProjectId = () => `demo-${randomUUID().slice(0, 13)}`;
