/** The rules about the steps of the orchestration in `orchestration-history.ts`. */

import { isDeepStrictEqual } from "node:util";
import { isOrchestration, type OrchestrationJob } from "../../functions/jobs/orchestration-jobs.ts";
import type { JobRecord } from "../../functions/ports/records/jobs.ts";
import type { StepEntry } from "../../functions/ports/records/orchestrations.ts";
import type { MemoryStore } from "./memory-store.ts";
import type { Deed, ModelHost } from "./model-host.ts";
import type { Project } from "./project.ts";
import type { Stage } from "./stage.ts";

interface Step {
  id: string;
  /** The steps that must have succeeded before it begins. */
  after?: string[];
  /** The step that must have failed, or been kept from running. */
  rescues?: string;
  /** The name under which it works, and on which hosts. */
  works?: [name: string, hosts: string[]];
}

/** In the order of the file, which is that of the plan. */
const STEPS: Step[] = [
  { id: "states" },
  { id: "database", after: ["states"], works: ["database", ["a"]] },
  { id: "web", after: ["database"], works: ["web", ["b", "c"]] },
  { id: "cache", after: ["database"], works: ["cache", ["a"]] },
  { id: "approval", after: ["web", "cache"] },
  { id: "nested", after: ["approval"], works: ["finish", ["c"]] },
  { id: "undo", rescues: "database", works: ["undo", ["b"]] },
];

function entryOf({ orchestration }: OrchestrationJob, id: string): StepEntry | undefined {
  return orchestration.entries.find(({ step }) => STEPS[step]!.id === id);
}

const jobsIn = (store: MemoryStore): JobRecord[] => store.select("jobs").map(({ data }) => data);

/** What can only be seen as it happens. */
export function watchSteps(store: MemoryStore, stage: Stage): void {
  const { onChange } = store;
  store.onChange = (before, after) => {
    onChange?.(before, after);
    if (after?.key.collection !== "jobs") return;
    const [earlier, job] = [before?.data as JobRecord | undefined, after.data as JobRecord];
    if (!earlier && job.parent !== undefined) watchChild(job, store, stage);
    if (!isOrchestration(job) || !isOrchestration(earlier)) return;
    for (const [index, entry] of earlier.orchestration.entries.entries()) {
      const now = job.orchestration.entries[index];
      if (!now || (entry.finishedAt && !isDeepStrictEqual(entry, now)))
        stage.report("stepOnce", `${job.id} lost or changed what it knew of step ${entry.step}`);
    }
    if (earlier.orchestration.stoppedBy !== undefined && job.orchestration.stoppedBy === undefined)
      stage.report("stops", `${job.id} forgot that it was stopped`);
    const others = jobsIn(store).filter(({ id, parent }) => id !== job.id && parent === undefined);
    const isUnderWay = ({ orchestration }: JobRecord): boolean => orchestration?.phase === "running";
    if (job.parent === undefined && isUnderWay(job) && others.some(isUnderWay))
      stage.report("oneRunOfFile", `${job.id} ran beside another`);
  };
}

function watchChild(child: JobRecord, store: MemoryStore, { report }: Stage): void {
  const parent = jobsIn(store).find(({ id }) => id === child.parent)!;
  if (child.revision !== parent.revision) report("sameRevision", `${child.id} is not on the revision of ${parent.id}`);
  if (parent.orchestration!.stoppedBy !== undefined && child.function !== "saltutil.term_job")
    report("stops", `${child.id} was made after ${parent.id} was stopped`);
}

export function checkSteps(
  runs: readonly string[],
  { store, events }: Project,
  hosts: ReadonlyMap<string, ModelHost>,
  stage: Stage,
): void {
  const jobs = jobsIn(store);
  for (const run of runs) {
    const job = jobs.find(({ id }) => id === `request:${run}`);
    if (!isOrchestration(job) || !events.some(({ tag }) => tag === `salt/run/${job.jid}/ret`)) {
      stage.report("ends", `${run} was never answered`);
      continue;
    }
    const { succeeded, stoppedBy, entries } = job.orchestration;
    stage.count(`orchestrations ${succeeded ? "succeeded" : stoppedBy === undefined ? "failed" : "stopped"}`);
    if (entries.some(({ attempt }) => attempt > 1)) stage.count("steps retried");
    if (entryOf(job, "undo")) stage.count("steps that rescued");
    const deedsOf = (name: string, host: string): Deed[] =>
      hosts.get(host)!.deeds.filter((deed) => deed.name === `${run} ${name}`);
    for (const step of STEPS) checkStep(step, job, deedsOf, stage);
    if (succeeded && STEPS.some(({ id, rescues }) => !rescues && entryOf(job, id)?.result !== "succeeded"))
      stage.report("truthful", `${run} succeeded without all of its steps`);
    for (const child of jobs.filter(({ parent, finishedAt }) => parent === job.id && !(finishedAt! <= job.finishedAt!)))
      stage.report("stops", `${child.id} outlived ${run}`);
  }
  for (const collection of ["orchestrationQueues", "listeners"] as const)
    for (const { key } of store.select(collection)) stage.report("tidy", `the store has ${collection}/${key.id}`);
}

function checkStep(
  { id, after = [], rescues, works }: Step,
  job: OrchestrationJob,
  deedsOf: (name: string, host: string) => Deed[],
  { report }: Stage,
): void {
  const [entry, subject] = [entryOf(job, id), `${id} of ${job.id}`];
  const hasSucceeded = (other: string): boolean => entryOf(job, other)?.result === "succeeded";
  const isDue = rescues === undefined ? after.every(hasSucceeded) : !hasSucceeded(rescues);
  if (entry && (!isDue || after.some((other) => entryOf(job, other)!.finishedAt! > entry.startedAt)))
    report("stepOrder", `${subject} began before its requisites allowed`);
  if (!entry && isDue && job.orchestration.stoppedBy === undefined) report("stepOrder", `${subject} never began`);
  if (!works) return;
  const [name, hosts] = works;
  for (const host of hosts) {
    const deeds = deedsOf(name, host);
    if (deeds.length > (entry?.attempt ?? 0)) report("stepOnce", `${subject} ran ${deeds.length} times on ${host}`);
    if (entry?.result === "succeeded" && !deeds.some(({ endedAt, wasCutShort }) => endedAt && !wasCutShort))
      report("truthful", `${subject} succeeded without ${host}`);
  }
}
