/** The runners of orchestrations. Each loads `control/orchestrate/` only when it is called. */

import { randomUUID } from "node:crypto";
import { z } from "zod";
import { text } from "../../engine/arguments.ts";
import type { FunctionCall } from "../../engine/context.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { newJid } from "../../events/jid.ts";
import type { Services } from "../../hosts/services.ts";
import { findJob } from "../../jobs/history.ts";
import {
  isOrchestration,
  ORCHESTRATE_JOB,
  ORCHESTRATE_NAMES,
  type OrchestrationJob,
} from "../../jobs/orchestration-jobs.ts";
import { Dict } from "../../language/values/value.ts";
import { orchestrateArguments } from "../orchestrate/arguments.ts";
import { askedVariables } from "../orchestrate/environment.ts";
import type { Caller } from "./caller.ts";
import { defineRunner, type Runner, type RunnerResult } from "./define.ts";

/** Defines a runner that is stored and carried out as an orchestration, so that it outlives its command. */
export function defineDurable(name: string, summary: string, parameters: readonly string[]): Runner {
  return {
    name,
    summary,
    parameters,
    isDurable: true,
    call: ({ args, kwargs }, services, caller) => runDurably({ function: name, args, kwargs }, services, caller),
  };
}

async function runDurably(call: FunctionCall, services: Services, caller: Caller): Promise<RunnerResult> {
  const { startOrchestration } = await import("../orchestrate/start.ts");
  const { user, isAsync, isLocal } = caller;
  // A folder's revision holds the options of the roster's hosts, so the roster is read first.
  if (isLocal) await services.fleet.hosts();
  const revision = await services.revisions.current();
  const job = await startOrchestration(
    {
      id: `command:${randomUUID()}`,
      origin: "command",
      user,
      call,
      revision,
      environment: await askedVariables(revision, process.env),
      publishedAt: services.clock.now(),
      queues: false,
      isAsync,
      leftToTick: isLocal && isAsync,
    },
    services,
  );
  return isAsync ? { value: Dict.of({ jid: job.jid, tag: `salt/run/${job.jid}` }) } : follow(job, services, caller);
}

async function follow({ id }: OrchestrationJob, services: Services, caller: Caller): Promise<RunnerResult> {
  const { followOrchestration } = await import("../orchestrate/follow.ts");
  const signal = caller.stopSignal();
  const job = await followOrchestration(id, services, { ...caller, stopSignal: () => signal });
  if (job.status === "running")
    services.log("warning", `The orchestration goes on. To stop it: seaspray run state.orchestrate_stop ${job.jid}`);
  const trouble = signal.aborted ? "interrupted" : job.orchestration.succeeded ? undefined : "error";
  return { ...(await orchestrationResult(job, services)), trouble };
}

export async function orchestrationResult(job: OrchestrationJob, services: Services): Promise<RunnerResult> {
  const { resultOf } = await import("../orchestrate/result.ts");
  return {
    value: await resultOf(job, services),
    returnsOf: job.function === ORCHESTRATE_JOB ? job.function : undefined,
  };
}

async function requireOrchestration(jid: string, { store }: Services): Promise<OrchestrationJob> {
  const job = await findJob(store, jid);
  if (isOrchestration(job)) return job;
  throw new DiagnosticError({ code: "unknown-job", cause: `No orchestration has the jid or requestId "${jid}".` });
}

const orchestrate = ORCHESTRATE_NAMES.map((name, index) =>
  defineDurable(
    name,
    index === 0 ? "Runs the orchestration in the SLS files MODS." : "The same.",
    Object.keys(orchestrateArguments.shape),
  ),
);

const { mods, saltenv, test, pillar, pillarenv } = orchestrateArguments.shape;

const show = ORCHESTRATE_NAMES.map((name, index) =>
  defineRunner(`${name}_show_sls`, {
    summary: index === 0 ? "What an orchestration's files render to. It runs no step." : "The same.",
    args: z.object({ mods, saltenv, test, pillar, pillarenv }),
    async run(args, services, { user, isLocal: reachesHosts }) {
      const [{ renderHigh }, { compileErrors }, { masterContext, masterId }] = await Promise.all([
        import("../orchestrate/compile.ts"),
        import("../orchestrate/make-plan.ts"),
        import("../orchestrate/master.ts"),
      ]);
      await services.fleet.hosts();
      const [revision, at] = [await services.revisions.current(), services.clock.now()];
      const environment = await askedVariables(revision, process.env);
      const master = await masterContext({ revision, jid: newJid(at), at, environment, user, reachesHosts }, services);
      const shown = await renderHigh(args, master)
        .then(({ data }) => data, compileErrors)
        .finally(() => master.close());
      const value = new Dict([[masterId(revision.options), shown]]);
      return { value, trouble: Array.isArray(shown) ? "error" : undefined };
    },
  }),
);

const followRunner = defineRunner("state.orchestrate_follow", {
  summary: "Waits for the orchestration JID, and shows its result. In a folder, it carries on one that was cut off.",
  args: z.object({ jid: text }),
  run: async ({ jid }, services, caller) => follow(await requireOrchestration(jid, services), services, caller),
});

const stop = defineRunner("state.orchestrate_stop", {
  summary: "Stops the orchestration JID and the jobs that it has under way, and shows how far it came.",
  args: z.object({ jid: text }),
  async run({ jid }, services, caller) {
    const { stopOrchestration } = await import("../orchestrate/start.ts");
    const job = await requireOrchestration(jid, services);
    if (!(await stopOrchestration(job.id, caller.user, services)))
      services.log("warning", `The orchestration ${job.jid} had ended already.`);
    const { trouble, ...result } = await follow(job, services, caller);
    return trouble === "interrupted" ? { ...result, trouble } : result;
  },
});

export const orchestrationRunners: Runner[] = [...orchestrate, ...show, followRunner, stop];
