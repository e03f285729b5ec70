import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { PubSub } from "@google-cloud/pubsub";
import { range } from "es-toolkit";
import { FirestoreStore } from "../../functions/adapters/google/firestore-store.ts";
import { FUNCTIONS } from "../../functions/control/deployment.ts";
import { pinKey } from "../../functions/hosts/host-keys.ts";
import { readOpenReturn } from "../../functions/jobs/stored-return.ts";
import { type Topic, TOPICS } from "../../functions/ports/bus.ts";
import type { RunRecord } from "../../functions/ports/records/jobs.ts";
import { type DeploymentOptions, unlessRoutine } from "../emulators/deployment.ts";
import { EMULATED_PROJECT, startGoogleEmulators } from "../emulators/google-emulators.ts";
import { startPushRelay } from "../emulators/push-relay.ts";
import { BUILT_COMMAND } from "../paths.ts";
import type { Bench } from "./race.ts";
import { Service } from "./service.ts";
import { type BenchHost, FIFTY_STATES, type Site } from "./site.ts";
import { timed } from "./tools.ts";

/** Each serves many roster entries, which have a lock and a journal each. */
const MACHINES = 4;
/** Hundreds of logins at once wait for the same cores, as those of real hosts would not. */
const LOGIN_SECONDS = 60;
const POLL_MILLISECONDS = 1000;

export const DEPLOYMENT: DeploymentOptions = { project: EMULATED_PROJECT, onLog: unlessRoutine(console.error) };

export const hostName = (index: number): string => `n${String(index).padStart(4, "0")}`;

export async function until(isSo: () => Promise<boolean> | boolean): Promise<void> {
  while (!(await isSo())) await setTimeout(POLL_MILLISECONDS);
}

/** The jobs and tick functions on Google's emulators, and a fleet that has the fifty states. */
export class CloudRig {
  readonly store = new FirestoreStore(EMULATED_PROJECT);

  private constructor(
    private readonly site: Site,
    private readonly machines: BenchHost[],
    private readonly pubsub: PubSub,
    readonly jobs: Service,
    readonly tick: Service,
  ) {}

  static async start({ site, ours }: Bench, onExit: (stop: () => unknown) => void): Promise<CloudRig> {
    // A machine's files must be right under each of its IDs. A host with the grain never ends its guard.
    site.write("fleet/files/app.conf", "name={{ name }} host={{ grains.host }}\n");
    site.write("fleet/hang.sls", { hang: { "test.nop": [{ unless: "sleep 3600" }] } });
    const top = site.write("fleet/top.sls", { base: { "*": ["site"], "G@hangs:True": ["hang"] } });
    const states = [dirname(top), FIFTY_STATES];
    const machines = await site.freshHosts(MACHINES);
    await ours.run({ hosts: machines, states });
    site.write("cloud/master", { file_roots: { base: states }, pillar_roots: { base: [] } });
    site.write("cloud/.seaspray/secrets/seaspray-ssh-key", site.keyPair.privateKey);

    const emulators = await startGoogleEmulators();
    onExit(() => emulators.stop());
    Object.assign(process.env, emulators.env);
    const pubsub = new PubSub({ projectId: EMULATED_PROJECT });
    await Promise.all(Object.values(TOPICS).map((topic) => pubsub.createTopic(topic)));
    const serve = async (name: "jobs" | "tick"): Promise<Service> => {
      const service = await Service.start(name, DEPLOYMENT);
      onExit(() => service.stop());
      for (const topic of FUNCTIONS[name].handles)
        onExit(await startPushRelay(pubsub, topic, () => `${service.url}/${topic}`));
      return service;
    };
    const rig = new CloudRig(site, machines, pubsub, await serve("jobs"), await serve("tick"));
    for (const machine of machines) await pinKey(rig.store, machine, machine.hostKey, new Date());
    return rig;
  }

  /** `differences` gives what is particular to a host's roster entry. */
  async pushFleet(size: number, differences: (index: number) => object = () => ({})): Promise<void> {
    const entryOf = (index: number): object => {
      const { address, port } = this.machines[index % MACHINES]!;
      return {
        host: address,
        port,
        timeout: LOGIN_SECONDS,
        state_dir: `/var/lib/seaspray/${index}`,
        ...differences(index),
      };
    };
    this.site.write("cloud/roster", Object.fromEntries(range(size).map((index) => [hostName(index), entryOf(index)])));
    // As on hosts that have had a run before.
    for (const machine of this.machines)
      await machine.exec(`mkdir -p $(seq -f /var/lib/seaspray/%g/lock 0 ${size})
      for lock in /var/lib/seaspray/*/lock; do set -- "$lock"/*; [ -d "$1" ] || echo "$lock/free"; done | xargs -r mkdir`);
    await this.seaspray("push", "--skip-check");
  }

  seaspray(...words: string[]): Promise<unknown> {
    return timed([process.execPath, BUILT_COMMAND, "--project", EMULATED_PROJECT, ...words], {
      cwd: `${this.site.folder}/cloud`,
    });
  }

  async publish(topic: Topic, json: object): Promise<void> {
    await this.pubsub.topic(topic).publishMessage({ json });
  }

  /** Waits until so many of a job's runs have ended, and gives them all. */
  async runsOf(jobId: string, ended: number): Promise<RunRecord[]> {
    await until(
      async () => (await this.store.count("runs", { parent: jobId, orderBy: ["finishedAt", "asc"] })) >= ended,
    );
    return (await this.store.query("runs", { parent: jobId })).map(({ data }) => data);
  }
}

/** Throws unless each run has stored fifty results, none of them a change. */
export function requireClean(runs: readonly RunRecord[]): void {
  const wrong = runs.find(
    (run) => run.status !== "succeeded" || run.states?.total !== 50 || run.states.changed > 0 || !readOpenReturn(run),
  );
  if (wrong) throw new Error(`${wrong.host} ended as ${wrong.status}: ${wrong.return?.slice(0, 1000)}`);
}
