// Provisioning on Google's emulators and the Compute simulator. Every figure is simulated: nothing here reaches Google.
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { median, range } from "es-toolkit";
import { TOPICS } from "../../functions/ports/bus.ts";
import { runScript } from "../run-script.ts";
import { type Created, type Rig, startRig, TENANT } from "./provision-rig.ts";
import { asRatio, chosenRows, HARDWARE, inSeconds, printTable, type Row } from "./table.ts";

const DEFAULTS = { rows: "warm,pillar,cold,storm", samples: "10", "boot-seconds": "30", "api-latency-ms": "200" };
const FLEET_HOSTS = 20;
/** Long enough for a refill to send its inserts. */
const BETWEEN_SAMPLES_MILLISECONDS = 1500;
const STORM = { requests: 50, pool: 20, kills: 2 };

const seconds = (milliseconds: number): string => inSeconds(milliseconds / 1000);
const named = (prefix: string, count: number): string[] => range(count).map((index) => `${prefix}-${index}`);

const row = (work: string, figure: string, target: string, isMet: boolean): Row => ({ work, figure, target, isMet });

await runScript(async (onExit) => {
  const options = Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: "string" as const }]));
  const settings = { ...DEFAULTS, ...parseArgs({ options }).values };
  const rows = new Set(chosenRows(settings.rows, DEFAULTS.rows.split(",")));
  const samples = Number(settings.samples);
  const bootMilliseconds = Number(settings["boot-seconds"]) * 1000;
  const rig = await startRig({ bootMilliseconds, latencyMilliseconds: Number(settings["api-latency-ms"]) }, onExit);

  // Filling a pool also warms the function, so there is always one.
  const pools = {
    web: rows.has("warm") ? samples * 6 : 1,
    [TENANT.profile]: rows.has("pillar") ? samples * 3 : 0,
    shop: rows.has("storm") ? STORM.pool : 0,
    worker: 0,
  };
  if (rows.has("warm")) await rig.addFleet(named("db", FLEET_HOSTS));
  await rig.setPools(pools);

  console.log(`SIMULATED: ${settings["boot-seconds"]} s boots and ${settings["api-latency-ms"]} ms API calls,`);
  console.log(`all on ${HARDWARE}.\n`);
  async function* measure(): AsyncGenerator<Row> {
    if (rows.has("warm")) {
      yield await warm(rig, "idle", samples);
      yield await duringApply(rig, () => warm(rig, "busy", samples));
      // Or the refills would run beside the next rows.
      await rig.setPools(Object.assign(pools, { web: 0 }));
    }
    if (rows.has("pillar")) {
      yield await ownPillar(rig, samples);
      await rig.setPools(Object.assign(pools, { [TENANT.profile]: 0 }));
    }
    if (rows.has("cold")) yield* await cold(rig, bootMilliseconds);
    if (rows.has("storm")) yield await storm(rig);
  }
  return printTable(measure());
});

/** From the publish until the caller has heard that all three are ready. Earlier samples' refills run meanwhile. */
async function timeClaims(
  prefix: string,
  samples: number,
  create: (names: string[]) => Promise<Created>,
): Promise<{ middle: number; p95: number; figure: string }> {
  const times: number[] = [];
  for (const sample of range(samples)) {
    const { milliseconds, answers } = await create(named(`${prefix}-${sample}`, 3));
    if (!answers.every((answer) => answer.warm)) throw new Error("A VM did not come from the pool.");
    times.push(milliseconds);
    await setTimeout(BETWEEN_SAMPLES_MILLISECONDS);
  }
  const [middle, p95] = [median(times), times.toSorted((one, other) => one - other)[Math.ceil(samples * 0.95) - 1]!];
  return { middle, p95, figure: `median ${seconds(middle)}, p95 ${seconds(p95)} (${samples} requests)` };
}

async function ownPillar(rig: Rig, samples: number): Promise<Row> {
  const { profile, files, roundTripMilliseconds } = TENANT;
  const { middle, figure } = await timeClaims(profile, samples, (names) => rig.createTenants(names));
  const work = `Warm, three VMs whose own pillar changes ${files} files, ${roundTripMilliseconds} ms away`;
  return row(work, figure, "2 s", middle <= 2000);
}

