import { expect, test } from "vitest";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { newCloudWorld } from "../provision/cloud-world.ts";
import { callRunner, handleOn, orchestrate } from "./support.ts";

const files = {
  "states/stack.sls": `
db: {cloud.profile: [name: web-db, profile: web]}
configure: {salt.state: [tgt: web-db, sls: vm, require: [db]]}
tier: {salt.runner: [name: state.orchestrate, mods: tier, require: [configure]]}
health: {test.configurable_test_state: [result: {{ pillar.healthy }}, require: [tier]]}
teardown:
  cloud.absent: [names: [web-1, web-2, web-db], onfail: [health]]`,
  "states/tier.sls": `
{% set db = salt.cloud.get_instance('web-db') %}
webs: {salt.runner: [name: cloud.profile, prof: web, instances: 'web-1,web-2', pillar: {customer: {{ db.address }}}]}`,
};

test("one file makes a database VM and web VMs that know its address, and destroys them all if a step fails", async () => {
  const cloud = await newCloudWorld();
  await cloud.push(files);
  const dry = await orchestrate(cloud, "stack", { test: true, pillar: { healthy: true } });
  expect((await dry.steps()).db).toMatchObject({ result: null, comment: "Instance web-db needs to be created" });
  expect(cloud.names()).toEqual([]);

  const good = await orchestrate(cloud, "stack", { pillar: { healthy: true } });
  expect(await good.status()).toBe("succeeded");
  expect((await good.steps()).db.comment).toBe("Created instance web-db using profile web");
  expect(cloud.diskOf({ name: "web-2" })).toBe(`v1 web-2 ${(await cloud.get("hosts", "web-db")).address}\n`);
  expect(Object.keys((await callRunner(cloud, "cloud.query")).gce.gce)).toHaveLength(3);

  cloud.advance(1);
  const bad = await orchestrate(cloud, "stack", { pillar: { healthy: false } });
  expect((await bad.steps()).db.comment).toBe("Already present instance web-db");
  expect((await bad.outline()).slice(3)).toEqual([
    "health: false",
    "teardown: true",
    "teardown: true",
    "teardown: true",
  ]);
  expect(cloud.names()).toEqual([]);
  expect(await cloud.violations()).toEqual([]);
});

test("a map keeps to requires, and a provider alone serves cloud.present but no message", async () => {
  const cloud = await newCloudWorld();
  const [{ written }] = (await cloud.services.revisions.current()).profiles.usable;
  const { size, ...keys } = JSON.parse(written);
  await cloud.push({
    "cloud.providers": JSON.stringify({ mine: { driver: "gce", size, ...keys } }),
    "states/map": "web: [web-b: {requires: [web-a]}, web-a, web-c: {location: us-east1-b}, web-d: {requires: [web-c]}]",
    "states/bare.sls": "web-e: {cloud.present: [cloud_provider: mine, size: e2-medium]}",
    "states/wrong.sls":
      "a: {cloud.profile: [name: db, profile: web]}\nb: {cloud.profile: [name: web-b, profile: web, sise: x]}",
  });
  cloud.compute.stockOuts.add("us-east1-b");
  const { jid } = await callRunner(cloud, "cloud.map_run", ["salt://map"]);
  const [{ id }] = await cloud.all("jobs", { where: ["jid", "==", jid] });
  expect(await handleOn(cloud, id).result()).toMatchObject({
    "web-b": { status: "created" },
    "web-c": { status: "failed" },
    "web-d": { Error: "It requires web-c, which was not created." },
  });
  expect(await handleOn(cloud, id).status()).toBe("failed");
  expect(cloud.tags(/created$/)).toEqual(["salt/cloud/web-a/created", "salt/cloud/web-b/created"]);

  expect(await (await orchestrate(cloud, "wrong")).errors()).toMatch(/"a": .*only names.*\n.*"b": .*sise/s);
  expect(await (await orchestrate(cloud, "bare")).status()).toBe("succeeded");
  expect(cloud.vmOf("web-e").machineType).toBe("e2-medium");
  await cloud.send(TOPICS.provision, { ...cloud.message("r", "create", ["web-f"]), profile: "provider:mine" });
  expect((await cloud.all("refusals"))[0].code).toBe("unknown-profile");
  await callRunner(cloud, "cloud.action", ["stop"], { instance: "web-e" });
  expect(cloud.vmOf("web-e").status).toBe("TERMINATED");
  await cloud.push({ "states/ping.sls": "ping: {salt.function: [name: test.ping, tgt: 'web-*']}" });
  expect((await (await orchestrate(cloud, "ping")).steps()).ping.comment).toMatch("failed on minions: web-e ");
  await callRunner(cloud, "cloud.destroy", ["web-e,web-a"]);
  expect(cloud.names()).toEqual(["web-b"]);
});
