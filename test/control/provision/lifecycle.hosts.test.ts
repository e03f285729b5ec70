import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { setPause } from "../../../functions/hosts/pauses.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { PATIENTLY } from "../../support/folder.ts";
import { deliverToDyingWorker } from "../../support/world.ts";
import { newCloudWorld, stateOf } from "./cloud-world.ts";

const SWEEP_SECONDS = 901;
const statuses = (answers) => answers.map(({ status }) => status);
const BROKEN = { "states/vm.sls": "broken: test.fail_without_changes" };

function newGate() {
  const gate = {};
  gate.promise = new Promise((resolve) => (gate.resolve = resolve));
  return gate;
}

/** A world with the VM `web-a`. Each request is published a second after the one before. */
async function withVm(more = {}) {
  const world = await newCloudWorld({}, more);
  await world.request("c", "create", ["web-a"]);
  const [vm] = world.compute.instances();
  return Object.assign(world, {
    vm,
    ask: (action, requestId = action) => (world.advance(1), world.request(requestId, action, ["web-a"])),
    state: async () => [vm.status, (await world.get("hosts", "web-a")).status],
    /** Publishes a message, and gives what is queued once it has been accepted. */
    async accept(topic, message) {
      await world.publish(topic, message);
      await world.deliver(world.queue.shift());
      return world.queue.splice(0);
    },
    /** Keeps the next operation under way until `release` is called. */
    holdOperation() {
      const [begun, released] = [newGate(), newGate()];
      world.compute.duringPower = () => (begun.resolve(), released.promise);
      return { begun: begun.promise, release: released.resolve };
    },
  });
}

describe("the later request wins", () => {
  test.each([
    ["stop", "throttled", "start", "RUNNING", "ready"],
    ["stop", "passing", "start", "RUNNING", "ready"],
    ["start", "throttled", "stop", "TERMINATED", "stopped"],
    ["start", "passing", "stop", "TERMINATED", "stopped"],
    ["start", "throttled", "reboot", "RUNNING", "ready"],
    ["reboot", "passing", "stop", "TERMINATED", "stopped"],
  ])("over a %s that is being retried (%s), if it is a %s", async (early, kind, late, ...state) => {
    const world = await withVm();
    if (early === "start") await world.ask("stop", "before");
    // The first request's worker waits to try again until the second has been answered.
    const [waiting, overtaken] = [newGate(), newGate()];
    const faults = [{ kind }];
    world.compute.faultFor = (called) => (["get", "editMetadata"].includes(called) ? undefined : faults.shift());
    const { clock } = world.services;
    const sleep = (time, signal) =>
      time === 1000 ? (waiting.resolve(), overtaken.promise) : clock.sleep(time, signal);
    world.advance(1);
    const [slice] = await world.accept(TOPICS.provision, world.message("early", early, ["web-a"]));
    const first = world.deliver(slice, { ...world.services, clock: { ...clock, sleep } });
    await waiting.promise;
    expect(statuses(await world.ask(late))).not.toContain("failed");
    overtaken.resolve();
    await first;
    expect(world.answers("early")).toMatchObject([{ status: "failed", cause: expect.stringContaining("overtook") }]);
    expect([await world.state(), await world.violations()]).toEqual([state, []]);
  });

  test("over a stop that Compute Engine is carrying out", async () => {
    const world = await withVm();
    const { begun, release } = world.holdOperation();
    const stopping = world.ask("stop");
    await begun;
    const starting = world.ask("start");
    await expect.poll(async () => (await world.get("vms", "web-a", "start"))?.phases.accepted).toBeDefined();
    release();
    await Promise.all([stopping, starting]);
    expect(world.answers("start")).toMatchObject([{ status: "started", address: world.vm.externalAddress }]);
    expect([await world.state(), await world.violations()]).toEqual([["RUNNING", "ready"], []]);
  });

  test("over a stop that a stalled worker sends after the start has been answered", async () => {
    const world = await withVm();
    const power = async (...call) => {
      await world.ask("start");
      return world.compute.power(...call);
    };
    const [slice] = await world.accept(TOPICS.provision, world.message("stop", "stop", ["web-a"]));
    const [get, editMetadata] = ["get", "editMetadata"].map((call) => world.compute[call].bind(world.compute));
    await world.deliver(slice, { ...world.services, compute: { get, editMetadata, power } });
    expect([statuses(world.answers("start")), await world.state()]).toEqual([["started"], ["RUNNING", "ready"]]);
  });

  test.each([
    ["stop", "start", "started", ["RUNNING", "ready"]],
    ["start", "stop", "stopped", ["TERMINATED", "stopped"]],
  ])("over a %s whose worker dies at any write or publish", async (early, late, outcome, state) => {
    const world = await withVm({ deploy: false });
    for (let fatal = 1, died = true; died; fatal++) {
      if (fatal === 1) await world.ask(late);
      world.advance(1);
      await world.publish(TOPICS.provision, world.message(`early${fatal}`, early, ["web-a"]));
      died = await deliverToDyingWorker(world, fatal);
      const held = world.queue.splice(0);
      const answers = statuses(await world.ask(late, `late${fatal}`));
      world.queue.push(...held);
      await world.tickAfter(46);
      expect([answers, await world.state()], `death at call ${fatal}`).toEqual([[outcome], state]);
    }
  });
});

