import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { expect, test } from "vitest";
import { exportStore, importStore } from "../../../functions/control/backup/transfer.ts";
import { followOrchestration } from "../../../functions/control/orchestrate/follow.ts";
import { stopOrchestration } from "../../../functions/control/orchestrate/start.ts";
import { reportWrite } from "../../../functions/control/orchestrate/step-data.ts";
import { dictFromPlain } from "../../../functions/language/values/plain.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { key, update } from "../../../functions/ports/store.ts";
import { Vault } from "../../../functions/project/vault.ts";
import { newWorld } from "../../support/world.ts";
import { ask, callRunner, orchestrate } from "./support.ts";

const DAY = 86_400;
const worldWith = (sls, files = {}) => newWorld({ files: { "states/orch.sls": sls, ...files } });
const waitFor = (tag, more = "") => `{salt.wait_for_event: [name: ${tag}, id_list: [a]${more}]}`;
const sending = (tag, more = "") => `{salt.runner: [name: event.send, tag: ${tag}, data: {id: a}${more}]}`;
const sleep = (seconds, more = "") => `{salt.runner: [name: test.sleep, s_time: ${seconds}${more}]}`;
const send = (world, tag, id = "a") => callRunner(world, "event.send", [tag, { id }]);

const orders = [
  ["order and require", "a: {test.nop: [order: last]}\nb: {test.nop: [require: [c]]}\nc: test.nop", "c b a"],
  ["failhard", "a: {test.fail_without_changes: [failhard: True]}\nb: test.nop", "a!"],
  ["a failed requisite", "a: test.fail_without_changes\nb: {test.nop: [require: [a]]}\nc: test.nop", "a! b! c"],
  ["prereq", "a: test.succeed_with_changes\nb: {test.nop: [prereq: [test: a]]}", "b a"],
  ["listen", "a: {test.nop: [listen: [test: b]]}\nb: test.succeed_with_changes\nc: test.nop", "a b c listener_a"],
];
for (const [title, sls, want] of orders) {
  test(`steps follow ${title}`, async () => {
    const outline = await (await orchestrate(await worldWith(sls), "orch")).outline();
    expect(outline.map((line) => line.replace(": true", "").replace(": false", "!")).join(" ")).toBe(want);
  });
}

test("watch and onchanges fire on a step's changes, and check_pillar sees pillar=", async () => {
  const sls = `
a: {salt.runner: [name: test.arg, arg: [1, b=2], c: 3]}
b: {test.nop: [watch: [salt: a]]}
c: {test.succeed_with_changes: [onchanges: [d]]}
d: {test.check_pillar: [present: given]}`;
  const { a, b, c, d } = await (await orchestrate(await worldWith(sls), "orch", { pillar: { given: 1 } })).steps();
  expect(a.changes).toEqual({ return: { args: [1], kwargs: { b: 2, c: 3 } } });
  expect(b.changes).toEqual({ "Requisites with changes": ["salt: a"] });
  expect([c.changes, d.result]).toEqual([{}, true]);
});

