import { describe, expect, onTestFinished, test } from "vitest";
import { FirestoreStore } from "../../../functions/adapters/google/firestore-store.ts";
import { SqliteStore } from "../../../functions/adapters/local/sqlite-store.ts";
import { createServices } from "../../../functions/control/create-services.ts";
import { pruneIfDue } from "../../../functions/control/retention/prune.ts";
import { create, key } from "../../../functions/ports/store.ts";
import { describeOnEmulators, newProjectId } from "../../support/emulators.ts";
import { newWorld } from "../../support/world.ts";

const DAY = 86_400;
const range = (count) => Array.from({ length: count }, (_, index) => index);

/** The emulator does not count what a commit deletes, as Firestore does. Here a document says how large it is. */
function withCommitLimit(store) {
  return new Proxy(store, {
    get:
      (target, method) =>
      async (...args) => {
        if (method !== "commit") return target[method](...args);
        const deleted = await target.getMany(args[0].filter(({ data }) => !data).map((write) => write.key));
        if (deleted.reduce((sum, found) => sum + (found?.data.kib ?? 0), 0) > 10 * 1024)
          throw new Error("Transaction too big");
        return target.commit(...args);
      },
  });
}

function pruning(open) {
  async function setUp() {
    const world = await newWorld();
    const store = open();
    onTestFinished(() => store.close());
    const services = createServices({ ...world.services, store: withCommitLimit(store) });
    const start = services.clock.now();
    const job = (id, fields) => create(key("jobs", id), { id, hosts: [], expiresAt: start, ...fields });
    const pruneAfter = (seconds) => (world.advance(seconds), pruneIfDue(services));
    return { store, start, job, pruneAfter };
  }

  test("goes past jobs that must be kept, over several passes, and comes back for them", async () => {
    const { store, start, job, pruneAfter } = await setUp();
    const kept = { finishedAt: start, origin: "message", pace: {}, createdAt: start };
    await store.commit([...range(2100).map((n) => job(`kept-${n}`, kept)), job("last", { finishedAt: start })]);
    await pruneAfter(7 * DAY);
    await pruneAfter(600);
    expect([await store.get(key("jobs", "last")), await store.count("jobs")]).toEqual([undefined, 2100]);
    await pruneAfter(DAY);
    expect(await store.count("jobs")).toBe(1900);
  });

  test("finds the job of a killed command behind jobs that wait for a tick", async () => {
    const { store, start, job, pruneAfter } = await setUp();
    const waiting = range(250).map((n) => job(`async-${n}`, { dueAt: start }));
    await store.commit([...waiting, job("killed", { dueAt: start, direct: true })]);
    await pruneAfter(7 * DAY);
    expect([await store.get(key("jobs", "killed")), await store.count("jobs")]).toEqual([undefined, 250]);
  });

  test("removes runs, events, hosts and blobs of the largest size", async () => {
    const { store, start, job, pruneAfter } = await setUp();
    const ids = range(30).map(String);
    await store.commit([
      job("j", { finishedAt: start, hosts: ids, kib: 1024 }),
      ...ids.flatMap((id) => [
        create(key("runs", id, "j"), { kib: 1024 }),
        create(key("events", id), { listener: "reactor", at: start, kib: 1024 }),
        create(key("formerHosts", id), { id, leftAt: start, kib: 1024 }),
        create(key("blobs", id), { kib: 900 }),
        create(key("blobUses", id), { usedAt: start }),
      ]),
    ]);
    await pruneAfter(7 * DAY);
    const left = ["jobs", "runs", "events", "formerHosts", "blobs", "blobUses"].map((collection) =>
      store.count(collection),
    );
    expect(await Promise.all(left)).toEqual([0, 0, 0, 0, 0, 0]);
  });
}

describe("on SQLite, pruning", () => {
  pruning(() => new SqliteStore(":memory:"));
});

describeOnEmulators("on Firestore, pruning", () => {
  pruning(() => new FirestoreStore(newProjectId()));
});
