import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { describeOnBothStores } from "../../support/both-stores.ts";
import { PATIENTLY } from "../../support/folder.ts";
import { newWorld, startWorker } from "../../support/world.ts";

const FILES = {
  "pillar/top.sls": "base: {'*': [p]}",
  "pillar/p.sls": "#!py\nimport uuid\ndef run(): return {'token': uuid.uuid4().hex}",
  "states/top.sls": "base: {'*': [main]}",
  "states/_grains/g.py": "def g(): return {'rack': 'r1'}",
  "states/_modules/m.py": `import os, time
def note(text):
    with open(__grains__["home"] + "/log", "a") as log:
        log.write(text + "\\n")
def wait():
    note("waits %d" % os.getpid())
    while os.path.isdir(__grains__["home"]) and not os.path.exists(__grains__["home"] + "/release"):
        time.sleep(0.05)`,
  "states/_states/s.py": `def slow(name):
    __salt__["m.note"](__pillar__["token"])
    __salt__["cmd.run"]("echo before >>%s/log" % name, python_shell=True)
    __salt__["m.wait"]()
    __states__["cmd.run"]("echo after >>%s/log" % name)
    return dict(name=name, result=True, changes={"done": True}, comment="")`,
  "states/main.sls": `
slow: {s.slow: [name: {{ grains.home }}]}
last: {module.run: [m.note: ["{{ pillar.token }}"], onchanges: [slow]]}`,
};

describeOnBothStores("Python on a host", (newStore) => {
  /** Starts a highstate, and gives its worker once Python is waiting. */
  async function started(files) {
    const world = await newWorld({ store: newStore(), hosts: ["h1"], files: { ...FILES, ...files } });
    const path = (name) => join(world.homeOf("h1"), name);
    const log = () => (existsSync(path("log")) ? readFileSync(path("log"), "utf8").trim().split("\n") : []);
    await world.publish(TOPICS.jobs, { requestId: "r", target: "*", function: "state.apply" });
    await world.deliver(world.queue.shift());
    const worker = startWorker(world);
    await expect.poll(() => log().at(-1) ?? "", PATIENTLY).toMatch(/^waits/);
    return Object.assign(world, {
      log,
      ...worker,
      pid: Number(log().at(-1).split(" ")[1]),
      run: () => world.get("runs", "h1", "request:r"),
      release: () => writeFileSync(path("release"), ""),
      runners: () => readdirSync(path(".seaspray")).filter((name) => name.startsWith("python")),
    });
  }

  test("outlives a killed worker, repeats nothing, and keeps its pillar", async () => {
    const world = await started();
    await world.kill();
    world.release();
    await world.tickAfter(46);
    expect(await world.run()).toMatchObject({ status: "succeeded", attempt: 2, states: { total: 2, changed: 2 } });
    const [token] = world.log();
    expect(world.log()).toEqual([token, "before", `waits ${world.pid}`, "after", token]);
    await expect.poll(world.runners, PATIENTLY).toEqual([]);
    // Its grains are stored, so a target can use them.
    expect(await world.job("h1", "match.grain", ["rack:r1"])).toEqual({ h1: true });
    expect((await world.get("hosts", "h1")).sealedPythonGrains).toBeDefined();
  });

  test("is not asked twice for a template's call that was under way", async () => {
    const world = await started({
      "states/main.sls": `
first: {cmd.run: [name: 'true']}
file: {file.managed: [name: {{ grains.home }}/f, template: jinja, contents: "{% raw %}{{ salt['m.wait']() }}{% endraw %}"]}`,
    });
    await world.kill();
    world.release();
    await world.tickAfter(46);
    expect([(await world.run()).status, world.log()]).toEqual(["succeeded", [`waits ${world.pid}`]]);
  });

  test("fails its state, and is not started again, if it died with the worker", async () => {
    const world = await started();
    await world.kill();
    process.kill(world.pid, "SIGKILL");
    await world.tickAfter(46);
    expect(await world.run()).toMatchObject({
      status: "failed",
      return: expect.stringContaining("Python ended without an answer"),
    });
    expect(world.log()).toHaveLength(3);
  });

  test("ends once its run can no longer be resumed", async () => {
    const world = await started();
    await world.kill();
    world.release();
    const lock = join(world.homeOf("h1"), ".seaspray/lock");
    // The next run that takes the host removes the journal in this way.
    await expect
      .poll(() => {
        for (const file of globSync("*/*.*", { cwd: lock, absolute: true })) rmSync(file, { force: true });
        return world.runners();
      }, PATIENTLY)
      .toEqual([]);
  });

  test("ends when its job is killed", async () => {
    const world = await started();
    await world.job("h1", "saltutil.kill_job", [(await world.run()).jid]);
    await expect.poll(() => existsSync(`/proc/${world.pid}/cwd`), PATIENTLY).toBe(false);
    await world.ended;
    expect(world.log()).toHaveLength(3);
  });
});
