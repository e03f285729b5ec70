import { groupBy, sortBy } from "es-toolkit";
import { askedDryRun } from "../../modules/state/dry-run.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import { dateOf } from "../schedule/store/entry.ts";
import type { LiveSchedule } from "./live-schedules.ts";

export interface NextRun {
  name: string;
  function: string;
  /** How many hosts it will run on at that time. A job of the master's schedule has none. */
  hosts: number;
  /** When it is due, before any splay. The time is in the past if no tick has come. */
  at: Date;
}

/** Lists the next run of each schedule on each host, soonest first. Hosts whose runs fall together share a row. */
export function nextRuns(schedules: readonly LiveSchedule[], hosts: readonly HostRecord[], now: Date): NextRun[] {
  const ready = hosts.filter(({ status }) => status === "ready");
  const runs = schedules.flatMap((schedule) =>
    ready.flatMap(({ id, pause }) => {
      const job = schedule.jobOf?.(id);
      // The time is not known until the host's zone is.
      if (!job || job.entry.hostZone === "unknown") return [];
      const { call, options } = job.entry.definition;
      // A pause keeps all but dry runs off its host.
      const pausedUntil = pause && !askedDryRun(call) ? +pause.until - job.timing.delay : 0;
      // A time that has passed with no tick is made up for only if the schedule is still open.
      const from = job.timing.due(job.through, +now) ? job.through : Math.max(job.through, +now);
      const at = dateOf(job.timing.runAfter(Math.max(from, pausedUntil - 1)));
      return at ? [{ name: schedule.name, function: call.function, at, subset: options.subset }] : [];
    }),
  );
  const rows = Object.values(groupBy(runs, (run) => JSON.stringify(run))).map((alike): NextRun => {
    const { name, function: called, at, subset = Infinity } = alike[0]!;
    return { name, function: called, hosts: Math.min(alike.length, subset), at };
  });
  const ofMaster = schedules.flatMap((timer): NextRun[] =>
    "runner" in timer ? [{ name: timer.name, function: timer.runner!, hosts: 0, at: timer.dueAt }] : [],
  );
  return sortBy([...rows, ...ofMaster], [({ at }) => at.getTime(), "name"]);
}
