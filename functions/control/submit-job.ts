/**
 * Control decides what happens when. Every job that a person or a program asks for begins at `submitJob` here, and is
 * then carried out by `jobs/`. Each subfolder is one subject: schedules, provisioning, the reactor, rollouts, status,
 * retention, checking, secrets, backup, cost and the runners. `create-services.ts` makes what every handler is given,
 * and `deployment.ts` declares the cloud's functions.
 */

import type { Services } from "../hosts/services.ts";
import { meantEarlierVm } from "../hosts/vm-state.ts";
import type { JobRequest } from "../jobs/draft-job.ts";
import { requireFunction } from "../jobs/job-message.ts";
import { ORCHESTRATE_NAMES } from "../jobs/orchestration-jobs.ts";
import { startJob } from "../jobs/start-job.ts";
import { functionsOf } from "../modules/loader/registry.ts";
import type { JobRecord } from "../ports/records/jobs.ts";
import { runScheduleCommand } from "./schedule/command.ts";
import { SCHEDULE_FUNCTIONS } from "./schedule/store/functions.ts";

/** Starts a job that a person or a program asks for. A `schedule.*` job is carried out at once, in the store. */
export async function submitJob(asked: JobRequest, services: Services): Promise<JobRecord> {
  if (asked.origin === "message" && ORCHESTRATE_NAMES.includes(asked.call.function)) {
    const { startOrchestration } = await import("./orchestrate/start.ts");
    return startOrchestration({ ...asked, parent: undefined, queues: true }, services);
  }
  const request = await withoutLaterVms(asked, services);
  const scheduleFunction = SCHEDULE_FUNCTIONS.get(request.call.function);
  if (scheduleFunction) return runScheduleCommand(request, scheduleFunction, services);
  const among = request.among ?? (await services.fleet.hosts());
  const revision = request.revision ?? (await services.revisions.current());
  requireFunction(request.call.function, await functionsOf(revision));
  return startJob({ ...request, among, revision }, services);
}

/** Keeps a message or an event that has waited from reaching the next VM of a name. A command never waits. */
async function withoutLaterVms(request: JobRequest, { fleet }: Services): Promise<JobRequest> {
  if (request.origin === "command") return request;
  const hosts = request.among ?? (await fleet.hosts());
  return { ...request, among: hosts.filter((host) => !meantEarlierVm(request, host)) };
}
