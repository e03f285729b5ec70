import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { rehearsePush } from "../../../functions/control/rollout/push.ts";
import { selectHosts } from "../../../functions/hosts/select-hosts.ts";
import { readConfig } from "../../../functions/project/config.ts";
import { projectFolder } from "../../support/folder.ts";
import { newWorld } from "../../support/world.ts";
import { pillarOf } from "./site.ts";

const source = (command) => ({ master: JSON.stringify({ ext_pillar: [{ cmd_yaml: command }] }) });

describe("pillar from outside the revision", () => {
  test("decides a target where hosts are run, and elsewhere leaves that to each run", async () => {
    const world = await newWorld({ hosts: ["h1", "h2"], files: source("echo role: of-%s") });
    const [hosts, revision] = [await world.services.fleet.hosts(), await world.services.revisions.current()];
    const select = (more) =>
      selectHosts({ target: "role:of-h2", targetType: "pillar" }, hosts, revision, { ...world.services, ...more });
    expect(await select()).toMatchObject({ hosts: ["h2"], unconfirmed: [] });
    expect(await select({ leavesOutsideToRuns: true })).toMatchObject({
      hosts: ["h1", "h2"],
      unconfirmed: ["h1", "h2"],
    });
  });

  test("has its schedules taken up by a run, once for a revision, and never by the tick", async () => {
    const log = join(projectFolder().path, "asked");
    const schedule = "{schedule: {ping: {function: test.ping, hours: 24, run_on_start: false}}}";
    const world = await newWorld({ hosts: ["h1"], files: source(`echo >>${log}; echo '${schedule}'`) });
    await world.job("h1", "grains.get", ["id"]);
    rmSync(log, { force: true });
    await world.publish("seaspray-tick", { periodSeconds: 0.001 });
    await world.deliver(world.queue.shift());
    expect(existsSync(log)).toBe(false);
    await world.settle();
    expect([readFileSync(log, "utf8"), (await world.all("hostSchedules")).length]).toEqual(["\n", 1]);
  });

  test("is masked in a job's arguments and return, though it is another host's", async () => {
    const files = {
      ...pillarOf("a: 1"),
      "pillar/top.sls": "base: {h1: [p], h2: [db]}",
      "pillar/db.sls": "word: sdb://secrets/db",
      "secrets/db": "only-for-h2",
    };
    const world = await newWorld({ hosts: ["h1", "h2"], files });
    await world.job("*", "grains.get", ["id"]);
    expect(await world.job("h1", "cmd.run", ["echo only-for-h2"])).toEqual({ h1: "<hidden>" });
    expect(await world.job("h1", "cmd.run", ["echo plain"])).toEqual({ h1: "plain" });
    expect(JSON.stringify([await world.all("jobs"), world.events])).not.toContain("only-for-h2");
  });

  test("reads the mine by a runner, though the pillar of every host in it does so too", async () => {
    const pillar = pillarOf(`
mine_functions: {name: [mine_function: test.echo, "{{ grains.id }}"]}
all: {{ salt.saltutil.runner('mine.get', tgt='*', fun='name') | tojson }}
some: {{ salt.saltutil.runner('mine.get', tgt='role:of-h2', fun='name', tgt_type='pillar') | list | tojson }}
known: {{ salt.saltutil.runner('cache.grains', arg=['h2']).get('h2', {}).get('id') }}`);
    const states = {
      "states/s.sls":
        "s: {cmd.run: [name: 'echo {{ pillar.all.values() | join }} {{ pillar.some | join }} {{ pillar.known }} >got']}",
    };
    const world = await newWorld({
      hosts: ["h1", "h2"],
      files: { ...source("echo role: of-%s"), ...pillar, ...states },
    });
    await world.job("h1", "state.apply", ["s"]);
    expect(readFileSync(join(world.homeOf("h1"), "got"), "utf8")).toBe("h1h2 h2 h2\n");
  });

  test("takes as present the hosts that a run has reached, and the one that asks", async () => {
    const files = {
      ...pillarOf(`
up: {{ salt.saltutil.runner('manage.alived', show_ip=True) | tojson }}
down: {{ salt.saltutil.runner('manage.not_present') | tojson }}`),
      "states/s.sls": "s: {cmd.run: [name: 'cat >got', stdin: '{{ [pillar.up, pillar.down] | tojson }}']}",
    };
    const world = await newWorld({ hosts: ["h1", "h2", "h3"], files });
    await world.job("h2", "state.apply", ["s"]);
    await world.job("h1", "state.apply", ["s"]);
    const got = JSON.parse(readFileSync(join(world.homeOf("h1"), "got"), "utf8"));
    expect(got).toEqual([{ h1: "127.0.0.1", h2: "127.0.0.1" }, ["h3"]]);
  });
});

describe("a push", () => {
  async function rehearse(files, options) {
    const world = await newWorld({ files: { "states/a.sls": "a: test.nop", "states/top.sls": "base: {'*': [a]}" } });
    await world.push({ roster: "h1: 127.0.0.1" });
    world.folder.write(files);
    return rehearsePush(readConfig({ configDir: world.folder.path }), {}, world.services, { checks: true, ...options });
  }

  test.each([
    [source("cat /srv/data/%s.yml"), /master:1.*cmd_yaml uses this machine's \/srv\/data\/%s.yml/],
    [{ ...source("sh bin/inventory"), "bin/inventory": "" }, /this machine's bin\/inventory/],
    [
      pillarOf("a: {{ salt['file.read']('/etc/salt/key') }}"),
      /p.sls:1.*file.read reads this machine's \/etc\/salt\/key/,
    ],
    [pillarOf("a: {{ salt['environ.get']('HOME') }}"), /this machine's variable HOME/],
    [pillarOf("a: sdb://secrets/seaspray-ssh-key"), /own-secret/],
    [{ master: "vault: {auth: {token: abc}}" }, /vault:auth:token is read from master/],
    [{ master: "e: {driver: env}\nvault: {auth: {token: 'sdb://e/T'}}" }, /variable sdb:\/\/e\/T/],
    [{ master: "ext_pillar: [cmd_yaml: 'true', tower: x]" }, /"tower" is not supported/],
  ])("refuses %j", async (files, message) => {
    await expect(rehearse(files)).rejects.toThrow(message);
  });

  test("is refused if it loses the pillar's top file, though a source still gives pillar", async () => {
    const world = await newWorld({ files: { ...source("false"), ...pillarOf("a: 1") } });
    rmSync(join(world.folder.path, "pillar/top.sls"));
    const config = readConfig({ configDir: world.folder.path });
    await expect(rehearsePush(config, {}, world.services, {})).rejects.toThrow("pillar-dropped");
  });

  test("runs no source, and takes no canary by such pillar", async () => {
    expect((await rehearse(source("false"))).plan.affected.pillar).toEqual(["h1"]);
    await expect(rehearse(source("false"), { canary: "I@role:web" })).rejects.toThrow("Name the canaries by their IDs");
  });
});

test("check leaves such pillar unchecked unless it is asked", async () => {
  const folder = projectFolder({ ...source("exit 4"), "states/a.sls": "a: {test.nop: [name: {{ pillar.a }}]}" });
  const found = async (...flags) => {
    const { code, stdout } = await folder.seaspray("check", "--out=json", ...flags);
    return [code, ...JSON.parse(stdout).findings.map((finding) => `${finding.severity} ${finding.code}`)];
  };
  expect(await found()).toEqual([0, "unchecked outside-pillar"]);
  expect(await found("--external-pillar")).toEqual([1, "error failed"]);
});