describe("a job that meets a VM", () => {
  const QUIETLY_SKIPPED = { status: "skipped", retcode: 0, alarms: [] };
  const endOfRun = async (world) => {
    const { status, retcode } = await world.get("runs", "web-a", "request:j");
    await world.tickAfter(60);
    return { status, retcode, alarms: world.tags(/^seaspray\/host\/.*\/(failed|unreachable|stale)/) };
  };

  test.each(["stop", "reboot"])("is skipped during a %s", async (action) => {
    const world = await withVm();
    const { begun, release } = world.holdOperation();
    const changing = world.ask(action);
    await begun;
    await world.send(TOPICS.jobs, { requestId: "j", target: "*", function: "state.apply" });
    release();
    await changing;
    expect(await endOfRun(world)).toEqual(QUIETLY_SKIPPED);
  });

  test.each(["stop", "destroy"])("is skipped if it was queued before a %s", async (action) => {
    const world = await withVm();
    const [slice] = await world.accept(TOPICS.jobs, { requestId: "j", target: "*", function: "test.ping" });
    await world.ask(action);
    await world.deliver(slice);
    expect(await endOfRun(world)).toEqual(QUIETLY_SKIPPED);
  });

  test.each(["stop", "reboot", "destroy"])(
    "is skipped if a %s cuts it off, and leaves the host free",
    async (action) => {
      const world = await withVm();
      const inHome = (name) => join(world.homeOf("web-a"), name);
      const command = "touch $HOME/begun; while [ -e $HOME/begun ] && [ ! -e $HOME/go ]; do sleep 0.05; done";
      await world.push({ "states/slow.sls": `slow: {cmd.run: [name: "${command}"]}` });
      const running = world.send(TOPICS.jobs, { requestId: "j", target: "*", function: "state.apply", args: ["slow"] });
      await expect.poll(() => existsSync(inHome("begun")), PATIENTLY).toBe(true);
      await Promise.all([world.ask(action), running]);
      writeFileSync(inHome("go"), "");
      expect(await endOfRun(world)).toEqual(QUIETLY_SKIPPED);
      if (action === "destroy") return;
      expect(await world.get("runs", "web-a", "request:j")).toMatchObject({
        cause: expect.stringContaining("in part"),
      });
      expect(statuses(await world.ask("start"))).toEqual(["started"]);
    },
  );

  test("does not reach the next VM of the name from a message or an event that has waited", async () => {
    const world = await withVm();
    await world.push({
      master: "reactor: [{'salt/cloud/*/rebooted': [salt://react.sls]}]",
      "states/react.sls": "again: {local.test.ping: [tgt: {{ data['name'] }}]}",
    });
    await world.publish(TOPICS.jobs, { requestId: "j", target: "web-a", function: "test.ping" });
    const waiting = world.queue.splice(0);
    await world.deliver((await world.accept(TOPICS.provision, world.message("b", "reboot", ["web-a"])))[0]);
    waiting.push(...world.queue.splice(0));
    expect(waiting.map(({ topic }) => topic)).toEqual([TOPICS.jobs, TOPICS.reactions]);
    await world.ask("destroy");
    await world.ask("create");
    world.queue.push(...waiting);
    await world.settle();
    expect((await world.all("jobs")).filter(({ origin }) => origin !== "provision")).toEqual([]);
    expect((await world.all("refusals")).map(({ code }) => code)).toEqual(["no-match", "no-match"]);
  });
});

test("a failed create takes with it the schedule that its states added", async () => {
  const world = await newCloudWorld();
  await world.push({
    "states/vm.sls": `job: {schedule.present: [function: test.ping, hours: 1]}\n${BROKEN["states/vm.sls"]}`,
  });
  const [answer] = await world.request("c", "create", ["web-a"]);
  expect([answer.status, answer.address]).toEqual(["failed", undefined]);
  expect(await world.all("hostSchedules")).toEqual([expect.not.objectContaining({ instance: answer.instanceId })]);
});

