import { beforeAll, expect, test } from "vitest";
import { describeOnVm, useVm } from "../../support/vm.ts";
import { DEBIAN, testConvergence, useRunner } from "./converge.ts";

const UNIT = `[Unit]
StartLimitIntervalSec=0
[Service]
ExecStartPre=/bin/sh -c 'echo start >>/run/app.log'
ExecStart=/bin/sleep 4242
ExecStop=/bin/sh -c 'echo stop >>/run/app.log'
ExecReload=/bin/sh -c 'echo reload >>/run/app.log'
[Install]
WantedBy=multi-user.target`;

describeOnVm("services under systemd", () => {
  const vm = useVm();
  const runner = useRunner(vm, { grains: DEBIAN });
  beforeAll(() => vm.exec(`cat >/lib/systemd/system/app.service <<'END'\n${UNIT}\nEND`));
  const LINK = "/etc/systemd/system/multi-user.target.wants/app.service";
  const MASK = "/etc/systemd/system/app.service";

  testConvergence(runner, [
    {
      from: `systemctl stop app; rm -f ${LINK}`,
      state: "service.running: [name: app, enable: True]",
      look: `ls ${LINK}; pgrep -xc sleep`,
      want: `${LINK}\n1`,
      again: "The service app is already running",
    },
    {
      from: `rm -f ${MASK}`,
      state: "service.masked: [name: app]",
      look: `readlink ${MASK}`,
      want: "/dev/null",
      report: { changes: { masked: { old: false, new: true } } },
    },
    { from: `ln -sf /dev/null ${MASK}`, state: "service.unmasked: [name: app]", look: `readlink ${MASK}`, want: "" },
  ]);

  test("a masked service starts only with unmask", async () => {
    await vm.exec(`systemctl stop app; ln -sf /dev/null ${MASK}`);
    expect(await runner.one("service.running: [name: app]")).toMatchObject({
      result: false,
      comment: expect.stringContaining("masked"),
    });
    expect(await runner.one("service.running: [name: app, unmask: True]")).toMatchObject({
      result: true,
      comment: "Started service app\nService app was unmasked",
    });
  });

  test("a watch on a unit's file restarts the service as the file now has it", async () => {
    const sls = `
/etc/systemd/system/app.service.d/more.conf: {file.managed: [makedirs: True, contents: ["[Service]", "ExecStartPost=/bin/touch /run/more"]]}
app: {service.running: [watch: [file: /etc/systemd/*]]}`;
    expect((await runner.all(sls))[1]).toMatchObject({ result: true, comment: "Service restarted" });
    expect(await vm.exec("ls /run/more")).toBe("/run/more\n");
  });

  test("a service is reloaded, then stopped and disabled", async () => {
    await vm.exec(": >/run/app.log");
    expect(await runner.call("service.reload", ["app"])).toBe(true);
    expect((await runner.one("service.dead: [name: app, enable: False]")).comment).toBe(
      "Service app has been disabled, and is dead",
    );
    expect(await vm.exec(`[ ! -L ${LINK} ]; cat /run/app.log`)).toBe("reload\nstop\n");
  });

  test("a clean run asks twice, whatever the number of services, and knows aliases and static units", async () => {
    runner.commands.length = 0;
    const results = await runner.all(
      ["cron", "sshd", "dbus"].map((name) => `${name}: {service.running: [enable: True]}`).join("\n"),
    );
    expect(results.map(({ comment }) => comment)).toEqual(Array(3).fill(expect.stringContaining("is already running")));
    expect(runner.commands).toHaveLength(2);
    expect(await runner.call("service.status", ["cr?n"])).toEqual({ cron: true });
    expect(await runner.call("service.get_enabled")).toContain("cron");
    expect(await runner.call("service.get_disabled")).not.toContain("cron");
  });
});
