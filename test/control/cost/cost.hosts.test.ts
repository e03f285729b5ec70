import { once } from "node:events";
import { mapValues, range, sumBy } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { countingReader } from "../../../functions/cli/dashboard/counting-store.ts";
import { billOf } from "../../../functions/control/cost/bill.ts";
import { plainRoutine, routinesOf } from "../../../functions/control/cost/routines.ts";
import { OPERATIONS } from "../../../functions/control/cost/usage.ts";
import { estimateFor } from "../../../functions/control/runners/cost.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { RENEW_SECONDS } from "../../../functions/ports/lease.ts";
import { projectFolder } from "../../support/folder.ts";
import { newWorld } from "../../support/world.ts";

const STATES = {
  "states/top.sls": "base: {'*': [clean]}",
  "states/clean.sls": "/: file.exists",
  master: "seaspray: {slice_size: 2}\nkeep_jobs_seconds: 7200",
};

const IN_PILLAR = {
  "pillar/top.sls": "base: {'*': [often]}",
  "pillar/often.sls": "schedule: {apply: {function: state.apply, minutes: 7}}",
};

const near = (wanted) => (found) => Math.abs(found - wanted) <= wanted * 0.05;

const hostsOf = (count) => range(count).map((index) => `web-${index}`);

/** What Firestore would bill for a tick after so many seconds, and for all that it starts. */
async function billedForTick(world, seconds, { renewals = 0 } = {}) {
  const { store, clock } = world.services;
  const reader = countingReader(store);
  const billed = { writes: 0, deletes: 0 };
  const commit = (writes) => {
    for (const { data } of writes) billed[data ? "writes" : "deletes"]++;
    return store.commit(writes);
  };
  // Each slice's lease waits on a signal of its own. It is woken so many times, as if its run had lasted that long.
  const waits = new Map();
  const sleep = async (milliseconds, signal) => {
    waits.set(signal, (waits.get(signal) ?? 0) + 1);
    if (milliseconds === RENEW_SECONDS * 1000 && waits.get(signal) <= renewals) return;
    if (!signal.aborted) await once(signal, "abort");
  };
  const { fleet } = world.services;
  const counted = { ...world.services, store: { ...reader, commit }, clock: { ...clock, sleep } };
  const ports = fleet.ports.store;
  fleet.ports.store = counted.store;
  world.advance(seconds);
  await world.publish(TOPICS.tick, {});
  while (world.queue.length > 0) await world.deliver(world.queue.shift(), counted);
  fleet.ports.store = ports;
  return { reads: reader.reads, ...billed };
}

const expected = (times) =>
  mapValues(OPERATIONS.tick, (_, kind) =>
    sumBy(Object.entries(times), ([name, count]) => OPERATIONS[name][kind] * count),
  );

test.each([3, 8])("the store operations of %i scheduled hosts are those that the estimate counts", async (hosts) => {
  const world = await newWorld({ files: STATES, hosts: hostsOf(hosts) });
  await world.job("*", "schedule.add", ["apply"], { function: "state.apply", minutes: 7 });
  for (const seconds of [420, 60]) await billedForTick(world, seconds);

  const slot = await billedForTick(world, 360);
  expect((await world.all("runs")).filter(({ states }) => states?.failed === 0)).toHaveLength(hosts * 2);
  expect(slot).toEqual(expected({ tick: 1, slot: 1, candidate: hosts, slice: Math.ceil(hosts / 2), run: hosts }));
  expect(await billedForTick(world, 60)).toEqual(expected({ tick: 1 }));
  expect(await billedForTick(world, 240)).toEqual(expected({ tick: 1, pruning: 1 }));
});

test("so are those of runs that last long enough to renew their leases", async () => {
  const world = await newWorld({ files: STATES, hosts: hostsOf(2) });
  await world.job("*", "schedule.add", ["apply"], { function: "state.apply", minutes: 7 });
  for (const seconds of [420, 60]) await billedForTick(world, seconds);

  expect(await billedForTick(world, 360, { renewals: 3 })).toEqual(
    expected({ tick: 1, slot: 1, candidate: 2, slice: 1, run: 2, renewal: 3 }),
  );
  expect(await billedForTick(world, 300)).toEqual({ ...expected({ tick: 1, pruning: 1 }), deletes: 1 });
});

test("so are those of a schedule from pillar", async () => {
  const world = await newWorld({ files: { ...STATES, ...IN_PILLAR }, hosts: hostsOf(3) });
  await world.job("*", "state.apply");
  for (const seconds of [0, 0, 420, 180]) await billedForTick(world, seconds);
  expect(await billedForTick(world, 240)).toEqual(
    expected({ tick: 1, slot: 1, candidate: 3, document: 2, slice: 2, run: 3 }),
  );
});

test("a clean scheduled run costs at most 2 reads and 4 writes, and 1,000 hosts under 24 USD a month", () => {
  expect(OPERATIONS.run).toSatisfy(({ reads, writes }) => reads <= 2 && writes <= 4);
  expect(estimateFor(1000, [plainRoutine(1000, 15)]).bill.dollars).toBeLessThan(24);
});

test.each([3, 8])("so are those of the hourly look at %i hosts' pillar", async (hosts) => {
  const world = await newWorld({ files: STATES, hosts: hostsOf(hosts) });
  await billedForTick(world, 0);
  expect(await billedForTick(world, 3600)).toEqual(expected({ tick: 1, pruning: 1, hour: 1 }));
});