describe("a stopped VM", () => {
  test("is started on the current revision, and no repeat gives the address that it gave up", async () => {
    const world = await withVm();
    const repeat = async () => {
      await world.send(TOPICS.provision, { ...world.message("c", "create", ["web-a"]), answerAgain: true });
      return [world.answers("c").at(-1).address, (await world.get("vms", "web-a", "c")).address];
    };
    const before = world.vm.externalAddress;
    await world.ask("stop");
    expect(await repeat()).toEqual([undefined, undefined]);
    await world.push({ "states/vm.sls": stateOf("v2") });
    expect(statuses(await world.ask("start"))).toEqual(["started"]);
    expect(world.diskOf(world.vm)).toBe("v1 web-a of-c.\nv2 web-a of-c.\n");
    expect(world.vm.externalAddress).not.toBe(before);
    expect(await repeat()).toEqual([world.vm.externalAddress, world.vm.externalAddress]);
  });

  test("stays running if its states fail, and is started once they pass", async () => {
    const world = await withVm();
    await world.ask("stop");
    await world.push(BROKEN);
    expect(await world.ask("start")).toMatchObject([{ status: "failed", cause: expect.stringContaining('"broken"') }]);
    expect([await world.state(), await world.job("*", "test.ping")]).toEqual([["RUNNING", "ready"], { "web-a": true }]);
    await world.push({ "states/vm.sls": stateOf("v3") });
    expect(statuses(await world.ask("start", "again"))).toEqual(["started"]);
    expect(world.diskOf(world.vm)).toContain("v3");
  });

  test("stays stopped if Compute Engine cannot start it", async () => {
    const world = await withVm();
    await world.ask("stop");
    world.compute.faultFor = (kind) => kind === "start" && { kind: "stock-out" };
    expect(statuses(await world.ask("start"))).toEqual(["failed"]);
    expect([await world.state(), await world.violations()]).toEqual([["TERMINATED", "stopped"], []]);
  });

  test("gets no states if it was made without", async () => {
    const world = await withVm({ deploy: false });
    await world.ask("stop");
    expect([statuses(await world.ask("start")), world.diskOf(world.vm)]).toEqual([["started"], ""]);
  });

  test.each([
    ["gets its states", { "states/vm.sls": stateOf("v2") }, false, "started", true],
    ["is announced as failed if they fail", BROKEN, false, "failed", false],
    ["gets none while it is paused", { "states/vm.sls": stateOf("v2") }, true, "started", false],
  ])("that the sweep finds running %s", async (_, files, isPaused, outcome, isApplied) => {
    const world = await withVm();
    const { store, clock } = world.services;
    if (isPaused)
      await setPause(store, ["web-a"], { reason: "", since: clock.now(), until: new Date("2031") }, clock.now());
    await world.ask("stop");
    await world.push(files);
    await world.compute.restart(world.vm);
    await world.tickAfter(SWEEP_SECONDS);
    const events = world.events.filter(({ tag, requestId }) => tag.startsWith("salt/cloud/") && !requestId);
    expect(events).toMatchObject([{ tag: `salt/cloud/web-a/${outcome}`, data: { address: world.vm.externalAddress } }]);
    expect([await world.state(), world.diskOf(world.vm).includes("v2")]).toEqual([["RUNNING", "ready"], isApplied]);
  });

  test.each(["on request", "by a preemption"])("stays in the mine, without its address, if stopped %s", async (how) => {
    const world = await withVm();
    await world.request("peer", "create", ["web-b"]);
    const { internalAddress: inner, externalAddress: outer } = world.vm;
    const mineFunctions = {
      url: { mine_function: "test.echo", text: `http://${outer}:80/` },
      all: [{ mine_function: "test.arg" }, inner, outer, `${outer}0`],
    };
    await world.push({
      "pillar/top.sls": "base: {web-a: [mine]}",
      "pillar/mine.sls": JSON.stringify({ mine_functions: mineFunctions }),
    });
    await world.job("web-a", "state.apply");
    await world.push({
      "states/peers.sls":
        "show: {cmd.run: [name: \"echo '{{ salt['mine.get']('web-a', 'url,all') | json | base64_encode }}' > $HOME/peers\"]}",
    });
    const mine = async () => {
      await world.job("web-b", "state.apply", ["peers"]);
      return JSON.parse(atob(readFileSync(join(world.homeOf("web-b"), "peers"), "utf8")));
    };
    expect(await mine()).toHaveProperty("url");

    if (how === "on request") await world.ask("stop");
    else await world.compute.preempt(world.vm).then(() => world.tickAfter(SWEEP_SECONDS));
    expect(await mine()).toEqual({ all: { "web-a": { args: [inner, `${outer}0`], kwargs: expect.anything() } } });
    await world.ask("destroy");
    expect(await mine()).toEqual({});
  });
});
