import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TOPICS } from "../../functions/ports/bus.ts";
import { PATIENTLY } from "../support/folder.ts";
import { newWorld } from "../support/world.ts";

test("a grain that a state sets is assigned, sealed, and holds until the roster changes it", async () => {
  const world = await newWorld({
    hosts: ["h1", "h2"],
    files: {
      "states/a.sls": "role: {grains.present: [value: database]}",
      "pillar/top.sls": "base: {'role:database': [match: grain, db]}",
      "pillar/db.sls": "port: 5432",
    },
  });
  const withRole = (role) => {
    world.roster.h1.grains.role = role;
    return world.push({ roster: JSON.stringify(world.roster) });
  };
  await withRole("new");
  await world.job("h1", "state.apply", ["a"]);
  expect(Buffer.from((await world.get("hosts", "h1")).setGrains[0].sealed).toString()).not.toContain("database");
  world.roster.h1.grains.other = 1;
  await withRole("new");
  expect(await world.job("*", "match.pillar", ["port:5432"])).toEqual({ h1: true, h2: false });
  await withRole("web");
  expect(await world.job("h1", "grains.get", ["role"])).toEqual({ h1: "web" });
  await withRole("new");
  expect(await world.job("h1", "grains.get", ["role"])).toEqual({ h1: "new" });
  await world.job("h1", "grains.delkey", ["role"]);
  expect(await world.job("h1", "grains.has_value", ["role"])).toEqual({ h1: false });
});

test("two jobs that add to one grain at once both count", async () => {
  const world = await newWorld({ hosts: ["h1"] });
  for (const role of ["a", "b"])
    await world.publish(TOPICS.jobs, {
      requestId: role,
      target: "h1",
      function: "grains.append",
      args: ["roles", role],
    });
  await world.settle();
  await world.tickAfter(60);
  await world.tickAfter(60);
  expect((await world.job("h1", "grains.get", ["roles"])).h1.toSorted()).toEqual(["a", "b"]);
});

test("what is sent to the mine outlasts state runs, is seen at once by its own run, and can be deleted", async () => {
  const world = await newWorld({
    hosts: ["h1", "h2"],
    files: {
      "states/a.sls": `
send: {module.run: [mine.send: [key, mine_function: test.echo, text: hello]]}
read: {file.managed: [name: {{ grains.home }}/read, source: 'salt://mine.j2', template: jinja]}`,
      "states/mine.j2": "{{ salt['mine.get']('*', 'key') }}",
      "states/c.sls": "{{ grains.home }}/read: {file.managed: [source: 'salt://mine.j2', template: jinja]}",
      "states/b.sls": "nothing: test.nop",
    },
  });
  const readBy = async (host, sls) => {
    await world.job(host, "state.apply", [sls]);
    return readFileSync(join(world.homeOf(host), "read"), "utf8");
  };
  expect(await readBy("h1", "a")).toBe("{'h1': 'hello'}");
  await world.job("h1", "state.apply", ["b"]);
  expect(await readBy("h2", "c")).toBe("{'h1': 'hello'}");
  expect(await world.job("h2", "mine.send", ["big"], { mine_function: "test.echo", text: "x".repeat(70_000) })).toEqual(
    {
      h2: expect.stringContaining("64 KiB"),
    },
  );
  await world.job("h1", "mine.delete", ["key"]);
  expect(await readBy("h2", "c")).toBe("{}");
});

test("a resumed run has the same random values, and sets its grains as if it had not been cut", async () => {
  const world = await newWorld({
    hosts: ["h1"],
    relayed: true,
    files: {
      "states/a.sls": `
{% set word = salt['random.get_str'](6, punctuation=False) ~ (6 | random_str | md5) %}
{% if not grains.get('word') %}
word: {grains.present: [value: "{{ word }}"]}
first: {cmd.run: [name: echo {{ word }} >>log]}
wait: {loop.until_no_eval: [name: file.file_exists, args: [{{ grains.home }}/go], expected: True, period: 0.1]}
second: {cmd.run: [name: echo {{ word }} >>log]}
{% endif %}`,
    },
  });
  const log = () => readFileSync(join(world.homeOf("h1"), "log"), "utf8");
  const job = world.job("h1", "state.apply", ["a"]);
  await expect.poll(log, PATIENTLY).not.toBe("");
  world.relays.h1.cut();
  writeFileSync(join(world.homeOf("h1"), "go"), "");
  await job;
  const { h1: word } = await world.job("h1", "grains.get", ["word"]);
  expect(log()).toBe(`${word}\n${word}\n`);
  expect((await world.all("runs")).some(({ attempt }) => attempt > 1)).toBe(true);
});
