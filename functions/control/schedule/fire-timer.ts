import { difference, uniq } from "es-toolkit";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { refuse } from "../../events/refuse.ts";
import { hostIdOf, schedulesIdOf } from "../../hosts/namesakes.ts";
import type { Services } from "../../hosts/services.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { ScheduleRecord, Timed, TimerRecord } from "../../ports/records/schedules.ts";
import { remove, type Stored, update, type Write } from "../../ports/store.ts";
import { forgetHosts } from "./forget-hosts.ts";
import { readZones } from "./host-zones.ts";
import { isUsable, planSlot } from "./plan-slot.ts";
import type { Member } from "./span-zones.ts";
import { type PlannedRun, startRuns } from "./start-runs.ts";
import { dateOf, firedThrough, type ScheduleEntry, tickSecondsOf } from "./store/entry.ts";
import { ScheduleSet } from "./store/schedule-set.ts";

export type StoredTimer = Stored<"schedules" | "timers">;

const RETRY_SECONDS = 60;
const REQUEST_LIFE_SECONDS = 3600;

/** Starts what a target's schedule or a timer has due, and sets it for its next slot. */
export async function fireTimer(stored: StoredTimer, services: Services): Promise<void> {
  const timer = stored.data;
  const write = await fire(stored, services).catch(async (error: unknown) => {
    if (!(error instanceof DiagnosticError)) throw error;
    const through = new Date(firedThrough(timer));
    await refuse(
      { source: `schedule ${timer.name}`, occasion: `${timer.id}@${through.toISOString()}` },
      error,
      services,
    );
    // The slot is tried again: a mistake in the roster should not cost a daily job its day.
    const retrySeconds = Math.min(timer.intervalSeconds || RETRY_SECONDS, RETRY_SECONDS);
    return update(stored, { firedThrough: through, dueAt: secondsAfter(services.clock.now(), retrySeconds) });
  });
  // The timer is written last, so that a tick which dies leaves it due. A conflict means that it has moved on already.
  await services.store.commit([write]);
}

async function fire(stored: StoredTimer, services: Services): Promise<Write> {
  const timer = stored.data;
  if ("runner" in timer) return (await import("./master-timers.ts")).fireMaster(stored as Stored<"timers">, services);
  const [hosts, revision] = [await hostsOf(timer, services), await services.revisions.current()];
  const schedules = await ScheduleSet["target" in timer ? "loadFleet" : "load"](hosts, revision, services, timer.name);
  const pillarDigestOf = (host: string): string => schedules.document(host).pillarDigest;
  const start = (runs: PlannedRun[], members: Member[] = []): Promise<string[]> => {
    const target =
      "target" in timer
        ? { target: timer.target, targetType: timer.targetType, delimiter: timer.delimiter }
        : undefined;
    return startRuns(runs, target, { timerId: timer.id, revision, members, allHosts: hosts, pillarDigestOf }, services);
  };
  if ("requested" in timer) {
    await start(hosts.flatMap((host) => requestedRun(host, schedules.entry(host.id, timer.name), timer)));
    return remove(stored);
  }

  const { runs, members, nextSlot, zones, toAsk } = planSlot(
    timer,
    hosts,
    schedules,
    await tickSecondsOf(services.store),
  );
  const { now } = schedules;
  const lastRuns = withLastRun(timer, await start(runs, members), now, hosts);
  await readZones(toAsk, revision, services);
  return update(stored, { firedThrough: now, dueAt: dateOf(nextSlot), lastRuns, zones });
}

/**
 * Reads the hosts that a schedule or a timer may run on. A timer reads only its own, as there may be one for each host.
 */
async function hostsOf(timer: ScheduleRecord | TimerRecord, services: Services): Promise<HostRecord[]> {
  if ("target" in timer) return services.fleet.hosts();
  const listed = new Set(timer.hosts);
  const named = await services.fleet.named(uniq(timer.hosts.map(hostIdOf)));
  const hosts = named.filter((host) => listed.has(schedulesIdOf(host)));
  await forgetHosts(difference(timer.hosts, hosts.map(schedulesIdOf)), services);
  return hosts;
}

function requestedRun(host: HostRecord, entry: ScheduleEntry | undefined, { createdAt }: Timed): PlannedRun[] {
  if (!entry || !isUsable(host)) return [];
  const lifeSeconds = REQUEST_LIFE_SECONDS;
  return [{ host, entry, slot: +createdAt, isStandIn: false, delaySeconds: 0, lifeSeconds, gapSeconds: lifeSeconds }];
}

function withLastRun(
  { lastRuns = [] }: Timed,
  started: string[],
  at: Date,
  hosts: readonly HostRecord[],
): Timed["lastRuns"] {
  const others = new Set(hosts.map(({ id }) => id));
  for (const host of started) others.delete(host);
  const earlier = lastRuns.map((run) => ({ ...run, hosts: run.hosts.filter((host) => others.has(host)) }));
  return [...earlier, { at, hosts: started }].filter((run) => run.hosts.length > 0);
}
