import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readReturn } from "../../functions/jobs/stored-return.ts";
import { Dict } from "../../functions/language/values/value.ts";
import { catalog } from "../../functions/modules/loader/registry.ts";
import { TOPICS } from "../../functions/ports/bus.ts";
import { apply, call, sessionOf } from "../modules/session.ts";
import { deliverToDyingWorker, newWorld } from "../support/world.ts";

const FUNCTIONS = `
import { defineFunction, Dict, sh, text, z } from "seaspray";
const define = (name, traits) => defineFunction(name, {
  summary: "", args: z.object({ what: text, key: text.optional() }), ...traits,
  async run({ what }, context) {
    await (await context.shell()).run(sh\`echo \${what} >>~/log\`);
    return "did " + what;
  },
});
export const all = [
  define("disk.wipe", {}),
  define("network.any", { args: z.object({ what: text.default("x") }) }),
  define("network.plain", { effect: "reads", secretReturn: false, secretArgs: ["key"] }),
  defineFunction("site.deploy", {
    summary: "", args: z.object({}), effect: "applies", secretReturn: false,
    run: async (_args, context) =>
      (await context.call({ function: "state.single", args: ["test.nop", "x"], kwargs: new Dict() }, { environment: "base" })).value,
  }),
];`;

const ownWorld = () => newWorld({ hosts: ["h1"], files: { "states/_modules/own.ts": FUNCTIONS } });

async function runOf(world, name, args) {
  await world.send(TOPICS.jobs, { requestId: name, target: "*", function: name, args });
  return { job: await world.get("jobs", `request:${name}`), run: await world.get("runs", "h1", `request:${name}`) };
}

test("an own function that says nothing is not repeated, wherever its worker dies", async () => {
  for (let fatal = 1, died = true; died; fatal++) {
    const world = await ownWorld();
    await world.publish(TOPICS.jobs, { requestId: "r", target: "*", function: "disk.wipe", args: ["sda"] });
    died = await deliverToDyingWorker(world, fatal);
    await world.settle();
    for (const seconds of [60, 60]) await world.tickAfter(seconds);
    expect((await world.get("runs", "h1", "request:r")).status).toBe("succeeded");
    expect(readFileSync(join(world.homeOf("h1"), "log"), "utf8")).toBe("sda\n");
  }
});

test("an own function's arguments and return are sealed, but for what it says is not secret", async () => {
  const world = await ownWorld();
  const silent = await runOf(world, "disk.wipe", ["sda"]);
  expect([silent.job.arguments, silent.run.return]).toEqual([expect.not.stringContaining("sda"), undefined]);
  expect(await readReturn(silent.run, () => world.services.secretCache.vault())).toBe("did sda");

  const { job, run } = await runOf(world, "network.plain", ["eth0", "hunter2"]);
  expect([JSON.parse(job.arguments), run.return, run.journal]).toEqual([["eth0", "<hidden>"], '"did eth0"', undefined]);
});

test("mine.get does not run an own function because of its name", async () => {
  const world = await ownWorld();
  const { run } = await runOf(world, "mine.get", ["*", "network.any"]);
  expect((await readReturn(run, () => world.services.secretCache.vault())).size).toBe(0);
});

test("a secret argument of a built-in function is hidden when it is given by position", async () => {
  const { job } = await runOf(await ownWorld(), "cmd.run", ["cat", "/", "hunter2"]);
  expect(JSON.parse(job.arguments)).toEqual(["cat", "/", "<hidden>"]);
});

test("an own function that applies states is a state run", async () => {
  const { run } = await runOf(await ownWorld(), "site.deploy", []);
  expect(run).toMatchObject({ status: "succeeded", states: { total: 1 } });
});

test("a secret argument that the function does not have is a mistake", async () => {
  const states = { "_modules/own.ts": FUNCTIONS.replace('["key"]', '["kye"]') };
  expect((await call(sessionOf({ states }), "test.echo", ["x"])).value).toContain(
    'has "kye", which is not among its args',
  );
});

