import { maxBy, minBy, sortBy } from "es-toolkit";
import { awaitingValues, isPaused } from "../../hosts/pauses.ts";
import { isDry, LASTING_SCOPES, scopeOfSchedule } from "../../jobs/health/findings.ts";
import { severityOf } from "../../jobs/health/record-result.ts";
import type { Finding, HostStatus } from "../../ports/records/health.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import { RESULT_MILLISECONDS } from "../schedule/start-runs.ts";
import { dateOf, firedThrough } from "../schedule/store/entry.ts";
import type { LiveSchedule } from "./live-schedules.ts";

export interface HostReport extends Partial<Pick<Finding, "since" | "jobId" | "jid" | "state" | "cause">> {
  id: string;
  status: HostStatus;
  /** The revision that was last applied. */
  revision?: string;
  lastRunAt?: Date;
}

/** Tells whether a status makes `seaspray status` fail. */
export const isBroken = (status: HostStatus): boolean => severityOf(status) <= severityOf("stale");

/**
 * Tells whether a host's status is reported. It is not for a VM that is being made or destroyed, is in a pool, or is
 * switched off.
 */
export const isWatched = ({ status }: HostRecord): boolean => status === "ready" || status === "failed";

/**
 * Works out a host's status from its document alone. What a schedule found, or is late with, counts only while the host
 * has that schedule.
 */
export function reportOf(host: HostRecord, schedules: readonly LiveSchedule[], now: Date): HostReport {
  const own = schedules.filter((schedule) => !schedule.leavesOut(host.id));
  const scopes = new Set([...LASTING_SCOPES, ...own.map(({ name }) => scopeOfSchedule(name))]);
  const findings = (host.findings ?? []).filter(({ scope }) => scopes.has(scope));
  const latest = maxBy(findings, ({ at }) => +at);
  return {
    id: host.id,
    revision: host.applied?.revision,
    lastRunAt: latest?.at,
    ...statusOf(host, findings, own, now),
  };
}

function statusOf(
  host: HostRecord,
  findings: readonly Finding[],
  schedules: readonly LiveSchedule[],
  now: Date,
): Omit<HostReport, "id"> {
  if (isPaused(host, now)) {
    const { since, until, user, reason } = host.pause;
    return {
      status: "paused",
      since,
      cause: `${reason} (${user}, until ${until.toISOString().slice(0, 16).replace("T", " ")} UTC)`,
    };
  }
  if (host.unreachable) {
    const { since, jobId, cause } = host.unreachable;
    return { status: "unreachable", since, jobId, cause };
  }
  if (host.vm?.awaitsValues) return { status: "stale", since: host.vm.requestedAt, cause: awaitingValues(host.id) };
  const worst = worstOf(findings);
  if (host.status === "failed" && worst?.status !== "failed")
    return { status: "failed", cause: "It failed to be provisioned, so only a list of names targets it." };
  const missed = missedSchedule(host, schedules, now);
  if (missed && worst?.status !== "failed")
    return {
      status: "stale",
      since: missed.by,
      cause: `The schedule "${missed.schedule}" has missed two runs or more.`,
    };
  if (!worst && host.vm?.adopted) return { status: "ok", cause: "No states have been applied since it was adopted." };
  if (!worst && host.vm?.recovered)
    return { status: "stale", cause: "The result of its states was lost when the store was restored." };
  // A VM becomes ready only after its highstate, unless its profile has `deploy: False`.
  if (!worst && host.vm) return { status: "ok", cause: "Its profile applies no states." };
  const isOnlyDry = !host.applied && !host.vm && worst?.status === "ok" && findings.every(isDry);
  if (!worst || isOnlyDry) return { status: "stale", cause: "No states have been applied." };
  const { status, since, jobId, jid, state, cause } = worst;
  return { status, since, jobId, jid, state, cause };
}

/** Among failures, a real run's comes before a dry run's, and then the oldest. Between ok and changed, the latest decides. */
function worstOf(findings: readonly Finding[]): Finding | undefined {
  const severity = ({ status }: Finding): number => Math.min(severityOf(status), severityOf("changed"));
  const failed = findings.filter(({ status }) => status === "failed");
  return sortBy(failed, [(finding) => Number(isDry(finding)), ({ since }) => +since])[0] ?? minBy(findings, severity);
}

function missedSchedule(
  { id, expected = [] }: HostRecord,
  schedules: readonly LiveSchedule[],
  now: Date,
): { schedule: string; by: Date } | undefined {
  const deadlines = schedules.flatMap((live) => {
    const { name, createdAt, countsFrom = createdAt } = live;
    const known = expected.find(({ schedule, at }) => schedule === name && countsFrom <= at);
    if (known) return [known];
    // A schedule that has not yet been started for this host has left nothing on it, as when no tick comes.
    const { timing } = live.jobOf?.(id) ?? {};
    const first = timing?.runAfter(firedThrough(live)) ?? Infinity;
    const by = first < Infinity ? dateOf(timing!.runAfter(first) + timing!.delay + RESULT_MILLISECONDS) : undefined;
    return by ? [{ schedule: name, by }] : [];
  });
  return minBy(
    deadlines.filter(({ by }) => by <= now),
    ({ by }) => +by,
  );
}
