import { expect, test } from "vitest";
import { chooseCanaries } from "../../../functions/control/rollout/canaries.ts";
import { argumentsFor } from "../../../functions/control/runners/define.ts";
import { RUNNERS } from "../../../functions/control/runners/runners.ts";
import { overview } from "../../../functions/control/status/overview.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { key, overwrite } from "../../../functions/ports/store.ts";
import { describeOnBothStores } from "../../support/both-stores.ts";
import { adopt, backUp, newCloudWorld } from "./cloud-world.ts";

const STATES = `log: {cmd.run: [name: "echo {{ grains.get('plan', 'free') }} {{ pillar.get('customer', 'nobody') }} >> $HOME/log"]}`;

const loseHost = (world) => world.services.store.commit([{ key: key("hosts", "web-a"), data: undefined }]);

async function setValues({ services }, ...words) {
  const runner = RUNNERS.get("cloud.set_values");
  return runner.call(argumentsFor(runner, words), services, {});
}

describeOnBothStores("an adopted VM", (newStore) => {
  async function withCustomer(own) {
    const world = await newCloudWorld({ allow_grains: ["plan"], ...own }, {}, { store: newStore() });
    await world.push({ "states/vm.sls": STATES });
    await world.request("other", "create", ["web-z"]);
    await world.tickAfter(1);
    const restore = await backUp(world);
    await world.send(TOPICS.provision, { ...world.message("c", "create", ["web-a"]), grains: { plan: "gold" } });
    const name = world.answers("c")[0].instanceName ?? "web-a";
    const disk = world.diskOf({ name });
    return { world, restore, written: () => world.diskOf({ name }).slice(disk.length) };
  }

  test.each([
    ["its request", {}, loseHost],
    ["the request that claimed it", { pool: 1 }, loseHost],
    [
      "its kept record",
      {},
      async (world, restore) => {
        const kept = { ...(await world.get("hosts", "web-a")), goneAt: world.services.clock.now() };
        await restore();
        await world.services.store.commit([overwrite(key("formerVms", `web-a:${kept.vm.instanceId}`), kept)]);
      },
    ],
  ])("gets its values back from %s", async (_, own, lose) => {
    const { world, restore, written } = await withCustomer(own);
    await lose(world, restore);
    await adopt(world, "web-a");
    await world.job("web-a", "state.apply");
    expect(written()).toBe("gold of-c.\n");
  });

  test.each([
    [
      "an earlier VM of its name",
      async (world) => {
        await world.compute.remove(world.vmOf("web-a"));
        await world.tickAfter(901);
        const restore = await backUp(world);
        await world.request("next", "create", ["web-a"]);
        await restore();
      },
    ],
    [
      "the VM that it is a copy of",
      async (world) => {
        const { spec } = [...world.compute.vms.values()].find((vm) => vm.spec.name === "web-a");
        await world.compute.remove(spec);
        await world.tickAfter(901);
        world.compute.add(spec);
      },
    ],
    [
      "a request that the operator may have overridden",
      async (world) => {
        await loseHost(world);
        await adopt(world, "web-a");
        await loseHost(world);
      },
    ],
  ])("does not get the values of %s", async (_, happen) => {
    const { world } = await withCustomer();
    await happen(world);
    await adopt(world, "web-a");
    const { assignedGrains, sealedPillar, vm } = await world.get("hosts", "web-a");
    expect([assignedGrains, sealedPillar, vm.awaitsValues]).toEqual(["{}", undefined, true]);
  });

  test("gets no states until the operator has given the values that were lost", async () => {
    const { world, restore, written } = await withCustomer();
    await restore();
    await adopt(world, "web-a");
    await world.job("web-*", "schedule.add", ["highstate"], { function: "state.apply", minutes: 1 });
    await world.tickAfter(61);
    expect((await world.job("web-*", "state.apply"))["web-a"]).toContain("cloud.set_values web-a");
    expect((await world.get("hosts", "web-a")).lastResult).toMatchObject({ retcode: 1 });
    for (const action of ["stop", "start"]) await world.request(action, action, ["web-a"]);
    const view = { revision: { ...(await world.services.revisions.current()), id: "next" } };
    await expect(
      chooseCanaries("web-*", { ...view, hosts: await world.services.fleet.hosts() }, world.services),
    ).rejects.toThrow("awaits its grains and pillar: web-a");
    expect(JSON.stringify(await world.job("web-a", "state.apply", [], { test: true }))).toContain("free nobody");
    expect(await world.job("web-a", "test.ping")).toEqual({ "web-a": true });
    expect((await overview(undefined, world.services)).hosts.find(({ id }) => id === "web-a")).toMatchObject({
      status: "stale",
      cause: expect.stringContaining("cloud.set_values"),
    });
    expect(written()).toBe("");

    await setValues(world, "web-a", "grains={plan: gold}", "pillar={customer: of-c.}");
    await world.tickAfter(61);
    expect(written()).toBe("gold of-c.\n");
  });

  test("takes no values that are incomplete, misspelt or meant for another kind of host", async () => {
    const { world, restore } = await withCustomer();
    await restore();
    await adopt(world, "web-a");
    await expect(setValues(world, "web-a", "grains={}")).rejects.toThrow("pillar");
    await expect(setValues(world, "web-a", "grains={}", "pillar={custmer: a}")).rejects.toThrow("custmer");
    await expect(setValues(world, "web-a,web-z", "grains={}", "pillar={}")).rejects.toThrow("web-z is not");
    expect((await world.get("hosts", "web-a")).vm.awaitsValues).toBe(true);
  });
});
