import { isMap } from "yaml";
import { traverse } from "../../language/match/traverse.ts";
import { dumpYaml } from "../../language/sls/yaml/dump.ts";
import { PyError } from "../../language/values/error.ts";
import { dumpJson, loadJson } from "../../language/values/json.ts";
import {
  anyValue,
  defineState,
  Dict,
  dict,
  equals,
  fail,
  flag,
  integer,
  named,
  octalMode,
  oneOrMany,
  type Plan,
  type Prober,
  refusedAtApply,
  text,
  truthy,
  type Value,
  z,
} from "../api.ts";
import { readFile } from "../shared/file/content-facts.ts";
import { held } from "../shared/file/content.ts";
import { encode } from "../shared/file/edit.ts";
import { digestFact, expandHome } from "../shared/file/facts.ts";
import { decodeFile } from "../shared/file/lines.ts";
import { contentArguments } from "./managed-content.ts";
import { compare, fileArguments, probeFile } from "./managed-file.ts";
import { type ManagedFile, obstacleTo, planFile } from "./managed-plan.ts";
import { mergedJson } from "./merge-json.ts";
import { mergedYaml } from "./merge-yaml.ts";
import { missingAccounts } from "./permissions.ts";
import { YamlNodes } from "./yaml-nodes.ts";

const format = z
  .string()
  .toLowerCase()
  .pipe(z.enum(["yaml", "json"], "must be yaml or json, since others are not supported"))
  .optional();
const layout = z
  .strictObject({
    indent: integer,
    width: integer,
    sort_keys: flag,
    default_flow_style: flag,
    allow_unicode: flag,
    ensure_ascii: flag,
  })
  .partial();

const args = z.object({
  name: text.describe("The file to manage."),
  dataset: anyValue.default(null).describe("The data."),
  dataset_pillar: text.optional().describe("The pillar key that holds the data."),
  serializer: format.describe("yaml, the default, or json."),
  formatter: format.describe("An older name for serializer."),
  serializer_opts: oneOrMany(dict)
    .transform((parts): unknown => Object.fromEntries(parts.flatMap((part) => [...part])))
    .pipe(layout)
    .default({})
    .describe("Any of indent, width, sort_keys, default_flow_style, allow_unicode and ensure_ascii."),
  merge_if_exists: truthy
    .default(false)
    .describe("Merge the data into what the file holds. The rest of its text stays."),
  encoding: contentArguments.shape.encoding.describe("With utf-8, non-ASCII text is written as it is."),
  encoding_errors: contentArguments.shape.encoding_errors,
  mode: octalMode.optional().describe("Permissions, such as 0644. Left alone when omitted."),
  ...fileArguments.shape,
});
type Arguments = z.output<typeof args>;

export const serialize = defineState("file.serialize", {
  plansAhead: true,
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps data in a file, as YAML or JSON.",
  args,
  unsupported: ["deserializer_opts"],
  probe,
  plan: (given, found) => named(found.path, refusedAtApply(missingAccounts(found.owner), plan(given, found))),
});

function plan(given: Arguments, found: ManagedFile): Plan {
  const usual = planFile(given, found);
  const comment = `Dataset will be serialized and stored into ${found.path}`;
  return usual.actions.length === 0
    ? usual
    : { ...usual, preview: async (host) => ({ ...(await usual.preview(host)), comment }) };
}

async function probe(given: Arguments, host: Prober): Promise<ManagedFile> {
  const path = await expandHome(given.name, host);
  const [found, existing] = await Promise.all([
    probeFile(path, given, host),
    given.merge_if_exists ? readFile(path, host) : undefined,
    host.read(digestFact(path)),
  ]);
  if (obstacleTo(given, found)) return found;
  if (given.dataset !== null && given.dataset_pillar) fail("Only one of 'dataset' and 'dataset_pillar' is permitted");
  const { context } = await host.turn();
  const written = given.dataset_pillar ? traverse(await context.pillar(), given.dataset_pillar, ":") : given.dataset;
  const data =
    written ??
    fail(
      given.dataset_pillar
        ? `Pillar ${given.dataset_pillar} does not exist`
        : "Neither 'dataset' nor 'dataset_pillar' was defined",
    );
  const isJson = (given.serializer ?? given.formatter) === "json";
  try {
    const { mark, text: old } = decodeFile(path, existing);
    const merged = old.trim() === "" ? undefined : (isJson ? intoJson : intoYaml)(given, old, data);
    const before = given.merge_if_exists && (given.follow_symlinks || !found.at.link) ? (existing ?? null) : undefined;
    return await compare(
      { ...found, before },
      held(encode(mark + (merged ?? `${dumped(given, data, isJson)}\n`))),
      given,
      host,
    );
  } catch (error) {
    if (!(error instanceof PyError)) throw error;
    return fail(`Failed to serialize into ${path}: ${error.message}`);
  }
}

const NOT_A_MAPPING = "the file holds a mapping, and the data to merge into it is not one";

/** Merges data into a JSON text. Returns undefined if the file is to be written afresh, as one that holds a list is. */
function intoJson(given: Arguments, text: string, data: Value): string | undefined {
  const old = loadJson(text);
  if (equals(old, data) && !(data instanceof Dict)) return text;
  if (old instanceof Dict && !(data instanceof Dict)) throw new PyError(NOT_A_MAPPING);
  if (!(data instanceof Dict) || old === null) return undefined;
  if (!(old instanceof Dict)) throw new PyError("the file does not hold a mapping to merge the data into");
  if (old.size === 0) return data.size === 0 ? text : undefined;
  const { sort_keys: sortKeys = true, ensure_ascii: ensureAscii = false } = given.serializer_opts;
  return mergedJson(text, data, (value, indent) => dumpJson(value, { indent, sortKeys, ensureAscii }));
}

function intoYaml(given: Arguments, text: string, data: Value): string | undefined {
  const inBrackets = { ...given, serializer_opts: { ...given.serializer_opts, default_flow_style: true, width: -1 } };
  if (data instanceof Dict)
    return mergedYaml(text, data, (value, isFlow) => dumped(isFlow ? inBrackets : given, value, false));
  const nodes = new YamlNodes(text);
  if (isMap(nodes.root)) throw new PyError(NOT_A_MAPPING);
  return nodes.holds(nodes.root, data, false) ? text : undefined;
}

function dumped({ serializer_opts: options, encoding }: Arguments, data: Value, isJson: boolean): string {
  const {
    indent,
    width,
    sort_keys: sortKeys = true,
    default_flow_style: flowStyle = false,
    allow_unicode: allowUnicode = Boolean(encoding),
  } = options;
  if (isJson)
    return dumpJson(data, {
      indent: indent ?? 2,
      sortKeys,
      separators: [",", ": "],
      ensureAscii: options.ensure_ascii ?? false,
    });
  return dumpYaml(data, { indent, width, sortKeys, flowStyle, allowUnicode }).replace(/\n(?:\.\.\.\n)?$/, "");
}
