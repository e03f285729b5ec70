/** Keeps two runs of one file apart. Each file has a queue, which a run joins in the commit that makes its job. */

import { uniq } from "es-toolkit";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { Services } from "../../hosts/services.ts";
import { isOrchestration, type OrchestrationJob } from "../../jobs/orchestration-jobs.ts";
import { type Key, key, remove, replace, type Stored, type Write } from "../../ports/store.ts";

export const ALREADY_RUNNING = "already-running";
const MOST_QUEUED = 100;

interface Queue {
  at: Key<"orchestrationQueues">;
  stored?: Stored<"orchestrationQueues">;
  jobs: OrchestrationJob[];
}

const rootOf = ({ id, orchestration }: OrchestrationJob): string => orchestration.root ?? id;

async function queuesOf({ orchestration }: OrchestrationJob, { store, secretCache }: Services): Promise<Queue[]> {
  const vault = await secretCache.vault();
  const queueOf = async (file: string): Promise<Queue> => {
    const at = key("orchestrationQueues", vault.digest(file));
    const stored = await store.get(at);
    const jobs = stored ? await store.getMany(stored.data.jobs.map((id) => key("jobs", id))) : [];
    const unfinished = jobs.map((job) => job?.data).filter((job) => job?.status === "running");
    return { at, stored, jobs: unfinished.filter(isOrchestration) };
  };
  return orchestration.isExclusive ? Promise.all(orchestration.files.map(queueOf)) : [];
}

/**
 * Gives the writes that put a new run in its queues. One that `waits` goes last, and any other is refused unless it can
 * go first. The parts of one orchestration do not keep one another out.
 */
export async function joinQueues(job: OrchestrationJob, waits: boolean, services: Services): Promise<Write[]> {
  return (await queuesOf(job, services)).map(({ at, stored, jobs }) => {
    const [first] = jobs;
    const isBlocked = first !== undefined && rootOf(first) !== rootOf(job);
    if (isBlocked && (!waits || jobs.length >= MOST_QUEUED)) throw alreadyRunning(first, jobs.length - 1);
    const ids = jobs.map(({ id }) => id);
    return replace(at, stored, { jobs: isBlocked ? [...ids, job.id] : [job.id, ...ids] });
  });
}

function alreadyRunning({ jid, orchestration }: OrchestrationJob, waiting: number): DiagnosticError {
  const behind = waiting > 0 ? `, and ${waiting} more wait for it` : "";
  return new DiagnosticError({
    code: ALREADY_RUNNING,
    cause: `The orchestration ${orchestration.files.join(", ")} has not ended, with jid ${jid}${behind}.`,
    fix: `Give queue=True or concurrent=True, or use "seaspray run state.orchestrate_follow ${jid}" or state.orchestrate_stop.`,
  });
}

/** Finds the run that this one must wait for. */
export async function runAhead(job: OrchestrationJob, services: Services): Promise<OrchestrationJob | undefined> {
  const firsts = (await queuesOf(job, services)).flatMap(({ jobs }) => jobs.slice(0, 1));
  return firsts.find((first) => rootOf(first) !== rootOf(job));
}

/** Gives the writes that take a run out of its queues, and the jobs whose turn may then have come. */
export async function leaveQueues(
  job: OrchestrationJob,
  services: Services,
): Promise<{ writes: Write[]; next: string[] }> {
  const queues = (await queuesOf(job, services)).flatMap(({ stored, jobs }) =>
    stored ? [{ stored, jobs: jobs.map(({ id }) => id).filter((id) => id !== job.id) }] : [],
  );
  return {
    writes: queues.map(({ stored, jobs }) =>
      jobs.length > 0 ? replace(stored.key, stored, { jobs }) : remove(stored),
    ),
    next: uniq(queues.flatMap(({ jobs }) => jobs.slice(0, 1))),
  };
}
