import { posix } from "node:path";
import { getOwnAttribute } from "../../../jinja/access.ts";
import { CallableObject, type Definition } from "../../../jinja/callable.ts";
import { defined } from "../../../jinja/undefined.ts";
import { joinText, replaceEach, spendOnText } from "../../../values/budget.ts";
import { PySet } from "../../../values/collections.ts";
import { isNumeric, isTruthy } from "../../../values/compare.ts";
import { parseFloatText, parseInteger, truncate } from "../../../values/numbers.ts";
import { str } from "../../../values/repr.ts";
import { capitalize, expectText, split } from "../../../values/text.ts";
import { Dict, type Value } from "../../../values/value.ts";

const SIZE = /^([\d.]*)\s*(.*)$/s;
const UNITS = "bkmgtpezy";

export const TEXT_FILTERS: Record<string, Definition> = {
  skip: [["data"], () => ""],
  quote: [["txt"], (value) => (isTruthy(value) ? shellQuote(textOf(value)) : "''")],
  to_bool: [["val"], toBool],
  to_num: [["text"], toNumber],
  str_to_num: [["text"], toNumber],
  is_hex: [["value"], (value) => typeof value === "string" && parseInteger(value, 16) !== undefined],
  contains_whitespace: [["text"], (value) => /\s/.test(textOf(value))],
  human_to_bytes: [["size", ["default_unit", "B"], ["handle_metric", false]], humanToBytes],
  to_snake_case: [
    ["camel_input"],
    (value) => replaceEach(textOf(value), /(?<=\p{Ll})\p{Lu}|(?<!^)\p{Lu}(?=\p{Ll})/gu, (it) => `_${it}`).toLowerCase(),
  ],
  to_camelcase: [
    ["snake_input", ["uppercamel", false]],
    (value, upper) =>
      split(textOf(value), "_")
        .map((word, at) => (at > 0 || isTruthy(upper) ? capitalize(word) : word))
        .join(""),
  ],
  path_join: (parts) => joinPath(parts.map(textOf)),
  method_call: ([object = null, name = null, ...args], kwargs, site) => {
    const method = getOwnAttribute(object, textOf(name), site.environment);
    return method instanceof CallableObject ? method.call(args, kwargs, site) : null;
  },
};

function textOf(value: Value): string {
  const text = expectText(defined(value), "The filtered value");
  spendOnText(text.length);
  return text;
}

function shellQuote(word: string): string {
  return /[^\w@%+=:,./-]/.test(word) ? `'${replaceEach(word, /'/g, () => `'"'"'`)}'` : word;
}

/** Converts as Salt's `to_bool` does. Unlike in Jinja's `if`, "no", -1 and 1.0 are false. */
function toBool(value: Value): boolean {
  if (typeof value === "string") return /^(?:yes|1|true)$/i.test(value);
  if (typeof value === "boolean" || typeof value === "bigint") return BigInt(value) > 0n;
  return (Array.isArray(value) || value instanceof Dict || value instanceof PySet) && isTruthy(value);
}

export function toNumber(value: Value): Value {
  if (isNumeric(value)) return truncate(value);
  return parseInteger(textOf(value)) ?? parseFloatText(textOf(value)) ?? value;
}

export function humanToBytes(size: Value, defaultUnit: Value, metric: Value): bigint {
  const [, digits = "", written] = SIZE.exec(str(size).trim()) ?? [];
  const unit = (written || textOf(defaultUnit)).toLowerCase();
  const amount = parseInteger(digits) ?? parseFloatText(digits);
  if (amount === undefined || !/^(?:b|[kmgtpezy](?:i?b)?)$/.test(unit)) return 0n;
  const scale = (isTruthy(metric) && /^.b$/.test(unit) ? 1000n : 1024n) ** BigInt(UNITS.indexOf(unit.charAt(0)));
  return typeof amount === "bigint" ? amount * scale : truncate(amount * Number(scale));
}

/** Joins the parts of a path. Unlike in Python, a later part that starts with `/` does not discard the earlier ones. */
function joinPath(parts: string[]): string {
  if (parts.length === 0) return "";
  return posix
    .normalize(
      joinText(
        parts.map((part) => posix.normalize(part)),
        "/",
      ),
    )
    .replace(/(?<=.)\/$/, "");
}
