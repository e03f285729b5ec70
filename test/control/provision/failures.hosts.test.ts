import { range } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { pruneHistory } from "../../../functions/control/retention/history.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { ComputeError } from "../../../functions/ports/compute.ts";
import { key, remove } from "../../../functions/ports/store.ts";
import { handle } from "../../../functions/triggers/handlers.ts";
import { newCloudWorld } from "./cloud-world.ts";

const statuses = (answers) => answers.map(({ status }) => status);
const SWEEP_SECONDS = 901;

describe("create", () => {
  test("tries the next zone on a stock-out, and names them all when none has room", async () => {
    const world = await newCloudWorld({ fallback_zones: ["us-central1-b"] });
    world.compute.stockOuts.add("us-central1-a");
    await world.request("one", "create", ["web-a"]);
    expect(world.compute.instances()).toMatchObject([{ zone: "us-central1-b" }]);
    world.compute.stockOuts.add("us-central1-b");
    expect(await world.request("two", "create", ["web-b"])).toMatchObject([
      { status: "failed", cause: expect.stringContaining("no e2-small left in us-central1-a or us-central1-b") },
    ]);
    await world.request("d", "destroy", ["web-a"]);
    expect([world.names(), await world.violations()]).toEqual([[], []]);
  });

  test("gives an operation that was throttled a new request ID", async () => {
    const world = await newCloudWorld();
    const faults = [{ kind: "throttled" }, { kind: "throttled" }];
    world.compute.faultFor = (kind) => (kind === "insert" ? faults.shift() : undefined);
    expect(statuses(await world.request("r", "create", ["web-a"]))).toEqual(["created"]);
  });

  test.each(["create", "destroy"])("leaves no VM when Compute is down throughout a %s", async (action) => {
    const world = await newCloudWorld();
    if (action === "destroy") await world.request("before", "create", ["web-a"]);
    world.compute.faultFor = (kind) => ({ kind: "passing", afterEffect: kind === "insert" });
    expect(await world.request("r", action, ["web-a"])).toMatchObject([
      { status: "failed", cause: expect.stringContaining("could not be deleted yet") },
    ]);
    await world.tickAfter(60);
    expect(world.names()).toEqual(["web-a"]);
    world.compute.faultFor = () => undefined;
    await world.tickAfter(180);
    expect([world.names(), await world.all("hosts"), await world.violations()]).toEqual([[], [], []]);
  });

  test("stops waiting for a VM that is destroyed while it boots", async () => {
    const world = await newCloudWorld();
    world.compute.bootMilliseconds = 30_000;
    const creating = world.request("c", "create", ["web-a"]);
    await expect.poll(() => world.compute.calls.at(-1)?.kind).toBe("hostKeys");
    expect(statuses(await world.request("d", "destroy", ["web-a"]))).toEqual(["destroyed"]);
    expect(await creating).toMatchObject([{ status: "failed", cause: expect.stringContaining("destroyed while") }]);
    expect([world.names(), await world.violations()]).toEqual([[], []]);
  });

  test.each([
    ["a request", {}, (world) => world.request("r", "create", ["web-a"])],
    ["a pool", { pool: 1 }, (world) => world.tickAfter(1).then(() => world.pushProfile({}))],
  ])("deletes the VM of %s whose insert lands after the clean-up", async (_, own, begin) => {
    const world = await newCloudWorld(own);
    let late;
    world.compute.insert = async (spec) => {
      late = spec;
      throw new ComputeError("passing", "No answer.");
    };
    await begin(world);
    await world.tickAfter(60);
    world.compute.add(late);
    await world.tickAfter(900);
    const chores = (await world.all("chores")).filter(({ kind }) => kind === "discard");
    expect([world.names(), chores, await world.violations()]).toEqual([[], [], []]);
  });

  test("outlives any number of workers that run out of time", async () => {
    const world = await newCloudWorld();
    world.compute.bootMilliseconds = 30_000;
    await world.publish(TOPICS.provision, world.message("r", "create", ["web-a"]));
    await world.deliver(world.queue.shift());
    for (let workers = 0; workers < 6; workers++) {
      const deadline = new AbortController();
      world.compute.faultFor = (kind) => (kind === "hostKeys" ? deadline.abort() : undefined);
      await handle(world.queue.shift(), deadline.signal, world.services);
    }
    world.advance(30);
    await world.settle();
    expect(statuses(world.answers("r"))).toEqual(["created"]);
  });

  test("holds a profile to its cap when requests come at once, counting VMs from before it", async () => {
    const world = await newCloudWorld({}, { deploy: false });
    await world.request("old", "create", ["web-old"]);
    await world.pushProfile({ max_vms: 4 }, { deploy: false });
    for (const index of range(10))
      await world.publish(TOPICS.provision, world.message(`r${index}`, "create", [`web-${index}`]));
    await world.settle();
    expect([world.names().length, world.tags(/refused$/).length]).toEqual([4, 7]);
    await world.request("d", "destroy", [world.names()[0]]);
    expect(statuses(await world.request("more", "create", ["web-x", "web-y"])).toSorted()).toEqual([
      "created",
      "refused",
    ]);
    expect(world.compute.instances().map(world.diskOf).join("")).toBe("");
  });

  test.each(["ready", "stopped"])("spares a %s VM when its request, long forgotten, is sent again", async (status) => {
    const world = await newCloudWorld();
    await world.request("r", "create", ["web-a"]);
    if (status === "stopped") await world.request("s", "stop", ["web-a"]);
    world.advance(9 * 86_400);
    await pruneHistory(1, {}, world.services);
    expect(statuses(await world.request("r", "create", ["web-a"]))).toEqual(["created", "refused"]);
    expect([world.names(), await world.all("hosts")]).toMatchObject([["web-a"], [{ status }]]);
  });

  test("passes on Compute Engine's words when what exists is not a VM, but such a thing as its disk", async () => {
    const world = await newCloudWorld();
    world.compute.faultFor = (kind) => (kind === "insert" ? { kind: "exists" } : undefined);
    expect(await world.request("r", "create", ["web-a"])).toMatchObject([
      { status: "failed", cause: "A simulated exists failure." },
    ]);
  });

  test("repeats its answers only when asked to", async () => {
    const world = await newCloudWorld();
    await world.request("r", "create", ["web-a"]);
    expect(await world.request("r", "create", ["web-a"])).toHaveLength(1);
    await world.send(TOPICS.provision, { ...world.message("r", "create", ["web-a"]), answerAgain: true });
    expect(statuses(world.answers("r"))).toEqual(["created", "created"]);
  });
});

