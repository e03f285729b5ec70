import { groupBy } from "es-toolkit";
import { batchFromArguments } from "../../engine/batch-arguments.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { TargetExpression } from "../../hosts/select-hosts.ts";
import type { Services } from "../../hosts/services.ts";
import type { JobRequest } from "../../jobs/draft-job.ts";
import { endUnstarted } from "../../jobs/halt.ts";
import { createJob, startJob } from "../../jobs/start-job.ts";
import { callJson } from "../../jobs/stored-call.ts";
import { likelyHosts } from "../../jobs/unlikely-hosts.ts";
import { repr } from "../../language/values/repr.ts";
import { Dict } from "../../language/values/value.ts";
import { MOST_RUNNING } from "../../modules/schedule/options.ts";
import type { DueRun } from "../../modules/schedule/timing.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { JobRecord } from "../../ports/records/jobs.ts";
import { key } from "../../ports/store.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import { expectFirstRuns } from "./expect-first-runs.ts";
import { shareBatch } from "./share-batch.ts";
import { type Member, spanningZones } from "./span-zones.ts";
import { dateOf, type ScheduleEntry } from "./store/entry.ts";

/** One host's part in a slot. */
export interface PlannedRun extends DueRun {
  host: HostRecord;
  entry: ScheduleEntry;
  delaySeconds: number;
  lifeSeconds: number;
  /** The time from this run to the next, or a day if that is less. */
  gapSeconds: number;
  /** When the host's second run from now starts, if there will be one. */
  secondRunAt?: number;
  /** When the window in which the run may start closes. */
  closesAt?: number;
  /** Tells this run from an earlier one of the same slot, from before the clock went back or its zone changed. */
  repeat?: string;
}

/** What all the runs that a timer starts have in common. */
interface Firing {
  timerId: string;
  revision: ProjectRevision;
  members: readonly Member[];
  allHosts: readonly HostRecord[];
  pillarDigestOf: JobRequest["pillarDigestOf"];
}

export type SlotRequest = Omit<JobRequest, "origin" | "user" | "whenBusy">;

/** A slot's job lives at least long enough for a lost slice to be queued again. */
const SHORTEST_LIFE_SECONDS = 180;
/** The extra time before a host is stale, which allows for a late tick and for the run itself. */
export const RESULT_MILLISECONDS = 120_000;

/** Starts one job for all the runs that are alike, and gives the hosts started. `target` is the schedule's, if any. */
export async function startRuns(
  runs: readonly PlannedRun[],
  target: TargetExpression | undefined,
  { timerId, revision, members, allHosts, pillarDigestOf }: Firing,
  services: Services,
): Promise<string[]> {
  const vault = await services.secretCache.vault();
  const idOf = (run: PlannedRun): string => {
    const { call, metadata, ...others } = workOf(run);
    const work = JSON.stringify([callJson(call), repr(metadata ?? null), others]);
    const variant = target && !run.isStandIn ? "" : `:${vault.digest(work).slice(0, 12)}`;
    // The job is named by the slot and not by the tick, so a doubled tick makes the same job.
    return `schedule:${timerId}${variant}@${new Date(run.slot).toISOString()}${run.repeat ?? ""}`;
  };
  const started: string[] = [];
  for (const [id, alike] of Object.entries(groupBy(runs, idOf))) {
    const [first] = alike as [PlannedRun];
    const delays = new Map(alike.map(({ host, delaySeconds }) => [host.id, delaySeconds]));
    const inOwnZones: SlotRequest = {
      id,
      ...(target ?? { target: [...delays.keys()].toSorted(), targetType: "list" }),
      ...workOf(first),
      schedule: first.entry.name,
      among: alike.map(({ host }) => host),
      allHosts,
      pillarDigestOf,
      revision,
      publishedAt: services.clock.now(),
      lifeSeconds: Math.max(Math.min(...alike.map(({ lifeSeconds }) => lifeSeconds)), SHORTEST_LIFE_SECONDS),
      startsBy: dateOf(Math.max(...alike.map((run) => lastStartOf(run, services.clock.now())))),
      delayOf: alike.some(({ delaySeconds }) => delaySeconds > 0) ? (host) => delays.get(host) ?? 0 : undefined,
      staleAt: dateOf(Math.max(...alike.map(({ secondRunAt = Infinity }) => secondRunAt)) + RESULT_MILLISECONDS),
      hidesArguments: alike.some(({ entry }) => entry.source === "pillar"),
    };
    const request = spanningZones(inOwnZones, alike, members);
    if (request.among?.length === 0) continue;
    const likely = alike.flatMap(({ host, entry }) => (entry.isUnlikely ? [] : host));
    await expectFirstRuns(
      { ...request, among: likely },
      new Date(first.entry.countsFrom ?? first.entry.since),
      services,
    );
    const { inTheWay, ...sharing } = await shareBatch(request, alike, services);
    if (inTheWay) {
      await skipSlot(request, inTheWay, services);
      continue;
    }
    const job = await startOnce({ ...request, ...sharing }, services);
    if (!first.isStandIn) started.push(...likelyHosts(job));
  }
  return started;
}

/** Reads the slot from a job's ID. Gives nothing if the job is not this timer's. */
export function slotOf(jobId: string, timerId: string): Date | undefined {
  if (![":", "@"].some((next) => jobId.startsWith(`schedule:${timerId}${next}`))) return undefined;
  return new Date(jobId.slice(jobId.lastIndexOf("@") + 1, jobId.lastIndexOf("Z") + 1));
}

function lastStartOf({ closesAt = Infinity, delaySeconds }: PlannedRun, now: Date): number {
  return Math.max(closesAt, +secondsAfter(now, delaySeconds + SHORTEST_LIFE_SECONDS));
}

/** Records a slot as skipped. Its job is expired from the start, so nothing runs even if this tick dies midway. */
async function skipSlot(request: SlotRequest, unfinished: JobRecord, services: Services): Promise<void> {
  const job = await startOnce({ ...request, pace: undefined, startsBy: request.publishedAt }, services, createJob);
  const value = `Skipped: the batches of job ${unfinished.jid} are still under way.`;
  await endUnstarted(job, { status: "skipped", retcode: 0, value }, services);
}

function workOf({
  entry,
  isStandIn,
}: PlannedRun): Pick<
  JobRequest,
  "call" | "pace" | "maxRunning" | "metadata" | "discardsReturns" | "runTimeoutSeconds"
> {
  const { call, options, skipFunction } = entry.definition;
  const pace = batchFromArguments(options);
  return {
    call: isStandIn ? { function: skipFunction!, args: [], kwargs: new Dict() } : call,
    pace: Object.values(pace).some((limit) => limit !== undefined) ? pace : undefined,
    maxRunning: options.jid_include === false ? MOST_RUNNING : (options.maxrunning ?? 1),
    metadata: options.metadata,
    discardsReturns: (options.return_job ?? true) !== true,
    runTimeoutSeconds: options.run_timeout,
  };
}

/** Starts a slot's job. A tick that comes second may see other hosts or arguments, and the first one's job stands. */
export async function startOnce(request: SlotRequest, services: Services, start = startJob): Promise<JobRecord> {
  try {
    return await start({ ...request, origin: "schedule", user: "schedule", whenBusy: "skip" }, services);
  } catch (error) {
    const existing = error instanceof DiagnosticError && (await services.store.get(key("jobs", request.id)));
    if (existing) return existing.data;
    throw error;
  }
}
