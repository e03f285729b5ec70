import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Command, sh } from "../../functions/ssh/command.ts";
import { buildOnce, CACHE, ensureSandboxImage, installInto, sandboxUnavailable, succeeds } from "./sandbox-image.ts";

const BOOT = ["systemd-sysv", "udev", "dbus", "linux-image-cloud-amd64", "tiny-initramfs"];
const TOOLS = ["kmod", "procps", "cron", "locales", "tzdata", "e2fsprogs"];
const KERNEL_TOOLS = ["lvm2", "iptables", "policycoreutils"];
const BOOT_SECONDS = 400;

/** Some virtual machines have /dev/kvm although their processor cannot run a guest, and qemu then hangs in the boot. */
function accelerator(): "kvm" | "tcg" {
  return existsSync("/dev/kvm") && /\b(vmx|svm)\b/.test(readFileSync("/proc/cpuinfo", "utf8")) ? "kvm" : "tcg";
}

/** The number changes with the recipe. A saved VM can be resumed only by the qemu and the accelerator that saved it. */
function imageFolder(): string {
  const version = /[\d.]{3,}/.exec(execFileSync("qemu-system-x86_64", ["--version"], { encoding: "utf8" }))?.[0];
  return join(CACHE, `vm-bookworm-6-qemu-${version}-${accelerator()}`);
}

/** Why this machine cannot run the VM, if it cannot. */
export function vmUnavailable(): string | undefined {
  if (process.arch !== "x64") return "the VM needs an x86-64 machine";
  const missing = ["qemu-system-x86_64", "qemu-img", "mkfs.ext4", "ssh-keygen"].find(
    (program) => !succeeds(sh`command -v ${program}`.text),
  );
  return sandboxUnavailable() ?? (missing && `${missing} is not installed`);
}

/** The folder of a Debian under systemd, saved just after it booted. Building it takes about a minute, once. */
export async function ensureVmImage(): Promise<string> {
  const base = await ensureSandboxImage([], "debian12");
  const image = imageFolder();
  await buildOnce(
    image,
    sh`mkdir -m 700 "$draft"; cd "$draft"
    cp -a ${base} root
    ${installInto(sh`root`, [...BOOT, ...TOOLS, ...KERNEL_TOOLS])}
    ${configure}
    cp root/boot/vmlinuz-* kernel; cp root/boot/initrd.img-* initrd
    mkfs.ext4 -q -d root root.raw 3G; rm -rf root
    qemu-img create -q -f qcow2 -F raw -b root.raw disk.qcow2
    ${bootAndSave()}`,
  );
  return image;
}

/** Runs in the image's folder. `restrict=on` keeps the guest from reaching anything. */
export function qemu(disk: Command, port?: number): Command {
  const forward = port === undefined ? "" : `,hostfwd=tcp:127.0.0.1:${port}-:22`;
  return sh`qemu-system-x86_64 -nodefaults -display none -accel ${accelerator()} -m 512 -kernel kernel -initrd initrd \
    -append 'root=/dev/vda rw console=ttyS0 quiet mitigations=off net.ifnames=0 security=selinux' \
    -drive file=${disk},if=virtio,cache=unsafe -device virtio-rng-pci \
    -netdev ${`user,id=net,restrict=on${forward}`} -device virtio-net-pci,netdev=net,romfile=`;
}

const NETWORK = "[Match]\nName=eth0\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\n";
/** It also hides SELinux, which has no policy until a test mounts its file system again and loads one. */
const ANNOUNCER = `[Unit]
After=ssh.service systemd-networkd.service cron.service dbus.service systemd-logind.service
[Service]
ExecStartPre=-/bin/umount /sys/fs/selinux
ExecStart=/bin/sh -c 'echo BOOTED >/dev/ttyS0'
[Install]
WantedBy=multi-user.target
`;

/**
 * Generators are masked because every daemon-reload runs them, which under emulation takes seconds. SELinux's settings
 * are removed because systemd would take it to be on, and fail to label its sockets.
 */
const configure = sh`
  ssh-keygen -q -t ed25519 -N '' -C '' -f login_key
  ssh-keygen -q -t ed25519 -N '' -C '' -f host_key
  install -D -m 600 login_key.pub root/root/.ssh/authorized_keys
  cp host_key root/etc/ssh/ssh_host_ed25519_key
  echo vm >root/etc/hostname
  printf '127.0.0.1 localhost\n127.0.1.1 vm\n' >root/etc/hosts
  : >root/etc/resolv.conf
  rm root/usr/sbin/policy-rc.d root/etc/apt/apt.conf.d/proxy root/etc/selinux/config
  printf %s ${NETWORK} >root/etc/systemd/network/eth0.network
  printf %s ${ANNOUNCER} >root/etc/systemd/system/announce-boot.service
  chroot root sh -c 'mktirfs -o /boot/initrd.img-* -m no -M no --include-modules=virtio_pci,virtio_blk "$(ls /lib/modules)"'
  mkdir root/etc/systemd/system-generators
  for generator in $(ls root/lib/systemd/system-generators | grep -v fstab); do
    ln -s /dev/null "root/etc/systemd/system-generators/$generator"
  done
  chroot root systemctl -q enable systemd-networkd announce-boot
  chroot root systemctl -q mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \
    e2scrub_reap.service fstrim.timer getty.target systemd-networkd-wait-online.service lvm2-monitor.service`;

const bootAndSave = (): Command => sh`
  { timeout ${String(BOOT_SECONDS)} sh -c 'until grep -qs BOOTED console.log; do sleep 1; done' && echo savevm booted
    echo quit
  } | ${qemu(sh`disk.qcow2`)} -serial file:console.log -monitor stdio >/dev/null
  qemu-img snapshot -l disk.qcow2 | grep -q booted || { echo 'The VM did not boot:'; tail console.log; exit 1; } >&2`;
