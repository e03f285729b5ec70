/**
 * How the hosts are doing, and alerts about them. Start at `overview`, which gathers what `seaspray status` and the
 * dashboard show. `host-status.ts` works out one host's status from its document. On each tick, `review.ts` publishes
 * the statuses that have changed, and `webhook.ts` sends them as a message. `troubles.ts` does both for provisioning.
 */

import { countBy, pick, sortBy } from "es-toolkit";
import { selectHosts, type TargetExpression } from "../../hosts/select-hosts.ts";
import type { Services } from "../../hosts/services.ts";
import { noMatch } from "../../jobs/draft-job.ts";
import { withFindingsOpened } from "../../jobs/health/masked-findings.ts";
import { severityOf } from "../../jobs/health/record-result.ts";
import { HOST_STATUSES, type HostStatus, type Trouble } from "../../ports/records/health.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { RolloutRecord } from "../../ports/records/project.ts";
import { key } from "../../ports/store.ts";
import { CURRENT_REVISION } from "../../project/revision/revisions.ts";
import { type PoolLevel, poolLevels } from "../provision/pool/levels.ts";
import { type LastTick, lastTick } from "./heartbeat.ts";
import { type HostReport, isWatched, reportOf } from "./host-status.ts";
import { schedulesOfAll } from "./live-schedules.ts";
import { type NextRun, nextRuns } from "./next-runs.ts";
import { type OrchestrationReport, orchestrationsToWatch } from "./orchestrations.ts";
import { troublesOf } from "./troubles.ts";

/** This is the shape of `seaspray status --out=json`. */
export interface Overview {
  at: Date;
  counts: Record<HostStatus, number>;
  /** The hosts, worst first. */
  hosts: HostReport[];
  nextRuns: NextRun[];
  /** The revision that `push` made current. */
  revision?: string;
  rollout?: Pick<RolloutRecord, "id" | "revision" | "user" | "startedAt" | "canary" | "trials" | "jid">;
  pools: PoolLevel[];
  /** Those under way, and those that failed when they last ran. */
  orchestrations: OrchestrationReport[];
  /** What is wrong with provisioning. */
  troubles: Trouble[];
  tick?: LastTick;
}

/** Reads each host's document once, and no run. The only jobs that it reads are orchestrations. */
export async function overview(target: TargetExpression | undefined, services: Services): Promise<Overview> {
  return overviewOf(await watchedHosts(target, services), services);
}

export async function overviewOf(chosen: readonly HostRecord[], services: Services): Promise<Overview> {
  const { store, clock } = services;
  const [schedules, current, pools, tick, orchestrations] = await Promise.all([
    schedulesOfAll(chosen, services),
    store.get(CURRENT_REVISION),
    poolLevels(services),
    lastTick(services),
    orchestrationsToWatch(services),
  ]);
  const at = clock.now();
  const hosts = sortBy(
    await Promise.all(chosen.map(async (host) => reportOf(await withFindingsOpened(host, services), schedules, at))),
    [({ status }) => severityOf(status), "id"],
  );
  const counted = countBy(hosts, ({ status }) => status);
  const trial =
    current?.data.rollout === undefined ? undefined : (await store.get(key("rollouts", current.data.rollout)))?.data;
  return {
    at,
    counts: Object.fromEntries(HOST_STATUSES.map((status) => [status, counted[status] ?? 0])) as Overview["counts"],
    hosts,
    nextRuns: nextRuns(schedules, chosen, at),
    revision: current?.data.revision,
    rollout: trial && pick(trial, ["id", "revision", "user", "startedAt", "canary", "trials", "jid"]),
    pools,
    orchestrations,
    troubles: await troublesOf(pools, services),
    tick,
  };
}

export async function watchedHosts(target: TargetExpression | undefined, services: Services): Promise<HostRecord[]> {
  const hosts = (await services.store.query("hosts")).map(({ data }) => data).filter(isWatched);
  if (!target) return hosts;
  const candidates = hosts.map((host): HostRecord => ({ ...host, status: "ready" }));
  const matched = new Set((await selectHosts(target, candidates, await services.revisions.current(), services)).hosts);
  if (matched.size === 0) throw noMatch(target);
  return hosts.filter(({ id }) => matched.has(id));
}
