import type { Report } from "../../../engine/plan.ts";
import { LEASE_SECONDS } from "../../../ports/lease.ts";
import { secondsAfter } from "../../../ports/clock.ts";
import { readReport, reportWrite } from "../step-data.ts";
import { asFailure, failure, STOPPED_STEP, type Task, type TaskContext } from "../task.ts";

/**
 * Makes a task of brief work that the worker does itself. Only the worker that notes the task does it. If that one dies
 * before it has stored the report, another does it again, so the work must be of a kind that may be repeated.
 */
export function inlineTask(work: (context: TaskContext) => Promise<Report>): Task {
  return {
    async next({ until }, context) {
      const { resultKey, isStopped, services } = context;
      const { store, clock, secretCache } = services;
      const report = until && (await readReport(resultKey, services));
      if (report) return { report };
      if (until && clock.now() < until) return "waiting";
      if (isStopped) return failure(STOPPED_STEP);
      return {
        progress: { until: secondsAfter(clock.now(), LEASE_SECONDS) },
        async after() {
          const done = await work(context).catch((error: unknown) => asFailure(error).report);
          await store.commit([{ ...reportWrite(resultKey, done, await secretCache.vault()), ifVersion: null }]);
        },
      };
    },
  };
}
