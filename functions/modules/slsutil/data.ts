import { readJson } from "../../language/sls/json.ts";
import { merge, mergeInto, update } from "../../language/sls/merge.ts";
import { blameCaller, readAsData } from "../../language/sls/request/keep-data.ts";
import { type DumpOptions, dumpYaml } from "../../language/sls/yaml/dump.ts";
import { loadYaml } from "../../language/sls/yaml/load.ts";
import { dumpJson } from "../../language/values/json.ts";
import {
  anyValue,
  bindArguments,
  defineFunction,
  Dict,
  dict,
  integer,
  isTruthy,
  listOf,
  READS_PILLAR,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import { requestValuesOf } from "../loader/request-values.ts";

export const mergeListsFlag = truthy.default(false).describe("Join lists instead of replacing them.");

const mergeOptions = {
  strategy: text.default("smart").describe("smart, recurse, overwrite, list or none."),
  renderer: z
    .string()
    .refine((name) => !/yamlex/.test(name), "is not supported")
    .optional()
    .describe("Accepted, except for yamlex."),
  merge_lists: mergeListsFlag,
};

const serializer = z.enum(["yaml", "json"], "must be yaml or json, since other serializers are not supported");

const yamlOptions = z.object({
  default_flow_style: z.union([z.null(), truthy]).default(null),
  allow_unicode: truthy.default(false),
  sort_keys: truthy.default(true),
  indent: integer.nullish(),
  width: integer.nullish(),
});

const jsonOptions = z.object({
  indent: z.union([integer, z.string()]).nullish(),
  sort_keys: truthy.default(false),
  ensure_ascii: truthy.default(false),
  separators: listOf(z.string())
    .pipe(z.tuple([z.string(), z.string()]))
    .nullish(),
});

export function dumpOptionsOf(kwargs: Dict): DumpOptions {
  const { bound } = bindArguments("The yaml serializer", { args: yamlOptions }, [], kwargs);
  return {
    flowStyle: bound.default_flow_style,
    allowUnicode: bound.allow_unicode,
    sortKeys: bound.sort_keys,
    indent: bound.indent ?? undefined,
    width: bound.width ?? undefined,
  };
}

function toYaml(value: Value, kwargs: Dict): string {
  return dumpYaml(value, dumpOptionsOf(kwargs)).replace(/\n(?:\.\.\.\n)?$/, "");
}

function toJson(value: Value, kwargs: Dict): string {
  const { bound } = bindArguments("The json serializer", { args: jsonOptions }, [], kwargs);
  return dumpJson(value, {
    indent: bound.indent ?? undefined,
    sortKeys: bound.sort_keys,
    ensureAscii: bound.ensure_ascii,
    separators: bound.separators ?? undefined,
  });
}

export const slsutilDataFunctions = [
  defineFunction("slsutil.merge", {
    ...READS_PILLAR,
    summary: "A new mapping: the second merged over the first.",
    args: z.object({ obj_a: dict, obj_b: dict, ...mergeOptions }),
    run: ({ obj_a: base, obj_b: changes, strategy, merge_lists: mergeLists }) =>
      merge(base, changes, { strategy, mergeLists }),
  }),
  defineFunction("slsutil.merge_all", {
    ...READS_PILLAR,
    summary: "A new mapping: each of a list merged over those before it.",
    args: z.object({ lst: listOf(dict), ...mergeOptions }),
    run: ({ lst: layers, strategy, merge_lists: mergeLists }) =>
      layers.reduce((merged, layer) => merge(merged, layer, { strategy, mergeLists }), new Dict()),
  }),
  defineFunction("slsutil.update", {
    ...READS_PILLAR,
    summary: "Merges the second mapping into the first, and gives that.",
    args: z.object({
      dest: dict,
      upd: dict,
      recursive_update: truthy.default(true).describe("Merge nested mappings too."),
      merge_lists: mergeListsFlag,
    }),
    run: ({ dest, upd: changes, recursive_update: recurses, merge_lists: mergeLists }) =>
      recurses ? update(dest, changes, { mergeLists }) : mergeInto(dest, changes, { strategy: "overwrite" }),
  }),
  defineFunction("slsutil.serialize", {
    ...READS_PILLAR,
    summary: "Data as YAML or JSON text.",
    args: z.object({ serializer, obj: anyValue }),
    takesExtra: { kwargs: true },
    run: (args, _context, { kwargs }) => (args.serializer === "yaml" ? toYaml : toJson)(args.obj, kwargs),
  }),
  defineFunction("slsutil.deserialize", {
    ...READS_PILLAR,
    summary: "The data in YAML or JSON text.",
    args: z.object({ serializer, stream_or_string: text }),
    run({ serializer: format, stream_or_string: written }, { session }) {
      const source = { file: "the text given to slsutil.deserialize" };
      const read = (): Value => (format === "yaml" ? loadYaml(written).value : readJson(written, source));
      try {
        return readAsData(requestValuesOf(session), { text: written, format, source }, read);
      } catch (error) {
        return blameCaller(error, source.file);
      }
    },
  }),
  defineFunction("slsutil.boolstr", {
    ...READS_PILLAR,
    summary: "One of two words, for a value that is true or false.",
    args: z.object({ value: anyValue, true: anyValue.default("true"), false: anyValue.default("false") }),
    run: (args) => (isTruthy(args.value) ? args.true : args.false),
  }),
];
