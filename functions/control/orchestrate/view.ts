/** Shows how an orchestration stands, step by step. Nothing here holds a return, and the steps' texts are masked. */

import type { Services } from "../../hosts/services.ts";
import type { OrchestrationJob } from "../../jobs/orchestration-jobs.ts";
import { str } from "../../language/values/repr.ts";
import type { StepEntry } from "../../ports/records/orchestrations.ts";
import { loadPlan, type Plan } from "./plan.ts";
import { replay } from "./replay.ts";
import { type Wait, waitForEvent } from "./steps/wait.ts";

export interface OrchestrationView {
  status: "queued" | "running" | "stopping" | "succeeded" | "failed" | "stopped";
  /** What it waits for before any step can begin. */
  waitsFor?: string;
  /** Whether the file did not compile. The mistakes may quote pillar, so only its result has them. */
  hasMistakes: boolean;
  /** In the order of the plan. */
  steps: StepView[];
}

export interface StepView {
  id: string;
  /** Such as `salt.state`. */
  function: string;
  name: string;
  /** `pending` is a dry run's "would change", and `skipped` a step that its requisites or a stop kept from running. */
  status: "not-begun" | "running" | "succeeded" | "failed" | "pending" | "skipped";
  hasChanges: boolean;
  attempt?: number;
  /** The child jobs of its latest attempt. */
  jobs: { id: string; jid?: string }[];
  /** The IDs of its requests for VMs. */
  requests: string[];
  waitsFor?: string;
  startedAt?: Date;
  finishedAt?: Date;
}

const MOST_NAMED = 10;

/** A caller that looks often may keep the `plans`, which never change. */
export async function viewOrchestration(
  job: OrchestrationJob,
  services: Services,
  plans = new Map<string, Plan>(),
): Promise<OrchestrationView> {
  const { orchestration: journal } = job;
  const { stoppedBy, succeeded, queuedBehind, entries } = journal;
  const isStopped = stoppedBy !== undefined;
  const ended = succeeded ? "succeeded" : isStopped ? "stopped" : "failed";
  const status = succeeded !== undefined ? ended : isStopped ? "stopping" : queuedBehind ? "queued" : "running";
  const plan = plans.get(job.id) ?? (await loadPlan(job.id, services));
  if (!plan)
    return { status, waitsFor: queuedBehind && `the orchestration ${queuedBehind}`, hasMistakes: false, steps: [] };
  plans.set(job.id, plan);

  const { results } = await replay(plan, journal);
  const latest = new Map(entries.map((entry) => [entry.step, entry]));
  const steps = plan.states.map((state, step): StepView => {
    const { low, tag, main } = state;
    const known = latest.get(step);
    const entry = known?.purpose === "rehearse" && known.finishedAt ? undefined : known;
    const isPassedOver = results.has(tag) || succeeded !== undefined;
    const unmet = plan.index
      .requisitesOf(state)
      .flatMap(({ kind, targets }) => (kind === "prereq" ? [] : targets))
      .filter((target) => results.get(target.tag)?.isUnderWay ?? !results.has(target.tag))
      .map((target) => target.low.id);
    const before =
      isPassedOver || unmet.length === 0
        ? undefined
        : plan.mask.text(`the step${unmet.length > 1 ? "s" : ""} ${some(unmet)}`);
    return {
      id: plan.mask.text(low.id),
      function: main.definition.name,
      name: plan.mask.text(str(low.name)),
      status: entry ? (entry.result ?? "running") : isPassedOver ? "skipped" : "not-begun",
      hasChanges: entry?.hasChanges ?? false,
      attempt: entry?.attempt,
      jobs: entry?.tasks.flatMap(({ job: id, jid }) => (id === undefined ? [] : [{ id, jid }])) ?? [],
      requests: entry?.tasks.flatMap(({ requests = [] }) => requests) ?? [],
      waitsFor: entry ? (entry.finishedAt ? undefined : awaited(entry, plan)) : before,
      startedAt: entry?.startedAt,
      finishedAt: entry?.finishedAt,
    };
  });
  return { status, hasMistakes: plan.errors !== undefined, steps };
}

export function waitsFor(entry: StepEntry, plan: Plan): string {
  return `Under way. It waits for ${awaited(entry, plan)}.`;
}

function awaited({ step, attempt, retryAt, tasks, seen = [] }: StepEntry, { states, mask }: Plan): string {
  if (retryAt) return `attempt ${attempt + 1} at ${retryAt.toISOString()}`;
  const { definition, args } = states[step]!.main;
  if (definition.name === waitForEvent.name) {
    const { name, id_list: ids } = args as Wait;
    const unseen = ids.filter((_id, index) => !seen.includes(index)).map((id) => str(id));
    const until = tasks[0]?.until ? `, until ${tasks[0].until.toISOString()}` : "";
    return mask.text(`the event ${name} from ${some(unseen)}`) + until;
  }
  const things = tasks.flatMap(({ jid, requests, until }) => {
    if (jid !== undefined) return [`job ${jid}`];
    if (requests) return ["its VMs"];
    return until ? [`the time ${until.toISOString()}`] : [];
  });
  return things.length > 0 ? some(things) : "a worker";
}

function some(names: readonly string[]): string {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
