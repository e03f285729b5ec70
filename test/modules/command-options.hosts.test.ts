import { beforeAll, expect, test } from "vitest";
import { FILE_TOOLS } from "../../scripts/hosts/software.ts";
import { PATIENTLY } from "../support/folder.ts";
import { describeOnDebian12, useSandboxHost } from "../support/sandbox.ts";
import { DEBIAN, testFailures, useRunner } from "./software/converge.ts";

/** A root that has the user "inmate", whom the host does not have. */
const JAIL = `mkdir -p /jail/dev /jail/proc /jail/etc /jail/usr; cp -a /bin /lib* /jail
  echo inmate:x:4000:4000::/:/bin/sh >/jail/etc/passwd; mount --bind /usr /jail/usr; mkdir /jail/srv; touch /srv/bound`;

describeOnDebian12("the options of commands", () => {
  const host = useSandboxHost({ name: "h1", user: "ops", packages: FILE_TOOLS });
  const runner = useRunner(host, { grains: DEBIAN });
  beforeAll(() => host.exec(`${JAIL}; usermod -aG adm ops`));

  test.each([
    ["name: id -Gn, runas: ops, group: mail", "mail adm ops"],
    ["name: id -gn, group: mail", "mail"],
    ["name: \"printf '\\\\351'\", output_encoding: latin-1", "é"],
    ["name: echo hi, use_vt: True", "hi"],
    ["{% raw %}name: 'echo {{ grains.os }} $PWD', cwd: '/{{ \"srv\" }}'{% endraw %}, template: jinja", "Debian /srv"],
    ["name: 'id -u; ls /dev/null /proc/self/comm', root: /jail, runas: inmate", "4000\n/dev/null\n/proc/self/comm"],
    ["name: ls /etc, root: /jail, onlyif: test -d /jail", "passwd"],
  ])("cmd.run: [%s]", async (args, stdout) => {
    expect(await runner.one(`cmd.run: [${args}]`)).toMatchObject({ result: true, changes: { stdout } });
  });

  testFailures(runner, [
    ["cmd.run: [name: id, group: none]", "Group 'none' is not available"],
    ["cmd.script: [name: 'salt://a', bg: True]", '"bg"'],
  ]);

  test("a chroot's mounts are its own", async () => {
    const reply = await runner.call("cmd.run_chroot", ["/jail", "ls /srv"], { binds: ["/srv"] });
    expect(reply).toMatchObject({ retcode: 0, stdout: "bound" });
    expect(await host.exec("find /jail/dev /jail/proc /jail/srv -mindepth 1")).toBe("");
  });

  test("a command in the background outlives its state, and has the pid that was reported", async () => {
    const waiting = "until [ -e /tmp/go ]; do sleep 0.1; done; echo $$ $(id -un) >>/tmp/went";
    expect(await runner.one(`cmd.run: [name: '${waiting}', bg: True, runas: ops]`)).toMatchObject({
      result: true,
      changes: { retcode: null, stdout: "", stderr: "" },
    });
    const { pid } = await runner.call("cmd.run_bg", [waiting], { runas: "ops" });
    await host.exec("install -o ops /dev/null /tmp/went; touch /tmp/go");
    const went = async () => (await host.exec("cat /tmp/went")).trim().split("\n");
    await expect.poll(went, PATIENTLY).toHaveLength(2);
    expect(await went()).toContain(`${pid} ops`);
  });

  test("cmd.exec_code runs a file that is gone afterwards", async () => {
    const reply = await runner.call("cmd.exec_code_all", ["bash", 'echo "$0"; echo "$1 $USER" >&2; exit 3'], {
      args: "a b",
      runas: "ops",
    });
    expect(reply).toMatchObject({ retcode: 3, stderr: "a b ops" });
    await host.exec(`[ ! -e ${reply.stdout} ]`);
  });

  test("cmd.tty writes to a terminal, and makes no file", async () => {
    await runner.call("cmd.run_bg", ["sleep 60 | script -qfc 'tty >/tmp/terminal; sleep 60' /tmp/shown"]);
    const terminal = async () => (await host.exec("cat /tmp/terminal || :")).trim();
    await expect.poll(terminal, PATIENTLY).toMatch(/pts/);
    const device = (await terminal()).replace("/dev/pts/", "pts");
    expect(await runner.call("cmd.tty", [device, "hello"])).toHaveProperty("Success");
    await expect.poll(() => host.exec("cat /tmp/shown"), PATIENTLY).toContain("hello");
    expect(await runner.call("cmd.tty", ["pts99", "hello"])).toHaveProperty("Error");
  });

  test("clear_all leaves the state's own variables and PATH", async () => {
    await runner.one("environ.setenv: [name: OLD, value: 'a=b']");
    expect(await runner.call("environ.item", [["OLD", "NONE"], "-"])).toEqual({ OLD: "a=b", NONE: "-" });
    expect(await runner.call("environ.has_value", ["OLD", "other"])).toBe(false);
    const state = "environ.setenv: [name: NEW, value: x, clear_all: True, false_unsets: True]";
    expect((await runner.one(state, true)).changes).toMatchObject({ OLD: null, NEW: "x" });
    expect(await runner.call("environ.get", ["OLD"])).toBe("a=b");
    expect((await runner.one(state)).changes).toMatchObject({ OLD: null, HOME: null, NEW: "x" });
    const left = Object.keys(await runner.call("environ.items"));
    expect(left.filter((name) => !/^(_|PWD|OLDPWD|SHLVL)$/.test(name)).toSorted()).toEqual(["NEW", "PATH"]);
    expect((await runner.one(state)).changes).toEqual({});
  });
});
