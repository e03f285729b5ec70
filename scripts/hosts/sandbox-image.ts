import { execFile, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { sh } from "../../functions/ssh/command.ts";

const CACHE = join(process.env["XDG_CACHE_HOME"] ?? join(homedir(), ".cache"), "seaspray");
/** The number changes with the recipe, so that an older image is not taken for this one. */
const IMAGE = join(CACHE, "sandbox-bookworm-1");

/** Why this machine cannot run sandbox hosts, if it cannot. */
export function sandboxUnavailable(): string | undefined {
  if (process.platform !== "linux") return "sandbox hosts need Linux";
  if (process.getuid?.() !== 0) return "sandbox hosts need root";
  if (!succeeds("unshare --mount --pid --uts --fork true")) return "this machine does not allow new namespaces";
  if (!existsSync(IMAGE) && !succeeds("command -v debootstrap")) return "debootstrap is not installed";
  return undefined;
}

/** The folder of a minimal Debian with sshd and sudo, and no Python. Building it takes about a minute, once. */
export async function ensureSandboxImage(): Promise<string> {
  if (existsSync(IMAGE)) return IMAGE;
  await mkdir(CACHE, { recursive: true });
  // policy-rc.d keeps packages from starting daemons, which would take this machine's ports.
  const build = sh`
    set -e
    [ ! -e ${IMAGE} ] || exit 0
    draft=${`${IMAGE}.draft`}
    rm -rf "$draft"
    debootstrap --variant=minbase --include=openssh-server,sudo bookworm "$draft" >&2
    printf '#!/bin/sh\nexit 101\n' >"$draft/usr/sbin/policy-rc.d"
    chmod 755 "$draft/usr/sbin/policy-rc.d"
    echo force-unsafe-io >"$draft/etc/dpkg/dpkg.cfg.d/sandbox"
    echo 'Acquire::Languages "none";' >"$draft/etc/apt/apt.conf.d/sandbox"
    rm -f "$draft"/etc/ssh/ssh_host_* "$draft"/var/cache/apt/archives/*.deb
    mv "$draft" ${IMAGE}`;
  // In a mount namespace, so that an interrupted debootstrap leaves nothing mounted.
  await promisify(execFile)("flock", [`${IMAGE}.lock`, "unshare", "--mount", "sh", "-c", build.text]);
  return IMAGE;
}

function succeeds(script: string): boolean {
  return spawnSync("sh", ["-c", script], { stdio: "ignore" }).status === 0;
}
