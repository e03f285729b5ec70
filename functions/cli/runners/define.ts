import type { z } from "zod";
import { bindArguments, type Extras } from "../../engine/define-function.ts";
import type { Services } from "../../fleet/fleet.ts";
import type { Value } from "../../values/value.ts";

export interface RunnerResult {
  value: Value;
  /** The function whose returns `value` holds by host, so that they are shown as its own command showed them. */
  returnsOf?: string;
}

export interface Runner {
  name: string;
  summary: string;
  call(given: Extras, services: Services): Promise<RunnerResult>;
}

interface RunnerSpec<Shape extends z.ZodRawShape> {
  summary: string;
  args: z.ZodObject<Shape>;
  run(args: z.output<z.ZodObject<Shape>>, services: Services): Promise<RunnerResult>;
}

export function defineRunner<Shape extends z.ZodRawShape>(name: string, spec: RunnerSpec<Shape>): Runner {
  return {
    name,
    summary: spec.summary,
    call: ({ args, kwargs }, services) => spec.run(bindArguments(name, spec, args, kwargs).bound, services),
  };
}
