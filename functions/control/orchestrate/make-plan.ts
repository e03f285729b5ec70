import { uniq } from "es-toolkit";
import type { FunctionCall, SecretSink } from "../../engine/context.ts";
import { bindArguments } from "../../engine/define-function.ts";
import { DiagnosticError, formatDiagnostic } from "../../errors/diagnostic.ts";
import { newMask } from "../../hosts/host-masks.ts";
import type { Services } from "../../hosts/services.ts";
import { ORCHESTRATE_JOB, type OrchestrationJob } from "../../jobs/orchestration-jobs.ts";
import { openCall } from "../../jobs/stored-call.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { flagOption } from "../../language/sls/options.ts";
import { diagnosticsOf } from "../../language/sls/problems.ts";
import { textsIn } from "../../language/values/leaves.ts";
import { dictFromStored } from "../../language/values/stored-json.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { PILLAR_FAILED } from "../../modules/loader/call.ts";
import { PillarError } from "../../modules/loader/host-pillar.ts";
import { decideDryRun } from "../../modules/state/dry-run.ts";
import type { Vault } from "../../project/vault.ts";
import { type OrchestrateArguments, orchestrateArguments } from "./arguments.ts";
import { contextFor, mistakesIn, renderSteps } from "./compile.ts";
import { requireSameSteps } from "./injection.ts";
import { type Master, masterContext } from "./master.ts";
import { lowStateOf, type StoredPlan } from "./step-data.ts";

/** Renders an orchestration's steps. A mistake is no error here: it becomes the orchestration's result. */
export async function makePlan(job: OrchestrationJob, services: Services): Promise<StoredPlan> {
  const vault = await services.secretCache.vault();
  try {
    const revision = await services.revisions.get(job.revision);
    const mask = newMask(new Set((await services.fleet.hosts()).map(({ id }) => id)), async () => revision);
    mask.addNamedSecrets(revision.options);
    // A nested orchestration's arguments may quote the pillar of the one above it.
    if (job.sealedQuotes) mask.addSecret(JSON.parse(vault.open(job.sealedQuotes).toString()) as string[]);
    const render = async (call: FunctionCall): Promise<{ steps: LowState[]; isDryRun: boolean }> => {
      if (job.function !== ORCHESTRATE_JOB) return { steps: [runnerStep(call)], isDryRun: false };
      const [args, master] = [argumentsOf(call), await bareMaster(job, services, mask)];
      try {
        const asked = { function: call.function, kwargs: Dict.of({ test: args.test }) };
        const isDryRun = await decideDryRun(asked, master, contextFor(args, master));
        return { steps: await renderSteps({ ...args, test: isDryRun }, master), isDryRun };
      } finally {
        await master.close();
      }
    };
    const { steps, isDryRun } = await render(openCall(job.sealedCall, vault));
    const mistakes = await mistakesIn(steps, revision);
    if (mistakes.length > 0) throw new DiagnosticError(mistakes);

    const stored = inputsOf(job, vault).get("inertCall") as Dict | undefined;
    const inertCall = stored && (Object.fromEntries(stored) as FunctionCall);
    const inertSteps = inertCall && (await requireSameSteps(steps, async () => (await render(inertCall)).steps));
    const data = steps.map((step) => step.data);
    mask.addNamedSecrets(data);
    await mask.prepare();
    const quotes = uniq(textsIn(data).flatMap((text) => mask.found(text)));
    return { steps, inertSteps, quotes, isDryRun, failsHard: flagOption(revision.options, "failhard") };
  } catch (error) {
    return failedPlan(error);
  }
}

export function failedPlan(error: unknown): StoredPlan {
  return { steps: [], quotes: [], isDryRun: false, failsHard: false, errors: compileErrors(error) };
}

/** Lists the mistakes as Salt returns them. An error that is not the user's is thrown again. */
export function compileErrors(error: unknown): string[] {
  const messages = diagnosticsOf(error).map((mistake) => formatDiagnostic(mistake));
  return error instanceof PillarError ? [PILLAR_FAILED, ...messages] : messages;
}

/** Gives the context in which the orchestration's file was rendered, for the steps that read its pillar. */
export async function masterOf(job: OrchestrationJob, services: Services): Promise<Master> {
  const master = await bareMaster(job, services);
  if (job.function !== ORCHESTRATE_JOB) return master;
  const args = argumentsOf(openCall(job.sealedCall, await services.secretCache.vault()));
  return { ...master, ...contextFor({ ...args, test: job.orchestration.isDryRun }, master) };
}

async function bareMaster(job: OrchestrationJob, services: Services, secrets?: SecretSink): Promise<Master> {
  const environment = inputsOf(job, await services.secretCache.vault()).get("environment") as Dict | undefined;
  if (environment) secrets?.addNamedSecrets(environment);
  const revision = await services.revisions.get(job.revision);
  const { jid, user, createdAt: at } = job;
  return masterContext({ jid, user, revision, at, environment, secrets, reachesHosts: true }, services);
}

export function inputsOf({ orchestration: { sealedInputs } }: OrchestrationJob, vault: Vault): Dict {
  return sealedInputs ? dictFromStored(vault.open(sealedInputs)) : new Dict();
}

function argumentsOf({ function: name, args, kwargs }: FunctionCall): OrchestrateArguments {
  return bindArguments(name, { args: orchestrateArguments }, args, kwargs).bound;
}

/** Any other runner that has to wait is run as an orchestration of one step. */
function runnerStep({ function: name, args, kwargs }: FunctionCall): LowState {
  const step: Record<string, Value> = { state: "salt", fun: "runner", name, arg: args, kwarg: kwargs };
  return lowStateOf(Dict.of({ ...step, __id__: name, __sls__: "", __env__: "base" }));
}
