import { type CallSite, type Definition } from "../../../jinja/callable.ts";
import { Markup } from "../../../jinja/markup.ts";
import { defined } from "../../../jinja/undefined.ts";
import { replaceEach, spendOnText } from "../../../values/budget.ts";
import { isTruthy } from "../../../values/compare.ts";
import { PyError } from "../../../values/error.ts";
import { dumpJson, type JsonOptions } from "../../../values/json.ts";
import { toIndex } from "../../../values/numbers.ts";
import { str, typeName } from "../../../values/repr.ts";
import { toDict, unpack } from "../../../values/sequence.ts";
import { Dict, PyObject, type Value } from "../../../values/value.ts";
import { readJson } from "../../json.ts";
import { readAsData } from "../../request/keep-data.ts";
import { dumpYaml, scalarText } from "../../yaml/dump.ts";
import { loadYaml, type YamlSource } from "../../yaml/load.ts";
import { escapeText } from "../../yaml/quoting.ts";

/** Reading a character of YAML is about as much work as this many characters of other text. */
const YAML_COST = 16;

export const SERIALIZER_FILTERS: Record<string, Definition> = {
  // As in Salt, `yaml` and `json` give safe text, so text joined to them with `+` is escaped for HTML.
  yaml: [["value", ["flow_style", true]], (value, flowStyle) => new Markup(toYaml(value, flowStyle))],
  dict_to_sls_yaml_params: [
    ["value", ["flow_style", false]],
    (value, flowStyle) =>
      toYaml(
        Array.from(toDict(value), (entry) => new Dict([entry])),
        flowStyle,
      ),
  ],
  json: [
    ["value", ["sort_keys", true], ["indent", null]],
    (value, sortKeys, indent) =>
      new Markup(
        dumpJson(defined(value), { sortKeys: isTruthy(sortKeys), indent: indentOf(indent), ensureAscii: false }),
      ),
  ],
  tojson: [["val", ["indent", null], ["sort_keys", false], ["ensure_ascii", true], ["separators", null]], toJson],
  python: (args, kwargs, site) => site.findFilter("pprint")(args, kwargs, site),
  yaml_dquote: [["text"], (text) => doubleQuoted(str(text))],
  yaml_squote: [["text"], (text) => `'${str(text).replaceAll("'", "''").replace(/\n+/g, "\n$&")}'`],
  yaml_encode: [["data"], encodeScalar],
  load_yaml: [
    ["value"],
    function (value) {
      const text = textToLoad(value, "yaml");
      spendOnText(text.length * YAML_COST);
      const source = sourceOf(this);
      return readAsData(this.environment.request, { text, format: "yaml", source }, () => loadYaml(text, source).value);
    },
  ],
  load_json: [
    ["value"],
    function (value) {
      const [text, source] = [textToLoad(value, "json"), sourceOf(this)];
      return readAsData(this.environment.request, { text, format: "json", source }, () => readJson(text, source));
    },
  ],
  load_text: [["value"], (value) => (value instanceof PyObject ? str(value) : value)],
};

function toYaml(value: Value, flowStyle: Value): string {
  return dumpYaml(value, { flowStyle: flowStyle === null ? null : isTruthy(flowStyle) }).trim();
}

function toJson(value: Value, indent: Value, sortKeys: Value, ensureAscii: Value, separators: Value): string {
  const json = dumpJson(defined(value), {
    indent: indentOf(indent),
    sortKeys: isTruthy(sortKeys),
    ensureAscii: isTruthy(ensureAscii),
    separators: separators === null ? undefined : (unpack(separators, 2).map(str) as [string, string]),
  });
  return replaceEach(json, /[<>&']/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
}

function indentOf(indent: Value): JsonOptions["indent"] {
  if (indent === null) return undefined;
  return typeof indent === "string" ? indent : toIndex(indent);
}

function doubleQuoted(text: string): string {
  return `"${escapeText(text, false)}"`;
}

function encodeScalar(value: Value): string {
  if (typeof value === "string") return doubleQuoted(value);
  if (value === null || typeof value !== "object") return scalarText(value);
  const cause = `yaml_encode() only works with YAML scalar data; failed for ${typeName(defined(value))}`;
  throw new PyError(cause, "Use the yaml or json filter for lists and mappings.");
}

/** Returns the text that a `load_` filter reads. For an imported template, that is its output. */
function textToLoad(value: Value, format: string): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  if (typeof value === "string" || value instanceof PyObject) return str(value);
  throw new PyError(`Unable to load ${format} from a ${typeName(value)}: it needs text.`);
}

/**
 * Says where the loaded text was written. That of a tag such as `import_yaml` has lines of its own, and any other is
 * placed at the call.
 */
function sourceOf({ rendered, at }: CallSite): YamlSource {
  return { file: at.file, positionOf: (line) => rendered?.positionOf(line) ?? at };
}
