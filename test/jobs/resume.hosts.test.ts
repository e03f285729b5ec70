import { existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { TOPICS } from "../../functions/ports/bus.ts";
import { handle } from "../../functions/triggers/handlers.ts";
import { PATIENTLY } from "../support/folder.ts";
import { newWorld, startWorker } from "../support/world.ts";

const WAIT = "touch started; until test -e release; do sleep 0.05; done";

/** A changed file, then a command that lasts until it is released, and only then what reacts to the file. */
const SLOW = {
  "states/top.sls": "base: {'*': [slow]}",
  "states/slow.sls": `
config: {file.managed: [name: {{ grains.home }}/config, contents: new]}
slow: {cmd.run: [name: 'echo slow >>log; ${WAIT}; echo done', creates: {{ grains.home }}/release]}
restart: {cmd.wait: [name: echo restart >>log, watch: [config]]}
migrate: {cmd.run: [name: echo migrate >>log, onchanges: [config]]}
reload: {cmd.wait: [name: echo reload >>log, listen: [config]]}`,
  "states/other.sls": "other: {cmd.run: [name: echo other >>log]}",
};
const ALL_ONCE = ["slow", "restart", "migrate", "reload"];

async function slowWorld({ files, ...options } = {}) {
  const world = await newWorld({ hosts: ["h1"], relayed: true, files: { ...SLOW, ...files }, ...options });
  const path = (...names) => join(world.homeOf("h1"), ...names);
  const lockName = () => path(".seaspray/lock", readdirSync(path(".seaspray/lock"))[0]);
  return Object.assign(world, {
    path,
    log: () => readFileSync(path("log"), "utf8").trim().split("\n"),
    run: (id = "r") => world.get("runs", "h1", `request:${id}`),
    release: () => writeFileSync(path("release"), ""),
    journalFiles: () =>
      readdirSync(path(".seaspray"), { recursive: true, withFileTypes: true }).filter((it) => it.isFile()),
    expireHostLock: () => utimesSync(lockName(), new Date(0), new Date(0)),
    commandEnded: () =>
      expect.poll(() => readdirSync(lockName()).filter((name) => name.endsWith(".code")).length, PATIENTLY).toBe(2),
    /** Starts a job, and gives its worker once the slow command is under way. */
    async start(name = "state.apply", ...args) {
      await world.publish(TOPICS.jobs, { requestId: "r", target: "*", function: name, args });
      await world.deliver(world.queue.shift());
      const worker = startWorker(world);
      await expect.poll(() => existsSync(path("started")), PATIENTLY).toBe(true);
      return worker;
    },
  });
}

const resultsOf = (run) => Object.values(JSON.parse(run.return));

describe("a run outlives its worker", () => {
  test("with the external pillar that it had, and asks no source again", async () => {
    const world = await slowWorld({
      files: {
        "secrets/app": "first-secret",
        "pillar/top.sls": "base: {'*': [p]}",
        "pillar/p.sls":
          "word: sdb://secrets/app\ndrawn: {{ salt['cmd.shell']('echo x >>' ~ grains.home ~ '/asked; echo $$') }}",
        "states/slow.sls": `
slow: {cmd.run: [name: 'echo {{ pillar.drawn }} >>log; ${WAIT}']}
after: {cmd.run: [name: 'echo {{ pillar.drawn }} >>log; echo {{ pillar.word }} | tee -a log']}`,
      },
    });
    await (await world.start()).kill();
    world.folder.write({ "secrets/app": "second-secret" });
    world.release();
    world.expireHostLock();
    await world.tickAfter(600);
    const [run, [drawn, ...rest]] = [await world.run(), world.log()];
    expect([run.status, run.attempt, rest]).toEqual(["succeeded", 2, [drawn, "first-secret"]]);
    expect(readFileSync(world.path("asked"), "utf8")).toBe("x\n");
    expect(resultsOf(run)[1].changes.stdout).toBe("<hidden>");
  });

  test("with the answers that it had before and after a guard, and with a plan that was made twice", async () => {
    const world = await slowWorld({
      files: {
        "states/slow.sls": `
first: {file.missing: [name: {{ grains.home }}/f]}
guard: {test.nop: [onlyif: 'test -e ~/f || echo a >~/f']}
second: {file.exists: [name: {{ grains.home }}/f]}
twice:
  file.managed:
    - name: {{ grains.home }}/f
    - template: jinja
    - contents: "{% raw %}{{ salt['cmd.run']('echo b >~/f') }}c{% endraw %}"
slow: {cmd.run: [name: 'echo slow >>log; ${WAIT}']}`,
      },
    });
    await (await world.start()).reachDeadline();
    world.release();
    await world.settle();
    expect(await world.run()).toMatchObject({ status: "succeeded", attempt: 2, states: { total: 5, changed: 2 } });
    expect([world.log(), readFileSync(world.path("f"), "utf8")]).toEqual([["slow"], "c\n"]);
  });

  test("across several deadlines, and long after its job has expired", async () => {
    const world = await slowWorld();
    await (await world.start()).reachDeadline();
    for (let attempt = 2; attempt <= 7; attempt++) {
      world.advance(attempt === 2 ? 0 : 100);
      const deadline = new AbortController();
      const ended = handle(world.queue.shift(), deadline.signal, world.services);
      await expect.poll(async () => (await world.run()).attempt, PATIENTLY).toBe(attempt);
      world.advance(540);
      deadline.abort("time is up.");
      await ended;
    }
    world.release();
    await world.settle();
    expect(await world.run()).toMatchObject({ status: "succeeded", states: { total: 6, changed: 5 } });
    expect(resultsOf(await world.run())[1].changes.stdout).toBe("done");
    expect(world.log()).toEqual(ALL_ONCE);
    expect([await world.all("locks"), world.journalFiles()]).toEqual([[], []]);
  });

  test("that is killed, within one lease and one tick", async () => {
    const world = await slowWorld();
    await (await world.start()).kill();
    world.release();
    await world.tickAfter(46);
    expect(await world.run()).toMatchObject({ status: "succeeded", attempt: 2, crashes: 1 });
    expect(world.log()).toEqual(ALL_ONCE);
  });

  test("also when it is one command, and not a state", async () => {
    const world = await slowWorld();
    await (await world.start("cmd.run", `echo slow >>log; ${WAIT}; echo done`)).kill();
    world.release();
    await world.tickAfter(60);
    expect(await world.run()).toMatchObject({ status: "succeeded", return: '"done"' });
    expect([world.log(), readdirSync(world.path(".seaspray/jobs"))]).toEqual([["slow"], []]);
  });

  test("and keeps its host from the scheduled runs that come before it is resumed", async () => {
    const world = await slowWorld();
    await world.job("*", "schedule.add", ["s"], { function: "state.apply", job_args: ["other"], minutes: 1 });
    await (await world.start()).kill();
    const tick = world.tickAfter(60);
    const scheduled = async () => (await world.all("runs")).filter(({ jobId }) => jobId.startsWith("schedule:"));
    await expect.poll(scheduled, PATIENTLY).toMatchObject([{ status: "skipped" }]);
    world.release();
    await tick;
    for (let period = 0; period < 2; period++) await world.tickAfter(60);
    expect(world.log()).toEqual([...ALL_ONCE, "other", "other"]);
  });

  test("but is not started again once its journal is gone", async () => {
    const world = await slowWorld();
    await (await world.start()).reachDeadline();
    world.release();
    await world.commandEnded();
    rmSync(world.path(".seaspray"), { recursive: true });
    await world.settle();
    const run = await world.run();
    expect(run).toMatchObject({ status: "interrupted", cause: expect.stringContaining("no longer on the host") });
    expect(resultsOf(run)[0]).toMatchObject({ __id__: "config", result: true });
    expect(world.log()).toEqual(["slow"]);
  });

  test("nor if its plan has changed", async () => {
    const own = `import { defineState, sh, z, changing } from "seaspray";
      const report = { comment: "" };
      export const roll = defineState("dice.roll", { summary: "", args: z.object({ name: z.string() }), probe() {},
        plan: () => changing({ action: { run: sh\`echo \${String(Math.random())} >>log; ${WAIT}\` }, preview: report, success: report, failure: () => report }) });`;
    const world = await slowWorld({ files: { "states/_states/dice.ts": own, "states/slow.sls": "a: dice.roll" } });
    await (await world.start()).reachDeadline();
    world.release();
    await world.settle();
    expect(await world.run()).toMatchObject({
      status: "interrupted",
      return: expect.stringContaining("differs from its journal"),
    });
    expect(world.log()).toHaveLength(1);
  });
});

describe("a link that is lost", () => {
  test("and back after 10 s, keeps the finished results and loses nothing", async () => {
    const world = await slowWorld();
    const worker = await world.start();
    Object.assign(world.relays.h1, { isDown: true }).cut();
    await expect.poll(async () => (await world.run()).attempt, PATIENTLY).toBeGreaterThan(2);
    world.advance(10);
    world.relays.h1.isDown = false;
    world.release();
    await worker.ended;
    expect(await world.run()).toMatchObject({ status: "succeeded", states: { changed: 5, failed: 0 } });
    expect(world.log()).toEqual(ALL_ONCE);
  });

  test("for good, ends the run with the results that it had", async () => {
    const world = await slowWorld();
    const worker = await world.start();
    Object.assign(world.relays.h1, { isDown: true }).cut();
    await expect.poll(async () => (await world.run()).lostAt, PATIENTLY).toBeDefined();
    world.advance(301);
    await worker.ended;
    world.release();
    const run = await world.run();
    expect(run).toMatchObject({
      status: "interrupted",
      retcode: 255,
      cause: expect.stringContaining("did not come back"),
    });
    expect(resultsOf(run).map(({ result }) => result)).toEqual([true, false, false, false, false, false]);
  });

  test("at any moment, leaves the results and the host as an unbroken run does", async () => {
    const files = {
      "states/hello.sh": "echo script >>log",
      "states/note.j2": "{{ salt['cmd.run']('cat log') }} {{ None | strftime('%f') | length }}",
      "states/slow.sls": `
{% set home = grains.home %}
count: {file.replace: [name: {{ home }}/count, pattern: x, repl: xx, backup: False]}
line: {file.line: [name: {{ home }}/count, mode: insert, location: end, content: end, backup: True]}
variable: {environ.setenv: [name: WORD, value: set]}
before: {cmd.run: [name: echo before $WORD {{ salt['cmd.run']('ls log || true') | length > 3 }} >>log, prereq: [note]]}
note: {file.managed: [name: {{ home }}/note, source: 'salt://note.j2', template: jinja]}
once: {cmd.run: [name: 'echo once >>log; : {{ range(10 ** 4) | random }} {{ None | strftime('%f') }}', unless: grep once log]}
script: {cmd.script: [source: 'salt://hello.sh', onchanges: [once]]}
flaky: {cmd.run: [name: 'echo flaky >>log; [ $(grep -c flaky log) = 2 ]', retry: {attempts: 3, interval: 0}]}
called: {module.run: [cmd.run: [echo called $WORD >>log, python_shell: True], listen_in: [cmd: reload]]}
reload: {cmd.wait: [name: echo reload >>log]}`,
    };
    const world = await slowWorld({ files });
    const relay = world.relays.h1;
    const observe = async (cutAt) => {
      await expect.poll(() => world.servers.h1.shells(), PATIENTLY).toBe(0);
      for (const name of readdirSync(world.path())) rmSync(world.path(name), { recursive: true });
      writeFileSync(world.path("count"), "x\n");
      Object.assign(relay, { pieces: 0, cutAt });
      const { h1 } = await world.job("*", "state.apply");
      // Cut before the host has granted its lock: the host counts as unreachable, and nothing has run.
      if (typeof h1 === "string" && readFileSync(world.path("count"), "utf8") === "x\n") return undefined;
      const results = Object.values(h1).map((state) => [state.__id__, state.result, Object.keys(state.changes)]);
      return { results, files: ["log", "count", "note"].map((name) => readFileSync(world.path(name), "utf8")) };
    };
    const unbroken = await observe();
    expect(unbroken.files[0]).toBe("before set True\nonce\nscript\nflaky\nflaky\ncalled set\nreload\n");
    const { pieces } = relay;
    for (let cutAt = 16; cutAt < pieces; cutAt += cutAt < 20 ? 1 : 7)
      expect((await observe(cutAt)) ?? unbroken, `cut at ${cutAt}`).toEqual(unbroken);
    const resumed = (await world.all("runs")).filter(({ attempt }) => attempt > 1);
    expect(resumed.length).toBeGreaterThan(5);
  });
});

describe("a run that was abandoned", () => {
  async function abandoned() {
    const world = await slowWorld();
    await (await world.start()).kill();
    const other = await newWorld({ files: SLOW });
    await other.adoptHosts(world);
    return { world, other };
  }

  test("holds its host against another project for as long as its command lives", async () => {
    const { world, other } = await abandoned();
    world.expireHostLock();
    await other.send(TOPICS.jobs, { requestId: "next", target: "*", function: "state.apply", args: ["other"] });
    expect(await other.all("runs")).toMatchObject([{ status: "running", waitsFor: "host" }]);
    world.release();
    await world.commandEnded();
    await other.tickAfter(60);
    expect(world.log()).toEqual(["slow"]);
    world.expireHostLock();
    await other.tickAfter(60);
    expect(world.log()).toEqual(["slow", "other"]);
  });

  test("has its restarts done, once, by the next run that has those states", async () => {
    const { world, other } = await abandoned();
    world.release();
    await world.commandEnded();
    world.expireHostLock();
    await other.job("*", "state.apply", ["other"]);
    const { h1: preview } = await other.job("*", "state.apply", [], { test: true });
    expect(Object.values(preview).filter(({ result }) => result === null)).toHaveLength(3);
    await other.job("*", "state.apply");
    await other.job("*", "state.apply");
    await world.tickAfter(60);
    expect((await world.run()).status).toBe("interrupted");
    expect([world.log(), world.journalFiles()]).toEqual([["slow", "other", "restart", "migrate", "reload"], []]);
  });
});

describe("a retry", () => {
  test("looks at the host again, and does not start over after a handover", async () => {
    const files = {
      "states/slow.sls": `
{{ grains.home }}/release: {file.exists: [retry: {attempts: 2, interval: 3}]}`,
    };
    const world = await slowWorld({ files });
    const waits = () => world.journalFiles().filter(({ name }) => name.endsWith(".claim")).length;
    writeFileSync(world.path("started"), "");
    const worker = await world.start();
    await expect.poll(waits, PATIENTLY).toBe(1);
    await worker.reachDeadline();
    world.release();
    await world.settle();
    expect(resultsOf(await world.run())).toMatchObject([
      { result: true, comment: expect.stringMatching(/^Attempt 1: .*\n.* exists$/) },
    ]);
  });
});

test("a state that sets HOME does not move the lock", async () => {
  const sls = "home: {environ.setenv: [name: HOME, value: /]}\nshow: {cmd.run: [name: echo $HOME]}";
  const world = await slowWorld({ files: { "states/slow.sls": sls } });
  expect(Object.values((await world.job("*", "state.apply")).h1)[1].changes.stdout).toBe("/");
});

test("state.running names the state run that is under way", async () => {
  const world = await slowWorld();
  const worker = await world.start();
  const { jid } = await world.run();
  const text = `^The function "state.apply" is running as PID \\d+ and was started at 2030, Jan 01 .* with jid ${jid}$`;
  expect(await world.job("*", "state.running")).toEqual({ h1: [expect.stringMatching(text)] });
  world.release();
  await worker.ended;
  expect(await world.job("*", "state.running")).toEqual({ h1: [] });
});

describe("saltutil.kill_job", () => {
  test("reaches a command that has a session of its own", async () => {
    const world = await slowWorld();
    const worker = await world.start("cmd.run", `setsid sh -c 'echo $$ >pid; ${WAIT}' & wait`);
    const isAlive = () => existsSync(`/proc/${readFileSync(world.path("pid"), "utf8").trim()}/cwd`);
    expect(isAlive()).toBe(true);
    await world.job("*", "saltutil.kill_job", [(await world.run()).jid]);
    await worker.ended;
    await expect.poll(isAlive, PATIENTLY).toBe(false);
  });

  test.each([
    ["state.apply", []],
    ["cmd.run", [`echo slow >>log; ${WAIT}; echo survived >>log`]],
  ])("ends %s and its command, and frees the host", async (name, args) => {
    const world = await slowWorld();
    const worker = await world.start(name, ...args);
    const { jid } = await world.run();
    const {
      h1: [{ pid, ...running }],
    } = await world.job("*", "saltutil.running");
    expect(running).toMatchObject({ jid, fun: name, tgt: "*" });
    expect(await world.job("*", "saltutil.kill_job", [jid])).toEqual({
      h1: `Signal 9 sent to job ${jid} at pid ${pid}`,
    });
    await worker.ended;
    world.release();
    await world.tickAfter(60);
    await world.job("*", "state.apply", ["other"]);
    expect(await world.run()).toMatchObject({ status: "interrupted", return: expect.stringContaining("was killed") });
    expect(world.log()).toEqual(["slow", "other"]);
    expect(await world.job("*", "saltutil.kill_job", [jid])).toEqual({ h1: "" });
  });
});

describe("a host whose journal cannot be written", () => {
  test("refuses states, naming the fix, and still takes a command", async () => {
    const world = await slowWorld();
    writeFileSync(world.path(".seaspray"), "");
    expect((await world.job("*", "state.apply")).h1).toMatch(/cannot be written.*state_dir/);
    expect(await world.job("*", "cmd.run", ["echo hi"])).toEqual({ h1: "hi" });
  });
});

test("one machine under two IDs is applied twice, one run after the other", async () => {
  const world = await slowWorld({
    files: { "states/slow.sls": "a: {cmd.run: [name: 'echo in >>log; sleep 0.2; echo out >>log']}" },
  });
  await world.push({ roster: JSON.stringify({ h1: world.roster.h1, h2: world.roster.h1 }) });
  await world.job("*", "state.apply");
  expect(world.log()).toEqual(["in", "out", "in", "out"]);
});
