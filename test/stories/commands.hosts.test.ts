import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { ROOT } from "../../scripts/paths.ts";

const env = { ...process.env, FIRESTORE_EMULATOR_HOST: undefined, PUBSUB_EMULATOR_HOST: undefined };

describe.runIf(process.platform === "linux")("npm start", () => {
  test("provisions three hosts, shows a schedule repairing drift and an orchestration, and exits 0", async () => {
    const { stdout } = await promisify(execFile)("npm", ["start"], { cwd: ROOT, env });
    expect(stdout.match(/salt\/cloud\/web-\d\/created/g)).toHaveLength(3);
    expect(stdout).toMatch(
      /web-2\/etc\/motd - Function: file.managed - Result: Changed[^]*This is web-2[^]*other hosts - Function: salt.state - Result: Clean[^]*Failed: +0[^]*web-1 +drifted[^]*What to try next[^]*dashboard/,
    );
  });
});