const refusals = [
  ["{salt.state: [tgt: '*', sls: x, bacth: 1]}", /"bacth", which salt.state does not take/],
  ["{salt.state: [tgt: '*', sls: x, ret: mysql]}", /uses "ret"/],
  ["{salt.state: [tgt: '*', top: other.sls]}", /uses "top"/],
  ["{salt.state: [tgt: '*', sls: x, unless: 'true']}", /uses unless, which Salt would carry out on the master/],
  ["{salt.state: [tgt: 'a and', tgt_type: compound, sls: x]}", /"bad": /],
  ["{salt.function: [tgt: '*', name: test.pnig]}", /'test.pnig' is not available/],
  ["{salt.runner: [name: secrets.rotate]}", /secrets.rotate is not a runner that a step/],
  ["{salt.runner: [name: manage.pause, tgt: '*']}", /"reason" is required/],
  ["{salt.runner: [name: state.orchestrate, mods: absent]}", /absent/],
  ["{salt.wheel: [name: key.delete]}", /salt.wheel/],
  ["{cmd.run: [name: 'true']}", /uses cmd.run, which Salt would carry out on the master/],
  [waitFor("salt/minion/*/start"), /no host runs a minion/],
  ["{test.nop: [name: {{ salt['user.info']('x') }}]}", /has no master/],
  ["{test.nop: [name: {{ salt.environ.get('HOME') }}]}", /a cloud function cannot do/],
];
test("what cannot be honoured is refused by name before any step runs", async () => {
  const files = refusals.map(([step], index) => [`states/bad${index}.sls`, `first: ${sending("ran")}\nbad: ${step}`]);
  const world = await newWorld({ files: Object.fromEntries(files) });
  for (const [index, [, cause]] of refusals.entries()) {
    const run = await orchestrate(world, `bad${index}`);
    expect(await run.errors()).toMatch(cause);
    expect((await run.result()).retcode).toBe(1);
  }
  expect(world.events.map(({ tag }) => tag)).not.toContain("ran");
});

test("parallel steps wait side by side, and one that retries goes on while another holds up the walk", async () => {
  const world = await worldWith(`
a: ${waitFor("go", ", timeout: 10, parallel: True, retry: {attempts: 3, interval: 20}")}
b: ${sleep(100, ", parallel: True")}
c: {test.nop: [require: [b, a]]}`);
  const run = await orchestrate(world, "orch");
  await world.tickAfter(10);
  expect((await run.view()).steps.map(({ waitsFor }) => waitsFor)).toEqual([
    "attempt 2 at 2030-01-01T00:00:30.000Z",
    "the time 2030-01-01T00:01:40.000Z",
    "the steps b, a",
  ]);
  await world.tickAfter(20);
  await send(world, "go");
  expect(await run.outline()).toEqual(["a: true", "b: null"]);
  await world.tickAfter(70);
  expect(await run.outline()).toEqual(["a: true", "b: true", "c: true"]);
  expect((await run.steps()).a.comment).toMatch(/^Attempt 1: .*"Timeout value reached."\nAll events seen/);
});

test("a wait of days is not woken by the tick, and survives pruning of history and revisions", async () => {
  const wait = `{salt.wait_for_event: [name: 'ok/*', id_list: [a, b], timeout: ${30 * DAY}]}`;
  const world = await worldWith(`wait: ${wait}\nthen: {test.check_pillar: [present: kept]}`, {
    "pillar/top.sls": "base: {'*': [kept]}",
    "pillar/kept.sls": "kept: yes",
  });
  const run = await orchestrate(world, "orch");
  const { dueAt, revision } = await run.job();
  expect(dueAt).toEqual(new Date("2030-01-31T00:00:00Z"));
  for (let day = 0; day < 12; day++) {
    await world.push({ "pillar/kept.sls": `day: ${day}` });
    await world.tickAfter(DAY);
  }
  expect(await world.get("revisions", revision)).toBeDefined();
  await send(world, "ok/1", "b");
  await send(world, "other", "a");
  expect((await run.view()).steps[0].waitsFor).toMatch(/^the event ok\/\* from a, until/);
  await send(world, "ok/2", "a");
  expect(await run.outline()).toEqual(["wait: true", "then: true"]);
  expect((await run.steps()).wait.changes).toEqual({ minions_seen: ["b", "a"] });

  await world.tickAfter(8 * DAY);
  for (const collection of ["jobs", "steps", "events", "orchestrationQueues"])
    expect(await world.all(collection)).toEqual([]);
});

