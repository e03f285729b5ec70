import { expect, test } from "vitest";
import { describeOnBothStores } from "../../support/both-stores.ts";
import { newWorld } from "../../support/world.ts";
import { ask } from "./support.ts";

describeOnBothStores("an orchestration", (open) => {
  test("takes each step once, though three workers get every message", async () => {
    const files = {
      "states/outer.sls": `
inner: {salt.runner: [name: state.orch, mods: inner]}
wait: {salt.wait_for_event: [name: sent, id_list: [a]]}
again: {test.fail_without_changes: [retry: {attempts: 2, interval: 0}]}`,
      "states/inner.sls":
        "send: {event.send: [name: sent, data: {x: 1}]}\nalso: {salt.runner: [name: event.send, tag: sent, data: {id: a}]}",
    };
    const world = await newWorld({ files, store: open() });
    const run = await ask(world, "outer");
    for (let delivery; (delivery = world.queue.shift());)
      await Promise.all([1, 2, 3].map(() => world.deliver(delivery)));
    expect(await run.outline()).toEqual(["inner: true", "wait: true", "again: false"]);
    expect(world.events.filter(({ tag }) => tag === "sent")).toHaveLength(2);
    expect((await world.all("jobs")).map(({ status }) => status)).toEqual(["finished", "finished"]);
  });
});
