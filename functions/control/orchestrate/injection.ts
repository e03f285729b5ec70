/**
 * Carries the reactor's guard into the file that a reaction starts. The event's values arrive there as pillar, and the
 * template's text is read as YAML, so they could write steps. The file is rendered again from the inert event.
 */

import type { FunctionCall } from "../../engine/context.ts";
import type { State } from "../../engine/validate.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { equals } from "../../language/values/compare.ts";
import { dictFromPlain } from "../../language/values/plain.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { sameShape, withoutData } from "../reactor/inert.ts";
import { bindSteps } from "./compile.ts";
import { isStepFunction } from "./task.ts";

/** Gives the steps of the inert render, or throws if they do not agree with the real ones. */
export async function requireSameSteps(
  steps: readonly LowState[],
  renderInert: () => Promise<LowState[]>,
): Promise<LowState[]> {
  try {
    const inertSteps = await renderInert();
    const [real, inert] = [await bindSteps(steps), await bindSteps(inertSteps)];
    if (equals(real.map(aimOf), inert.map(aimOf)) && sameShape(real.map(shapeOf), inert.map(shapeOf)))
      return inertSteps;
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
  }
  throw new DiagnosticError({
    code: "event-injection",
    cause: "Punctuation in the event changes which steps this file gives, their targets or their arguments' shape.",
    fix: "Write each value as {{ value | json }}, and take only plain names for a target, a file or a VM.",
  });
}

function shapeOf({ low, main, extras, globals }: State): Value {
  return [low.id, dictFromPlain(main.args), extras, dictFromPlain(globals)];
}

/** Gives what says where a step acts, and what it does there. That must be the very same in both renders. */
function aimOf({ low, main: { definition, args }, extras }: State): Value {
  if (!isStepFunction(definition)) return [definition.name, low.module === "event" ? low.name : null];
  const { arg, kwarg, runners, ...others } = args as { arg?: Value; kwarg?: Dict; runners?: FunctionCall[] };
  const aim = [definition.name, withoutData(dictFromPlain(others)), withoutData(extras)];
  if (definition.name === "salt.function") return aim;
  const calls = (runners ?? []).map((call) => [call.function, withoutData(call.kwargs)]);
  return [...aim, arg ?? null, withoutData(kwarg ?? new Dict()), calls];
}
