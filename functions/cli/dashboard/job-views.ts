import { pick, sortBy } from "es-toolkit";
import { type OrchestrationReport, reportOn } from "../../control/status/orchestrations.ts";
import { readTag } from "../../engine/tag.ts";
import type { Services } from "../../hosts/services.ts";
import { resultOf } from "../../jobs/health/findings.ts";
import { findJob, runsOf } from "../../jobs/history.ts";
import { isOrchestration } from "../../jobs/orchestration-jobs.ts";
import { runKey } from "../../jobs/outcome.ts";
import { readOpenReturn } from "../../jobs/stored-return.ts";
import { isStateRun } from "../../jobs/traits.ts";
import { dumpYaml } from "../../language/sls/yaml/dump.ts";
import { str } from "../../language/values/repr.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { type Result, RESULTS } from "../../ports/records/health.ts";
import type { JobRecord, RunRecord } from "../../ports/records/jobs.ts";
import { key } from "../../ports/store.ts";
import { notFound, type Query } from "./query.ts";

const JOB_FIELDS = [
  "jid",
  "function",
  "arguments",
  "target",
  "status",
  "origin",
  "user",
  "schedule",
  "revision",
  "createdAt",
  "finishedAt",
] as const;
const RUN_FIELDS = ["host", "jid", "function", "states", "startedAt", "finishedAt", "attempt"] as const;
const PAGE_SIZE = 50;

export type JobSummary = Pick<JobRecord, (typeof JOB_FIELDS)[number]> & { hosts: number };
export type RunSummary = Pick<RunRecord, (typeof RUN_FIELDS)[number]> & { result: Result };

export interface JobView extends JobSummary {
  runs: RunSummary[];
  waiting: string[];
  orchestration?: OrchestrationReport;
  /** The jid of the orchestration of which it is a step. */
  parent?: string;
}

export interface StateView {
  id: string;
  sls: string;
  function: string;
  result: Result;
  comment: string;
  milliseconds?: number;
  diff?: string;
  /** The state's changes other than its diff. */
  changes?: string;
}

export interface RunView extends RunSummary, Pick<RunRecord, "cause" | "cut"> {
  stateResults?: StateView[];
  /** The return of anything but states. Absent if that may hold pillar, or was not kept. */
  text?: string;
}

const summaryOfJob = (job: JobRecord): JobSummary => ({ ...pick(job, JOB_FIELDS), hosts: job.hosts.length });

export const summaryOf = (run: RunRecord): RunSummary => ({ ...pick(run, RUN_FIELDS), result: resultOf(run) });

export async function jobsView(
  { before = "~" }: Query,
  { store }: Services,
): Promise<{ jobs: JobSummary[]; older?: string }> {
  const page = await store.query("jobs", { where: ["jid", "<", before], orderBy: ["jid", "desc"], limit: PAGE_SIZE });
  return { jobs: page.map(({ data }) => summaryOfJob(data)), older: page[PAGE_SIZE - 1]?.data.jid };
}

export async function jobView(query: Query, services: Services): Promise<JobView> {
  const job = await jobIn(query, services);
  const hosts = await runsOf(job, services.store);
  const runs = hosts.flatMap(([, run]) => (run ? [summaryOf(run)] : []));
  return {
    ...summaryOfJob(job),
    runs: sortBy(runs, [({ result }) => RESULTS.indexOf(result)]),
    waiting: hosts.filter(([, run]) => !run).map(([host]) => host),
    orchestration: isOrchestration(job) ? await reportOn(job, services) : undefined,
    parent: job.parent && (await services.store.get(key("jobs", job.parent)))?.data.jid,
  };
}

export async function runView(query: Query, services: Services): Promise<RunView> {
  const stored = await services.store.get(runKey(await jobIn(query, services), query.host || "-"));
  const run = stored?.data ?? notFound(`run of this job on "${query.host}"`);
  const value = readOpenReturn(run);
  const summary = { ...summaryOf(run), ...pick(run, ["cause", "cut"]) };
  if (!isStateRun(run) || !(value instanceof Dict))
    return { ...summary, text: value === undefined ? undefined : textOf(value) };
  const results = sortBy([...value] as [string, Dict][], [([, result]) => Number(result.get("__run_num__"))]);
  return { ...summary, stateResults: results.map(stateViewOf) };
}

async function jobIn({ jid }: Query, { store }: Services): Promise<JobRecord> {
  return (jid ? await findJob(store, jid) : undefined) ?? notFound(`job ${jid}`);
}

function stateViewOf([tag, state]: [string, Dict]): StateView {
  const [changes, result] = [state.get("changes") as Dict, state.get("result")];
  const diff = changes.get("diff");
  const others = new Dict([...changes].filter(([name]) => name !== "diff" || typeof diff !== "string"));
  return {
    id: str(state.get("__id__") ?? state.get("name") ?? ""),
    sls: str(state.get("__sls__") ?? ""),
    function: readTag(tag).function,
    result: result === false ? "failed" : result === null ? "drifted" : changes.size > 0 ? "changed" : "ok",
    comment: textOf(state.get("comment") ?? ""),
    milliseconds: state.has("duration") ? Number(state.get("duration")) : undefined,
    diff: typeof diff === "string" ? diff : undefined,
    changes: Array.from(others, changeText).join("\n") || undefined,
  };
}

/** Formats one change so that a command's output keeps its lines, which YAML would fold. */
function changeText([name, value]: readonly [Value, Value]): string {
  const text = textOf(value);
  return `${str(name)}:${text.includes("\n") || value instanceof Dict ? `\n${text}`.replaceAll("\n", "\n    ") : ` ${text}`}`;
}

function textOf(value: Value): string {
  if (Array.isArray(value) && value.every((line) => typeof line === "string")) return value.join("\n");
  return value instanceof Dict || Array.isArray(value) ? dumpYaml(value, { flowStyle: false }).trimEnd() : str(value);
}
