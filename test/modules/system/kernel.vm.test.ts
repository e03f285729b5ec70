import { beforeAll, expect, test } from "vitest";
import { missingOptions } from "../../../functions/modules/mount/options.ts";
import { PATIENTLY } from "../../support/folder.ts";
import { describeOnVm, useVm } from "../../support/vm.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "../software/converge.ts";
import { testDisks } from "./disks.ts";
import { INSTALL_POLICY } from "./small-policy.ts";
import { testTogether } from "./together.ts";

describeOnVm("a host with a kernel of its own", () => {
  const vm = useVm();
  const runner = useRunner(vm, { grains: DEBIAN });
  beforeAll(() =>
    vm.exec(
      "truncate -s 8M /disk.img; mkfs.ext4 -q /disk.img; mkdir /mnt/disk /mnt/bound '/srv/a b'; touch '/srv/a b/here'",
    ),
  );

  testConvergence(runner, [
    {
      state: "sysctl.present: [name: net.ipv4.ip_local_port_range, value: 20000 30000]",
      from: "echo 40000 50000 >/proc/sys/net/ipv4/ip_local_port_range; echo 'net.ipv4.ip_local_port_range=1 2' >/etc/sysctl.d/99-salt.conf",
      look: "cat /proc/sys/net/ipv4/ip_local_port_range /etc/sysctl.d/99-salt.conf",
      want: "20000\t30000\nnet.ipv4.ip_local_port_range = 20000 30000",
      report: { comment: "Updated sysctl value net.ipv4.ip_local_port_range = 20000 30000" },
    },
    {
      state: "kmod.present: [name: dummy, persist: True]",
      from: "rmmod dummy || :; rm -f /etc/modules-load.d/salt_managed.conf",
      look: "grep -o ^dummy /proc/modules; cat /etc/modules-load.d/salt_managed.conf",
      want: "dummy\ndummy",
      report: { comment: "Loaded kernel module dummy", changes: { dummy: "loaded" } },
    },
    {
      state: "kmod.absent: [name: dummy, persist: True]",
      from: "modprobe dummy; echo dummy >/etc/modules-load.d/salt_managed.conf",
      look: "grep -o ^dummy /proc/modules; cat /etc/modules-load.d/salt_managed.conf",
      want: "#dummy",
    },
    {
      state: "mount.mounted: [name: /mnt/disk, device: /disk.img, fstype: ext4, opts: [loop, noatime], persist: False]",
      from: "umount /mnt/disk || :; mount -t tmpfs other /mnt/disk",
      look: "grep ' /mnt/disk ' /proc/mounts | cut -d ' ' -f 3,4",
      want: "ext4 rw,noatime",
    },
    {
      state: "mount.mounted: [name: /mnt/bound, device: /srv/a b, fstype: none, opts: 'bind,nofail']",
      from: "umount /mnt/bound || :; sed -i /bound/d /etc/fstab",
      look: "ls /mnt/bound; grep bound /etc/fstab | cut -f 1",
      want: "here\n/srv/a\\040b",
    },
    {
      state: "locale.present: [name: de_DE]",
      from: "localedef --delete-from-archive de_DE de_DE.iso88591 || :; sed -i 's/^de_DE /# &/' /etc/locale.gen",
      look: "locale -a | grep -x de_DE; grep -v '^#' /etc/locale.gen | grep de_",
      want: "de_DE\nde_DE ISO-8859-1",
    },
    {
      state: "locale.system: [name: C.UTF-8]",
      from: "printf 'LANG=C\\nLC_TIME=C\\n' >/etc/default/locale",
      look: "cat /etc/default/locale",
      want: 'LANG="C.UTF-8"\nLC_TIME=C',
    },
  ]);

  testFailures(runner, [
    ["sysctl.present: [name: no.such.key, value: 1]", "does not exist"],
    ["sysctl.present: [name: vm.swappiness, value: much]", "Invalid argument"],
    ["kmod.present: [name: nonesuch]", "not found"],
    ["locale.present: [name: xx_XX.UTF-8]", "Failed to generate"],
  ]);

  test("a value that the kernel refused is not kept for the next boot", async () => {
    expect(await vm.exec("cat /etc/sysctl.d/99-salt.conf")).not.toContain("swappiness");
  });

  test("kmod.load passes parameters, and lists what it added", async () => {
    expect(await runner.call("kmod.load", ["dummy numdummies=2"])).toEqual(["dummy"]);
    expect(await runner.call("sysfs.read", ["class/net/dummy1/mtu"])).toBe(1500);
    expect(await runner.call("kmod.remove", ["dummy"])).toEqual(["dummy"]);
    expect(await runner.call("chroot.in_chroot")).toBe(false);
  });

  testDisks(runner);

  test("a firewall change that cuts our own connection is undone, and is not saved", async () => {
    const [cut, later] = await runner.all(`
      cut: {iptables.set_policy: [chain: INPUT, policy: DROP, save: /etc/cut]}
      later: {cmd.run: [name: iptables -S INPUT; ls /etc/cut 2>/dev/null || true]}`);
    expect(cut).toMatchObject({ result: false, changes: {}, comment: expect.stringContaining("it undid the change") });
    expect(later.changes.stdout).toBe("-P INPUT ACCEPT");
  });

  // A policy cannot be unloaded, so this comes late.
  testTogether(runner, "SELinux is switched in the running kernel", {
    from: `${INSTALL_POLICY}; mount -t selinuxfs selinuxfs /sys/fs/selinux; load_policy; mkdir -p /srv/web; touch /srv/web/page`,
    states: [
      ["selinux.mode: [name: enforcing]", { old: "Permissive", new: "Enforcing" }],
      ["selinux.boolean: [name: web_on, value: on]", { State: { old: "off", new: "on" } }],
      [
        "selinux.fcontext_policy_applied: [name: /srv/web, recursive: True]",
        expect.objectContaining({ "/srv/web/page": { old: { sel_type: "default_t" }, new: { sel_type: "web_t" } } }),
      ],
    ],
    look: "getenforce; head -1 /etc/selinux/config; getsebool web_on; stat -c %C /srv/web/page",
    want: "Enforcing\nSELINUX=enforcing\nweb_on --> on\nsystem_u:object_r:web_t:s0",
  });

  test("system.reboot answers, and then the host goes down", async () => {
    expect(await runner.call("system.reboot")).toBe("");
    await expect.poll(() => runner.call("test.ping").catch(({ kind }) => kind), PATIENTLY).toBe("link-lost");
  });
});

test.each([
  ["defaults,nofail,x-systemd.automount", "rw,relatime", ""],
  ["size=1G,mode=0755", "rw,size=1048576k,mode=755", ""],
  ["size=2G", "rw,size=1048576k", "size=2G"],
  ["exec,ro", "rw,noexec", "exec,ro"],
  ["nfsvers=4,uid=ann", "vers=4.2,uid=1000", ""],
  ["errors=panic", "errors=remount-ro", "errors=panic"],
])("of the mount options %s, with %s shown, %j are missing", (wanted, shown, missing) => {
  expect(missingOptions(wanted.split(","), shown.split(","), []).join(",")).toBe(missing);
});
