import { compileGlob } from "../../language/match/glob.ts";
import { traverse } from "../../language/match/traverse.ts";
import type { RenderInputs } from "../../language/sls/inputs.ts";
import { merge } from "../../language/sls/merge.ts";
import { configValue, flagOption, mappingAt } from "../../language/sls/options.ts";
import { optsOf } from "../../language/sls/templates/variables.ts";
import { LazyDict, whenLoaded } from "../../language/values/lazy-dict.ts";
import {
  anyValue,
  type CallContext,
  defineFunction,
  DiagnosticError,
  Dict,
  READS,
  READS_PILLAR,
  str,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import { lookup } from "../grains/functions.ts";

const omit = (what: string): z.ZodType<boolean> => truthy.default(false).describe(`Do not look in ${what}.`);

const omissions = {
  omit_opts: omit("the settings"),
  omit_grains: omit("grains"),
  omit_pillar: omit("pillar"),
  omit_master: omit("pillar's master key"),
};

/** Salt's `config` module has these defaults of its own. */
const LAST_RESORT = Dict.of({ "hosts.file": "/etc/hosts", "aliases.file": "/etc/aliases" });

/** Lists the mappings that a key is looked up in, the one with the highest precedence first. */
function layersOf(inputs: RenderInputs, omitted: Partial<Record<keyof typeof omissions, boolean>> = {}): Dict[] {
  return [
    !omitted.omit_opts && optsOf(inputs),
    !omitted.omit_grains && inputs.grains,
    !omitted.omit_pillar && inputs.pillar,
    !omitted.omit_master && mappingAt(inputs.pillar, "master"),
    LAST_RESORT,
  ].filter((layer) => layer !== false);
}

/** Merges the layers, but only under `top`, the top-level key that is being asked for. */
function mergedAt(top: Value, inputs: RenderInputs, strategy: Value): Dict {
  const options = {
    strategy: strategy === "overwrite" ? strategy : "recurse",
    mergeLists: flagOption(inputs.options, "pillar_merge_lists"),
  };
  return layersOf(inputs)
    .map((layer) => only(top, layer))
    .reduceRight((merged, layer) => merge(merged, layer, options));
}

/**
 * Cuts a layer down to one key, without reading a `LazyDict` whole. In other layers YAML may have made the key a
 * number, so keys are compared as text.
 */
function only(top: Value, layer: Dict): Dict {
  if (layer instanceof LazyDict) return layer.has(top) ? new Dict([[top, layer.get(top)!]]) : new Dict();
  return new Dict([...layer].filter(([key]) => str(key) === str(top)));
}

/** Follows an `sdb://` address. Only a setting may hold one, since a host or a request may have given a grain or pillar. */
async function followSdb(key: Value, found: Value, isSetting: boolean, context: CallContext): Promise<Value> {
  if (typeof found !== "string" || !found.startsWith("sdb://")) return found;
  if (isSetting && context.isPillar) return (await import("../sdb/functions.ts")).readAddress(found, context);
  const cause = `"${str(key)}" is an sdb:// address, which config.get follows only from a setting, and only in pillar.`;
  throw new DiagnosticError({ code: "unsupported", cause, fix: "Read it in a pillar file, with sdb.get." });
}

/** Joins what several layers hold, as `config.merge` does: mappings by their top-level keys, and lists end to end. */
function joined(first: Value, next: Value): Value {
  if (first instanceof Dict && next instanceof Dict) return new Dict([...next, ...first]);
  return Array.isArray(first) && Array.isArray(next) ? [...first, ...next] : (first ?? next);
}

export const configFunctions = [
  defineFunction("config.merge", {
    ...READS_PILLAR,
    summary: "A key's mappings or lists from the settings and pillar, joined.",
    args: z.object({
      value: text.describe("The key."),
      default: lookup.shape.default,
      omit_opts: omissions.omit_opts,
      omit_master: omissions.omit_master,
      omit_pillar: omissions.omit_pillar,
    }),
    async run({ value: key, default: fallback, omit_pillar: omitsPillar, ...omitted }, context) {
      const inputs = await context.renderInputs();
      const layers = layersOf(inputs, { ...omitted, omit_grains: true, omit_pillar: true }).toSpliced(
        -1,
        0,
        omitsPillar ? new Dict() : inputs.pillar,
      );
      return (await whenLoaded(() => layers.map((layer) => layer.get(key) ?? null))).reduce(joined) ?? fallback;
    },
  }),
  defineFunction("config.backup_mode", {
    ...READS,
    summary: "The given backup mode, or else the setting backup_mode.",
    args: z.object({ backup: text.default("") }),
    async run({ backup }, context) {
      const { options, grains, pillar } = await context.renderInputs();
      return backup || (configValue("backup_mode", options, grains, pillar) ?? "");
    },
  }),
  defineFunction("config.manage_mode", {
    ...READS,
    summary: "A file mode as four digits.",
    args: z.object({ mode: text.nullable() }),
    run: ({ mode }) =>
      mode &&
      mode
        .replace(/^["']+|["']+$/g, "")
        .replace(/^0o|^0+/, "")
        .padStart(4, "0"),
  }),
  defineFunction("config.valid_fileproto", {
    ...READS,
    summary: "Whether a URL has a scheme that Salt takes for a source.",
    args: z.object({ uri: text }),
    run: ({ uri }) => /^(salt|file|https?|ftp|s3|swift):/i.test(uri),
  }),
  defineFunction("config.get", {
    ...READS_PILLAR,
    summary: "A nested value from the settings, or else grains, or else pillar.",
    args: z.object({
      key: anyValue,
      ...lookup.shape,
      merge: anyValue.default(null).describe("recurse or overwrite, to merge what they all hold."),
      omit_opts: omissions.omit_opts,
      omit_pillar: omissions.omit_pillar,
      omit_master: omissions.omit_master,
      omit_grains: omissions.omit_grains,
    }),
    async run({ key, default: fallback, delimiter, merge: strategy, ...omitted }, context) {
      const inputs = await context.renderInputs();
      const [top = null] = typeof key === "string" ? key.split(delimiter) : [key].flat();
      const found = await whenLoaded(() => {
        const layers = strategy === null ? layersOf(inputs, omitted) : [mergedAt(top, inputs, strategy)];
        const holder = layers.find((layer) => traverse(layer, key, delimiter) !== undefined);
        return holder && traverse(holder, key, delimiter);
      });
      if (found === undefined) return fallback;
      return followSdb(key, found, traverse(inputs.options, key, delimiter) === found, context);
    },
  }),
  defineFunction("config.option", {
    ...READS_PILLAR,
    summary: "As config.get, for a key that is not nested.",
    args: z.object({
      value: text.describe("The key."),
      default: anyValue.default(null).describe("What to give for a key that is not there."),
      ...omissions,
      omit_all: omit("any of them"),
      wildcard: truthy.default(false).describe("Take the key for a glob, and give a mapping of all that match."),
    }),
    async run({ value: key, default: fallback, omit_all: omitsAll, wildcard, ...omitted }, context) {
      const layers = omitsAll ? [] : layersOf(await context.renderInputs(), omitted);
      if (!wildcard) {
        const holder = await whenLoaded(() => layers.find((layer) => layer.has(key)));
        return holder ? (holder.get(key) ?? null) : (fallback ?? "");
      }
      const matches = compileGlob(key);
      const all = await whenLoaded(() => layers.toReversed().flatMap((layer) => [...layer]));
      const found = new Dict(all.filter(([name]) => matches(str(name))));
      return found.size > 0 ? found : (fallback ?? found);
    },
  }),
];
