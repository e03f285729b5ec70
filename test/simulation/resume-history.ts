import { TOPICS } from "../../functions/ports/bus.ts";
import type { Fixture } from "./fixture.ts";
import { checkJobs } from "./invariants.ts";
import { MemoryStore } from "./memory-store.ts";
import { modelCompute } from "./model-compute.ts";
import type { Project } from "./project.ts";
import { type Stage, STORM_SECONDS } from "./stage.ts";

const LIVES = [
  ["stop", "start"],
  ["stop", "start", "stop"],
  ["reboot"],
  ["reboot", "stop"],
  ["stop", "destroy", "create"],
];

/** Long enough for the work to be resumed, and for a sweep. */
const CALM_SECONDS = 1000;

const isAtRest = ({ isIdle, store }: Project): boolean =>
  isIdle && store.select("vms", { orderBy: ["dueAt", "asc"] }).length === 0;

/**
 * The store is copied while a customer's requests are under way. They all end, and then the copy is put back behind
 * Seaspray's back. Nothing that it has as unfinished may touch the customer's VM.
 */
export async function playResume(stage: Stage, fixture: Fixture): Promise<void> {
  const { timeline } = stage;
  const { compute, guests, hostAt } = modelCompute(stage);
  const original = stage.deploy(fixture, hostAt, compute);
  const backups: MemoryStore[] = [];

  await timeline.runFor(timeline.oneOf([0, 90]));
  for (const [index, action] of ["create", ...timeline.oneOf(LIVES)].entries()) {
    const fields = { requestId: `r${index}`, action, profile: "web", names: ["web-a"] };
    original.publish(TOPICS.provision, JSON.stringify(fields));
    timeline.after(timeline.between(0, timeline.oneOf([2, 25])), () => backups.push(new MemoryStore(original.store)));
    await timeline.runFor(timeline.oneOf([2, 30]));
    if (action === "create" || timeline.chance(0.5)) await stage.calmUntil(() => isAtRest(original));
  }
  await timeline.runFor(Math.max(STORM_SECONDS - timeline.seconds, 30));
  await stage.calmUntil(() => isAtRest(original));
  const id = original.store.select("hosts", { where: ["id", "==", "web-a"] })[0]?.data.vm!.instanceId;
  if (id === undefined) return;
  original.shutDown();

  const statusNow = (): string => compute.instances().find((instance) => instance.id === id)?.status ?? "deleted";
  const [{ name }, { deeds }] = [compute.instances().find((instance) => instance.id === id), guests.get(id)!];
  const before = { status: statusNow(), deeds: deeds.length, calls: compute.calls.length };
  const copy = stage.deploy({ ...fixture, store: timeline.oneOf(backups) }, hostAt, compute);
  const { store } = copy;
  for (const { data } of store.select("vms", { orderBy: ["dueAt", "asc"] }))
    if (data.status === "running") stage.count("requests restored half done");
  await timeline.runFor(CALM_SECONDS);
  await stage.calmUntil(() => isAtRest(copy));

  if (statusNow() !== before.status) stage.report("noRepeat", `the VM was ${before.status}, and is ${statusNow()}`);
  for (const { kind, name: called } of compute.calls.slice(before.calls))
    if (called === name && ["start", "stop", "reset"].includes(kind))
      stage.report("noRepeat", `the VM got a ${String(kind)}`);
  // The sweep applies the highstate to a VM that the store has as stopped, and that it finds running.
  const jobs = store.select("jobs").map(({ data }) => data);
  const ofSweep = jobs.filter(({ requestId }) => requestId?.startsWith("sweep:")).map(({ jid }) => jid);
  for (const { job, verb } of deeds.slice(before.deeds))
    if (!ofSweep.includes(job)) stage.report("noRepeat", `${job} ran a ${verb} on the VM`);
  checkJobs(store, stage);
}