async function warm(rig: Rig, load: "idle" | "busy", samples: number): Promise<Row> {
  const { middle, p95, figure } = await timeClaims(`web-${load}`, samples, (names) => rig.create("web", names));
  return row(
    `Warm, three VMs${load === "busy" ? `, while ${FLEET_HOSTS} hosts are applied over and over` : ""}`,
    figure,
    "2 s, 3 s",
    middle <= 2000 && p95 <= 3000,
  );
}

async function duringApply<Result>(rig: Rig, measure: () => Promise<Result>): Promise<Result> {
  const done = new AbortController();
  const applying = (async () => {
    for (let round = 0; !done.signal.aborted; round++) await rig.applyToFleet(`apply-${round}`);
  })();
  const result = await measure().finally(() => done.abort());
  await applying;
  return result;
}

async function cold(rig: Rig, bootMilliseconds: number): Promise<Row[]> {
  const { calls } = rig.simulator;
  const three = await rig.create("worker", named("worker-few", 3));
  const since = calls.filter(({ at }) => at >= three.startedAt);
  const first = since.findIndex(({ kind }) => kind === "insert");
  const lists = since.slice(0, first).filter(({ kind }) => kind.startsWith("list")).length;
  const untilInsert = since[first]!.at - three.startedAt;
  const highstate = Math.max(
    ...three.answers.map(({ phases }) => Date.parse(phases.finished!) - Date.parse(phases.reachable!)),
  );
  const extra = three.milliseconds - bootMilliseconds - highstate;
  const rows = [
    row(
      "Cold, first insert",
      `${seconds(untilInsert)}, after ${lists} list calls`,
      "1 s, none",
      untilInsert <= 1000 && !lists,
    ),
    row(
      "Cold, three VMs",
      `${seconds(three.milliseconds)}: boot, ${seconds(highstate)} of highstate and ${seconds(extra)} more`,
      "8 s more",
      extra <= 8000,
    ),
  ];
  const fifty = await rig.create("worker", named("worker-many", 50));
  const ratio = fifty.milliseconds / three.milliseconds;
  const figure = `${seconds(fifty.milliseconds)}, ${asRatio(ratio)} three`;
  return [...rows, row("Cold, 50 VMs", figure, "1.5 times", ratio <= 1.5)];
}

async function storm(rig: Rig): Promise<Row> {
  const [names, startedAt] = [named("shop", STORM.requests), Date.now()];
  const requests = names.map(async (name) => {
    const { answers, message } = rig.beginCreate("shop", [name]);
    await rig.deployment.pubsub.topic(TOPICS.provision).publishMessage({ json: message });
    return answers;
  });
  const killing = async (): Promise<void> => {
    for (let kills = 0; kills < STORM.kills; kills++) {
      await setTimeout(Math.random() * 2000);
      await rig.deployment.crash("provision");
    }
  };
  const [answered] = await Promise.all([Promise.all(requests), killing()]);
  await rig.poolsFull();

  const vms = [...rig.simulator.vms.values()].filter(({ resource }) => resource.name!.startsWith("shop-"));
  const hosts = (await rig.store.query("hosts")).flatMap(({ data }) => (data.vm?.profile === "shop" ? data : []));
  const customers = new Set(answered.flat().map(({ instanceId }) => instanceId)).size;
  const orphans = vms.filter(({ id }) => !hosts.some(({ vm }) => vm!.instanceId === id)).length;
  const pooled = hosts.filter(({ status }) => status === "pooled").length;
  return row(
    `${STORM.requests} requests, each twice, pool of ${STORM.pool}, function killed ${STORM.kills} times`,
    `${customers} customers' VMs, ${pooled} in the pool, ${orphans} orphans, in ${seconds(Date.now() - startedAt)}`,
    `${STORM.requests}, ${STORM.pool}, none`,
    customers === STORM.requests && pooled === STORM.pool && vms.length === customers + pooled && orphans === 0,
  );
}
