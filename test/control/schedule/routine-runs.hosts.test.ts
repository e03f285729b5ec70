import { range } from "es-toolkit";
import { expect, test } from "vitest";
import { readOpenReturn } from "../../../functions/jobs/stored-return.ts";
import { key, overwrite, update } from "../../../functions/ports/store.ts";
import { newWorld } from "../../support/world.ts";
import { pillarFiles } from "./fleet.ts";

async function scheduledWorld(states, files = {}) {
  const tree = { "states/top.sls": "base: {'*': [site]}", "states/site.sls": states, ...files };
  const world = await newWorld({ files: tree, hosts: ["a", "b"] });
  await world.job("*", "schedule.add", ["apply"], { function: "state.apply", minutes: 5 });
  return world;
}

const manyStates = (more) =>
  `${range(40)
    .map((index) => `s${index}: test.nop\n`)
    .join("")}${more}`;

test.each([
  ["gzipped if it had nothing to do", "", false],
  ["plain if a state changed", "last: test.succeed_with_changes", true],
  ["plain if a state failed", "last: test.fail_without_changes", true],
])("a scheduled run's return is %s", async (_, last, isPlain) => {
  const world = await scheduledWorld(manyStates(last));
  await world.tickAfter(300);
  const run = (await world.all("runs")).find(({ states }) => states);
  expect([run.return !== undefined, readOpenReturn(run).size]).toEqual([isPlain, isPlain ? 41 : 40]);
});

test("a scheduled run takes up a change to its pillar's schedules that the tick has not seen", async () => {
  const inPillar = `schedule: { {% if grains.get('minutes') %}ping: {function: test.ping, minutes: {{ grains.minutes }} }{% endif %} }`;
  const world = await scheduledWorld("nothing: test.nop", pillarFiles(inPillar));
  const { store } = world.services;
  // The tick reads every host's pillar again after their first runs, which find their time zones.
  for (const seconds of [300, 0]) await world.tickAfter(seconds);
  const found = [];
  for (const minutes of [70, 80, undefined]) {
    await store.commit([update(await store.get(key("hosts", "a")), { assignedGrains: JSON.stringify({ minutes }) })]);
    for (const seconds of [300, 0]) await world.tickAfter(seconds);
    found.push(
      (await world.all("timers")).flatMap(({ hosts, intervalSeconds }) => hosts.map(() => intervalSeconds / 60)),
    );
  }
  expect(found).toEqual([[70], [80], []]);
});

test("a listener that begins in the middle of a slice gets each of its results once", async () => {
  const world = await scheduledWorld("nothing: test.nop");
  const { store, bus } = world.services;
  const publish = bus.publish.bind(bus);
  bus.publish = async (topic, text) => {
    if (text.includes("/ret/")) await store.commit([overwrite(key("listeners", "late"), { tags: ["*/ret/*"] })]);
    return publish(topic, text);
  };
  await world.tickAfter(300);
  const heard = (await world.all("events")).map(({ message }) => JSON.parse(message).data);
  expect(
    heard
      .filter(({ fun }) => fun === "state.apply")
      .map(({ id }) => id)
      .toSorted(),
  ).toEqual(["a", "b"]);
});
