import { beforeAll, expect, test } from "vitest";
import { testRefusals, testTogether } from "./together.ts";

const made = (path) => ({ created: expect.objectContaining({ [path]: expect.any(Object) }) });

/** The tests of swap, block devices, sysfs and LVM, for a host with a kernel of its own. Each builds on those before. */
export function testDisks(runner) {
  beforeAll(() =>
    runner.host.exec(`modprobe loop; cd /
      for n in 4 5 6; do truncate -s 40M disk$n; losetup /dev/loop$n disk$n; done
      head -c 1M /dev/zero >'swap file'; chmod 600 'swap file'; mkswap -q 'swap file'`),
  );

  testTogether(runner, "a swap file is turned on, and a device is formatted and tuned", {
    states: [
      ["mount.swap: [name: /swap file]", { type: "file", size: "1020", used: "0", priority: "-2", persist: "new" }],
      ["blockdev.formatted: [name: /dev/loop4]", { new: "ext4", old: "" }],
      ["blockdev.tuned: [name: /dev/loop4, read-ahead: 1027]", { "read-ahead": "Changed from 256 to 1024" }],
      [
        "sysfs.present: [name: block/loop4/queue/scheduler, value: mq-deadline]",
        { "block/loop4/queue/scheduler": "mq-deadline" },
      ],
    ],
    look: `grep -c swap.040file /proc/swaps; grep swap /etc/fstab; blkid -po value -s TYPE /dev/loop4
      cd /sys/block/loop4/queue; cat read_ahead_kb; grep -o '\\[.*]' scheduler`,
    want: "1\n/swap\\040file\t\tnone\tswap\tdefaults\t0 0\next4\n512\n[mq-deadline]",
    drift: "swapoff -a; blockdev --setra 8 /dev/loop4; echo none >/sys/block/loop4/queue/scheduler",
  });

  test("a swap area that fstab has under its label gets no second entry", async () => {
    await runner.host.exec("mkswap -q -L spare /dev/loop6; echo 'LABEL=spare none swap sw' >/etc/spare");
    expect((await runner.one("mount.swap: [name: /dev/loop6, config: /etc/spare]")).changes).toMatchObject({
      type: "partition",
    });
    expect(await runner.call("mount.swapoff", ["LABEL=spare"])).toBe(true);
    expect(await runner.host.exec("cat /etc/spare; wipefs -qa /dev/loop6")).toBe("LABEL=spare none swap sw\n");
  });

  test("mount_by names the device in the entry", async () => {
    const { UUID } = (await runner.call("disk.blkid", ["/dev/loop4"]))["/dev/loop4"];
    await runner.one(
      "mount.fstab_present: [name: /dev/loop4, fs_file: /mnt/x, fs_vfstype: ext4, mount_by: uuid, mount: False]",
    );
    expect((await runner.call("mount.fstab"))["/mnt/x"]).toEqual({
      device: `UUID=${UUID}`,
      fstype: "ext4",
      opts: ["defaults"],
      dump: "0",
      pass: "0",
    });
    expect(
      (await runner.one("mount.fstab_absent: [name: /dev/loop4, fs_file: /mnt/x, mount_by: uuid]")).changes,
    ).toEqual({ persist: "removed" });
  });

  testTogether(runner, "LVM's volumes are made", {
    states: [
      ["lvm.pv_present: [name: /dev/loop5]", { created: true }],
      ["lvm.vg_present: [name: vg, devices: '/dev/loop5,/dev/loop6']", made("vg")],
      ["lvm.lv_present: [name: data, vgname: vg, size: 10M, stripes: 2]", made("/dev/vg/data")],
    ],
    look: "cat /sys/block/dm-*/size",
    want: "32768",
  });

  testRefusals(runner, "no data is destroyed unasked, or on a device that cannot be read", {
    from: `mkfs.ext2 -q /dev/vg/data; dmsetup create broken --table '0 2048 error'
      truncate -s 1M /parted; printf '\\125\\252' | dd of=/parted bs=1 seek=510 conv=notrunc status=none`,
    cases: [
      ["blockdev.formatted: [name: /dev/loop4, fs_type: ext2]", "holds ext4"],
      ["blockdev.formatted: [name: /parted]", "holds a dos partition table"],
      ["blockdev.formatted: [name: /dev/mapper/broken, force: True]", "Input/output error"],
      ["lvm.pv_present: [name: /dev/loop4]", "ext4 signature"],
      ["lvm.lv_present: [name: data, vgname: vg, size: 8M]", "'force' must be True"],
      ["lvm.lv_present: [name: data, vgname: vg, size: 8M, force: True]", "holds ext2"],
      ["mount.swap: [name: /parted]", "failed to activate"],
      ["sysfs.present: [name: block/loop4/queue/scheduler, value: best]", "Invalid argument"],
      ["sysfs.present: [name: ../etc/fstab, value: 1]", "not under /sys"],
    ],
    look: "blkid -p /dev/loop4 /parted /dev/vg/data; cat /sys/block/dm-*/size /etc/fstab",
  });

  test("a volume grows, and LVM's volumes are removed", async () => {
    const results = await runner.all(`
      grow: {lvm.lv_present: [name: data, vgname: vg, extents: 6]}
      size: {module.run: [lvm.lvdisplay: [/dev/mapper/vg-data]]}
      lv: {lvm.lv_absent: [name: data, vgname: vg]}
      vg: {lvm.vg_absent: []}
      pv: {lvm.pv_absent: [name: /dev/loop5]}`);
    expect(results.map(({ changes }) => Object.keys(changes).join())).toEqual([
      "resized",
      "lvm.lvdisplay",
      "removed",
      "removed",
      "removed",
    ]);
    expect(results[1].changes["lvm.lvdisplay"]["/dev/vg/data"]["Logical Volume Size"]).toBe("49152");
    expect(await runner.call("disk.fstype", ["/dev/loop5"])).toBe("");
  });
}
