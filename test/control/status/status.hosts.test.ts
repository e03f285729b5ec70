import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import picocolors from "picocolors";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { statusLines } from "../../../functions/cli/output/status.ts";
import { createServices } from "../../../functions/control/create-services.ts";
import { overview } from "../../../functions/control/status/overview.ts";
import { setPause } from "../../../functions/hosts/pauses.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { key, update } from "../../../functions/ports/store.ts";
import { newWorld } from "../../support/world.ts";

const site = (text) => ({ "states/top.sls": "base: {'*': [site]}", "states/site.sls": text });
const MOTD = "motd: {file.managed: [name: {{ grains.home }}/motd, contents: hi]}";
const BROKEN = "broken: {cmd.run: [name: 'echo no room on {{ grains.id }} >&2; false']}";

async function watched(hosts, text, files) {
  const world = await newWorld({ hosts, files: { ...site(text), ...files } });
  const look = (target) => overview(target, world.services);
  return Object.assign(world, {
    look,
    report: async () => (await look()).hosts[0],
    async after(name, args, kwargs) {
      world.advance(1);
      await world.job("*", name, args, kwargs);
      return (await world.report()).status;
    },
    async changeHost(fields) {
      const { store } = world.services;
      await store.commit([update(await store.get(key("hosts", hosts[0])), fields)]);
    },
    changes: () =>
      world.events
        .filter(({ tag }) => tag.startsWith("seaspray/host/"))
        .map(({ data }) => `${data.id} ${data.previous} ${data.status}`),
  });
}