test.each([3, 8])("and of that look at %i hosts whose pillar names a schedule", async (hosts) => {
  const files = { ...STATES, ...IN_PILLAR, "pillar/often.sls": "schedule: {}" };
  const world = await newWorld({ files, hosts: hostsOf(hosts) });
  await world.job("*", "state.apply");
  await billedForTick(world, 600);
  expect(await billedForTick(world, 3600)).toEqual(
    expected({ tick: 1, pruning: 1, hour: 1, pillar: 1, pillarOfHost: hosts }),
  );
});

test("a bill charges for what is past the free tier", () => {
  const nothing = {
    reads: 0,
    writes: 0,
    deletes: 0,
    storedBytes: 0,
    jobsSeconds: 0,
    tickSeconds: 0,
    requests: 0,
    events: 0,
    secretReads: 0,
  };
  const billFor = (usage) => billOf({ ...nothing, ...usage }, { jobs: 2048, tick: 1024 });
  expect(billFor({ writes: 600_000, jobsSeconds: 180_000 }).dollars).toBe(0);
  expect(billFor({ writes: (20_000 * 730) / 24 + 1e6 }).items.firestore).toBeCloseTo(0.9);
  expect(billFor({ jobsSeconds: 280_000 }).items.functions).toBeCloseTo(2.4 + 0.5);
  expect(billFor({ reads: 1e6 }).withoutFreeTier).toBeCloseTo(0.3 + 0.12 + 0.1);
});

test("a fleet's routines are its enabled schedules, with their own hosts, times and splay", async () => {
  const world = await newWorld({ files: STATES, hosts: hostsOf(4) });
  const add = (target, name, options) =>
    world.job(target, "schedule.add", [name], { function: "state.apply", ...options });
  await add("*", "often", { minutes: 5 });
  await add("web-[01]", "nightly", { cron: "0 3 * * *", splay: 36_000 });
  await add("*", "off", { minutes: 1, enabled: false });
  await world.tickAfter(300);
  expect(await routinesOf(await world.services.fleet.hosts(), world.services)).toMatchObject(
    [
      { name: "often", hosts: 4, slotsAMonth: expect.toSatisfy(near(8760)), startMinutes: 1, hasRun: true },
      { name: "nightly", hosts: 2, candidates: 4, slotsAMonth: 31, startMinutes: 2, hasRun: false },
    ].toSorted((one, other) => one.name.localeCompare(other.name)),
  );
});

test.each([
  ["half of each day", () => ({ cron: "* 0-11 * * *" }), 21_900, 0],
  ["a burst in each hour", () => ({ cron: "0-9 * * * *" }), 7300, 0],
  ["an interval that divides no hour", () => ({ minutes: 13 }), 3369, 0],
  ["one that ends", (inDays) => ({ seconds: 10, until: inDays(3) }), 25_920, 4320],
  ["one that starts late", (inDays) => ({ seconds: 10, after: inDays(25) }), 46_800, 7800],
])("a frequent schedule is counted over the whole month: %s", async (_, timesOf, slots, awake) => {
  const world = await newWorld({ files: STATES, hosts: hostsOf(1) });
  const inDays = (days) => new Date(+world.services.clock.now() + days * 86_400_000).toISOString().slice(0, 19);
  await world.job("*", "schedule.add", ["often"], { function: "test.ping", ...timesOf(inDays) });
  const [{ slotsAMonth, minutesAwake }] = await routinesOf(await world.services.fleet.hosts(), world.services);
  expect(slotsAMonth).toSatisfy(near(slots));
  expect(minutesAwake).toSatisfy(near(awake));
});

describe("seaspray run cost.estimate", () => {
  test("prices a fleet on paper, and the project's own schedules alike", async () => {
    const roster = hostsOf(300).map((id) => `${id}: 192.0.2.1\n`);
    const project = projectFolder({ roster: roster.join(""), "states/top.sls": "" });
    const onPaper = await project.json("run", "cost.estimate", "hosts=300", "minutes=15");
    expect(onPaper.schedules).toMatchObject([{ hosts: 300, runs_a_month: 876_000 }]);
    expect(onPaper.usd_a_month).toBeLessThan(5);
    expect((await project.json("run", "cost.estimate")).usd_a_month).toBeLessThan(0.1);

    await project.seaspray("*", "schedule.add", "apply", "function=state.apply", "minutes=15");
    expect((await project.json("run", "cost.estimate")).usd_a_month).toBeCloseTo(onPaper.usd_a_month, 1);
    expect((await project.json("run", "cost.estimate", "run_seconds=60")).usd_a_month).toBeGreaterThan(12);
    const withRunsOf = (seconds) => project.json("run", "cost.estimate", `run_seconds=${seconds}`);
    expect((await withRunsOf(9000)).usage).toEqual((await withRunsOf(900)).usage);
    // A slice of 25 runs that lasts 50 seconds renews its lease three times.
    expect((await withRunsOf(50)).usage.writes - (await withRunsOf(10)).usage.writes).toSatisfy(
      near((876_000 / 25) * 3),
    );
    await project.seaspray("web-1", "schedule.add", "ping", "function=test.ping", "seconds=30");
    expect((await project.json("run", "cost.estimate")).usd_by_service.functions).toBeGreaterThan(60);
  });

  test.each([
    [[], "The roster has no hosts."],
    [["hosts=5"], "hosts= needs an interval."],
    [["hosts=5", "minutes=0"], '"minutes" must be above 0'],
    [["hosts=5", "minutes=0.001"], '"minutes" must be a second or more'],
  ])("with %j says what is wrong", async (words, message) => {
    const { code, stderr } = await projectFolder({ roster: "" }).seaspray("run", "cost.estimate", ...words);
    expect([code > 0, stderr]).toEqual([true, expect.stringContaining(message)]);
  });
});
