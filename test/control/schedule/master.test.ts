import { describe, expect, test } from "vitest";
import { overview } from "../../../functions/control/status/overview.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { deliverToDyingWorker, newWorld } from "../../support/world.ts";
import { handleOn, orchestrate } from "../orchestrate/support.ts";

const FILES = {
  "states/quick.sls": "'v{{ pillar.get(\"version\") }}': test.succeed_with_changes",
  "states/slow.sls": "wait: {salt.runner: [name: test.sleep, s_time: 1000]}",
};

const master = (schedule) => ({ master: JSON.stringify({ schedule }) });
const job = (options) => ({ nightly: { function: "state.orchestrate", args: ["quick"], ...options } });

/** The clock starts at midnight on Tuesday 1 January 2030, and the first tick comes then. */
async function worldWith(schedule) {
  const world = await newWorld({ files: { ...FILES, ...master(schedule) } });
  await world.tickAfter(0);
  return world;
}

const started = async (world) =>
  (await world.all("jobs", { orderBy: ["jid", "asc"] })).filter(({ origin }) => origin === "schedule");
const times = async (world) => (await started(world)).map(({ createdAt }) => createdAt.toISOString().slice(11, 16));

async function passMinutes(world, minutes, step = 5) {
  for (let passed = 0; passed < minutes; passed += step) await world.tickAfter(step * 60);
}

describe("a job of the master's schedule", () => {
  test.each([
    [{ minutes: 20 }, ["00:20", "00:40", "01:00"]],
    [{ minutes: 40, run_on_start: true }, ["00:00", "00:40"]],
    [{ cron: "15,45 * * * *" }, ["00:15", "00:45"]],
    [{ when: ["12:30am", "Monday 12:40am"] }, ["00:30"]],
    [{ when: "1:10am", timezone: "Europe/Berlin" }, ["00:10"]],
    [{ once: "2030-01-01T00:25:00" }, ["00:25"]],
    [{ minutes: 10, range: { start: "12:15am", end: "12:35am" } }, ["00:20", "00:30"]],
    [{ minutes: 20, skip_during_range: { start: "12:30am", end: "12:50am" } }, ["00:20", "01:00"]],
    [{ minutes: 10, after: "12:35am", until: "12:55am" }, ["00:40", "00:50"]],
    [{ minutes: 20, splay: { start: 300, end: 300 } }, ["00:25", "00:45"]],
    [{ minutes: 20, enabled: false }, []],
  ])("with %j runs at %j", async (options, wanted) => {
    const world = await worldWith(job(options));
    await passMinutes(world, 60);
    expect(await times(world)).toEqual(wanted);
  });

  test("runs its file with its pillar, or any other runner that a step can call, and status foresees it", async () => {
    const echo = { function: "test.arg", args: [1], minutes: 2 };
    const world = await worldWith({ ...job({ minutes: 1, kwargs: { pillar: { version: 7 } } }), echo });
    expect((await overview(undefined, world.services)).nextRuns).toEqual([
      { name: "nightly", function: "state.orchestrate", hosts: 0, at: new Date("2030-01-01T00:01:00Z") },
      { name: "echo", function: "test.arg", hosts: 0, at: new Date("2030-01-01T00:02:00Z") },
    ]);
    await world.tickAfter(120);
    const runOf = async (name) => handleOn(world, (await started(world)).find(({ schedule }) => schedule === name).id);
    expect(await (await runOf("nightly")).outline()).toEqual(["v7: true"]);
    expect(await (await runOf("echo")).result()).toEqual({ args: [1], kwargs: {} });
  });

  test.each([
    ["its file", { args: ["slow"] }],
    ["its file, though it would queue", { args: ["slow"], kwargs: { queue: true } }],
    ["another runner", { function: "test.sleep", args: [1000] }],
  ])("skips the times at which it is still running %s", async (_what, options) => {
    const world = await worldWith(job({ minutes: 10, ...options }));
    await passMinutes(world, 50, 1);
    expect(await times(world)).toEqual(["00:10", "00:30", "00:50"]);
  });

  test("skips a time at which somebody else runs its file", async () => {
    const world = await worldWith(job({ minutes: 10, args: ["slow"] }));
    await orchestrate(world, "slow");
    await passMinutes(world, 20, 1);
    expect([await times(world), await world.all("refusals")]).toEqual([["00:20"], []]);
  });

  test("follows each push: other arguments keep its times, other times count afresh, and removal ends it", async () => {
    const world = await worldWith(job({ minutes: 20 }));
    for (const schedule of [job({ minutes: 20, kwargs: { test: true } }), job({ minutes: 15 }), undefined]) {
      await passMinutes(world, 15);
      await world.push(master(schedule));
      await world.tickAfter(0);
    }
    await passMinutes(world, 30);
    expect([await times(world), await world.all("timers")]).toEqual([["00:20", "00:45"], []]);
    expect((await started(world)).map(({ orchestration }) => orchestration.isDryRun)).toEqual([true, false]);
  });

  test("makes one run after an outage, and none twice when the clock goes back", async () => {
    const world = await worldWith(job({ hours: 1 }));
    await world.tickAfter(5 * 3600 + 600);
    await world.tickAfter(-1200);
    await passMinutes(world, 70, 10);
    expect(await times(world)).toEqual(["05:10", "06:00"]);
  });

  test("runs once, whichever write a doubled tick dies at", async () => {
    for (let fatal = 1, died = true; died; fatal++) {
      const world = await newWorld({ files: { ...FILES, ...master(job({ hours: 1, run_on_start: true })) } });
      for (const _copy of [1, 2]) await world.publish(TOPICS.tick, { periodSeconds: 0.001 });
      died = await deliverToDyingWorker(world, fatal);
      await passMinutes(world, 3, 1);
      expect(await started(world), `write ${fatal}`).toMatchObject([{ orchestration: { succeeded: true } }]);
    }
  });

  test.each([
    [{ minutes: 1, function: "state.apply" }, "state.apply is not a runner"],
    [{ minutes: 1, args: [] }, "mods"],
    [{ minutes: 1, batch: 2 }, '"batch" is not supported for a runner'],
    [{ minutes: 1, maxrunning: 2 }, '"maxrunning" is not supported'],
    [{ cron: "never" }, "cron"],
  ])("with %j is refused, and the others run", async (options, why) => {
    const world = await worldWith({ ...job(options), good: { function: "test.arg", minutes: 1, maxrunning: 1 } });
    await world.tickAfter(60);
    const [{ cause }] = await world.all("refusals");
    expect([cause.includes("In master's schedule:nightly"), cause]).toEqual([true, expect.stringContaining(why)]);
    expect(await started(world)).toMatchObject([{ schedule: "good" }]);
  });
});
