import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../../../scripts/paths.ts";
import { newWorld } from "../../support/world.ts";
import { orchestrate } from "./support.ts";

const [, EXAMPLE] = /```yaml\n([^]*?)```/.exec(readFileSync(join(ROOT, "docs/rolling-changes.md"), "utf8"));

test("the rolling restart in the docs waits for each host's health, and stops at one that has none", async () => {
  const hosts = ["web-3", "web-1", "web-2"];
  const world = await newWorld({ files: { "states/app.sls": "touch ~/upgraded: cmd.run" }, hosts });
  const those = (file) => hosts.filter((host) => existsSync(join(world.homeOf(host), file)));
  const checks = [];
  const server = createServer(({ url }, response) => {
    checks.push(`${url} with ${those("draining").join()} drained`);
    response.writeHead(url === "/web-3" && checks.length > 2 ? 200 : 503).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  // These hosts share this machine's disk and network.
  const example = EXAMPLE.replaceAll("/run/", world.homeOf("{{ host }}") + "/").replace(
    "http://{{ host }}:8080/health",
    `--noproxy 127.0.0.1 http://127.0.0.1:${server.address().port}/{{ host }}`,
  );
  await world.push({ "states/restart.sls": example });

  const run = await orchestrate(world, "restart", { pillar: { hosts, drain_seconds: 0 } });
  for (let ticks = 0; ticks < 20; ticks++) await world.tickAfter(5);
  expect(checks).toEqual([
    ...Array(3).fill("/web-3 with web-3 drained"),
    ...Array(12).fill("/web-1 with web-1 drained"),
  ]);
  expect([await run.status(), those("upgraded"), those("draining")]).toEqual(["failed", ["web-3", "web-1"], ["web-1"]]);
});
