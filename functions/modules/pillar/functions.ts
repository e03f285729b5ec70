import { z } from "zod";
import { anyValue, dict, text, truthy } from "../../engine/arguments.ts";
import type { CallContext, Overrides } from "../../engine/context.ts";
import { bindArguments, defineFunction } from "../../engine/define-function.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { traverse } from "../../match/traverse.ts";
import { update } from "../../sls/merge.ts";
import { equals, isTruthy } from "../../values/compare.ts";
import { deepCopy } from "../../values/copy.ts";
import { str } from "../../values/repr.ts";
import { Dict, type Value } from "../../values/value.ts";
import { lookUp } from "../grains/functions.ts";

const environmentName = text.nullish().transform((name) => name ?? undefined);

export const overrides = z.object({
  pillar: dict
    .nullish()
    .transform((given) => given ?? undefined)
    .describe("Values to merge over pillar, for this call."),
  pillarenv: environmentName.describe("The one pillar environment to use."),
  saltenv: environmentName.describe("The one state environment to use."),
});

function pillarWith(context: CallContext, given: Overrides): Promise<Dict> {
  return (Object.values(given).some(Boolean) ? context.withOverrides(given) : context).pillar();
}

function mergedOver(fallback: Value, found: Value, mergeLists: boolean): Value {
  if (fallback instanceof Dict && found instanceof Dict) return update(deepCopy(fallback), found, { mergeLists });
  if (!Array.isArray(fallback) || !Array.isArray(found)) return found;
  return [...deepCopy(fallback), ...found.filter((item) => !fallback.some((other) => equals(item, other)))];
}

export const pillarFunctions = [
  defineFunction("pillar.items", {
    summary: "All of the host's pillar, or the named keys of it.",
    args: z.object({}),
    takesExtra: { args: true, kwargs: true },
    async run(_args, context, { args: keys, kwargs }) {
      const pillar = await pillarWith(context, bindArguments("pillar.items", { args: overrides }, [], kwargs).bound);
      if (keys.length === 0) return pillar;
      return new Dict(keys.map((key) => [key, lookUp(pillar, key, { default: "", delimiter: ":" })]));
    },
  }),
  defineFunction("pillar.get", {
    summary: "One value of pillar, which may be nested, as in apache:port.",
    args: z.object({
      key: anyValue,
      default: anyValue.optional().describe("What to give for a key that is not there."),
      merge: truthy.default(false).describe("Merge the value over the default."),
      merge_nested_lists: anyValue.default(null).describe("When merging, join lists instead of replacing them."),
      delimiter: text.default(":").describe("What separates the parts of a nested key."),
      pillarenv: overrides.shape.pillarenv,
      saltenv: overrides.shape.saltenv,
    }),
    async run({ key, default: fallback, merge, merge_nested_lists: mergeLists, delimiter, ...given }, context) {
      const option = (name: string): Value => context.session.revision.options.get(name) ?? false;
      const found = traverse(await pillarWith(context, given), key, delimiter);
      if (found !== undefined) {
        return merge
          ? mergedOver(fallback ?? null, found, isTruthy(mergeLists ?? option("pillar_merge_lists")))
          : found;
      }
      if (fallback !== undefined) return merge ? deepCopy(fallback) : fallback;
      if (!isTruthy(option("pillar_raise_on_missing"))) return "";
      throw new DiagnosticError({ code: "missing-pillar-key", cause: `Pillar key not found: ${str(key)}` });
    },
  }),
];
