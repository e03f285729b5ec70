import { groupBy, meanBy, uniq } from "es-toolkit";
import type { Services } from "../fleet/fleet.ts";
import { type Entry, timingOf } from "../jobs/timetable/entry.ts";
import { Timetable } from "../jobs/timetable/timetable.ts";
import type { Timing } from "../modules/schedule/timing.ts";
import type { HostRecord } from "../ports/records/hosts.ts";
import type { JobRecord, RunRecord } from "../ports/records/jobs.ts";
import type { Store } from "../ports/store.ts";
import { HOURS_A_MONTH, MEASURED, type Routine } from "./usage.ts";

export interface NamedRoutine extends Routine {
  name: string;
  /** Whether its time and size are those of its own last job, and not the benchmark's. */
  hasRun: boolean;
}

const MONTH_MILLISECONDS = HOURS_A_MONTH * 3_600_000;
const CLOUD_TICK_SECONDS = 60;
/** A month of runs at one every 15 minutes. For a more frequent schedule the rest follows from these. */
const MOST_SLOTS_COUNTED = 3000;
const JOBS_SEARCHED = 200;
const RUNS_SAMPLED = 25;

/** A schedule like the benchmark's, on every host. */
export function plainRoutine(hosts: number, minutes: number): NamedRoutine {
  const { runSeconds, returnBytes } = MEASURED;
  const slotsAMonth = (HOURS_A_MONTH * 60) / minutes;
  const name = `every ${minutes} minutes`;
  return { name, hosts, candidates: hosts, slotsAMonth, startMinutes: 1, runSeconds, returnBytes, hasRun: false };
}

/** The enabled schedules of these hosts, from commands, states and pillar. */
export async function routinesOf(hosts: readonly HostRecord[], services: Services): Promise<NamedRoutine[]> {
  const { store, fleet } = services;
  const timetable = await Timetable.load(hosts, await fleet.currentRevision(), services);
  const entries = hosts
    .filter(({ status }) => status === "ready")
    .flatMap(({ id }) => timetable.entries(id))
    .filter(({ definition }) => definition.enabled);
  const jobs = (await store.query("jobs", { orderBy: ["jid", "desc"], limit: JOBS_SEARCHED })).map(({ data }) => data);
  const routineOf = async (alike: Entry[]): Promise<NamedRoutine> => {
    const [{ name, source }] = alike as [Entry];
    const timings = alike.map((entry) => timingOf(entry, undefined, CLOUD_TICK_SECONDS));
    const last = jobs.find(({ schedule, status }) => schedule === name && status === "finished");
    return {
      name,
      hosts: alike.length,
      candidates: source === "target" ? hosts.length : alike.length,
      slotsAMonth: slotsInMonth(timings[0]!, timetable.now.getTime()),
      startMinutes: uniq(timings.map(({ delay }) => delay)).length,
      ...(await sampleOf(last, store)),
    };
  };
  return Promise.all(Object.values(groupBy(entries, ({ timerId }) => timerId)).map(routineOf));
}

function slotsInMonth(timing: Timing, now: number): number {
  let [slots, at] = [0, now];
  while (slots < MOST_SLOTS_COUNTED) {
    at = timing.runAfter(at);
    if (at > now + MONTH_MILLISECONDS) return slots;
    slots++;
  }
  return Math.round((slots * MONTH_MILLISECONDS) / (at - now));
}

async function sampleOf(
  job: JobRecord | undefined,
  store: Store,
): Promise<Pick<NamedRoutine, "runSeconds" | "returnBytes" | "hasRun">> {
  const runs = job ? (await store.query("runs", { parent: job.id, limit: RUNS_SAMPLED })).map(({ data }) => data) : [];
  if (runs.length === 0) return { runSeconds: MEASURED.runSeconds, returnBytes: MEASURED.returnBytes, hasRun: false };
  const runSeconds = Math.max(
    ...runs.map(({ startedAt, finishedAt = startedAt }) => (+finishedAt - +startedAt) / 1000),
  );
  return { runSeconds, returnBytes: meanBy(runs, returnBytesOf), hasRun: true };
}

export function returnBytesOf({ return: json = "", returnGzip, sealedReturn }: RunRecord): number {
  return Buffer.byteLength(json) + (returnGzip?.length ?? 0) + (sealedReturn?.length ?? 0);
}
