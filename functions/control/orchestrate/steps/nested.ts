import type { FunctionCall } from "../../../engine/context.ts";
import { bindArguments } from "../../../engine/define-function.ts";
import { DiagnosticError } from "../../../errors/diagnostic.ts";
import { isOrchestration } from "../../../jobs/orchestration-jobs.ts";
import { matchingSls, missingSls } from "../../../language/sls/tree.ts";
import { Dict } from "../../../language/values/value.ts";
import { key } from "../../../ports/store.ts";
import { orchestrateArguments } from "../arguments.ts";
import { failure, STOPPED_STEP, type Task } from "../task.ts";

/** Makes the task that runs another file, which is rendered only when its step begins. */
export function nestedTask(given: FunctionCall, environment: string, givenInert?: FunctionCall): Task {
  const { function: name } = given;
  const { mods, saltenv } = bindArguments(name, { args: orchestrateArguments }, given.args, given.kwargs).bound;
  const inEnvironment = (call: FunctionCall): FunctionCall => ({
    function: name,
    args: call.args,
    kwargs: call.args.length > 1 ? call.kwargs : new Dict(call.kwargs).set("saltenv", saltenv ?? environment),
  });
  return {
    check({ states }) {
      const missing = mods.filter((sls) => matchingSls(states, saltenv ?? environment, sls).length === 0);
      if (missing.length > 0)
        throw new DiagnosticError(missing.map((sls) => missingSls(states, saltenv ?? environment, sls)));
    },

    async next(progress, { id, job: parent, revision, quotes, isStopped, services }) {
      // These import the steps in their turn.
      const [{ announce, draftOrchestration, stopOrchestration }, { inputsOf }, { resultOf }] = await Promise.all([
        import("../start.ts"),
        import("../make-plan.ts"),
        import("../result.ts"),
      ]);
      if (progress.job === undefined) {
        if (isStopped) return failure(STOPPED_STEP);
        const { origin, user, chain, chainDepth } = parent;
        const request = {
          id,
          origin,
          user,
          chain,
          chainDepth,
          parent,
          revision,
          quotes,
          call: inEnvironment(given),
          inertCall: givenInert && inEnvironment(givenInert),
          environment: inputsOf(parent, await services.secretCache.vault()).get("environment") as Dict | undefined,
          publishedAt: services.clock.now(),
          queues: false,
        };
        const { job, writes } = await draftOrchestration(request, services);
        return { progress: { job: id, jid: job.jid }, writes, after: () => announce(job, services) };
      }
      const job = (await services.store.get(key("jobs", progress.job)))?.data;
      if (!isOrchestration(job)) return failure(`The record of job ${progress.jid} is gone.`);
      if (job.status === "running") {
        if (isStopped && job.orchestration.stoppedBy === undefined)
          await stopOrchestration(job.id, parent.orchestration.stoppedBy!, services);
        return "waiting";
      }
      const changes = Dict.of({ return: await resultOf(job, services) });
      return { report: { result: job.orchestration.succeeded === true, comment: "", changes } };
    },
  };
}
