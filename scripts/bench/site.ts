import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { range } from "es-toolkit";
import { stringify } from "yaml";
import { generateKeyPair } from "../../functions/ssh/keys.ts";
import { type SandboxHost, startSandboxHost } from "../hosts/sandbox.ts";
import { ROOT } from "../paths.ts";

export const WORKLOAD = join(ROOT, "scripts/bench/workload");
export const FIFTY_STATES = join(WORKLOAD, "states");

/** What the workload expects to find, and the Python that Salt and Ansible need. */
const PACKAGES = ["procps", "ca-certificates", "python3", "python3-apt"];

export interface BenchHost extends SandboxHost {
  name: string;
}

/** A scratch folder, a key, and OpenSSH hosts that accept it. */
export class Site {
  readonly folder = mkdtempSync(join(tmpdir(), "seaspray-bench-"));
  readonly keyPair = generateKeyPair();
  readonly keyFile = this.write("key", this.keyPair.privateKey);
  #hosts: BenchHost[] = [];

  /** Stops the hosts that there were. */
  async freshHosts(count: number, packages: readonly string[] = []): Promise<BenchHost[]> {
    await Promise.all(this.#hosts.splice(0).map((host) => host.stop()));
    for (const name of range(count).map((index) => `host-${index}`)) {
      const options = { name, authorizedKey: this.keyPair.publicKey, packages: [...PACKAGES, ...packages] };
      this.#hosts.push({ name, ...(await startSandboxHost(options)) });
    }
    return [...this.#hosts];
  }

  /** An object is written as YAML. Gives the file's path. */
  write(file: string, content: string | object): string {
    const path = join(this.folder, file);
    mkdirSync(dirname(path), { recursive: true });
    const text = typeof content === "string" ? content : stringify(content, { aliasDuplicateObjects: false });
    writeFileSync(path, text, { mode: 0o600 });
    return path;
  }

  async close(): Promise<void> {
    await this.freshHosts(0);
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** All that the fifty states manage, read without SSH. */
export function endStateOf(host: SandboxHost): Promise<string> {
  return host.exec(`grep ^app /etc/passwd /etc/group; dpkg-query -W
    find /srv /home -mindepth 1 -printf '%p %y %m %u %g\\n' | sort
    find /srv -type f -exec sha256sum {} + | sort`);
}
