import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { random, sample } from "es-toolkit";
import { FirestoreStore } from "../../functions/adapters/google/firestore-store.ts";
import { TOPICS } from "../../functions/ports/bus.ts";
import type { RunRecord } from "../../functions/ports/records/jobs.ts";
import { key, type Store, update } from "../../functions/ports/store.ts";
import { generateKeyPair } from "../../functions/ssh/keys.ts";
import { type Deployment, deployOnEmulators } from "../emulators/deployment.ts";
import { type Relay, startRelay } from "../hosts/relay.ts";
import { type SandboxHost, startSandboxHost } from "../hosts/sandbox.ts";
import { BUILT_COMMAND } from "../paths.ts";

export interface StormOptions {
  project: string;
  /** An empty one. */
  folder: string;
  /** Kills and cuts together. One that hits no run does not count. */
  faults: number;
  onExit: (stop: () => unknown) => void;
  onProgress?: (report: StormReport) => void;
}

export interface StormReport {
  kills: number;
  cuts: number;
  runs: number;
  resumed: number;
  /** Cut while logging in, so that nothing ran. */
  unreachable: number;
  problems: string[];
}

type Host = SandboxHost & { relay: Relay };

const HOSTS = ["a", "b", "c"];
const TICK_SECONDS = 2;
/** A run is given up after a fourth crash. */
const MOST_KILLS_A_JOB = 3;
const LONGEST_JOB_SECONDS = 240;

const step = (name: string, round = "{{ pillar.round }}"): string =>
  `echo ${round} ${name} >>/root/log; sleep 0.7; echo ${name}`;

const SITE = `
config: {file.managed: [name: /root/config, contents: round {{ pillar.round }}]}
{% for n in range(40) %}
/root/grouped/{{ n }}: {file.append: [text: '{{ pillar.round }}', makedirs: True]}
{% endfor %}
one: {cmd.run: [name: '${step("one")}']}
grow: {file.replace: [name: /root/log, pattern: '^{{ pillar.round }} one', repl: '\\g<0>!', backup: False]}
two: {module.run: [cmd.shell: ['${step("two")}']]}
three: {cmd.run: [name: '${step("three")}', unless: 'grep -q "^{{ pillar.round }} three" /root/log']}
restart: {cmd.wait: [name: '${step("restart")}', watch: [/root/grouped/39]]}`;

/** Runs jobs through the bundled functions on OpenSSH hosts, while killing the function and cutting links at random. */
export async function storm(options: StormOptions): Promise<StormReport> {
  const { project, faults, onExit } = options;
  const hosts = await startHosts(options);
  const deployment = await deployOnEmulators({ project, onLog() {} });
  onExit(() => deployment.stop());
  const store = new FirestoreStore(project);
  onExit(() => store.close());
  const seaspray = (...words: string[]): Promise<unknown> =>
    promisify(execFile)(process.execPath, [BUILT_COMMAND, ...words, "--project", project], { cwd: options.folder });
  await seaspray("push");
  await seaspray("-i", "*", "test.ping");
  const ticks = setInterval(() => void deployment.tick(0.001), TICK_SECONDS * 1000);
  onExit(() => clearInterval(ticks));

  const report: StormReport = { kills: 0, cuts: 0, runs: 0, resumed: 0, unreachable: 0, problems: [] };
  for (let round = 1; report.kills + report.cuts < faults && report.problems.length === 0; round++) {
    const isState = round % 4 !== 2;
    const command = `sleep 2; ${step("command", String(round))}`;
    const call = isState
      ? { function: "state.apply", args: ["site"], kwargs: { pillar: { round } } }
      : { function: "cmd.run", args: [command] };
    await deployment.pubsub
      .topic(TOPICS.jobs)
      .publishMessage({ json: { requestId: String(round), target: "*", ...call } });
    await harass(`request:${round}`, { hosts: [...hosts.values()], deployment, store }, report, faults);
    for (const [id, host] of hosts) {
      const run = (await store.get(key("runs", id, `request:${round}`)))?.data;
      judge(run, linesOfRound(host, round), isState ? "one! two three restart" : "command", report);
    }
    options.onProgress?.(report);
  }
  return report;
}

async function startHosts({ folder, onExit }: StormOptions): Promise<Map<string, Host>> {
  const { privateKey, publicKey } = generateKeyPair();
  const hosts = new Map<string, Host>();
  for (const name of HOSTS) {
    const host = await startSandboxHost({ name, authorizedKey: publicKey });
    onExit(() => host.stop());
    await host.exec("touch /root/log");
    const relay = await startRelay(host);
    onExit(() => relay.stop());
    hosts.set(name, { ...host, relay });
  }
  for (const path of ["states", ".seaspray/secrets"]) mkdirSync(join(folder, path), { recursive: true });
  const entries = Array.from(
    hosts,
    ([id, { relay }]) => `${id}: {host: 127.0.0.1, port: ${relay.port}, priv: "secret://key"}\n`,
  );
  writeFileSync(join(folder, "roster"), entries.join(""));
  writeFileSync(join(folder, ".seaspray/secrets/key"), privateKey, { mode: 0o600 });
  writeFileSync(join(folder, "states/site.sls"), `{% if 'round' in pillar %}${SITE}\n{% endif %}`);
  return hosts;
}

async function harass(
  jobId: string,
  { hosts, deployment, store }: { hosts: Host[]; deployment: Deployment; store: Store },
  report: StormReport,
  faults: number,
): Promise<void> {
  const end = Date.now() + LONGEST_JOB_SECONDS * 1000;
  for (let kills = 0; Date.now() < end && (await store.get(key("jobs", jobId)))?.data.status !== "finished";) {
    await sleep(random(0, 1200));
    if (report.kills + report.cuts >= faults) continue;
    if (report.cuts <= report.kills) report.cuts += Math.min(sample(hosts).relay.cut(), 1);
    else if (kills++ < MOST_KILLS_A_JOB) {
      const killed = await deployment.crash("jobs").then(() => new Date());
      if (await endLeases(jobId, killed, store)) report.kills++;
    }
  }
}

/** Saves the 45 s that a dead worker's lease would still last. Says whether it had any. */
async function endLeases(jobId: string, now: Date, store: Store): Promise<boolean> {
  const runs = await store.query("runs", { parent: jobId });
  const held = runs.filter(({ data }) => data.lease !== undefined || (data.dueAt && data.dueAt > now));
  await Promise.all(held.map((run) => store.commit([update(run, { dueAt: now, lease: undefined })])));
  return held.length > 0;
}

function linesOfRound({ root }: Host, round: number): string {
  const lines = readFileSync(join(root, "root/log"), "utf8").split("\n");
  return lines.flatMap((line) => (line.startsWith(`${round} `) ? line.split(" ").slice(1) : [])).join(" ");
}

function judge(run: RunRecord | undefined, done: string, wanted: string, report: StormReport): void {
  report.runs++;
  if (run?.status === "unreachable" && done === "") {
    report.unreachable++;
    return;
  }
  if (run?.journal !== undefined && run.attempt > run.journal) report.resumed++;
  const hasOutputs = wanted
    .match(/\w+/g)!
    .every((name) => new RegExp(`(: ?|^)"${name}"(,|}|$)`).test(run?.return ?? ""));
  if (run?.status === "succeeded" && done === wanted && hasOutputs && run.states?.changed === run.states?.total) return;
  report.problems.push(`The host ran "${done}", not "${wanted}", or its result is not whole: ${JSON.stringify(run)}`);
}