const waits = [
  ["the step before it caused", `a: ${sending("go")}\nb: test.nop\nc: ${waitFor("go")}`, "succeeded"],
  [
    "the first of two parallel steps caused",
    `a: ${sending("go", ", parallel: True")}\nb: ${sending("x", ", parallel: True")}\nc: ${waitFor("go")}`,
    "succeeded",
  ],
  ["is older than the last step that acted", `a: ${sending("go")}\nb: ${sending("x")}\nc: ${waitFor("go")}`, "running"],
  ["an earlier wait has used", `a: ${sending("go")}\nb: ${waitFor("go")}\nc: ${waitFor("go")}`, "running"],
];
for (const [title, sls, status] of waits) {
  test(`a wait ${status === "running" ? "does not take" : "takes"} an event that ${title}`, async () => {
    expect(await (await orchestrate(await worldWith(sls), "orch")).status()).toBe(status);
  });
}

test("an event counts by when it came, though its message is lost and the worker is late", async () => {
  for (const [seconds, status] of [
    [200, "succeeded"],
    [400, "failed"],
  ]) {
    const world = await worldWith(`wait: ${waitFor("go")}`);
    const run = await orchestrate(world, "orch");
    world.advance(seconds);
    await send({ ...world, settle() {} }, "go");
    world.queue.length = 0;
    await world.tickAfter(3 * DAY);
    expect(await run.status()).toBe(status);
  }
});

test("two runs of one file take turns, unless one is concurrent, and a command's is refused", async () => {
  const world = await worldWith(`wait: ${waitFor("go")}`);
  const [first, second, third] = [
    await orchestrate(world, "orch"),
    await orchestrate(world, "orc*"),
    await orchestrate(world, "orch"),
  ];
  const statuses = () => Promise.all([first, second, third].map((run) => run.status()));
  expect(await statuses()).toEqual(["running", "queued", "queued"]);
  await expect(callRunner(world, "state.orch", ["orch"])).rejects.toThrow(`with jid ${(await first.job()).jid}`);
  const beside = await orchestrate(world, "orch", { concurrent: true });
  await stopOrchestration(second.id, "admin", world.services);
  await send(world, "go");
  expect([...(await statuses()), await beside.status()]).toEqual(["succeeded", "stopped", "running", "succeeded"]);
});

test("a repeated message starts nothing more, and a reused ID or a target is refused", async () => {
  const world = await worldWith(`once: ${sending("ran")}`);
  for (const kwargs of [{}, {}, { test: true }]) await ask(world, "orch", kwargs, "same");
  await world.publish(TOPICS.jobs, { requestId: "aimed", function: "state.orch", args: ["orch"], target: "*" });
  for (const delivery of world.queue.splice(0)) await world.deliver(delivery);
  await world.settle();
  expect(world.events.filter(({ tag }) => tag === "ran")).toHaveLength(1);
  expect((await world.all("refusals")).map(({ code }) => code).toSorted()).toEqual([
    "malformed-message",
    "request-id-reused",
  ]);
});

test("nested files are rendered at their turn, fail their step, and are stopped with it", async () => {
  const inner = (name) => `{${name}: [name: state.orchestrate, kwarg: {mods: inner, pillar: {fun: ${name}}}]}`;
  const world = await worldWith(
    `both: {salt.parallel_runners: [runners: {<<: [${inner("nop")}, ${inner("fail_with_changes")}]}]}
long: {salt.runner: [name: state.orch, mods: long]}`,
    { "states/inner.sls": "step: test.{{ pillar.fun }}", "states/long.sls": `wait: ${waitFor("go")}` },
  );
  const run = await orchestrate(world, "orch");
  await stopOrchestration(run.id, "admin", world.services);
  await world.settle();
  const { both, long } = await run.steps();
  expect(both).toMatchObject({ result: false, comment: "Runner fail_with_changes failed." });
  expect(long.changes.return.retcode).toBe(1);
  expect(await world.all("jobs", { where: ["status", "==", "running"] })).toEqual([]);
});

test("a file that starts itself is cut off", async () => {
  const run = await orchestrate(await worldWith("again: {salt.runner: [name: state.orch, mods: orch]}"), "orch");
  expect(JSON.stringify(await run.result())).toMatch("more than 5 deep");
});

