import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { range } from "es-toolkit";
import { FirestoreStore } from "../../functions/adapters/google/firestore-store.ts";
import { SeasprayClient, type VmAnswer } from "../../functions/client/client.ts";
import { poolLevels } from "../../functions/control/provision/pool/levels.ts";
import { TOPICS } from "../../functions/ports/bus.ts";
import { key } from "../../functions/ports/store.ts";
import type { ComputeSimulator, SimulatorSettings } from "../compute/simulator.ts";
import { DemoProject } from "../demo-project.ts";
import { type Deployment, deployOnEmulators, unlessRoutine } from "../emulators/deployment.ts";
import { EMULATED_PROJECT, startGoogleEmulators } from "../emulators/google-emulators.ts";
import { WORKLOAD } from "./site.ts";

type OnExit = (stop: () => unknown) => void;

export interface Created {
  answers: VmAnswer[];
  startedAt: number;
  milliseconds: number;
}

/** Cloud Scheduler's finest step is 60, so recovery from a kill is up to a minute slower in the cloud. */
const TICK_SECONDS = 5;
const POLL_MILLISECONDS = 250;

/** The profile whose VMs are far away, and whose states in `workload/provision/` put a VM's token into its files. */
export const TENANT = { profile: "tenant", files: 30, roundTripMilliseconds: 50 };

export async function startRig(timing: Omit<SimulatorSettings, "startGuest">, onExit: OnExit): Promise<Rig> {
  const emulators = await startGoogleEmulators();
  onExit(() => emulators.stop());
  Object.assign(process.env, emulators.env);
  const project = new DemoProject("bench-provision", [join(WORKLOAD, "provision")]);
  const simulator = await project.startSimulator(timing, (name) =>
    name.startsWith(TENANT.profile) ? TENANT.roundTripMilliseconds : 0,
  );
  onExit(() => simulator.stop());
  const env = { COMPUTE_EMULATOR_HOST: simulator.endpoint };
  const deployment = await deployOnEmulators({ project: EMULATED_PROJECT, env, onLog: unlessRoutine(console.error) });
  onExit(() => deployment.stop());
  const ticking = setInterval(() => void deployment.tick(TICK_SECONDS).catch(console.error), TICK_SECONDS * 1000);
  onExit(() => clearInterval(ticking));
  return new Rig(project, simulator, deployment, onExit);
}

/** The deployed functions and the simulator, as a PaaS and an operator would use them. */
export class Rig {
  readonly store = new FirestoreStore(EMULATED_PROJECT);
  readonly #client = new SeasprayClient({ project: EMULATED_PROJECT });

  constructor(
    private readonly project: DemoProject,
    readonly simulator: ComputeSimulator,
    readonly deployment: Deployment,
    private readonly onExit: OnExit,
  ) {
    onExit(() => Promise.all([this.#client.close(), this.store.close()]));
  }

  async addFleet(names: string[]): Promise<void> {
    for (const host of await this.project.startRoster(names, EMULATED_PROJECT)) this.onExit(() => host.stop());
  }

  async setPools(sizes: Record<string, number>): Promise<void> {
    this.project.writeProfiles(this.simulator, sizes);
    await this.project.seaspray("push", "--no-canary", "--project", EMULATED_PROJECT);
    await this.project.seaspray("cloud", "--fill-pools", "--project", EMULATED_PROJECT);
  }

  poolsFull(): Promise<void> {
    return until(async () => (await poolLevels(this)).every(({ ready, size }) => ready === size));
  }

  /** Gives the message too, for whoever wants to send it again. Each VM must end up with this request's pillar. */
  beginCreate(
    profile: string,
    names: string[],
    tokens?: Record<string, string>,
  ): { answers: Promise<VmAnswer[]>; message: object } {
    const order = {
      requestId: `create-${names[0]}`,
      profile,
      names,
      pillar: { customer: `owner of ${names[0]}`, ...(tokens && { tokens }) },
    };
    const answers = this.#client.provision(order).then((ready) => {
      for (const name of names) {
        const motd = readFileSync(join(this.project.hostsFolder, name, "etc/motd"), "utf8");
        if (!motd.includes(`${order.pillar.customer}\n`)) throw new Error(`${name} does not have its own pillar.`);
      }
      return ready;
    });
    return { answers, message: { ...order, action: "create" } };
  }

  async create(profile: string, names: string[], tokens?: Record<string, string>): Promise<Created> {
    const startedAt = Date.now();
    const answers = await this.beginCreate(profile, names, tokens).answers;
    return { answers, startedAt, milliseconds: Date.now() - startedAt };
  }

  /** Creates tenants, each with a token of its own, which must then be in each of its files. */
  async createTenants(names: string[]): Promise<Created> {
    const tokens = Object.fromEntries(names.map((name) => [name, randomUUID()]));
    const files = names.flatMap((name) => {
      const folder = join(this.project.hostsFolder, name, "app");
      mkdirSync(folder, { recursive: true });
      return range(TENANT.files).map((number) => ({
        name,
        path: join(folder, `${number}.conf`),
        start: `setting ${number} = `,
      }));
    });
    // A demo host's folder is named by its ID, so the files that it had as a member are put under its new one.
    for (const { path, start } of files) writeFileSync(path, `${start}none\n`, { mode: 0o644 });
    const created = await this.create(TENANT.profile, names, tokens);
    for (const { name, path, start } of files)
      if (readFileSync(path, "utf8") !== `${start}${tokens[name]}\n`)
        throw new Error(`${path} lacks its VM's own token.`);
    return created;
  }

  async applyToFleet(requestId: string): Promise<void> {
    const json = { requestId, target: "db-*", function: "state.apply" };
    await this.deployment.pubsub.topic(TOPICS.jobs).publishMessage({ json });
    await until(async () => (await this.store.get(key("jobs", `request:${requestId}`)))?.data.status === "finished");
  }
}

async function until(isSo: () => Promise<boolean>): Promise<void> {
  while (!(await isSo())) await setTimeout(POLL_MILLISECONDS);
}
