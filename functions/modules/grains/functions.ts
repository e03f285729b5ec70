import { traverse } from "../../language/match/traverse.ts";
import { compare } from "../../language/values/compare.ts";
import { LazyDict, whenLoaded } from "../../language/values/lazy-dict.ts";
import {
  anyValue,
  bindArguments,
  type CallContext,
  defineFunction,
  DiagnosticError,
  Dict,
  dict,
  READS,
  READS_FOR_MINE,
  str,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import { isOfPython } from "../python/interpreter.ts";
import { filterBy, filterOptions } from "./filter-by.ts";

export const lookup = z.object({
  default: anyValue.default("").describe("What to give for a key that is not there."),
  delimiter: text.default(":").describe("What separates the parts of a nested key."),
});

/** Looks up a nested key, or gives the default. It avoids `??`, because a key that is set to None is there. */
export function lookUp(data: Value, key: Value, options: z.output<typeof lookup>): Value {
  const found = traverse(data, key, options.delimiter);
  return found === undefined ? options.default : found;
}

/** Calls `read` with the host's grains. A slow grain is fetched only when it is read, so `read` may run again. */
export async function readGrains<Result>(
  context: Pick<CallContext, "grains">,
  read: (grains: Dict) => Result,
): Promise<Result> {
  const grains = await context.grains();
  return whenLoaded(() => read(grains));
}

/**
 * Gives all the grains. Somebody who only lists them gets those that we have, with a warning if a file of `_grains`
 * has failed. For a template or a state that is an error, since it may act on what is missing.
 */
async function allGrains(context: CallContext): Promise<Dict> {
  const grains = await context.grains();
  if (context.from || !(grains instanceof LazyDict)) return grains;
  try {
    await whenLoaded(() => grains.requireWhole());
    return grains;
  } catch (error) {
    if (!(error instanceof DiagnosticError && isOfPython(error.diagnostics[0]!.code))) throw error;
    context.session.log("warning", `Some grains are left out. ${error.diagnostics[0]!.cause}`);
    return new Dict(grains.keysAtHand().map((key) => [key, grains.peek(key)!]));
  }
}

export const grainsFunctions = [
  defineFunction("grains.filter_by", {
    ...READS,
    summary: "The entry of a table that a grain selects, as map.jinja files use it.",
    args: z.object({
      lookup_dict: dict,
      grain: text.default("os_family").describe("The grain to select by."),
      ...filterOptions.shape,
    }),
    run: async ({ lookup_dict: table, grain, ...options }, context) =>
      filterBy(table, await readGrains(context, (grains) => traverse(grains, grain)), options),
  }),
  defineFunction("grains.has_value", {
    ...READS,
    summary: "Whether a grain is set.",
    args: z.object({ key: anyValue }),
    run: ({ key }, context) => readGrains(context, (grains) => traverse(grains, key) !== undefined),
  }),
  defineFunction("grains.equals", {
    ...READS,
    summary: "Whether a grain, as text, is the given value.",
    args: z.object({ key: anyValue, value: anyValue }),
    run: ({ key, value }, context) =>
      readGrains(context, (grains) => str(lookUp(grains, key, lookup.parse({}))) === str(value)),
  }),
  defineFunction("grains.items", {
    ...READS_FOR_MINE,
    summary: "All of the host's grains.",
    args: z.object({}),
    run: (_args, context) => allGrains(context),
  }),
  defineFunction("grains.ls", {
    ...READS,
    summary: "The names of the host's grains.",
    args: z.object({}),
    run: (_args, context) =>
      readGrains({ grains: () => allGrains(context) }, (grains) => grains.keys().toSorted((a, b) => compare(a, b))),
  }),
  defineFunction("grains.get", {
    ...READS_FOR_MINE,
    summary: "One grain, which may be nested, as in site:region.",
    args: z.object({ key: anyValue, ...lookup.shape, ordered: truthy.optional().describe("Order is always kept.") }),
    run: ({ key, ...options }, context) => readGrains(context, (grains) => lookUp(grains, key, options)),
  }),
  defineFunction("grains.item", {
    ...READS_FOR_MINE,
    summary: "The named grains, as a mapping.",
    args: z.object({}),
    takesExtra: { args: true, kwargs: true },
    run(_args, context, { args: keys, kwargs }) {
      const { bound } = bindArguments("grains.item", { args: lookup }, [], kwargs);
      return readGrains(context, (grains) => new Dict(keys.map((key) => [key, lookUp(grains, key, bound)])));
    },
  }),
];
