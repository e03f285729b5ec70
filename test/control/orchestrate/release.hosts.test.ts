import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { stopOrchestration } from "../../../functions/control/orchestrate/start.ts";
import { encodeDocument } from "../../../functions/ports/document-json.ts";
import { deliverToDyingWorker, newWorld } from "../../support/world.ts";
import { ask, callRunner, orchestrate } from "./support.ts";

const note = (word) => `note ${word}:
  cmd.run:
    - name: echo ${word} {{ grains.id }} >> {{ grains.home }}/../log`;

const files = {
  "states/db.sls": note("db"),
  "states/web.sls": note("web"),
  "states/undo.sls": note("undo"),
  "states/clean.sls": "fine: test.nop",
  "states/broken.sls": "broken: test.fail_without_changes",
  "states/release.sls": `
web:
  salt.state:
    - tgt: web*
    - sls: web
    - require:
      - salt: db
db:
  salt.state:
    - tgt: db
    - sls: [db]
undo:
  salt.state:
    - tgt: web*
    - sls: undo
    - onfail:
      - salt: db`,
};

const logPath = (world) => join(world.homeOf("db"), "../log");
const logOf = (world) => (existsSync(logPath(world)) ? readFileSync(logPath(world), "utf8").trim().split("\n") : []);

/** Runs one step, written in flow style, and gives its result. */
async function step(world, text, kwargs) {
  await world.push({ "states/one.sls": `one: ${text}` });
  return (await (await orchestrate(world, "one", kwargs)).steps()).one;
}

test("a step whose test is null applies nothing in a dry run", async () => {
  const world = await newWorld({ files, hosts: ["db"] });
  const { result } = await step(world, "{salt.state: [tgt: db, sls: db, test: null]}", { test: true });
  expect([result, logOf(world)]).toEqual([null, []]);
});

test("the database goes first with no tick, and the web tier is left alone while it is down", async () => {
  const world = await newWorld({ files, hosts: ["db", "web"] });
  const dry = await orchestrate(world, "release", { test: true });
  expect(await dry.outline()).toEqual(["db: null", "web: null", "undo: null"]);
  expect(logOf(world)).toEqual([]);

  const good = await orchestrate(world, "release");
  expect(logOf(world)).toEqual(["db db", "web web"]);
  expect(await good.result()).toMatchObject({ outputter: "highstate", retcode: 0 });
  const { db, undo } = await good.steps();
  expect(db).toMatchObject({ comment: "States ran successfully. Updating db.", changes: { out: "highstate" } });
  expect(Object.keys(await callRunner(world, "jobs.lookup_jid", [db.__jid__]))).toEqual(["db"]);
  expect(undo.comment).toBe("State was not run because onfail req did not change");
  expect((await callRunner(world, "jobs.list_jobs"))[(await good.job()).jid].Function).toBe("runner.state.orchestrate");

  await world.stopHost("db");
  const bad = await orchestrate(world, "release");
  expect(await bad.outline()).toEqual(["db: false", "web: false", "undo: true"]);
  expect((await bad.steps()).db.comment).toMatch(/^Run failed on minions: db\ndb: /);
  expect((await bad.result()).retcode).toBe(1);
  expect(logOf(world).slice(2)).toEqual(["undo web"]);

  const both = "salt.state: [tgt: '*', sls: clean";
  for (const [more, result] of [
    ["", false],
    [", expect_minions: False", true],
    [", allow_fail: 1", true],
    [", fail_minions: 'x, db'", true],
    [", fail_minions: [web]", false],
  ])
    expect([more, (await step(world, `{${both}${more}]}`)).result]).toEqual([more, result]);
  expect((await step(world, "{salt.function: [name: test.ping, tgt: '*']}")).changes).toEqual({
    ret: { db: false, web: true },
  });
  expect((await step(world, "{salt.function: [name: test.ping, tgt: [web, typo]]}")).result).toBe(false);
  for (const [target, result] of [
    ["tgt: 'L@web,typo', tgt_type: compound", false],
    ["tgt: 'web and not L@typo', tgt_type: compound", true],
    ["tgt: [web, typo], subset: 1", false],
  ])
    expect([target, (await step(world, `{salt.function: [name: test.ping, ${target}]}`)).result]).toEqual([
      target,
      result,
    ]);
  const inTurn = (hosts, more = "") =>
    step(world, `{salt.state: [tgt: [${hosts}], sls: web, batch: 1, failhard: True${more}]}`);
  expect([(await inTurn("db, web")).result, (await inTurn("typo, web")).result, logOf(world).length]).toEqual([
    false,
    false,
    3,
  ]);
  expect([(await inTurn("db, web", ", expect_minions: False")).result, logOf(world).at(-1)]).toEqual([true, "web web"]);
  expect((await step(world, "{salt.state: [tgt: none, sls: clean]}")).comment).toBe("No minions returned");
  expect((await step(world, "{salt.runner: [name: manage.down]}")).changes).toEqual({ return: ["db"] });
});

