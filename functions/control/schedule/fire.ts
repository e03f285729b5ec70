/**
 * Starts scheduled jobs on time. Start at `fireDueSchedules`, which each tick calls: `follow-pillar.ts` takes up the
 * schedules in pillar, `enrol.ts` gathers hosts with the same times onto one timer, and `fire-timer.ts` starts the jobs
 * of each slot, which is a time at which a schedule is due. `command.ts` carries out `schedule.*` jobs, and `store/`
 * holds the schedules. `master-timers.ts` starts the master's own jobs. What a schedule means is in `modules/schedule/`.
 */

import pLimit from "p-limit";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { Services } from "../../hosts/services.ts";
import { awaitAll } from "../../ports/await-all.ts";
import { overdue } from "../../ports/overdue.ts";
import type { Timed } from "../../ports/records/schedules.ts";
import { enrolChangedHosts } from "./enrol.ts";
import { fireTimer } from "./fire-timer.ts";
import { followPillar } from "./follow-pillar.ts";
import { rewindSchedules } from "./rewind.ts";

const COLLECTIONS = ["schedules", "timers"] as const;
const TIMERS_AT_ONCE = 25;

/** Starts one job for each schedule that is due, however many of its slots have passed. */
export async function fireDueSchedules(services: Services, periodSeconds = 1): Promise<void> {
  try {
    await rewindSchedules(services);
    await followPillar(Math.max(1, Math.round(periodSeconds)), services);
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    services.log("warning", `Pillar schedules stay as they are: ${error.message}`);
  } finally {
    await fireStoredSchedules(services);
  }
}

/** Starts the stored schedules that are due, without first looking at pillar. */
export async function fireStoredSchedules(services: Services): Promise<void> {
  await enrolChangedHosts(services);
  const due = (await Promise.all(COLLECTIONS.map((collection) => overdue(collection, services)))).flat();
  const limit = pLimit(TIMERS_AT_ONCE);
  await awaitAll(due.map((timer) => limit(() => fireTimer(timer, services))));
}

/** Stays awake until `end`, but only while a sub-minute schedule needs it: a function is billed for sleeping. */
export async function fireSubMinuteSchedules(end: Date, signal: AbortSignal, services: Services): Promise<void> {
  const { store, clock } = services;
  while (clock.now() < end && !signal.aborted) {
    const coming = await Promise.all(
      COLLECTIONS.map((collection) => store.query(collection, { where: ["dueAt", "<", end] })),
    );
    const slots = coming.flat().flatMap(({ data }) => (isSubMinute(data) ? [+data.dueAt!] : []));
    if (slots.length === 0) return;
    await clock.sleep(Math.min(...slots) - clock.now().getTime(), signal);
    await fireStoredSchedules(services);
  }
}

/** Cloud Scheduler ticks once a minute, so anything more frequent has to be waited for inside the tick. */
export function isSubMinute({ intervalSeconds }: Pick<Timed, "intervalSeconds">): boolean {
  return intervalSeconds > 0 && intervalSeconds < 60;
}