test("the changes of a large fleet are cut to fit a document", () => {
  const ret = Object.fromEntries(
    Array.from({ length: 3000 }, (_, host) => [`web-${host}`, randomBytes(1000).toString("base64")]),
  );
  const { data } = reportWrite(
    {},
    { result: true, comment: "", changes: dictFromPlain({ ret }) },
    new Vault("key", ""),
  );
  expect(data.sealedData.length).toBeLessThan(2 ** 20);
});

test("an import stops an unfinished orchestration, which may have gone on since the export", async () => {
  const world = await worldWith(`wait: ${sleep(60)}\nthen: ${sending("ran")}`);
  const run = await orchestrate(world, "orch");
  const path = join(world.folder.path, "export.gz");
  await exportStore(path, world.services);
  await world.tickAfter(60);
  await importStore(path, { overwrite: true }, world.services);
  await world.tickAfter(60);
  expect(await run.status()).toBe("stopped");
  expect(world.events.filter(({ tag }) => tag === "ran")).toHaveLength(1);
});

test("a template may read secrets as pillar may, and they are masked in what its steps show", async () => {
  const world = await worldWith("say {{ salt.sdb.get('sdb://secrets/word') }}: test.nop", {
    "secrets/word": "opensesame",
  });
  const run = await orchestrate(world, "orch");
  expect([await run.outline(), (await run.view()).steps[0].id]).toEqual([["say opensesame: true"], "say <hidden>"]);
});

test("a template may read runners, and may start nothing", async () => {
  const world = await worldWith(
    "a: {test.show_notification: [text: {{ salt.saltutil.runner('manage.paused') | length + 1 }}]}",
    {
      "states/acts.sls": "{% do salt.saltutil.runner('event.send', tag='ran') %}",
    },
  );
  expect((await (await orchestrate(world, "orch")).steps()).a.comment).toBe(1);
  expect(await (await orchestrate(world, "acts")).errors()).toMatch("cannot call the runner event.send");
});

test.each([
  ["the setting", { master: "test: True" }],
  ["the master's pillar", { "pillar/top.sls": "base: {'*': [dry]}", "pillar/dry.sls": "test: True" }],
])("%s makes a run dry, unless it is given test=False", async (_title, files) => {
  const world = await worldWith(`a: ${sending("ran")}`, files);
  expect(await (await orchestrate(world, "orch")).outline()).toEqual(["a: null"]);
  expect(await (await orchestrate(world, "orch", { test: false })).outline()).toEqual(["a: true"]);
});

test("a command in a folder carries on a run that has had no worker for a day, and one in the cloud says so", async () => {
  const world = await worldWith(`a: ${waitFor("never")}`);
  const { id } = await orchestrate(world, "orch");
  const { store, clock } = world.services;
  await store.commit([update(await store.get(key("jobs", id)), { dueAt: new Date(+clock.now() - DAY * 1000) })]);
  const stopper = new AbortController();
  const caller = { user: "admin", stopSignal: () => stopper.signal };
  await expect(followOrchestration(id, world.services, caller)).rejects.toThrow("Nothing is working on");
  const workstation = { startWorkers: async () => async () => {}, showProgress: () => stopper.abort() };
  const services = { ...world.services, clock: { now: () => clock.now(), sleep: async () => {} } };
  expect((await followOrchestration(id, services, { ...caller, workstation })).status).toBe("finished");
});

test("a wait's tag is stored without the secret that it quotes, and only that very tag ends it", async () => {
  const pillar = { "pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": "token: s3cret-t0ken-value" };
  const world = await worldWith(`w: ${waitFor("'ok/{{ pillar.token }}'")}`, pillar);
  const run = await orchestrate(world, "orch");
  expect((await world.all("listeners")).flatMap(({ tags }) => tags)).toContain("ok/*");
  await send(world, "ok/other");
  expect((await run.job()).status).toBe("running");
  await send(world, "ok/s3cret-t0ken-value");
  expect(await run.outline()).toEqual(["w: true"]);
});
