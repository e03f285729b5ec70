import type { ExecutionFunction } from "../../engine/define-function.ts";
import type { StateFunction } from "../../engine/define-state.ts";

/** The built-in modules of one subject. */
export interface Section {
  states: StateFunction[];
  functions: ExecutionFunction[];
}
