import { join } from "node:path";
import { expect, test } from "vitest";
import { exportStore, importStore } from "../../../functions/control/backup/transfer.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { ComputeError } from "../../../functions/ports/compute.ts";
import { key } from "../../../functions/ports/store.ts";
import { describeOnBothStores } from "../../support/both-stores.ts";
import { adopt, backUp, newCloudWorld } from "./cloud-world.ts";

async function exported(world) {
  const path = join(world.folder.path, `export-${crypto.randomUUID()}`);
  await exportStore(path, world.services);
  return () => ((world.queue.length = 0), importStore(path, { overwrite: true }, world.services));
}

const powerCalls = ({ compute }) => compute.calls.filter(({ kind }) => ["start", "stop", "reset"].includes(kind));

/** Sends a request, and backs the store up just before its first call of this kind, which is then rate-limited. */
async function backUpAtCall(world, kind, action, backup = backUp) {
  let restore;
  const power = world.compute.power.bind(world.compute);
  world.compute.power = async (...args) => {
    if (restore || args[0] !== kind) return power(...args);
    restore = await backup(world);
    throw new ComputeError("throttled", "A rate limit.");
  };
  await world.request("old", action, ["web-a"]);
  world.advance(1);
  return restore;
}

describeOnBothStores("work that a backup has as unfinished", (newStore) => {
  async function withVm(own) {
    const world = await newCloudWorld(own, {}, { store: newStore() });
    await world.request("c", "create", ["web-a"]);
    return world;
  }

  test.each([
    ["stop", "stop", "a start", (world) => world.request("new", "start", ["web-a"]), "RUNNING", backUp],
    ["stop", "stop", "a start and an import", (world) => world.request("new", "start", ["web-a"]), "RUNNING", exported],
    ["stop", "stop", "a start by hand", (world) => world.compute.restart(world.vmOf("web-a")), "RUNNING", backUp],
    ["reboot", "reset", "its own end", () => undefined, "RUNNING", backUp],
    ["reboot", "reset", "a stop", (world) => world.request("new", "stop", ["web-a"]), "TERMINATED", backUp],
    ["start", "start", "a stop", (world) => world.request("new", "stop", ["web-a"]), "TERMINATED", backUp],
  ])("a %s makes no %s after %s", async (action, kind, _, moveOn, status, backup) => {
    const world = await withVm();
    if (action === "start") await world.request("first", "stop", ["web-a"]);
    world.advance(1);
    const restore = await backUpAtCall(world, kind, action, backup);
    await moveOn(world);
    await restore();
    const [calls, disk] = [powerCalls(world), world.diskOf({ name: "web-a" })];
    await world.tickAfter(120);
    expect([world.vmOf("web-a").status, powerCalls(world), world.diskOf({ name: "web-a" })]).toEqual([
      status,
      calls,
      disk,
    ]);
    expect(world.answers("old").at(-1)).toMatchObject({ status: "failed", cause: expect.stringContaining("restored") });
    const host = await world.get("hosts", "web-a");
    expect([host.status, host.vm.changing, host.vm.call]).toEqual([
      status === "RUNNING" ? "ready" : "stopped",
      undefined,
      undefined,
    ]);
    expect(await world.request("next", "stop", ["web-a"])).toMatchObject([{ status: "stopped" }]);
  });

  test.each([
    [600, "stopped", "TERMINATED"],
    [3700, "failed", "RUNNING"],
  ])("a stop that nobody has carried out in %i seconds ends as %s", async (seconds, status, machine) => {
    const world = await withVm();
    await world.publish(TOPICS.provision, world.message("s", "stop", ["web-a"]));
    await world.deliver(world.queue.shift());
    await (
      await backUp(world)
    )();
    await world.tickAfter(seconds);
    expect([world.answers("s")[0].status, world.vmOf("web-a").status]).toEqual([status, machine]);
  });

  test("a destroy sends no earlier stop to the next VM of the name, and does not delete that", async () => {
    const world = await withVm();
    await (
      await backUpAtCall(world, "stop", "stop")
    )();
    await world.publish(TOPICS.provision, world.message("d", "destroy", ["web-a"]));
    await world.deliver(world.queue.shift());
    await world.services.store.commit([{ key: key("vms", "web-a", "old"), data: undefined }]);
    const { project, zone } = world.vmOf("web-a");
    await world.compute.remove(world.vmOf("web-a"));
    world.compute.add({ project, zone, name: "web-a", metadata: {} });
    await world.settle();
    expect([world.answers("d")[0].status, world.vmOf("web-a")?.status]).toEqual(["destroyed", "RUNNING"]);
  });

  test.each([
    ["a new VM", {}],
    ["a pool's VM", { pool: 1 }],
  ])("the highstate of a create does not run again on %s, and its job ends", async (_, own) => {
    const world = await newCloudWorld(own, {}, { store: newStore() });
    await world.tickAfter(1);
    const { store } = world.services;
    const [commit, restores] = [store.commit.bind(store), []];
    store.commit = async (writes) => {
      const isDone = await commit(writes);
      const isOfRun = writes.some(({ key: at, data }) => at.collection === "runs" && data?.host === "web-a");
      if (isOfRun) restores.push(await backUp(world));
      return isDone;
    };
    const [{ instanceName: name = "web-a" }] = await world.request("c", "create", ["web-a"]);
    store.commit = commit;
    const disk = world.diskOf({ name });
    // These are from when the run was claimed, and from its first action.
    for (const restore of restores.slice(0, 2)) {
      await restore();
      for (const seconds of [200, 60, 60]) await world.tickAfter(seconds);
      const [run] = await world.all("runs", { parent: `provision:c:web-a:${world.vmOf(name).id}` });
      expect([world.diskOf({ name }), run.status, await world.all("locks")]).toEqual([disk, "skipped", []]);
      expect(await world.get("hosts", "web-a")).toMatchObject({ status: "ready", vm: { recovered: true } });
    }
  });

  test("a create applies no states to its VM once that has been adopted", async () => {
    const world = await newCloudWorld({}, {}, { store: newStore() });
    await world.request("first", "create", ["web-z"]);
    const [early, hostKeys] = [await backUp(world), world.compute.hostKeys.bind(world.compute)];
    let booting;
    world.compute.hostKeys = async () => {
      booting = await backUp(world);
      throw new Error("killed");
    };
    await world.request("c", "create", ["web-a"]).catch(() => undefined);
    world.compute.hostKeys = hostKeys;
    await early();
    await adopt(world, "web-a");
    await booting();
    await world.tickAfter(200);
    expect([world.diskOf({ name: "web-a" }), (await world.get("hosts", "web-a"))?.status]).toEqual(["", "ready"]);
  });

  test("delete_orphans spares an orphan that was adopted after the backup", async () => {
    const world = await withVm({ delete_orphans: true });
    await world.services.store.commit([{ key: key("hosts", "web-a"), data: undefined }]);
    await world.tickAfter(901);
    const restore = await backUp(world);
    await adopt(world, "web-a");
    await restore();
    for (const seconds of [901, 901, 60]) await world.tickAfter(seconds);
    expect([world.names(), (await world.get("chores", "sweep")).orphanVms]).toMatchObject([
      ["web-a"],
      [{ name: "web-a", isAccountedFor: false }],
    ]);
  });

  test("an orphan that another copy of the store is about to delete is not adopted", async () => {
    const world = await withVm({ delete_orphans: true });
    await world.services.store.commit([{ key: key("hosts", "web-a"), data: undefined }]);
    const restore = await backUp(world);
    for (const seconds of [901, 901]) await world.tickAfter(seconds);
    await restore();
    await expect(adopt(world, "web-a")).rejects.toThrow("it is being deleted");
  });
});
