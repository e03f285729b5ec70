import { TOPICS } from "../../functions/ports/bus.ts";
import { provisioningViolations } from "../control/provision/invariants.ts";
import type { Fixture } from "./fixture.ts";
import { checkHost, checkJobs, stateRunsIn } from "./invariants.ts";
import { pushDuringStorm } from "./jobs-history.ts";
import { modelCompute } from "./model-compute.ts";
import { checkPower } from "./power-invariants.ts";
import { type Stage, STORM_SECONDS } from "./stage.ts";

const NAMES = ["web-a", "web-b", "web-c"];
const BURSTS = [
  ["stop"],
  ["reboot"],
  ["stop", "start"],
  ["stop", "start", "stop"],
  ["stop", "start", "reboot"],
  ["reboot", "start"],
  ["reboot", "stop", "start"],
];

/** Customers who create, stop, start, reboot and destroy the same few names, against a warm pool and a Compute Engine that fails now and then. */
export async function playProvisioning(stage: Stage, fixture: Fixture): Promise<void> {
  const { timeline } = stage;
  const { compute, guests, hostAt } = modelCompute(stage);
  const project = stage.deploy(fixture, hostAt, compute);
  const { store } = project;

  let [requests, jobs] = [0, 0];
  const send = (action: string, name = timeline.oneOf(NAMES)): void => {
    const requestId = `r${requests++}`;
    const own = action === "create" ? { pillar: { customer: `<${requestId}>` } } : {};
    project.publish(TOPICS.provision, JSON.stringify({ requestId, action, profile: "web", names: [name], ...own }));
  };
  timeline.after(timeline.between(0, STORM_SECONDS), () => send("create"));
  stage.during(3, () => send("create"));
  stage.during(1, () => send("destroy"));
  // Requests for one VM come in bursts, so that they overtake one another, and meet a job.
  const burst = (): void => {
    const ready = store.select("hosts").filter(({ data }) => ["ready", "stopped"].includes(data.status));
    if (ready.length === 0) {
      if (timeline.seconds < STORM_SECONDS - 40) timeline.after(10, burst);
      return;
    }
    const { id } = timeline.oneOf(ready).data;
    const job = JSON.stringify({ requestId: `j${jobs++}`, target: id, function: "state.apply" });
    timeline.after(timeline.between(0, 5), () => project.publish(TOPICS.jobs, job));
    for (const [index, action] of timeline.oneOf(BURSTS).entries())
      timeline.after(index * 4 + timeline.between(0, 3), () => send(action, id));
  };
  stage.during(3, burst);
  pushDuringStorm(stage, project, fixture.revisions.slice(1));
  await timeline.runFor(STORM_SECONDS);

  const hasOpenWork = (): boolean =>
    store.select("vms", { orderBy: ["dueAt", "asc"] }).length > 0 ||
    store.select("chores").some(({ data }) => data.vm ?? data.member ?? data.claimed) ||
    store.select("pools").filter(({ data }) => data.status === "ready").length < 1;
  await stage.calmUntil(() => project.isIdle && !hasOpenWork());
  if (hasOpenWork()) stage.report("provisioning", "a request, a deletion or the refill never ended");

  const diskOf = ({ id }): string => JSON.stringify(guests.get(id)?.deeds ?? []);
  const services = { ...fixture.library, store };
  for (const detail of await provisioningViolations({ services, compute, events: project.events, diskOf }))
    stage.report("provisioning", detail);
  checkPower(store, compute.instances(), stage);
  if (store.select("requests").filter(({ data }) => !data.isFromSweep).length !== requests)
    stage.report("provisioning", "a message made no request");
  checkJobs(store, stage);
  // A restart that a shutdown has cut off is owed until the VM's next state run.
  const inOrder = new Set(store.select("hosts").flatMap(({ data: { vm } }) => (vm!.shutdowns ? [] : vm!.instanceId)));
  for (const [id, guest] of guests) checkHost(id, guest, stateRunsIn([store]), stage, inOrder.has(id));
  for (const { data } of store.select("vms")) {
    stage.count(`VMs ${data.status}${data.warm ? " from the pool" : ""}`);
    stage.log?.(JSON.stringify(data));
  }
}
