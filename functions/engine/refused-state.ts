import { z } from "zod";
import { type Diagnostic, DiagnosticError } from "../errors/diagnostic.ts";
import type { LowState } from "../language/sls/inputs.ts";
import { Dict } from "../language/values/value.ts";
import { defineState, nothing } from "./define-state.ts";
import type { GlobalArguments } from "./global-arguments.ts";
import { refusal } from "./plan.ts";
import { tagOf } from "./tag.ts";
import type { State } from "./validate.ts";

/** A refused state runs nothing, and nothing may turn its failure into a success, so it is read without these. */
export const NOT_FOR_REFUSED = ["onlyif", "unless", "creates", "check_cmd", "retry", "parallel"];

/** Makes a state that keeps the place and the requisites of one that we cannot apply, and fails. */
export function refusedState(
  low: LowState,
  globals: GlobalArguments,
  refusals: readonly Diagnostic[],
  hasFunction: boolean,
): State {
  const name = `${low.module}.${low.function}`;
  const notFound = `State '${name}' was not found in SLS '${low.sls}'\nReason: '${name}' is not available.\n`;
  const comment = (hasFunction ? "" : notFound) + new DiagnosticError(refusals).message;
  const definition = defineState(name, {
    summary: "",
    args: z.object({}),
    probe: nothing,
    plan: () => refusal(comment),
  });
  const main = { definition, args: {} };
  return { low, tag: tagOf(low), main, onWatch: main, globals, extras: new Dict(), warnings: [], refusals };
}
