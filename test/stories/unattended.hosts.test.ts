import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { FILE_TOOLS } from "../../scripts/hosts/software.ts";
import { useSandboxFleet } from "../support/fleet.ts";
import { PATIENTLY, projectFolder } from "../support/folder.ts";
import { describeOnDebian12 } from "../support/sandbox.ts";

const around = (middle) => `
first: {cmd.run: [name: echo first >>/root/log]}
middle: ${middle}
last: {cmd.run: [name: echo last >>/root/log]}
restart: {cmd.wait: [name: echo restart >>/root/log, watch: [first]]}`;

const TREE = {
  "states/slow.sls": around(
    "{cmd.run: [name: 'echo middle >>/root/log; until test -e /root/release; do sleep 0.05; done']}",
  ),
  "states/other.sls": "other: {cmd.run: [name: echo other >>/root/log]}",
  "states/reboot.sls": around("{module.run: [name: system.reboot]}"),
};
const WHOLE = "first middle last restart";

/** Ends the sessions and their commands, which unlike sshd itself have been told whose connection they belong to. */
const KILL_SESSIONS = `kill -9 $(grep -la SSH_CONNECTION= /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3 | sort -n) || true`;

describeOnDebian12("on OpenSSH, through the command", () => {
  const fleet = useSandboxFleet(["a", "b", "c"]);
  const newProject = (roster = fleet.roster("key")) => projectFolder({ ...TREE, key: fleet.privateKey, roster });
  const logOf = ({ root }) =>
    existsSync(`${root}/root/log`) ? readFileSync(`${root}/root/log`, "utf8").trim().replaceAll("\n", " ") : "";
  const reached = (host, log) => expect.poll(() => logOf(host), PATIENTLY).toBe(log);
  const resultsOf = (stdout) => Object.values(Object.values(JSON.parse(stdout))[0]);
  beforeEach(() =>
    Promise.all(
      Object.values(fleet.hosts).map((host) => host.exec("rm -rf /root/log /root/release /var/lib/seaspray")),
    ),
  );

  test("two projects never overlap on a host: one is refused, or waits its turn", async () => {
    const [ours, theirs, { a }] = [newProject(), newProject(), fleet.hosts];
    const slow = ours.seaspray("-i", "a", "state.apply", "slow");
    await reached(a, "first middle");
    expect(await theirs.seaspray("-i", "a", "state.apply", "other")).toMatchObject({
      code: 20,
      stdout: expect.stringContaining('The function "state.apply" is running'),
    });
    const queued = theirs.seaspray("a", "state.apply", "other", "queue=True");
    await expect
      .poll(() => theirs.json("run", "jobs.list_jobs").then((jobs) => Object.keys(jobs).length), PATIENTLY)
      .toBe(2);
    await a.exec("touch /root/release");
    expect([(await slow).code, (await queued).code, logOf(a)]).toEqual([0, 0, `${WHOLE} other`]);
    expect(await a.exec("stat -c %a /var/lib/seaspray; find /var/lib/seaspray -type f")).toBe("700\n");
  });

  test("Ctrl-C frees the host, says what still runs there, and leaves the restart to the next run", async () => {
    const [project, { a }] = [newProject(), fleet.hosts];
    const command = project.start("-i", "-b", "1", "*", "state.apply", "slow");
    await reached(a, "first middle");
    command.kill("SIGINT");
    const [stderr, [code]] = await Promise.all([text(command.stderr), once(command, "exit"), text(command.stdout)]);
    const [, jid] = /Still running on a, as process \d+: cmd.run of "middle".*kill_job (\d+)/.exec(stderr);
    expect([code, logOf(fleet.hosts.b), await project.json("run", "jobs.active")]).toEqual([130, "", {}]);

    expect((await project.seaspray("a", "state.apply", "other")).stderr).toContain("still running on a");
    expect((await project.json("a", "saltutil.kill_job", jid)).a).toMatch(/^Signal 9 sent/);
    project.write({
      "states/slow.sls": "first: test.nop\nrestart: {cmd.wait: [name: echo restart >>/root/log, watch: [first]]}",
    });
    await project.json("a", "state.apply", "slow");
    expect(logOf(a)).toBe("first middle other restart");
  });

  test("a command and serve render external pillar in the project's folder", async () => {
    const project = newProject();
    project.write({
      master: "ext_pillar: [cmd_yaml: cat hosts/%s.yml]",
      "hosts/a.yml": "role: web",
      ".seaspray/secrets/word": "sesame\n",
      "pillar/top.sls": "base: {a: [p]}",
      "pillar/p.sls": "word: sdb://secrets/word",
      "states/p.sls": "p: {cmd.run: [name: 'echo {{ pillar.role }} {{ pillar.word }} >>/root/log']}",
    });
    await project.json("-i", "a", "state.apply", "p");
    await project.seaspray("--async", "a", "state.apply", "p");
    const server = project.start("serve");
    onTestFinished(() => server.kill("SIGKILL"));
    await expect.poll(() => logOf(fleet.hosts.a), PATIENTLY).toBe("web sesame web sesame");
    server.kill("SIGTERM");
    await once(server, "exit");
  });

  test("a run that serve was in the middle of is finished by the next serve", async () => {
    const [project, { a }] = [newProject(), fleet.hosts];
    await project.json("-i", "a", "test.ping");
    const serve = () => {
      const server = project.start("serve");
      onTestFinished(() => server.kill("SIGKILL"));
      return server;
    };
    const [jid] = /\d{20}/.exec((await project.seaspray("--async", "a", "state.apply", "slow")).stdout);
    const first = serve();
    await reached(a, "first middle");
    first.kill("SIGTERM");
    await once(first, "exit");
    await a.exec("touch /root/release");
    serve();
    await expect.poll(() => project.json("run", "jobs.exit_success", jid), PATIENTLY).toEqual({ a: true });
    expect(logOf(a)).toBe(WHOLE);
  });

  test.each([
    ["coreutils", ":"],
    [
      "BusyBox",
      `for tool in $(busybox --list | grep -vx su); do ln -s "$(command -v busybox)" /usr/local/bin/$tool; done`,
    ],
  ])("a reboot in the middle of a command interrupts that state and no other, with %s", async (name, prepare) => {
    const host = await fleet.start(name.toLowerCase(), { packages: FILE_TOOLS });
    await host.exec(prepare);
    const applied = newProject(`h:\n${fleet.entry(name.toLowerCase(), "key")}`).seaspray(
      "-i",
      "h",
      "state.apply",
      "slow",
      "--out=json",
    );
    await reached(host, "first middle");
    await host.exec(KILL_SESSIONS);
    const results = resultsOf((await applied).stdout);
    expect(results.map(({ result }) => result)).toEqual([true, false, true, true]);
    expect([results[1].comment, logOf(host)]).toEqual([expect.stringContaining("interrupted"), WHOLE]);
  });

  test("system.reboot in a state holds the later states back until the host has rebooted", async () => {
    const { c } = fleet.hosts;
    const reboot = `sleep 2; echo reboot >>/root/log; echo new >/root/boot; mount --bind /root/boot /proc/sys/kernel/random/boot_id`;
    await c.exec(`echo '#!/bin/sh\n${reboot}' >/usr/local/bin/reboot; chmod +x /usr/local/bin/reboot`);
    await newProject().json("-i", "c", "state.apply", "reboot");
    expect(logOf(c)).toBe("first reboot last restart");
  });

  test("a batch with a failure limit stops at the host that fails", async () => {
    const words = [
      "-i",
      "--static",
      "--out=json",
      "--batch",
      "34%",
      "--failure-limit",
      "1",
      "*",
      "cmd.run",
      "test $(hostname) != b",
    ];
    const { code, stdout } = await newProject().seaspray(...words);
    expect([code, JSON.parse(stdout)]).toEqual([20, { a: "", b: "", c: expect.stringContaining("limit of 1 failed") }]);
  });
});
