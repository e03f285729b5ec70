import { isNull, omitBy } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { fireDueSchedules } from "../../functions/control/schedule/fire.ts";
import { runKey, startedRun } from "../../functions/jobs/outcome.ts";
import { locksOf } from "../../functions/jobs/run/admission.ts";
import { driveHost } from "../../functions/jobs/run/run-host.ts";
import { sliceContext } from "../../functions/jobs/run/slice-context.ts";
import { TOPICS } from "../../functions/ports/bus.ts";
import { create, key, update } from "../../functions/ports/store.ts";
import { newWorld } from "../support/world.ts";

const IDS = ["a", "b", "c", "d", "e"];

/** These hosts are never contacted: the functions that the tests call need no host. */
const fleetOf = (ids = IDS) =>
  newWorld({ files: {} }).then(async (world) => {
    await world.push({ roster: ids.map((id) => `${id}: 192.0.2.1\n`).join("") });
    return world;
  });
const submit = async (world, fields) => {
  await world.publish(TOPICS.jobs, { requestId: "r", target: "*", function: "test.true", ...fields });
  await world.deliver(world.queue.shift());
};
const queued = (world) => world.queue.flatMap(({ text }) => JSON.parse(text).hosts);
const statuses = async (world) => (await world.all("runs")).map(({ status }) => status);

describe("a batch", () => {
  test.each([
    [2, ["a", "b"]],
    ["50%", ["a", "b"]],
    ["1%", ["a"]],
    [9, IDS],
  ])("of %s starts with %j, and reaches every host", async (batch, first) => {
    const world = await fleetOf();
    await submit(world, { batch });
    expect(queued(world)).toEqual(first);
    await world.settle();
    expect(await statuses(world)).toEqual(IDS.map(() => "succeeded"));
  });

  test.each([
    [{ target: ["d", "absent", "a", "d", "c"], batch: 1 }],
    [{ target: "d,a,c", batch: "34%" }],
    [{ target: ["d", "a", "c"], failureLimit: 1 }],
  ])("takes the hosts of a list in the list's order: %j", async (fields) => {
    const world = await fleetOf();
    await submit(world, { ...fields, targetType: "list" });
    const started = [];
    while (world.queue.length > 0) {
      started.push(...queued(world));
      await world.deliver(world.queue.shift());
    }
    expect(started).toEqual(["d", "a", "c"]);
  });

  test("does not start a host before its turn, whoever asks", async () => {
    const world = await fleetOf();
    await submit(world, { batch: 1 });
    world.queue.length = 0;
    await world.send(TOPICS.slices, { jobId: "request:r", hosts: ["b", "e"] });
    expect(await statuses(world)).toEqual([]);
  });

  test("keeps each place for the wait, and outlives the hour that a job usually has", async () => {
    const world = await fleetOf();
    await submit(world, { batch: 2, batchWait: 3000 });
    await world.settle();
    const finished = [];
    for (const seconds of [2900, 100, 3000]) {
      await world.tickAfter(seconds);
      finished.push((await statuses(world)).filter((status) => status === "succeeded").length);
    }
    expect(finished).toEqual([2, 4, 5]);
  });

  test("that is stopped with Ctrl-C reports the hosts that never started as halted", async () => {
    const world = await fleetOf();
    await submit(world, { batch: 1 });
    const job = { ...(await world.get("jobs", "request:r")), direct: true };
    await driveHost(sliceContext(job, world.services), "e", AbortSignal.abort(), world.services);
    expect(await statuses(world)).toEqual(["halted"]);
  });

  test("needs a size if it has a wait", async () => {
    const world = await fleetOf();
    await submit(world, { batchWait: 5 });
    expect(world.events).toMatchObject([
      { tag: "seaspray/refused", data: { cause: expect.stringContaining("batch size") } },
    ]);
  });
});