test("a destroy of an unknown name from an unknown profile is refused", async () => {
  const world = await newCloudWorld();
  await world.send(TOPICS.provision, { ...world.message("r", "destroy", ["web-a"]), profile: "absent" });
  expect([statuses(world.answers("r")), await world.all("tombstones")]).toEqual([["refused"], []]);
});

test.each(["at once", "after an outage"])("a destroy deletes a VM whose labels were edited, %s", async (when) => {
  const world = await newCloudWorld();
  await world.request("c", "create", ["web-a"]);
  world.compute.instances()[0].labels = {};
  if (when === "after an outage") world.compute.faultFor = () => ({ kind: "final" });
  await world.request("d", "destroy", ["web-a"]);
  world.compute.faultFor = () => undefined;
  await world.tickAfter(60);
  expect([world.names(), await world.all("hosts")]).toEqual([[], []]);
});

test("no target matches a stopped VM, and a stop that a later start overtook is refused", async () => {
  const world = await newCloudWorld();
  await world.request("c", "create", ["web-a"]);
  expect(statuses(await world.request("s", "stop", ["web-a"]))).toEqual(["stopped"]);
  expect([await world.job("*", "test.ping"), statuses(await world.request("b", "reboot", ["web-a"]))]).toEqual([
    {},
    ["refused"],
  ]);
  await world.publish(TOPICS.provision, world.message("late", "stop", ["web-a"]));
  const delayed = world.queue.shift();
  world.advance(1);
  expect(statuses(await world.request("u", "start", ["web-a"]))).toEqual(["started"]);
  world.queue.push(delayed);
  await world.settle();
  expect([statuses(world.answers("late")), await world.job("*", "test.ping")]).toEqual([
    ["refused"],
    { "web-a": true },
  ]);
});

