import type { HostJobs } from "../../engine/context.ts";
import { HostFolder } from "../../engine/journal/host-folder.ts";
import { jidOf } from "../../engine/journal/lock-name.ts";
import type { Services } from "../../hosts/services.ts";
import { loadJson } from "../../language/values/json.ts";
import { Dict } from "../../language/values/value.ts";
import type { JobRecord } from "../../ports/records/jobs.ts";
import { key } from "../../ports/store.ts";
import { halted } from "../batch.ts";
import { endRun, finishIfDone } from "../halt.ts";
import { findJob } from "../history.ts";
import { runKey } from "../outcome.ts";
import { isStateRun } from "../traits.ts";
import { interruption, isSameMachine, runningText } from "./admission.ts";
import { folderLocation, type HostConnection } from "./host-connection.ts";
import type { SliceContext } from "./slice-context.ts";
import { alertWorker } from "./slice-lease.ts";
import { killOnHost } from "./stop-on-host.ts";

interface RunningJob {
  job: JobRecord;
  /** The process ID of the job's command, if one is under way. */
  pid?: number;
}

/** Lets one run list and signal the other jobs on its host. */
export function hostJobs(slice: SliceContext, connection: HostConnection, services: Services): HostJobs {
  const own = slice.job;
  const { host } = connection;
  const { store } = services;
  const folderOf = async (job?: JobRecord): Promise<HostFolder> =>
    new HostFolder(
      await connection.shell(),
      job ? folderLocation(job, host, services) : { stateDir: services.fleet.login(host).stateDir },
    );
  const others = async (): Promise<RunningJob[]> => {
    const runs = (await slice.unfinishedRuns()).filter((run) => run.host === host.id && run.jobId !== own.id);
    const jobs = await store.getMany(runs.map(({ jobId }) => key("jobs", jobId)));
    return Promise.all(jobs.flatMap((job) => (job && isSameMachine(job.data, host) ? [withProcess(job.data)] : [])));
  };
  const withProcess = async (job: JobRecord): Promise<RunningJob> => {
    const process = (await (await folderOf(job)).peek())?.process;
    // A state run that waits for the host shares its folder with the one that has it.
    return { job, pid: process && jidOf(process.journal) === job.jid ? process.pid : undefined };
  };
  return {
    running: async () => (await others()).map(describeRunning),

    runningStates: async () =>
      (await others()).filter(({ job }) => isStateRun(job)).map(({ job, pid }) => runningText(job, pid)),

    async signal(jid, signal) {
      const job = await findJob(store, jid);
      // The run is ended in the store first, so that nobody resumes what is about to be killed.
      const wasUnfinished =
        job?.hosts.includes(host.id) && job.id !== own.id && (await endKilled(job, host.id, services));
      const process = await killOnHost(await folderOf(job), job?.jid ?? jid, signal);
      return process || wasUnfinished ? { pid: process?.pid } : undefined;
    },
  };
}

function describeRunning({ job, pid }: RunningJob): Dict {
  return Dict.of({
    arg: loadJson(job.arguments),
    fun: job.function,
    jid: job.jid,
    pid: pid === undefined ? null : BigInt(pid),
    ret: "",
    schedule: job.schedule,
    tgt: job.target,
    tgt_type: job.targetType,
    user: job.user,
  });
}

/** Ends a job's run on a host in the store, so that nobody resumes it. Says whether it was unfinished. */
export async function endKilled(job: JobRecord, host: string, services: Services): Promise<boolean> {
  for (;;) {
    const run = await services.store.get(runKey(job, host));
    if (run?.data.finishedAt) return false;
    const outcome = (run ? interruption : halted)("the job was killed.");
    if (!(await endRun(job, host, run, outcome, services))) continue;
    if (run) await alertWorker(run.data, services);
    break;
  }
  await finishIfDone(job, services);
  return true;
}
