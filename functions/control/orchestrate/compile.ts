/** Renders an orchestration, and finds all that is wrong with its steps before any of them runs. */

import { sumBy } from "es-toolkit";
import { type Catalog, LazyRegistry } from "../../engine/catalog.ts";
import type { CallContext } from "../../engine/context.ts";
import { type State, validateStates } from "../../engine/validate.ts";
import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import { compileHigh, type HighState } from "../../language/sls/high.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { compileLow } from "../../language/sls/low.ts";
import { diagnosticsOf } from "../../language/sls/problems.ts";
import { isTruthy } from "../../language/values/compare.ts";
import { Dict } from "../../language/values/value.ts";
import { catalog as builtIn } from "../../modules/loader/registry.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import type { OrchestrateArguments } from "./arguments.ts";
import { NO_MASTER } from "./master.ts";
import { cloudSteps } from "./steps/cloud.ts";
import { hostSteps } from "./steps/hosts.ts";
import { runnerSteps } from "./steps/runners.ts";
import { waitForEvent } from "./steps/wait.ts";
import { isStepFunction, type StepFunction } from "./task.ts";

/** The journal of all the steps is one document. */
const MOST_STEPS = 1000;
const MOST_AWAITED_IDS = 4000;

/** The states that need no machine. */
const NEEDS_NO_HOST = /^(test\.|saltutil\.sync_|event\.(send|wait)$)/;
/** The arguments that run a command on the master, or read its files. */
const NEED_A_MACHINE = ["onlyif", "unless", "creates", "check_cmd", "runas", "umask"];

export const STEP_FUNCTIONS = [...hostSteps, ...runnerSteps, ...cloudSteps, waitForEvent] as StepFunction[];

const STEPS: Catalog = {
  functions: builtIn.functions,
  states: new LazyRegistry([
    ...builtIn.states.names
      .filter((name) => NEEDS_NO_HOST.test(name))
      .map((name) => [name, async () => (await builtIn.states.load(name))!] as const),
    ...STEP_FUNCTIONS.map((definition) => [definition.name, async () => definition] as const),
  ]),
};

type Selection = Pick<OrchestrateArguments, "mods" | "saltenv" | "test" | "pillar" | "pillarenv">;

/** Gives the master's context as a call's own `pillar=` and environments change it. It may call all that pillar may. */
export function contextFor({ saltenv, pillar, pillarenv, test }: Selection, master: CallContext): CallContext {
  return master
    .withOverrides({
      saltenv: saltenv ?? undefined,
      pillar: pillar ?? undefined,
      pillarenv: pillarenv ?? undefined,
      test: test ?? undefined,
    })
    .restricted({ isPillar: true });
}

export async function renderHigh(selection: Selection, master: CallContext): Promise<HighState> {
  const inputs = await contextFor(selection, master).renderInputs();
  const options = new Dict(inputs.options).set("saltenv", inputs.options.get("saltenv") ?? "base");
  return compileHigh({ ...inputs, options }, { kind: "sls", names: selection.mods });
}

export async function renderSteps(args: OrchestrateArguments, master: CallContext): Promise<LowState[]> {
  return compileLow(await renderHigh(args, master), args);
}

/** Binds each step to its function. Throws for any that is written wrongly, or asks for what we lack. */
export async function bindSteps(steps: readonly LowState[]): Promise<State[]> {
  const { states, errors } = await examine(steps);
  if (errors.length > 0) throw new DiagnosticError(errors);
  return states;
}

/** Lists every mistake that can be found without running a step. */
export async function mistakesIn(steps: readonly LowState[], revision: ProjectRevision): Promise<Diagnostic[]> {
  const { states, errors } = await examine(steps);
  for (const { low, main, extras } of states) {
    if (!isStepFunction(main.definition)) continue;
    try {
      const { tasks } = main.definition.work(main.args, { isDryRun: false, extras, environment: low.environment });
      for (const task of tasks) await task.check?.(revision);
    } catch (error) {
      const found = diagnosticsOf(error, low.position());
      errors.push(...found.map((mistake) => ({ ...mistake, cause: `"${low.id}": ${mistake.cause}` })));
    }
  }
  return [...errors, ...oversize(steps)];
}

function oversize(steps: readonly LowState[]): Diagnostic[] {
  const sizeOf = (argument: string, { data }: LowState): number => {
    const value = data.get(argument);
    return value instanceof Dict ? value.size : Array.isArray(value) ? value.length : 0;
  };
  const limits = [
    ["steps and parallel runners", sumBy(steps, (low) => sizeOf("runners", low) || 1), MOST_STEPS],
    ["entries of id_list", sumBy(steps, (low) => sizeOf("id_list", low)), MOST_AWAITED_IDS],
  ] as const;
  return limits
    .filter(([, count, most]) => count > most)
    .map(([what, count, most]) => ({
      code: "orchestration-too-large",
      cause: `An orchestration may have ${most} ${what}, and this has ${count}.`,
      fix: "Split the file, and run the parts with salt.runner and state.orchestrate.",
    }));
}

async function examine(steps: readonly LowState[]): Promise<{ states: State[]; errors: Diagnostic[] }> {
  const isOnMaster = ({ module, function: name }: LowState): boolean =>
    builtIn.states.has(`${module}.${name}`) && !STEPS.states.has(`${module}.${name}`);
  const { states, errors } = await validateStates(
    steps.filter((low) => !isOnMaster(low)),
    STEPS,
  );
  for (const low of steps) {
    const name = `${low.module}.${low.function}`;
    if (isOnMaster(low)) errors.push(needsMaster(low, name));
    else
      for (const argument of NEED_A_MACHINE.filter((one) => isTruthy(low.data.get(one) ?? null) || isFalse(low, one)))
        errors.push(needsMaster(low, argument, argument));
  }
  // On a host an unknown argument is only warned of. Here a mistyped `batch` would take every host down at once.
  for (const warning of states.flatMap(({ warnings }) => warnings))
    errors.push({ ...warning, cause: warning.cause.replace("itself ignores", "does not take") });
  return { states, errors };
}

/** Salt's `cloud` states are held back by `onlyif: False`. */
const isFalse = ({ data }: LowState, argument: string): boolean =>
  argument === "onlyif" && data.get(argument) === false;

function needsMaster(low: LowState, what: string, argument?: string): Diagnostic {
  return {
    code: NO_MASTER,
    at: low.position(argument) ?? low.position(),
    cause: `"${low.id}" uses ${what}, which Salt would carry out on the master's machine, and there is none.`,
    fix: "Put it in an SLS file, and apply that to a host with salt.state.",
    lacks: `${what} in an orchestration`,
  };
}
