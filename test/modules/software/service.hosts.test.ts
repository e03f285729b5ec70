import { beforeAll, expect, test } from "vitest";
import { SOFTWARE_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnHosts, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "./converge.ts";

/** Each host has a service, app, that notes in /run/app.log what it does. `shell` drives it without us. */
function testInitSystem(runner, shell) {
  const look = `{ ${shell.isRunning}; } >/dev/null 2>&1 && printf 'up '; { ${shell.isEnabled}; } >/dev/null 2>&1 && printf boot`;
  const { up, down } = shell;

  testConvergence(runner, [
    {
      from: down,
      state: "service.running: [name: app, enable: True]",
      look,
      want: "up boot",
      preview: { comment: "Service app is set to start" },
      report: { comment: "Service app has been enabled, and is running", changes: { app: true } },
      again: "The service app is already running",
    },
    { from: up, state: "service.disabled: [name: app]", look, want: "up" },
    {
      from: up,
      state: "service.dead: [name: app]",
      look,
      want: "boot",
      report: { comment: "Service app was killed", changes: { app: false } },
      again: "The service app is already dead",
    },
    {
      from: down,
      state: "service.enabled: [name: app]",
      look,
      want: "boot",
      again: "Service app is already enabled, and is in the desired state",
    },
  ]);

  test.each([
    ["full_restart: True", "Service restarted", "stop\nstart\n"],
    ["reload: True, init_delay: 0.1", "Service reloaded", "reload\n"],
  ])("a watch with %s", async (args, comment, log) => {
    await runner.host.exec(`${up}; : >/run/app.log`);
    const results = await runner.all(
      `conf: test.succeed_with_changes\napp: {service.running: [${args}, watch: [conf]]}`,
    );
    expect(results[1]).toMatchObject({ result: true, comment, changes: { app: true } });
    expect(await runner.host.exec("cat /run/app.log")).toBe(log);
  });

  test("a service that is not there", async () => {
    const states = "a: {service.running: [name: none]}\nb: {service.dead: [name: none]}";
    expect(await runner.all(states, true)).toMatchObject([{ result: null }, { result: null }]);
    expect(await runner.all(states)).toMatchObject([
      { result: false, comment: "The named service none is not available" },
      { result: true },
    ]);
  });

  test("the functions", async () => {
    await runner.call("service.stop", ["app"]);
    const names = "start status enable enabled restart reload stop status disable enabled available".split(" ");
    const answers = [];
    for (const name of names) answers.push(await runner.call(`service.${name}`, ["app"]));
    expect(answers).toEqual([true, true, true, true, true, true, true, false, true, false, true]);
    expect(await runner.call("service.get_all")).toContain("app");
  });

  test("the lists of enabled and disabled services", async () => {
    const listing = async () =>
      [await runner.call("service.get_enabled"), await runner.call("service.get_disabled")].map((names) =>
        names.includes("app"),
      );
    await runner.call("service.enable", ["app"]);
    expect(await listing()).toEqual([true, false]);
    await runner.call("service.disable", ["app"]);
    expect(await listing()).toEqual([false, true]);
  });
}

const SYSV_SCRIPT = `#!/bin/sh
### BEGIN INIT INFO
# Provides: app
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in
  start) echo start >>/run/app.log; sleep 4242 & echo $! >/run/app.pid ;;
  stop) echo stop >>/run/app.log; kill $(cat /run/app.pid); rm /run/app.pid ;;
  restart) $0 stop; $0 start ;;
  reload) echo reload >>/run/app.log ;;
  status) [ -e /run/app.pid ] ;;
esac`;

describeOnHosts("services under SysV", () => testSysv("dash"));
describeOnHosts("services under SysV, with bash for sh", () => testSysv("bash"));

function testSysv(shell) {
  const host = useSandboxHost({ name: "sysv" });
  beforeAll(() => host.exec(`ln -sf ${shell} /bin/sh`));
  const runner = useRunner(host, { grains: DEBIAN });
  beforeAll(() =>
    host.exec(`cat >/etc/init.d/app <<'END'\n${SYSV_SCRIPT}\nEND\nchmod 755 /etc/init.d/app; update-rc.d app defaults`),
  );
  const isRunning = "/etc/init.d/app status";

  testInitSystem(runner, {
    isRunning,
    isEnabled: "ls /etc/rc2.d/S*app",
    up: `${isRunning} || /etc/init.d/app start >/dev/null 2>&1; update-rc.d app enable`,
    down: `! ${isRunning} || /etc/init.d/app stop; update-rc.d app disable`,
  });

  testFailures(runner, [
    ["service.masked: [name: app]", "masking not available"],
    ["service.running: [name: app, enabled: True]", 'Perhaps "enable"'],
  ]);

  test("sig stands in for the script's status", async () => {
    await runner.call("service.start", ["app"]);
    expect(await runner.call("service.status", ["app", "^sleep 42+42$"])).toBe(true);
    expect(await runner.call("service.status", ["app", "sleep 4243"])).toBe(false);
  });
}

const OPENRC_SCRIPT = `#!/sbin/openrc-run
command=/bin/sleep command_args=4242 command_background=yes pidfile=/run/app.pid extra_started_commands=reload
start_pre() { echo start >>/run/app.log; }
stop_pre() { echo stop >>/run/app.log; }
reload() { echo reload >>/run/app.log; }`;

describeOnHosts("services under OpenRC", () => {
  const host = useSandboxHost({ name: "openrc", packages: SOFTWARE_TOOLS });
  const runner = useRunner(host, { grains: DEBIAN });
  // With no other scripts, so that starting ours cannot start those that mount, load or configure things.
  beforeAll(() =>
    host.exec(`rm -rf /etc/init.d/* /etc/runlevels/*/*; mkdir -p /run/openrc; echo default >/run/openrc/softlevel
      echo 'rc_cgroup_mode=none' >>/etc/rc.conf
      cat >/etc/init.d/app <<'END'\n${OPENRC_SCRIPT}\nEND\nchmod 755 /etc/init.d/app; rc-update -u`),
  );

  testInitSystem(runner, {
    isRunning: "rc-service app status",
    isEnabled: "rc-update show default | grep app",
    up: "rc-service app start; rc-update add app default",
    down: "rc-service app stop; rm -f /etc/runlevels/*/app",
  });
});
