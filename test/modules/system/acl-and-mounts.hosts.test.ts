import { expect, test } from "vitest";
import { FILE_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "../software/converge.ts";

const TREE = "rm -rf '/srv/a b'; mkdir -p '/srv/a b/sub'; cd '/srv/a b'; touch f sub/g; ln -s /etc/passwd link";
const entries = (pattern) => `getfacl -Rp '/srv/a b' /etc/passwd | grep -E '${pattern}' | sort`;
const TMPFS = "name: /mnt/t, device: tmpfs, fstype: tmpfs, persist: False";

describeOnDebian12("ACLs and mounts", () => {
  const host = useSandboxHost({ name: "acl", packages: FILE_TOOLS });
  const runner = useRunner(host, { grains: DEBIAN });

  testConvergence(runner, [
    {
      state: "acl.present: [name: /srv/a b, acl_type: user, acl_name: daemon, perms: rX, recurse: True]",
      from: `${TREE}; setfacl -m u:daemon:rx . sub; setfacl -m u:daemon:r f`,
      look: entries("daemon"),
      want: "user:daemon:r--\nuser:daemon:r--\nuser:daemon:r-x\nuser:daemon:r-x",
    },
    {
      state: "acl.present: [name: /srv/a b, acl_type: 'default:group', acl_name: adm, perms: rwx, recurse: True]",
      from: TREE,
      look: entries("adm"),
      want: "default:group:adm:rwx\ndefault:group:adm:rwx",
      report: { changes: { new: { acl_name: "adm", acl_type: "default:group", perms: "rwx" } } },
    },
    {
      state: "acl.present: [name: /srv/a b/f, acl_type: user, acl_name: bin, perms: rw]",
      from: `${TREE}; setfacl -m u:bin:rw f; chmod g=r f`,
      look: entries("bin"),
      want: "user:bin:rw-",
    },
    {
      state: "acl.list_present: [name: /srv/a b/f, acl_type: user, acl_names: [bin, sys], perms: r, force: True]",
      from: `${TREE}; setfacl -m u:bin:r,u:daemon:r f`,
      look: entries("^user:[a-z]"),
      want: "user:bin:r--\nuser:sys:r--",
    },
    {
      state: "acl.list_present: [name: /srv/a b/f, acl_type: user, acl_names: [], perms: r, force: True]",
      from: `${TREE}; setfacl -m u:bin:r f`,
      look: entries("^user:[a-z]"),
      want: "",
    },
    {
      state: "acl.absent: [name: /srv/a b, acl_type: user, acl_name: bin, recurse: True]",
      from: `${TREE}; setfacl -m u:bin:r,u:sys:r sub/g`,
      look: entries("^user:[a-z]"),
      want: "user:sys:r--",
    },
    {
      state: "acl.list_absent: [name: /srv/a b, acl_type: 'd:user', acl_names: [bin, nobody-here]]",
      from: `${TREE}; setfacl -m u:bin:r,d:u:bin:r .`,
      look: entries("bin"),
      want: "user:bin:r--",
    },
    {
      state: "mount.fstab_present: [name: tmpfs, fs_file: /mnt/f/, fs_vfstype: tmpfs, fs_mntops: [size=1m, noexec]]",
      from: "mkdir -p /mnt/f; umount /mnt/f || :; echo '# mine' >/etc/fstab",
      look: "cat /etc/fstab; grep -c '/mnt/f .*noexec' /proc/mounts",
      want: "# mine\ntmpfs\t\t/mnt/f\ttmpfs\tsize=1m,noexec\t0 0\n1",
      report: { changes: { persist: "new" }, comment: "/mnt/f entry added in /etc/fstab.\nMounted tmpfs on /mnt/f" },
    },
    {
      state: "mount.fstab_absent: [name: /swap.img, fs_file: swap]",
      from: "printf '/swap.img none swap sw\\n/dev/a swap swap sw\\n' >/etc/fstab",
      look: "cat /etc/fstab",
      want: "/dev/a swap swap sw",
    },
    {
      state: "mount.fstab_absent: [name: /dev/b, fs_file: /data]",
      from: "printf '/dev/a /data ext4 noauto\\n/dev/b /data ext4\\n' >/etc/fstab",
      look: "cat /etc/fstab",
      want: "/dev/a /data ext4 noauto",
    },
  ]);

  testFailures(runner, [
    ["acl.present: [name: /srv, acl_type: user, acl_name: nobody-here, perms: r]", "there is no user nobody-here"],
    ["acl.absent: [name: /none, acl_type: user, acl_name: bin]", "/none does not exist"],
    [`mount.mounted: [${TMPFS}, mkmnt: True, user: daemon]`, "must be superuser"],
  ]);

  test("an entry that cannot be mounted is not kept, so it fails every time", async () => {
    const state = "mount.fstab_present: [name: /dev/none, fs_file: /mnt, fs_vfstype: ext4]";
    expect([(await runner.one(state)).result, (await runner.one(state)).result]).toEqual([false, false]);
    expect(await host.exec("cat /etc/fstab")).not.toContain("/dev/none");
  });

  test("mount.mounted can be told what the kernel shows in other words", async () => {
    await host.exec("mount -t tmpfs -o noexec tmpfs /mnt/t");
    const preview = async (more) => (await runner.one(`mount.mounted: [${more}]`, true)).result;
    expect(await preview(`${TMPFS}, opts: 'quiet,plain'`)).toBe(null);
    const told = "extra_mount_ignore_fs_keys: {tmpfs: [quiet]}, extra_mount_translate_options: {plain: noexec}";
    expect(await preview(`${TMPFS}, opts: 'quiet,plain', ${told}`)).toBe(true);
    const other = TMPFS.replace("device: tmpfs", "device: 'server:/share'");
    expect([await preview(other), await preview(`${other}, device_name_regex: [tmp]`)]).toEqual([null, true]);
  });

  test("a bind mount keeps its source's restrictions when it is remounted", async () => {
    await host.exec("mkdir /mnt/b; mount --bind /mnt/t /mnt/b");
    await runner.one("mount.mounted: [name: /mnt/b, device: /mnt/t, fstype: none, opts: 'bind,ro', persist: False]");
    expect(await host.exec("grep ' /mnt/b ' /proc/mounts")).toContain("ro,noexec");
  });

  test("a watch remounts", async () => {
    const results = await runner.all(`
      change: test.succeed_with_changes
      it: {mount.mounted: [${TMPFS}, watch: [change]]}`);
    expect(results[1]).toMatchObject({ result: true, comment: "/mnt/t remounted" });
  });

  test("the functions mount, list and unmount", async () => {
    expect(await runner.call("mount.set_fstab", ["/mnt/a b", "none", "tmpfs"])).toBe("new");
    expect(await runner.call("mount.mount", ["/mnt/a b"], { mkmnt: true })).toBe(true);
    expect(await runner.call("mount.remount", ["/mnt/a b", "none"], { opts: "ro" })).toBe(true);
    expect((await runner.call("mount.active", [true]))["/mnt/a\\040b"]).toMatchObject({
      fstype: "tmpfs",
      opts: ["ro", "relatime"],
    });
    expect(await runner.call("mount.get_mount_from_path", ["/mnt/a b/new"])).toBe("/mnt/a b");
    await runner.call("mount.umount", ["/mnt/a b"]);
    await runner.call("mount.rm_fstab", ["/mnt/a b", "none"]);
    expect(await runner.call("mount.is_mounted", ["/mnt/a b"])).toBe(false);
    expect(Object.keys(await runner.call("mount.fstab"))).toEqual(["/data"]);
  });

  test("acl.getfacl shows what acl.modfacl set", async () => {
    await runner.call("acl.modfacl", ["group", "adm", "rx", "/srv/a b/f"]);
    const { group } = (await runner.call("acl.getfacl", ["/srv/a b/f"]))["/srv/a b/f"];
    expect(group[1]).toEqual({ adm: { octal: 5, permissions: { read: true, write: false, execute: true } } });
  });
});
