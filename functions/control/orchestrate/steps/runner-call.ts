/** What the tasks of all runners share. Such a task reports the runner's return as its change `return`. */

import { z } from "zod";
import type { FunctionCall } from "../../../engine/context.ts";
import { bindArguments } from "../../../engine/define-function.ts";
import type { Report } from "../../../engine/plan.ts";
import { Dict, type Value } from "../../../language/values/value.ts";
import type { Task } from "../task.ts";

export const returned = (value: Value, result = true): Report => ({
  result,
  comment: "",
  changes: Dict.of({ return: value }),
});

export type TaskMaker = (call: FunctionCall) => Task;

/** With `takesMore`, the keywords that `shape` does not name are given to `make` as well. */
export function taskMaker<Shape extends z.ZodRawShape>(
  shape: Shape,
  make: (args: z.output<z.ZodObject<Shape>>, more: Dict) => Task,
  { takesMore = false } = {},
): TaskMaker {
  const spec = { args: z.object(shape), takesExtra: takesMore ? ({ kwargs: true } as const) : undefined };
  return ({ function: name, args, kwargs }) => {
    const { bound, extras } = bindArguments(name, spec, args, kwargs);
    return make(bound, extras.kwargs);
  };
}
