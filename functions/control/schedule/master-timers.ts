/**
 * Starts the jobs of the master's `schedule`. Each has a document in `timers` with no hosts, so that the tick finds it
 * with the query that it makes anyway. The timer holds only how far the job has got: its options are in the revision.
 */

import { hash } from "node:crypto";
import { DiagnosticError, hasCode } from "../../errors/diagnostic.ts";
import { refuse } from "../../events/refuse.ts";
import type { Services } from "../../hosts/services.ts";
import { Dict } from "../../language/values/value.ts";
import type { Definition } from "../../modules/schedule/definition.ts";
import { type DueRun, splayOf, Timing } from "../../modules/schedule/timing.ts";
import type { TimerRecord } from "../../ports/records/schedules.ts";
import { commitWithRetry, create, key, remove, type Stored, update, type Write } from "../../ports/store.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import { ALREADY_RUNNING } from "../orchestrate/queue.ts";
import { startOrchestration } from "../orchestrate/start.ts";
import { readMasterSchedule } from "./master-jobs.ts";
import { afterClockSteps } from "./repeated-slots.ts";
import { dateOf, firedThrough, startOf, tickSecondsOf } from "./store/entry.ts";

/** Stands for the host, where a splay or a clock step needs one. */
const MASTER = "master";

/** A job whose times change gets a new timer, and so starts to count afresh. */
function timerIdOf(name: string, { rhythm }: Definition): string {
  return `${MASTER}:${hash("sha256", JSON.stringify([name, rhythm])).slice(0, 20)}`;
}

function timingOf(timer: TimerRecord, definition: Definition, tickSeconds: number): Timing {
  const since = Math.min(+timer.createdAt, startOf(timer));
  return new Timing(definition, startOf(timer), since, splayOf(definition, MASTER, timer.name, tickSeconds));
}

/** Gives when the timer next has something to start, splay included. */
function nextDue(timing: Timing, { skipFunction }: Definition, after: number): Date | undefined {
  return dateOf((skipFunction === undefined ? timing.runAfter(after) : timing.slotAfter(after)) + timing.delay);
}

/** Gives each job of the revision a timer, and removes the others. Says whether there are any jobs. */
export async function followMaster(
  revision: ProjectRevision,
  tickSeconds: number,
  services: Services,
): Promise<boolean> {
  const { store, clock } = services;
  const { jobs, mistakes } = readMasterSchedule(revision.options);
  if (mistakes.length > 0)
    await refuse({ source: "master's schedule", occasion: revision.id }, new DiagnosticError(mistakes), services);
  return commitWithRetry(store, async () => {
    const now = clock.now();
    const stored = (await store.query("timers")).filter(({ data }) => data.runner !== undefined);
    const others = new Map(stored.map((timer) => [timer.key.id, timer]));
    const writes = [...jobs].map(([name, definition]): Write => {
      const id = timerIdOf(name, definition);
      const { intervalSeconds, call, options } = definition;
      const fresh = { id, name, hosts: [], zones: [], intervalSeconds, createdAt: now, firedThrough: now };
      const existing = others.get(id);
      others.delete(id);
      const timer: TimerRecord = existing?.data ?? { ...fresh, startsAtOnce: options.run_on_start || undefined };
      const timing = timingOf(timer, definition, tickSeconds);
      const dueAt = timer.startsAtOnce ? now : nextDue(timing, definition, firedThrough(timer));
      const changes = { runner: call.function, dueAt };
      return existing ? update(existing, changes) : create(key("timers", id), { ...timer, ...changes });
    });
    return { writes: [...writes, ...[...others.values()].map((timer) => remove(timer))], result: jobs.size > 0 };
  });
}

/** Starts what a timer has due, and gives the write that sets it for its next slot. */
export async function fireMaster(stored: Stored<"timers">, services: Services): Promise<Write> {
  const timer = stored.data;
  const revision = await services.revisions.current();
  const definition = readMasterSchedule(revision.options).jobs.get(timer.name);
  if (!definition || timerIdOf(timer.name, definition) !== timer.id) return remove(stored);

  const timing = timingOf(timer, definition, await tickSecondsOf(services.store));
  const through = +services.clock.now() - timing.delay;
  const run = timer.startsAtOnce
    ? { slot: +timer.createdAt, isStandIn: false }
    : timing.due(firedThrough(timer), through);
  const again = run && afterClockSteps({ slot: run.slot, host: MASTER }, timing, timer, through);
  const started = again && (await start({ ...run, ...again }, timer, definition, revision, services));
  return update(stored, {
    firedThrough: new Date(through),
    dueAt: nextDue(timing, definition, through),
    startsAtOnce: undefined,
    ...(started && { lastJob: started, lastRuns: [{ at: new Date(through), hosts: [] }] }),
  });
}

/** Starts a slot's job and gives its ID. It gives nothing if an earlier run is in the way, and the slot is skipped. */
async function start(
  { slot, isStandIn, repeat = "" }: DueRun & { repeat?: string },
  { id: timerId, name, lastJob }: TimerRecord,
  { call, skipFunction, options }: Definition,
  revision: ProjectRevision,
  services: Services,
): Promise<string | undefined> {
  const skip = (other: string): undefined => {
    services.log("warning", `The master's schedule ${name} skips a run, because ${other} has not ended.`);
  };
  const last = lastJob === undefined ? undefined : (await services.store.get(key("jobs", lastJob)))?.data;
  if (last?.status === "running") return skip(`job ${last.jid}`);
  // The job is named by the slot and not by the tick, so a doubled tick makes the same job.
  const id = `schedule:${timerId}@${new Date(slot).toISOString()}${repeat}`;
  const request = {
    id,
    origin: "schedule",
    user: "schedule",
    schedule: name,
    call: isStandIn ? { function: skipFunction!, args: [], kwargs: new Dict() } : call,
    metadata: options.metadata,
    revision,
    publishedAt: services.clock.now(),
    queues: false,
  } as const;
  try {
    await startOrchestration(request, services);
  } catch (error) {
    if (hasCode(error, ALREADY_RUNNING)) return skip("another run of its file");
    // A tick that comes second may see other arguments, and the first one's job stands.
    if (!hasCode(error, "request-id-reused")) throw error;
  }
  return id;
}
