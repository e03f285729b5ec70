/** Reads the master's own `schedule` setting, whose jobs call runners and belong to no host. */

import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import { Dict } from "../../language/values/value.ts";
import { type Definition, definitionOf } from "../../modules/schedule/definition.ts";
import { readSchedule } from "../../modules/schedule/pillar.ts";
import { runnerTask } from "../orchestrate/steps/runner-tasks.ts";

export interface MasterSchedule {
  /** The jobs that have no mistake and are switched on, by name. */
  jobs: Map<string, Definition>;
  mistakes: Diagnostic[];
}

/** The options that are about runs on hosts, each with the value that changes nothing, if there is one. */
const FOR_HOSTS = {
  batch: undefined,
  batch_wait: undefined,
  subset: undefined,
  failure_limit: undefined,
  run_timeout: undefined,
  maxrunning: 1,
  jid_include: true,
  return_job: true,
} satisfies Partial<Definition["options"]>;

export function readMasterSchedule(options: Dict): MasterSchedule {
  const { schedule, mistakes } = readSchedule("master", options, new Dict(), checkJob);
  const jobs = [...(schedule?.jobs ?? [])].flatMap(([name, item]) =>
    item ? [[name, definitionOf(item, schedule!.settings)] as const] : [],
  );
  return { jobs: new Map(jobs.filter(([, { enabled }]) => enabled)), mistakes };
}

function checkJob(item: Dict, settings: Dict): void {
  const { call, options, skipFunction } = definitionOf(item, settings);
  for (const [option, usual] of Object.entries(FOR_HOSTS)) {
    const given = options[option as keyof typeof FOR_HOSTS];
    if (given === undefined || given === usual) continue;
    throw new DiagnosticError({
      code: "unsupported-argument",
      cause: `"${option}" is not supported for a runner.`,
      fix: "Remove it. A runner has one run at a time, and an orchestration's steps have their own batches.",
    });
  }
  runnerTask(call, { environment: "base" });
  if (skipFunction !== undefined)
    runnerTask({ function: skipFunction, args: [], kwargs: new Dict() }, { environment: "base" });
}