describe("a host's status", () => {
  test("goes from stale through changed and ok to drifted, and keeps its since", async () => {
    const world = await watched(["h1"], MOTD);
    expect([
      await world.after("test.ping"),
      await world.after("state.apply"),
      await world.after("state.apply"),
    ]).toEqual(["stale", "changed", "ok"]);
    const { since } = await world.report();
    await world.after("state.apply");
    expect((await world.report()).since).toEqual(since);
    writeFileSync(join(world.homeOf("h1"), "motd"), "by hand");
    await world.after("state.apply", [], { test: true });
    expect(await world.report()).toMatchObject({
      status: "drifted",
      state: { id: "motd", sls: "site", function: "file.managed" },
    });
  });

  test("is flapping from the third run that changes one state, unless each had a new revision", async () => {
    const world = await watched(["h1"], "");
    const seen = [];
    for (const version of [1, 2, 3, 3, 3, 4]) {
      await world.push(site(`# ${version}\nagain: test.succeed_with_changes`));
      seen.push(await world.after("state.apply"));
    }
    expect(seen).toEqual(["changed", "changed", "changed", "changed", "flapping", "flapping"]);
  });

  test("stays failed through a ping, another state and a dry run, until the highstate passes", async () => {
    const world = await watched(["h1"], BROKEN);
    await world.after("state.apply");
    await world.after("test.ping");
    await world.after("state.single", ["test.nop", "x"]);
    await world.after("state.test");
    expect(await world.report()).toMatchObject({
      status: "failed",
      state: { id: "broken" },
      cause: expect.stringMatching(/: no room on h1$/),
    });
    expect(await world.after("state.single", ["test.fail_without_changes", "x"])).toBe("failed");
    await world.push(site("fine: test.nop"));
    expect(await world.after("state.apply")).toBe("ok");
  });

  test("stays failed through a clean dry run, and through a highstate that leaves the failure out", async () => {
    const world = await watched(["h1"], `${BROKEN}\nfine: test.nop`);
    await world.after("state.apply");
    expect(await world.after("state.apply", [], { exclude: [{ id: "broken" }] })).toBe("failed");
    await world.push(site("fine: test.nop"));
    expect(await world.after("state.test")).toBe("failed");
  });

  test("is drifted again once a dry run that failed has been mended, and ok after a real one", async () => {
    const world = await watched(["h1"], "{{ nothing.here }}");
    expect(await world.after("state.test")).toBe("failed");
    await world.push(site(MOTD));
    expect([await world.after("state.test"), await world.after("state.apply")]).toEqual(["drifted", "changed"]);
  });

  test("is drifted when the settings make every run a dry one", async () => {
    const world = await watched(["h1"], MOTD, { master: "test: True" });
    expect(await world.after("state.apply")).toBe("drifted");
  });

  test("is failed after the states of a schedule that runs once have failed", async () => {
    const world = await watched(["h1"], "fine: test.nop", { "states/move.sls": BROKEN });
    await world.after("state.apply");
    const options = { function: "state.apply", job_args: ["move"], once: "2030-01-01T00:01:00" };
    await world.job("*", "schedule.add", ["move"], options);
    await world.tickAfter(60);
    expect(await world.report()).toMatchObject({ status: "failed", state: { id: "broken" } });
  });

  test("of a new VM is announced when it is handed over, and is failed if it never is", async () => {
    const world = await watched(["h1"], "fine: test.nop");
    await world.after("state.apply");
    await world.changeHost({ status: "provisioning" });
    await world.tickAfter(60);
    await world.changeHost({ status: "failed" });
    await world.tickAfter(60);
    expect(world.changes()).toEqual(["h1 null failed"]);
  });

  test("is announced as well when a failing schedule is turned off, and as failed when that runs again", async () => {
    const world = await watched(["h1"], "fine: test.nop");
    await world.after("state.apply");
    await world.job("*", "schedule.add", ["backup"], { function: "cmd.run", job_args: ["false"], hours: 1 });
    for (const seconds of [3600, 60]) await world.tickAfter(seconds);
    await world.job("*", "schedule.disable_job", ["backup"]);
    await world.tickAfter(600);
    await world.job("*", "schedule.enable_job", ["backup"]);
    for (const seconds of [3600, 60]) await world.tickAfter(seconds);
    expect(world.changes().slice(-2)).toEqual(["h1 failed ok", "h1 ok failed"]);
  });

  test("owes nothing to a schedule whose target it has left", async () => {
    const world = await watched(["h1"], "fine: test.nop");
    await world.after("state.apply");
    await world.changeHost({ assignedGrains: '{"role": "db"}' });
    await world.send(TOPICS.jobs, {
      requestId: "add",
      target: "role:db",
      targetType: "grain",
      function: "schedule.add",
      args: ["backup"],
      kwargs: { function: "cmd.run", job_args: ["false"], minutes: 1 },
    });
    await world.tickAfter(60);
    expect((await world.report()).status).toBe("failed");
    await world.changeHost({ assignedGrains: "{}" });
    await world.tickAfter(600);
    expect((await world.report()).status).toBe("ok");
  });

  test("holds no message of a broken pillar file", async () => {
    const world = await watched(["h1"], MOTD, {
      "pillar/top.sls": "base: {'*': [db]}",
      "pillar/db.sls": "hash: *MARKER",
    });
    await world.after("state.apply");
    expect(await world.report()).toMatchObject({ status: "failed", cause: "Pillar failed to render." });
  });

  test("is unreachable, or paused until the pause ends, and each change is one event", async () => {
    const world = await watched(["h1"], "fine: test.nop");
    const { store, clock } = world.services;
    for (let runs = 0; runs < 3; runs++) await world.after("state.apply").then(() => world.tickAfter(60));
    await world.stopHost("h1");
    expect(await world.after("test.ping")).toBe("unreachable");
    await world.tickAfter(60);
    const now = clock.now();
    await setPause(
      store,
      ["h1"],
      { reason: "new disk", user: "ops", since: now, until: new Date(+now + 100_000) },
      now,
    );
    await world.tickAfter(60);
    expect(await world.report()).toMatchObject({ status: "paused", cause: expect.stringContaining("new disk") });
    await world.tickAfter(60);
    expect(world.changes()).toEqual([
      "h1 null ok",
      "h1 ok unreachable",
      "h1 unreachable paused",
      "h1 paused unreachable",
    ]);
  });

  test("is stale once its schedule has missed two runs, for as long as it has that schedule", async () => {
    const world = await watched(["h1"], "fine: test.nop");
    await world.job("*", "schedule.add", ["apply"], { function: "state.apply", minutes: 15 });
    await world.tickAfter(900);
    await world.tickAfter(1);
    const seen = [];
    for (let period = 0; period < 3; period++) {
      world.advance(900);
      await world.publish(TOPICS.tick, "");
      await world.deliver(world.queue.shift());
      // No slice is ever delivered.
      world.queue.length = 0;
      seen.push((await world.report()).status);
    }
    expect([seen, world.changes()]).toEqual([
      ["ok", "ok", "stale"],
      ["h1 null ok", "h1 ok stale"],
    ]);
    expect(await world.after("schedule.delete", ["apply"])).toBe("ok");
  });

  test("is failed while a scheduled command fails", async () => {
    const world = await watched(["h1"], "fine: test.nop");
    await world.after("state.apply");
    await world.job("*", "schedule.add", ["backup"], { function: "cmd.run", job_args: ["false"], minutes: 1 });
    await world.tickAfter(60);
    expect(await world.after("state.apply")).toBe("failed");
    expect(await world.after("schedule.delete", ["backup"])).toBe("ok");
  });
});

