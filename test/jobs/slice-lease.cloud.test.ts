import { range } from "es-toolkit";
import { expect, test, vi } from "vitest";
import { startedRun, runKey } from "../../functions/jobs/outcome.ts";
import { endRun } from "../../functions/jobs/halt.ts";
import { requeueOverdueJobs } from "../../functions/jobs/requeue.ts";
import { interruption } from "../../functions/jobs/run/admission.ts";
import { ClaimedRun } from "../../functions/jobs/run/claimed-run.ts";
import { runHost } from "../../functions/jobs/run/run-host.ts";
import { sliceContext } from "../../functions/jobs/run/slice-context.ts";
import { alertWorker, isInForce, SliceLease } from "../../functions/jobs/run/slice-lease.ts";
import { TOPICS } from "../../functions/ports/bus.ts";
import { MOST_PER_TICK } from "../../functions/ports/overdue.ts";
import { create, key } from "../../functions/ports/store.ts";
import { paperFleet } from "../control/schedule/fleet.ts";
import { describeOnBothStores } from "../support/both-stores.ts";
import { PATIENTLY } from "../support/folder.ts";

/** A worker that has claimed the hosts `a` and `b`, and renews their lease only when the test says so. */
async function workerOn(store) {
  const world = await paperFleet(["a", "b"], {}, store);
  await world.publish(TOPICS.jobs, { requestId: "r", target: "*", function: "test.true" });
  await world.deliver(world.queue.shift());
  world.queue.length = 0;
  const job = await world.get("jobs", "request:r");
  const [written, sleepers, outage] = [[], [], { isOn: false }];
  const commit = async (writes) => {
    if (outage.isOn) throw new Error("The store is down.");
    const versions = await store.commit(writes);
    if (versions) written.push(...writes.map((write) => write.key.collection));
    return versions;
  };
  const sleep = () => new Promise((wake) => sleepers.push(wake));
  const { clock } = world.services;
  const services = { ...world.services, store: { commit }, clock: { ...clock, sleep } };
  const slice = { ...sliceContext(job, services), lease: new SliceLease(services) };
  const claim = (host) => {
    const terms = { slice, run: startedRun(job, host, 1, clock.now()), lock: { key: key("locks", host) } };
    return ClaimedRun.claim(terms, new AbortController().signal, services);
  };
  const runs = { a: await claim("a"), b: await claim("b") };
  written.length = 0;
  return {
    ...world,
    job,
    runs,
    written,
    outage,
    async renewAfter(seconds, times = 1) {
      for (const _ of range(times)) {
        world.advance(seconds);
        sleepers.pop()();
        await vi.waitUntil(() => sleepers.length > 0, { ...PATIENTLY, interval: 2 });
      }
    },
    async requeued() {
      await requeueOverdueJobs(world.services);
      return world.queue.splice(0).flatMap(({ text }) => JSON.parse(text).hosts);
    },
    runElsewhere: (host) =>
      runHost(sliceContext(job, world.services), host, new AbortController().signal, world.services),
    isLocked: async (host) => isInForce(await world.get("locks", host), world.services),
    stopped: () => Object.keys(runs).filter((host) => runs[host].signal.aborted),
  };
}

describeOnBothStores("a slice's lease", (newStore) => {
  test("keeps all of its runs and their hosts with one write a renewal", async () => {
    const worker = await workerOn(newStore());
    await worker.renewAfter(15, 20);
    expect(worker.written).toEqual(range(20).map(() => "leases"));
    expect([await worker.requeued(), await worker.runElsewhere("a"), await worker.isLocked("a")]).toEqual([
      [],
      undefined,
      true,
    ]);
    // Firestore deletes a lock once this time has passed.
    expect(+(await worker.get("locks", "a")).expiresAt).toBeGreaterThan(+worker.services.clock.now());
  });

  test("gives up a dead worker's runs after 45 seconds, and their hosts after three minutes", async () => {
    const worker = await workerOn(newStore());
    await worker.renewAfter(15, 20);
    const found = [];
    for (const seconds of [44, 1, 134, 1]) {
      worker.advance(seconds);
      found.push([(await worker.requeued()).length, await worker.isLocked("a")]);
    }
    expect(found).toEqual([
      [0, true],
      [2, true],
      [2, true],
      [2, false],
    ]);
  });

  test("does not keep a run that its worker has dropped, though the others go on", async () => {
    const worker = await workerOn(newStore());
    await worker.renewAfter(15, 20);
    worker.runs.a.endLease();
    await worker.renewAfter(15, 3);
    expect([await worker.requeued(), await worker.isLocked("a")]).toEqual([["a"], true]);
  });

  test("tells a worker that stood still which runs were taken, and lets it store nothing for those", async () => {
    const worker = await workerOn(newStore());
    await worker.renewAfter(15);
    worker.advance(45);
    expect(await worker.runElsewhere("a")).toMatchObject({ status: "succeeded" });
    await worker.renewAfter(0);
    expect(worker.stopped()).toEqual(["a"]);
    expect([await worker.runs.a.save({}), await worker.runs.b.save({})]).toEqual([false, true]);
  });

  test.each([0, 2])("stops a run that was killed after %i renewals, and no other", async (renewals) => {
    const worker = await workerOn(newStore());
    await worker.renewAfter(15, renewals);
    const run = await worker.services.store.get(runKey(worker.job, "a"));
    await endRun(worker.job, "a", run, interruption("the job was killed."), worker.services);
    await alertWorker(run.data, worker.services);
    await worker.renewAfter(15, 5);
    expect([worker.stopped(), await worker.requeued()]).toEqual([["a"], []]);
  });

  test("stops its runs once it could not be renewed for its whole length", async () => {
    const worker = await workerOn(newStore());
    worker.outage.isOn = true;
    await worker.renewAfter(15, 2);
    expect(worker.stopped()).toEqual([]);
    await worker.renewAfter(15);
    expect(worker.stopped()).toEqual(["a", "b"]);
  });

  test("does not let many long runs hide an abandoned one of the release from the tick", async () => {
    const worker = await workerOn(newStore());
    const { store, clock } = worker.services;
    const [now, hosts] = [clock.now(), range(MOST_PER_TICK).map((index) => `long-${index}`)];
    const until = new Date(+now + 45_000);
    const runOn = (host, more) =>
      create(runKey(worker.job, host), { ...startedRun(worker.job, host, 1, now), ...more });
    await store.commit(hosts.map((host) => runOn(host, { dueAt: new Date(+now - 1000), lease: "live" })));
    await store.commit([
      create(key("leases", "live"), { until, runs: hosts.map((host) => ({ host, until })) }),
      runOn("abandoned", { dueAt: now }),
    ]);
    expect(await worker.requeued()).toEqual(["abandoned"]);
  });
});
