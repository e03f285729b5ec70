/** Checks the execution functions that states and the mine name, which a run looks up only when it calls them. */
import { attempt } from "es-toolkit";
import type { FunctionCall } from "../../engine/context.ts";
import type { State } from "../../engine/validate.ts";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { whyMissing } from "../../errors/missing-function.ts";
import type { RenderInputs } from "../../language/sls/inputs.ts";
import { diagnosticsOf, Problems } from "../../language/sls/problems.ts";
import { str } from "../../language/values/repr.ts";
import type { Value } from "../../language/values/value.ts";
import { isMet } from "../../modules/loop/condition.ts";
import { callOf, mineFunctionsIn } from "../../modules/mine/functions.ts";
import { callsOfModuleState } from "../../modules/module/states.ts";

/** The arguments that name a function, for the states that have any. */
const NAMING: Record<string, string[] | undefined> = {
  "loop.until": ["name"],
  "loop.until_no_eval": ["name"],
  "schedule.present": ["function"],
};

export async function checkCalls({ low, main, extras }: State, inputs: RenderInputs): Promise<Diagnostic[]> {
  const subject = `"${low.id}"`;
  const found: Diagnostic[] = [];
  const add = (argument: string, mistakes: Diagnostic[]): void =>
    void found.push(...mistakes.map((mistake) => ({ ...mistake, at: low.position(argument) ?? low.position() })));

  for (const argument of NAMING[main.definition.name] ?? [])
    add(argument, missing(subject, str(main.args[argument] as Value), inputs));
  for (const call of low.module === "module" ? callsOfModuleState(str(low.name), extras) : []) {
    add(call.key, missing(subject, call.function, inputs));
    if (call.function === "mine.send") add(call.key, await checkSending(subject, call, inputs));
  }
  if (main.definition.name === "loop.until") {
    const problems = new Problems();
    await problems.attempt(() => isMet(main.args.condition as string));
    const cause = (mistake: Diagnostic): string => `The condition of ${subject} is not Jinja: ${mistake.cause}`;
    add(
      "condition",
      problems.found.map((mistake) => ({ ...mistake, cause: cause(mistake) })),
    );
  }
  return found;
}

/** Finds the mine functions that would fail. A run only logs them, and the other hosts then get nothing from this one. */
export async function checkMine(inputs: RenderInputs): Promise<Diagnostic[]> {
  const found: Diagnostic[] = [];
  for (const [name, written] of mineFunctionsIn(inputs.options, inputs.pillar))
    found.push(...(await checkMineEntry(`The mine function "${str(name)}"`, str(name), written, inputs)));
  return found;
}

async function checkSending(
  subject: string,
  { args, kwargs }: FunctionCall,
  inputs: RenderInputs,
): Promise<Diagnostic[]> {
  const name = args[0] ?? kwargs.get("name");
  return name === undefined ? [] : checkMineEntry(subject, str(name), kwargs, inputs);
}

async function checkMineEntry(
  subject: string,
  name: string,
  written: Value,
  inputs: RenderInputs,
): Promise<Diagnostic[]> {
  const problems = new Problems();
  const call = await problems.attempt(async () => callOf(name, written));
  if (call) return missing(subject, call.function, inputs);
  return problems.found.map((mistake) => ({ ...mistake, cause: `${subject}: ${mistake.cause}` }));
}

function missing(subject: string, name: string, { salt }: RenderInputs): Diagnostic[] {
  // It is an error to ask after a function that the tree's Python may define.
  const [error, isThere] = attempt(() => salt.has(name));
  if (error) return [...diagnosticsOf(error)];
  if (isThere) return [];
  const cause = `${subject} calls ${name}, which is not a function that Seaspray has.`;
  return [{ code: "unknown-function", cause, ...whyMissing("functions", name, salt.names()) }];
}
