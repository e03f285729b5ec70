/** What a tree's own modules import as "seaspray". The built-in modules are written with the same parts. */
export { z } from "zod";
export { anyValue, dict, flag, integer, listOf, numeric, octalMode, oneOrMany, text } from "../engine/arguments.ts";
export type { CallContext } from "../engine/context.ts";
export { defineFunction, WithRetcode } from "../engine/define-function.ts";
export { defineState, type Prober } from "../engine/define-state.ts";
export { defineFact, linesOf } from "../engine/facts.ts";
export { type Action, changing, type Plan, reasonOf, refusal, type Report, unchanged } from "../engine/plan.ts";
export { DiagnosticError } from "../errors/diagnostic.ts";
export { type Command, sh } from "../ssh/command.ts";
export { dictFromPlain, fromPlain } from "../values/plain.ts";
export { Dict, type Value } from "../values/value.ts";
export { pathFact } from "./file/facts.ts";