describe("a schedule with a batch", () => {
  async function scheduled(options) {
    const world = await fleetOf(["a", "b", "c"]);
    await world.job(
      "*",
      "schedule.add",
      ["s"],
      omitBy({ function: "test.true", batch: 1, batch_wait: 1000, ...options }, isNull),
    );
    const slots = async () => {
      const jobs = (await world.all("jobs")).filter(({ schedule }) => schedule === "s");
      const runs = await Promise.all(jobs.map(({ id }) => world.all("runs", { parent: id })));
      return runs.map((ofJob) => ofJob.map(({ status }) => status).join(" "));
    };
    return { world, slots };
  }

  test("skips its slots until the last job has ended", async () => {
    const { world, slots } = await scheduled({ minutes: 30 });
    for (const seconds of [1800, 1000, 800, 200, 1600]) await world.tickAfter(seconds);
    expect(await slots()).toEqual(["succeeded succeeded succeeded", "skipped skipped skipped", "succeeded"]);
  });

  /** Leaves a host's run with a worker that keeps its lease and never ends. */
  async function hang(world, host) {
    const { store, clock } = world.services;
    const job = (await world.all("jobs")).find(({ schedule }) => schedule === "s");
    const [now, never] = [clock.now(), new Date("2040-01-01")];
    const lock = { host, jobId: job.id, jid: job.jid, function: job.function, attempt: 1 };
    await store.commit([
      create(runKey(job, host), { ...startedRun(job, host, 1, now), dueAt: never }),
      create(locksOf(job, host)[0], { ...lock, takenAt: now, expiresAt: never }),
    ]);
  }
  const [ALL_BUT_A, ALL_BUT_C] = ["skipped succeeded succeeded", "succeeded succeeded skipped"];

  test.each([
    [{ batch: 2 }, "a", ["running succeeded succeeded", ALL_BUT_A, ALL_BUT_A]],
    [{ batch: 1 }, "c", ["succeeded succeeded running", ALL_BUT_C, ALL_BUT_C]],
    [{ batch: 1 }, "a", ["running succeeded succeeded", ALL_BUT_A, ALL_BUT_A]],
    [{ batch: null, failure_limit: 2 }, "a", ["running succeeded succeeded", ALL_BUT_A, ALL_BUT_A]],
  ])("of %j goes on without %s, which hangs", async (options, host, expected) => {
    const { world, slots } = await scheduled({ minutes: 15, batch_wait: null, ...options });
    world.advance(900);
    await fireDueSchedules(world.services);
    if (host === "c") for (let before = 0; before < 2; before++) await world.deliver(world.queue.shift());
    world.advance(1);
    await hang(world, host);
    for (const seconds of [59, 300, 540, 60, 60, 780, 60, 60]) await world.tickAfter(seconds);
    expect(await slots()).toEqual(expected);
  });

  test("keeps the place of a run that is not yet hung from the next slot's hosts", async () => {
    const { world, slots } = await scheduled({ minutes: 15, batch_wait: null });
    world.advance(900);
    await fireDueSchedules(world.services);
    for (let host = 0; host < 2; host++) await world.deliver(world.queue.shift());
    world.advance(600);
    await hang(world, "c");
    for (const seconds of [300, 224]) await world.tickAfter(seconds);
    expect(await slots()).toEqual(["succeeded succeeded running", ""]);
    await world.tickAfter(6);
    expect(await slots()).toEqual(["succeeded succeeded running", ALL_BUT_C]);
  });

  const NIGHTLY = { cron: "0 1 * * *", timezone: "UTC", batch_wait: null };
  const WINDOW = { ...NIGHTLY, range: { start: "1:00am", end: "1:30am" } };

  test.each([
    ["its window", WINDOW, 600],
    ["the day", NIGHTLY, 8 * 3600],
  ])("gives the first of three hosts a third of %s", async (_, options, share) => {
    const { world, slots } = await scheduled(options);
    world.advance(3600);
    await fireDueSchedules(world.services);
    await hang(world, "a");
    await world.tickAfter(share - 10);
    expect(await slots()).toEqual(["running"]);
    await world.tickAfter(70);
    expect(await slots()).toEqual(["running succeeded succeeded"]);
  });

  test("reaches the last host behind two that hang", async () => {
    const { world, slots } = await scheduled(WINDOW);
    world.advance(3600);
    await fireDueSchedules(world.services);
    await hang(world, "a");
    world.advance(660);
    await hang(world, "b");
    await world.tickAfter(660);
    expect(await slots()).toEqual(["running running succeeded"]);
  });

  test("keeps the place of a run that is no slower than the one before it", async () => {
    const { world, slots } = await scheduled(WINDOW);
    const { store, clock } = world.services;
    world.advance(3600);
    await fireDueSchedules(world.services);
    await hang(world, "a");
    world.advance(590);
    const [first] = (await world.all("runs")).filter(({ status }) => status === "running");
    const stored = await store.get(runKey({ id: first.jobId }, "a"));
    await store.commit([update(stored, { status: "succeeded", finishedAt: clock.now(), dueAt: undefined })]);
    await hang(world, "b");
    await world.tickAfter(700);
    expect(await slots()).toEqual(["succeeded running"]);
  });

  test("starts no host once its window has closed", async () => {
    const { world, slots } = await scheduled({
      cron: "0 1 * * *",
      timezone: "UTC",
      range: { start: "1:00am", end: "1:30am" },
    });
    for (const seconds of [3600, 1000, 1000]) await world.tickAfter(seconds);
    expect(await slots()).toEqual(["succeeded succeeded expired"]);
  });
});

test("a list target's unknown IDs are named in the job's event", async () => {
  const world = await fleetOf();
  await submit(world, { target: ["a", "typo"] });
  expect(world.events.at(-1).data).toMatchObject({ minions: ["a"], missing: ["typo"] });
});

describe("a failure limit", () => {
  test.each([
    [{ failureLimit: 1 }, 1],
    [{ failureLimit: 3, batch: 1 }, 3],
  ])("of %j lets %i hosts fail, and halts the rest", async (pace, failed) => {
    const world = await fleetOf();
    await submit(world, { function: "test.echo", ...pace });
    await world.settle();
    expect((await statuses(world)).toSorted()).toEqual(IDS.map((_, index) => (index < failed ? "failed" : "halted")));
    expect(await world.all("jobs")).toMatchObject([{ status: "finished" }]);
  });
});

test("a subset is drawn at random, from the hosts that were last seen up", async () => {
  const world = await fleetOf();
  const { store, clock } = world.services;
  const unreachable = { since: clock.now(), lastTriedAt: clock.now() };
  await store.commit([update(await store.get(key("hosts", "a")), { unreachable })]);
  for (let draw = 0; draw < 30; draw++)
    await world.send(TOPICS.jobs, { requestId: `r${draw}`, target: "*", function: "test.true", subset: 2 });
  const drawn = (await world.all("jobs")).map(({ hosts }) => hosts);
  expect(new Set(drawn.map(({ length }) => length))).toEqual(new Set([2]));
  expect([...new Set(drawn.flat())].toSorted()).toEqual(["b", "c", "d", "e"]);
});
