import { describe, expect, test } from "vitest";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "../../scripts/paths.ts";
import { GUARDS } from "./guards.ts";
import { RULES } from "./invariants.ts";

const simulate = (...flags) =>
  new Promise((resolve) => {
    const words = ["--import", "tsx", join(ROOT, "test/simulation/simulate.ts"), ...flags];
    execFile(process.execPath, words, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, output: stdout + stderr }),
    );
  });

// These run beside the guards below, or this file would end the local part on one core.
test.concurrent("1,200 histories break no rule, and meet every kind of mishap", { timeout: 600_000 }, async () => {
  const { code, output } = await simulate("--histories", "1200");
  expect(code, output).toBe(0);
  const met = [
    "kills",
    "freezes",
    "repeated commits",
    "reboots",
    "link cuts",
    "drop",
    "duplicate",
    "delay",
    "resumed to success",
    "superseded",
    "renewals for several runs",
    "runs taken from a shared lease",
    "groups stopped midway",
    "from the pool",
    "restores",
    "side by side",
    "restored half done",
    "VMs started",
    "VMs stopped",
    "overtaken",
    "orchestrations succeeded",
    "orchestrations failed",
    "orchestrations stopped",
    "steps retried",
    "steps that rescued",
    "runs that met a VM that was down",
  ];
  for (const what of met) expect(output).toMatch(new RegExp(`${what}: \\d{2,}`));
  // A later request overtakes most reboots, so few come to their end.
  expect(output).toMatch(/VMs rebooted: [1-9]/);
});

describe.concurrent("without the guard", () => {
  test.sequential.each(Object.entries(GUARDS))(
    "%s, a history breaks the rule that it keeps",
    { timeout: 600_000 },
    async (name, { breaks }) => {
      const { code, output } = await simulate("--histories", "1200", "--without", name);
      expect([code, output]).toEqual([1, expect.stringContaining(`breaks "${RULES[breaks]}"`)]);
    },
  );
});
