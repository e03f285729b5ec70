import { sortBy } from "es-toolkit";
import { FixedOffsetZone } from "luxon";
import { z } from "zod";
import { dict, flag, integer, listOf, text } from "../../engine/arguments.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { Services } from "../../hosts/services.ts";
import { detailsOf, findJob, headerOf, newestJobs, returnsOf, runsOf } from "../../jobs/history.ts";
import { isOrchestration } from "../../jobs/orchestration-jobs.ts";
import { isResumable } from "../../jobs/run/admission.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { looseTime } from "../../modules/schedule/times.ts";
import type { JobRecord, RunRecord } from "../../ports/records/jobs.ts";
import { defineRunner, type Runner } from "./define.ts";
import { orchestrationResult } from "./orchestrate.ts";

const globs = z.union([text.transform((list) => list.split(",")), listOf(text)]).optional();

/** Reads a time, in UTC as start times are, unless it has an offset. Salt's own spelling has a comma after the year. */
function timeOf(written: string | undefined, { clock }: Services): Date | undefined {
  if (written === undefined) return undefined;
  const time = looseTime(written.replace(/^(\d{4}), (\w+ \d+)/, "$2 $1"), FixedOffsetZone.utcInstance);
  if (time) return new Date(time.meantAt(clock.now().getTime()));
  const fix = 'Write it like "2030-01-05 17:00".';
  throw new DiagnosticError({ code: "bad-arguments", cause: `"${written}" is not a time.`, fix });
}

async function requireJob(jid: string, { store }: Services): Promise<JobRecord> {
  const job = await findJob(store, jid);
  if (job) return job;
  throw new DiagnosticError({ code: "unknown-job", cause: `No job has the jid or requestId "${jid}".` });
}

async function describeJob(job: JobRecord, services: Services): Promise<Dict> {
  const details = detailsOf(job, await returnsOf(job, services), await services.secretCache.vault());
  if (!isOrchestration(job) || job.status === "running") return details;
  const { master, succeeded } = job.orchestration;
  const { value } = await orchestrationResult(job, services);
  const result = Dict.of({ return: value, retcode: succeeded ? 0n : 1n, success: succeeded });
  return details.set("Result", new Dict([[master, result]]));
}

const lastRun = defineRunner("jobs.last_run", {
  summary: "The newest job and its results.",
  args: z.object({ function: globs, target: globs, metadata: dict.optional() }),
  async run(args, services) {
    const filter = {
      functions: args.function,
      targets: args.target,
      metadata: args.metadata,
      vault: await services.secretCache.vault(),
    };
    for await (const job of newestJobs(services.store, filter)) {
      if (isOrchestration(job)) return { value: new Dict([[job.jid, await describeJob(job, services)]]) };
      const returns = await returnsOf(job, services);
      // As in Salt, a scheduled run enters the history when it has something to show.
      if (job.origin === "schedule" && returns.every(({ run }) => run.status === "skipped")) continue;
      return { value: new Dict([[job.jid, detailsOf(job, returns, await services.secretCache.vault())]]) };
    }
    return { value: false };
  },
});

const listJobs = defineRunner("jobs.list_jobs", {
  summary: "Every job, by jid.",
  args: z.object({
    search_function: globs,
    search_target: globs,
    search_metadata: dict.optional(),
    start_time: text.optional(),
    end_time: text.optional(),
  }),
  verbatim: ["start_time", "end_time"],
  async run(args, services) {
    const filter = {
      functions: args.search_function,
      targets: args.search_target,
      vault: await services.secretCache.vault(),
      metadata: args.search_metadata,
      from: timeOf(args.start_time, services),
      to: timeOf(args.end_time, services),
    };
    const headers: [string, Value][] = [];
    for await (const job of newestJobs(services.store, filter))
      headers.push([job.jid, headerOf(job, await services.secretCache.vault())]);
    return { value: new Dict(headers.toReversed()) };
  },
});

const listNewest = defineRunner("jobs.list_jobs_filter", {
  summary: "The newest COUNT jobs.",
  args: z.object({ count: integer, filter_find_job: flag.default(true) }),
  async run({ count, filter_find_job }, services) {
    const headers: Value[] = [];
    for await (const job of newestJobs(services.store)) {
      if (headers.length >= count) break;
      if (filter_find_job && job.function === "saltutil.find_job") continue;
      headers.push(headerOf(job, await services.secretCache.vault()).set("JID", job.jid));
    }
    return { value: headers.toReversed() };
  },
});

const lookupJid = defineRunner("jobs.lookup_jid", {
  summary: "A job's returns, as its command showed them.",
  args: z.object({ jid: text, missing: flag.default(false), returned: flag.default(true) }),
  async run({ jid, missing, returned }, services) {
    const job = await requireJob(jid, services);
    if (isOrchestration(job)) return orchestrationResult(job, services);
    const silent = (missing ? await runsOf(job, services.store) : []).filter(([, run]) => !run?.finishedAt);
    const value = new Dict(silent.map(([host]) => [host, "Minion did not return"]));
    for (const found of returned ? await returnsOf(job, services) : []) value.set(found.run.host, found.value);
    return { value, returnsOf: job.function };
  },
});

const listJob = defineRunner("jobs.list_job", {
  summary: "A job and its results.",
  args: z.object({ jid: text }),
  async run({ jid }, services) {
    const job = await requireJob(jid, services);
    return { value: (await describeJob(job, services)).set("jid", job.jid) };
  },
});

const printJob = defineRunner("jobs.print_job", {
  summary: "The same, under its jid.",
  args: z.object({ jid: text }),
  async run({ jid }, services) {
    const job = await requireJob(jid, services);
    return { value: new Dict([[job.jid, await describeJob(job, services)]]) };
  },
});

const active = defineRunner("jobs.active", {
  summary: "The jobs that have not ended, and how far their hosts are.",
  args: z.object({}),
  async run(_args, services) {
    const { store, clock } = services;
    const jobs = (await store.query("jobs", { where: ["status", "==", "running"] })).map(({ data }) => data);
    const value = new Dict();
    for (const job of sortBy(jobs, ["jid"])) {
      const runs = await runsOf(job, store);
      const those = (test: (run?: RunRecord) => unknown): string[] =>
        runs.filter(([, run]) => test(run)).map(([host]) => host);
      // Nobody carries on the job of a direct command that was killed.
      if (!isResumable(job) && those((run) => run?.dueAt && run.dueAt > clock.now()).length === 0) continue;
      const header = headerOf(job, await services.secretCache.vault())
        .set(
          "Running",
          those((run) => run?.status === "running").map((host) => new Dict([[host, null]])),
        )
        .set(
          "Returned",
          those((run) => run?.finishedAt),
        )
        .set(
          "Waiting",
          those((run) => !run),
        );
      value.set(job.jid, header);
    }
    return { value };
  },
});

const exitSuccess = defineRunner("jobs.exit_success", {
  summary: "For each host of a job, whether it has succeeded.",
  args: z.object({ jid: text }),
  async run({ jid }, services) {
    const job = await requireJob(jid, services);
    if (isOrchestration(job))
      return { value: new Dict([[job.orchestration.master, job.orchestration.succeeded === true]]) };
    const runs = await runsOf(job, services.store);
    return { value: new Dict(runs.map(([host, run]) => [host, run?.status === "succeeded"])) };
  },
});

export const jobRunners: Runner[] = [active, exitSuccess, lastRun, listJobs, listNewest, lookupJid, listJob, printJob];
