import { execFile } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { stringify } from "yaml";
import { ComputeSimulator, type SimulatorSettings } from "./compute/simulator.ts";
import { type DemoHost, startDemoHost } from "./hosts/demo-host.ts";
import { BUILT_COMMAND, ROOT } from "./paths.ts";

/** A throwaway project that applies this repository's `states/` to demo hosts, each confined to a folder inside it. */
export class DemoProject {
  readonly folder: string;
  readonly hostsFolder: string;
  /** What a roster entry or a profile needs to keep a demo host inside its folder. */
  readonly confinement: { grains: object; state_dir: string };

  constructor(name: string) {
    if (process.platform !== "linux")
      throw new Error("Demo hosts need Linux (WSL will do). The seaspray command itself does not.");
    this.folder = join(ROOT, ".seaspray", name);
    this.hostsFolder = join(this.folder, "hosts");
    this.confinement = { grains: { demo_folder: this.hostsFolder }, state_dir: "~/.seaspray" };
    rmSync(this.folder, { recursive: true, force: true });
    mkdirSync(join(this.folder, "pillar"), { recursive: true, mode: 0o700 });
    this.write("master", {
      file_roots: { base: [join(ROOT, "states")] },
      pillar_roots: { base: [join(this.folder, "pillar")] },
    });
  }

  write(file: string, content: object): void {
    writeFileSync(join(this.folder, file), stringify(content, { aliasDuplicateObjects: false, version: "1.1" }));
  }

  startHost(host: { name: string; authorizedKey: string; address?: string; port?: number }): Promise<DemoHost> {
    return startDemoHost({ ...host, home: join(this.hostsFolder, host.name) });
  }

  /** Also writes `cloud.profiles`, with one profile whose VMs are named `PROFILE-*`. */
  async startSimulator(profile: string, timing: Omit<SimulatorSettings, "startGuest">): Promise<ComputeSimulator> {
    const simulator = await ComputeSimulator.start({ ...timing, startGuest: (vm) => this.startHost(vm) });
    const { grains, state_dir } = this.confinement;
    this.write("cloud.providers", { simulator: { driver: "gce", project: "demo-seaspray" } });
    this.write("cloud.profiles", {
      [profile]: {
        provider: "simulator",
        image: "debian-12",
        size: "e2-small",
        location: "us-central1-a",
        ssh_port: simulator.sshPort,
        sudo: false,
        grains,
        seaspray: { names: `${profile}-*`, allow_grains: ["role"], allow_pillar: ["customer"], state_dir },
      },
    });
    return simulator;
  }

  /** Runs the built command in the project's folder, and gives its output. */
  async seaspray(...words: string[]): Promise<string> {
    const { stdout } = await promisify(execFile)(process.execPath, [BUILT_COMMAND, ...words], {
      cwd: this.folder,
    }).catch((error: Error & { stdout: string }) => Promise.reject(new Error(`${error.message}${error.stdout}`)));
    return stdout;
  }
}