describe("the sweep", () => {
  test("reports an orphan, deletes it only if told to, and spares every VM that this store did not create", async () => {
    const world = await newCloudWorld();
    await world.request("c", "create", ["web-a", "web-b"]);
    const [ours] = world.compute.instances();
    world.compute.add({ ...ours, name: "copy" });
    world.compute.add({ ...ours, name: "theirs", labels: { ...ours.labels, "seaspray-owner": "another" } });
    world.compute.add({ ...ours, name: "plain", labels: {} });
    const { store } = world.services;
    await store.commit([remove(await store.get(key("hosts", "web-a")))]);

    for (const seconds of [SWEEP_SECONDS, SWEEP_SECONDS, 60]) await world.tickAfter(seconds);
    expect([world.tags(/orphaned/), world.names().length]).toEqual([["salt/cloud/web-a/orphaned"], 5]);
    await world.pushProfile({ delete_orphans: true });
    await world.tickAfter(SWEEP_SECONDS);
    await world.tickAfter(60);
    expect(world.names()).toEqual(["copy", "plain", "theirs", "web-b"]);
  });

  test("drops a host whose VM is gone, and follows one that is preempted and started elsewhere", async () => {
    const world = await newCloudWorld({ spot: true });
    await world.request("c", "create", ["web-gone", "web-relabelled", "web-spot"]);
    const vm = (wanted) => world.compute.instances().find(({ name }) => name === wanted);
    const hosts = async () => (await world.all("hosts")).map(({ id, status }) => `${id} ${status}`);
    await world.compute.remove(vm("web-gone"));
    await world.compute.preempt(vm("web-spot"));
    vm("web-relabelled").labels = {};
    await world.tickAfter(SWEEP_SECONDS);
    expect(world.tags(/\/(gone|preempted)$/).toSorted()).toEqual([
      "salt/cloud/web-gone/gone",
      "salt/cloud/web-spot/preempted",
    ]);
    expect(await hosts()).toEqual(["web-relabelled ready", "web-spot stopped"]);

    Object.assign(vm("web-spot"), { status: "RUNNING", externalAddress: "127.79.9.9" });
    await world.tickAfter(SWEEP_SECONDS);
    expect(await world.get("hosts", "web-spot")).toMatchObject({ status: "ready", address: "127.79.9.9" });
  });

  test("changes nothing while Compute is down", async () => {
    const world = await newCloudWorld();
    await world.request("c", "create", ["web-a"]);
    world.compute.faultFor = () => ({ kind: "final" });
    await world.tickAfter(SWEEP_SECONDS);
    expect(await world.all("hosts")).toMatchObject([{ status: "ready" }]);
  });
});

test("the invariants notice an orphan, a foreign pillar and a second answer", async () => {
  const world = await newCloudWorld();
  await world.request("a", "create", ["web-a"]);
  await world.request("b", "create", ["web-b"]);
  await world.job("web-b", "cmd.run", ["echo of-a. >> $HOME/log"]);
  world.compute.add({ ...world.compute.instances()[0], name: "stray" });
  world.events.push({ tag: "salt/cloud/web-a/failed", requestId: "a", data: { name: "web-a" } });
  expect(await world.violations()).toEqual([
    "The VM stray has no host.",
    "The VM web-b has the pillar of a.",
    expect.stringContaining("web-a of a is created"),
  ]);
});

test.each([
  ["a broken SLS", (world) => world.push({ "states/vm.sls": "{{ absent }}" }), "The states did not compile."],
  [
    "a fault of Seaspray's own",
    (world) => (world.services.hostSchedules = () => null.schedules),
    "Seaspray could not run the highstate.",
  ],
])("the answer to a create tells %s for what it is", async (_, breakIt, cause) => {
  const world = await newCloudWorld();
  await Promise.resolve(breakIt(world));
  expect(await world.request("r", "create", ["web-a"])).toMatchObject([{ cause: expect.stringContaining(cause) }]);
});

test("a template may call a method of the grains, whose slow ones are not loaded, for a VM with values of its own", async () => {
  const world = await newCloudWorld();
  await world.push({ "states/vm.sls": "{{ grains.get('id') }}: test.succeed_without_changes" });
  expect(await world.request("r", "create", ["web-a"])).toMatchObject([{ status: "created" }]);
});
