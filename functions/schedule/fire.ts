import { DiagnosticError } from "../errors/diagnostic.ts";
import type { Services } from "../fleet/fleet.ts";
import { overdue } from "../jobs/overdue.ts";
import { refuse } from "../jobs/refuse.ts";
import { allToTheEnd } from "../jobs/run-slice.ts";
import { startJob } from "../jobs/start-job.ts";
import { openCall } from "../jobs/stored-call.ts";
import { type Stored, update } from "../ports/store.ts";
import { coverageOf } from "./coverage.ts";
import { isSubMinute, latestSlot, nextSlot } from "./slots.ts";

/** A scheduled job lives until the next one is due, but long enough for a lost slice to be announced again. */
const SHORTEST_LIFE_SECONDS = 180;

/** Starts one job for each schedule that is due, however many of its slots have passed. */
export async function fireDueSchedules(services: Services): Promise<void> {
  await allToTheEnd((await overdue("schedules", services)).map((schedule) => fire(schedule, services)));
}

/** Stays awake until `end`, but only while a sub-minute schedule needs it: a function is billed for sleeping. */
export async function fireSubMinuteSchedules(end: Date, signal: AbortSignal, services: Services): Promise<void> {
  const { store, clock } = services;
  while (clock.now() < end && !signal.aborted) {
    const coming = await store.query("schedules", { where: ["dueAt", "<", end], orderBy: ["dueAt", "asc"] });
    const dueAt = coming.find(({ data }) => isSubMinute(data))?.data.dueAt;
    if (!dueAt) return;
    await clock.sleep(dueAt.getTime() - clock.now().getTime(), signal);
    await fireDueSchedules(services);
  }
}

async function fire(schedule: Stored<"schedules">, services: Services): Promise<void> {
  const now = services.clock.now();
  // Named by the slot and not by the tick, so a doubled tick makes the same job.
  const id = `schedule:${schedule.data.id}@${latestSlot(schedule.data, now).toISOString()}`;
  try {
    await startScheduledJob(id, schedule, services);
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    await refuse({ source: `schedule ${schedule.data.name}`, occasion: id }, error, services);
  }
  // Last, so that a tick which dies leaves the schedule due. A conflict means that it has moved on already.
  await services.store.commit([update(schedule, { dueAt: nextSlot(schedule.data, now) })]);
}

async function startScheduledJob(
  id: string,
  { data: schedule }: Stored<"schedules">,
  services: Services,
): Promise<void> {
  const { store, fleet, clock } = services;
  const [hosts, revision] = [await fleet.hosts(), await fleet.currentRevision()];
  const namesakes = await store.query("schedules", { where: ["name", "==", schedule.name] });
  const coverage = await coverageOf(namesakes, hosts, revision, services);
  const covered = coverage.find((other) => other.schedule.key.id === schedule.id)?.hosts;
  if (!covered?.size) return;
  await startJob(
    {
      id,
      origin: "schedule",
      user: "schedule",
      schedule: schedule.name,
      target: schedule.target,
      targetType: schedule.targetType,
      delimiter: schedule.delimiter,
      among: hosts.filter((host) => covered.has(host.id)),
      revision,
      call: openCall(schedule.sealedCall, await fleet.vault()),
      publishedAt: clock.now(),
      lifeSeconds: Math.max(schedule.intervalSeconds, SHORTEST_LIFE_SECONDS),
      whenBusy: "skip",
    },
    services,
  );
}