test("a batch with failhard leaves the other hosts alone, and no allowance covers them", async () => {
  const world = await newWorld({ files, hosts: ["db", "web"] });
  const { result, comment } = await step(
    world,
    "{salt.state: [tgt: [web, db], sls: broken, batch: '1', failhard: True, allow_fail: 1]}",
  );
  expect(result).toBe(false);
  expect(comment).toMatch(/^Run failed on minions: web\ndb: Not run: the job reached its limit/);
});

test("it stays on its revision, and a child that a newer one supersedes fails its step", async () => {
  const wait = "wait: {salt.wait_for_event: [name: go, id_list: [x]]}\n";
  const world = await newWorld({
    files: { ...files, "states/late.sls": wait + files["states/release.sls"] },
    hosts: ["db", "web"],
  });
  const late = await orchestrate(world, "late");
  world.advance(1);
  await world.push({ "states/undo.sls": note("newer"), "states/late.sls": "" });
  await world.job("db", "state.apply", ["clean"]);
  await callRunner(world, "event.send", ["go", { id: "x" }]);
  expect((await late.steps()).db.comment).toMatch(/db: Not run: the host already has the newer revision/);
  expect(logOf(world)).toEqual(["undo web"]);
});

test("whichever write or publish a worker dies at, each step runs once", async () => {
  const calls = ["db", "web"].map(
    (host) => `${host}: {salt.function: [name: cmd.run, tgt: ${host}, arg: ['echo ${host} >> {{ pillar.log }}']]}`,
  );
  const world = await newWorld({ files: { "states/two.sls": calls.join("\n") }, hosts: ["db", "web"] });
  let deaths = 0;
  for (let died = true; died; deaths++) {
    rmSync(logPath(world), { force: true });
    const run = await ask(world, "two", { pillar: { log: logPath(world) } });
    died = await deliverToDyingWorker(world, deaths + 1);
    await world.settle();
    for (let ticks = 0; ticks < 5 && (await run.job()).status === "running"; ticks++) await world.tickAfter(60);
    expect([deaths, await run.outline(), logOf(world)]).toEqual([deaths, ["db: true", "web: true"], ["db", "web"]]);
    expect((await run.job()).status).toBe("finished");
  }
  expect(deaths).toBeGreaterThan(20);
});

test("stopping it ends the command of its child, and begins no further step", async () => {
  const sls = `
slow: {salt.function: [name: cmd.run, tgt: db, arg: ['echo $$ >> {{ pillar.log }}; exec sleep 300']]}
undo: {salt.state: [tgt: db, sls: undo, onfail: [slow]]}`;
  const world = await newWorld({ files: { ...files, "states/slow.sls": sls }, hosts: ["db"] });
  const run = await ask(world, "slow", { pillar: { log: logPath(world) } });
  const working = world.settle();
  await vi.waitUntil(() => logOf(world).length > 0, { timeout: 20_000 });
  await stopOrchestration(run.id, "admin", world.services);
  await world.settle();
  await working;
  await world.settle();
  expect(await run.status()).toBe("stopped");
  expect(await run.outline()).toEqual(["slow: false", "undo: false"]);
  expect(logOf(world)).toHaveLength(1);
  await vi.waitUntil(() => !existsSync(`/proc/${logOf(world)[0]}`), { timeout: 20_000 });
});

test("the master's pillar is readable nowhere, though a host echoes it", async () => {
  const world = await newWorld({
    hosts: ["db"],
    files: {
      "pillar/top.sls": "base: {'*_master': [keys]}",
      "pillar/keys.sls": "deploy_word: kept-on-the-master",
      "states/tell.sls": `
{% for word in [pillar.deploy_word, pillar.given] %}
tell {{ word }}:
  salt.function: [name: cmd.run, tgt: db, arg: ['echo {{ word }}'], fire_event: True]
{% endfor %}`,
    },
  });
  const run = await orchestrate(world, "tell", { pillar: { given: "given-by-the-caller" } });
  expect((await run.steps())["tell kept-on-the-master"].changes).toEqual({ ret: { db: "kept-on-the-master" } });
  const stored = await Promise.all(["jobs", "runs", "steps", "hosts"].map((collection) => world.all(collection)));
  expect(encodeDocument([stored, world.events, await run.view()])).not.toMatch(/kept-on-the|given-by-the/);
  expect(world.events.filter(({ tag }) => tag.endsWith("/seaspray_master/cmd.run"))).toHaveLength(2);
});