describe("the overview", () => {
  test("gives the next runs that will really happen, soonest first", async () => {
    const world = await watched(["h1", "h2"], MOTD);
    await world.job("*", "schedule.add", ["off"], { function: "test.ping", minutes: 1, enabled: false });
    await world.job("*", "schedule.add", ["night"], {
      function: "state.apply",
      hours: 1,
      range: { start: "10pm", end: "11pm" },
      timezone: "UTC",
    });
    await world.job("h2", "schedule.add", ["soon"], { function: "test.ping", cron: "5 * * * *", timezone: "UTC" });
    expect((await world.look()).nextRuns).toEqual([
      { name: "soon", function: "test.ping", hosts: 1, at: new Date("2030-01-01T00:05Z") },
      { name: "night", function: "state.apply", hosts: 2, at: new Date("2030-01-01T22:00Z") },
    ]);
  });

  test("of 1,000 hosts reads one document for each, looks once for orchestrations, and reads no run", async () => {
    const world = await newWorld();
    await world.push({ roster: Array.from({ length: 1000 }, (_, n) => `h${n}: 192.0.2.1\n`).join("") });
    await world.job("*", "schedule.add", ["apply"], { function: "state.apply", minutes: 15 });
    const reads = {};
    const count = (collection, documents) => (reads[collection] = (reads[collection] ?? 0) + documents);
    const real = world.services.store;
    const store = {
      get: (at) => (count(at.collection, 1), real.get(at)),
      getMany: (keys) => Promise.all(keys.map((at) => store.get(at))),
      query: (collection, query) =>
        real.query(collection, query).then((found) => (count(collection, Math.max(found.length, 1)), found)),
    };
    const ports = { ...world.services, store };
    await overview({ target: "h*", targetType: "glob" }, createServices(ports));
    const { hosts, jobs, runs, ...others } = reads;
    expect([hosts, jobs, runs]).toEqual([1000, 1, undefined]);
    expect(Object.values(others).reduce((sum, documents) => sum + documents)).toBeLessThan(20);
  });

  test("is shown worst first, with one failure explained once, and a host's escape sequences as text", async () => {
    const failing = `{% if grains.id != 'a' %}"x\\e[2J\\ny": {cmd.run: [name: 'printf "\\033]0;{{ grains.id }}\\007" >&2; false']}{% endif %}\nfine: test.nop`;
    const world = await watched(["a", "web-1", "web-2"], failing);
    await world.after("state.apply");
    const text = statusLines(await world.look(), picocolors.createColors(false), false).join("\n");
    expect(text).toMatch(
      /^3 host\(s\): 2 failed, 1 ok\n\nHOST.*\nweb-1 +failed .*\[1\] x\?\[2J y\nweb-2 +failed .*\[1\] .*\na +ok /,
    );
    expect(text.match(/\[1\] failed on 2 hosts|\[2\] /g)).toHaveLength(1);
    expect(text).not.toMatch(/[\u001b\u0007]/);
  });
});

describe("the webhook", () => {
  async function slack() {
    const inbox = { texts: [], status: 200 };
    const server = createServer((request, response) => {
      void json(request).then(({ text }) => {
        if (inbox.status === 200) inbox.texts.push(text);
        response.writeHead(inbox.status).end();
      });
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close());
    return Object.assign(inbox, {
      files: { "secrets/seaspray-webhook": `http://127.0.0.1:${server.address().port}/hook\n` },
    });
  }

  test("gets one message for one bad push, however slowly it spreads, and one when it is mended", async () => {
    const inbox = await slack();
    const world = await watched(["h1", "h2", "h3"], "fine: test.nop", inbox.files);
    await world.after("state.apply");
    await world.tickAfter(60);
    await world.push(site("'<!channel> @here': test.fail_without_changes"));
    await world.send(TOPICS.jobs, { requestId: "bad", target: "*", function: "state.apply", batch: 2, batchWait: 300 });
    for (let minutes = 0; minutes < 10; minutes++) await world.tickAfter(60);
    await world.after("state.apply");
    await world.tickAfter(60);
    expect(inbox.texts).toEqual([
      expect.stringMatching(/\nfailed: h1, h2 \(state "&lt;!channel&gt; @\u2060here", revision \w{8}, job \d{20}\)$/),
    ]);
    expect(world.changes().filter((change) => change.endsWith("ok failed"))).toHaveLength(3);

    await world.push(site("fine: test.nop"));
    await world.after("state.apply");
    await world.tickAfter(60);
    expect(inbox.texts.slice(1)).toEqual([expect.stringContaining("\nok: h1, h2, h3 (")]);
  });

  test("whose secret cannot be read stops no tick, and gets its message later", async () => {
    const inbox = await slack();
    const world = await watched(["h1"], BROKEN, inbox.files);
    await world.after("state.apply");
    const reading = vi.spyOn(world.services.secretCache, "read").mockRejectedValue(new Error("It is disabled."));
    await world.tickAfter(60);
    reading.mockRestore();
    await world.tickAfter(60);
    expect([inbox.texts.length, world.changes()]).toEqual([1, ["h1 null failed"]]);
  });

  test("that is down gets its message later, once", async () => {
    const inbox = Object.assign(await slack(), { status: 503 });
    const world = await watched(["h1"], BROKEN, inbox.files);
    await world.after("state.apply");
    await world.tickAfter(60);
    inbox.status = 200;
    await Promise.all([world.tickAfter(60), world.tickAfter(0)]);
    await world.tickAfter(60);
    expect(inbox.texts).toEqual([expect.not.stringContaining("no room")]);
  });
});
