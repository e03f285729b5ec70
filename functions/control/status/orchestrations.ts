import { pick, sortBy, uniqBy } from "es-toolkit";
import type { Services } from "../../hosts/services.ts";
import { isOrchestration, ORCHESTRATE_JOB, type OrchestrationJob } from "../../jobs/orchestration-jobs.ts";
import type { JobRecord } from "../../ports/records/jobs.ts";
import type { Store } from "../../ports/store.ts";
import type { OrchestrationView } from "../orchestrate/view.ts";

export interface OrchestrationReport
  extends OrchestrationView, Pick<JobRecord, "jid" | "schedule" | "createdAt" | "finishedAt"> {
  /** Its SLS files, each behind its environment unless that is `base`. */
  files: string[];
  isDryRun: boolean;
}

const LATEST = 50;

/** Reports the orchestrations that are under way, and each file whose latest real run has failed. Oldest come first. */
export async function orchestrationsToWatch(services: Services): Promise<OrchestrationReport[]> {
  const jobs = (await latestAndRunning(services.store)).filter(({ parent }) => parent === undefined);
  const ended = jobs.filter(({ status, orchestration }) => status === "finished" && !orchestration.isDryRun);
  const failed = uniqBy(ended, ({ orchestration, schedule }) => orchestration.files.join() || schedule).filter(
    ({ orchestration }) => !orchestration.succeeded && orchestration.stoppedBy === undefined,
  );
  const shown = sortBy([...failed, ...jobs.filter(({ status }) => status === "running")], ["jid"]);
  return Promise.all(shown.map((job) => reportOn(job, services)));
}

/** Lists the latest orchestrations, newest first, and behind them any older one that has not ended. */
async function latestAndRunning(store: Store): Promise<OrchestrationJob[]> {
  const query = { where: ["function", "==", ORCHESTRATE_JOB], orderBy: ["jid", "desc"], limit: LATEST } as const;
  const latest = await store.query("jobs", query);
  const running = latest.length < LATEST ? [] : await store.query("jobs", { where: ["status", "==", "running"] });
  const jobs = [...latest, ...running].map(({ data }) => data).filter((job) => job.function === ORCHESTRATE_JOB);
  return uniqBy(jobs, ({ id }) => id).filter(isOrchestration);
}

export async function reportOn(job: OrchestrationJob, services: Services): Promise<OrchestrationReport> {
  const { viewOrchestration } = await import("../orchestrate/view.ts");
  const { files, isDryRun } = job.orchestration;
  return {
    ...pick(job, ["jid", "schedule", "createdAt", "finishedAt"]),
    files: files.map((file) => file.replace(/^base:/, "")),
    isDryRun,
    ...(await viewOrchestration(job, services)),
  };
}

/** Nobody has watched such a run fail, and it may have failed without reaching any host. */
export function isFailedSchedule({ status, schedule }: OrchestrationReport): boolean {
  return status === "failed" && schedule !== undefined;
}
