import { z } from "zod";
import { anyValue, dict, oneOrMany, text, truthy } from "../../engine/arguments.ts";

const mods = oneOrMany(text)
  .transform((lists) => lists.flatMap((list) => list.split(",").map((name) => name.trim())).filter(Boolean))
  .refine((names) => names.length > 0, "must name an SLS file");

/** The arguments of `state.orchestrate`. Those that Salt has are in Salt's order. */
export const orchestrateArguments = z.object({
  mods,
  saltenv: text.nullish(),
  test: z.union([z.null(), truthy]).default(null),
  exclude: anyValue.default(null),
  pillar: dict.nullish(),
  pillarenv: text.nullish(),
  queue: truthy.optional(),
  concurrent: truthy.default(false),
});

export type OrchestrateArguments = z.output<typeof orchestrateArguments>;