test("every built-in function states its effect and its secrets", async () => {
  const all = await catalog.functions.loadAll();
  const isSilent = (one) => [one.effect, one.secretReturn, one.secretArgs].includes(undefined);
  expect(all.filter(isSilent).map(({ name }) => name)).toEqual([]);
});

const stateWith = (hooks) => ({
  "_states/bad.ts": `import { defineFact, defineState, Dict, refusal, sh, text, unchanged, z } from "seaspray";
const boom = () => { throw new Error("boom"); };
const base = { summary: "", args: z.object({ name: text }), probe() {}, plan: () => unchanged("fine") };
export default defineState("bad.state", { ...base, ${hooks} });`,
});

test.each([
  ["args: z.object({ name: text.refine(boom) })", "bad.ts:2"],
  ["probe: boom", "boom"],
  ["probe() { throw Object.create(null); }", "null prototype"],
  ["probe: () => new Promise(() => setTimeout(boom))", "bad.ts:2"],
  ["probe: () => new Promise(() => void Promise.reject(new Error('boom')))", "boom"],
  ["args: z.object({ name: text.refine(async () => boom()) })", "Promise"],
  ["onWatch: boom", "onWatch must be a state"],
  [
    "plan: () => ({ ...unchanged(''), conclude: () => ({ result: true, changes: Dict.of({ a: boom }) }) })",
    "a function",
  ],
  ["plan() { const comment = new Dict(); return unchanged(comment.set('a', comment)); }", "contains itself"],
  ["probe: (_args, host) => host.read(defineFact({ ask: () => 'ls' })())", "must be made with sh"],
  ["plan: boom", "boom"],
  ["plan: async () => boom()", "The plan is not valid"],
  ["plan() {}", "The plan is not valid"],
  ["plan: () => ({ ...unchanged(''), actions: [{ run: 'ls' }] })", "actions 0 run must be made with sh"],
  ["plan: () => ({ ...unchanged(''), conclude: boom })", "boom"],
  ["plan: () => ({ ...unchanged(''), conclude: () => ({ result: 'yes' }) })", "The report is not valid"],
  ["plan: () => ({ ...unchanged(''), next: boom })", "boom"],
  ["plan: () => ({ ...unchanged(''), next: () => ({ ...unchanged(''), conclude: boom }) })", "boom"],
  ["onWatch: defineState('bad.mod_watch', { ...base, plan: boom })", "boom"],
  ["probe: (_args, host) => host.read(defineFact({ describe: boom, ask: boom, parse: boom })())", "boom"],
])("an own state with %s fails alone", async (hooks, comment) => {
  const sls = "a: test.succeed_with_changes\nb: {bad.state: [watch: [a]]}\nc: test.nop";
  const { results } = await apply(sls, { states: stateWith(hooks), shell: {}, knownGrains: new Dict() });
  expect(results).toMatchObject([
    { result: true },
    { result: false, comment: expect.stringContaining(comment) },
    { result: true },
  ]);
});

test("runas is refused by an own state, and by a function, that cannot honour it", async () => {
  const sls = "b: {bad.state: [runas: daemon]}";
  expect((await apply(sls, { states: stateWith("") })).results).toMatchObject([
    { result: false, comment: expect.stringContaining('uses "runas"') },
  ]);
  expect((await apply(sls, { states: stateWith("runsNoCommand: true") })).results).toMatchObject([{ result: true }]);
  expect((await apply("a: {test.nop: [runas: daemon, onlyif: [{fun: service.stop, name: x}]]}")).results).toMatchObject(
    [{ result: false, comment: expect.stringContaining('service.stop does not support "runas"') }],
  );
  expect((await apply("service.stop: {module.run: [m_name: x, runas: daemon]}")).results).toMatchObject([
    { result: false, comment: expect.stringContaining('service.stop does not support "runas"') },
  ]);
});
