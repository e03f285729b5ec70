import type { Definition } from "../../../jinja/callable.ts";
import { defined } from "../../../jinja/undefined.ts";
import { matchesGlob } from "../../../match/glob.ts";
import { checkDepth, spend } from "../../../values/budget.ts";
import { isTruthy } from "../../../values/compare.ts";
import { PyError } from "../../../values/error.ts";
import { compilePattern } from "../../../values/regex.ts";
import { str } from "../../../values/repr.ts";
import { toDict, toList } from "../../../values/sequence.ts";
import { Dict, Tuple, type Value } from "../../../values/value.ts";
import { bytesOf } from "./hashes.ts";
import { toNumber } from "./text.ts";

const encodeDict: Definition = [["data"], (data) => encoded(toDict(defined(data)))];
const encodeList: Definition = [["data"], (data) => encoded(toList(defined(data)))];

export const CONVERSION_FILTERS: Record<string, Definition> = {
  // Whatever their names say, all four of these turn text into bytes in Salt.
  json_encode_dict: encodeDict,
  json_decode_dict: encodeDict,
  json_encode_list: encodeList,
  json_decode_list: encodeList,
  mac_str_to_bytes: [["mac_str"], macToBytes],
  mysql_to_dict: [["data", "key"], tableToDict],
  check_whitelist_blacklist: [
    ["value", ["whitelist", null], ["blacklist", null]],
    (value, allowed, denied) => !isListed(value, denied) && (!isTruthy(allowed) || isListed(value, allowed)),
  ],
};

function encoded(value: Value, depth = 0): Value {
  checkDepth(depth);
  spend(1);
  const inner = (item: Value): Value => encoded(item, depth + 1);
  if (typeof value === "string") return bytesOf(value);
  if (value instanceof Dict) return new Dict(Array.from(value, ([key, item]) => [inner(key), inner(item)]));
  return Array.isArray(value) || value instanceof Tuple ? toList(value).map(inner) : value;
}

function macToBytes(address: Value): Value {
  const written = str(defined(address));
  if (/^[\da-f]{2}(.?)[\da-f]{2}(?:\1[\da-f]{2}){4}$/i.test(written))
    return Buffer.from(written.replace(/[^\da-f]/gi, ""), "hex");
  throw new PyError("Invalid MAC address");
}

/** Reads the lines of a table that the mysql command has printed, and gives its rows by their value in one column. */
function tableToDict(lines: Value, column: Value): Dict {
  const [headings = [], ...rows] = toList(defined(lines))
    .map((line) => str(line))
    .filter((line) => line !== "" && !line.startsWith("+"))
    .map((line) =>
      line
        .split("|")
        .slice(1, -1)
        .map((cell) => cell.trim()),
    );
  const table = new Dict();
  for (const cells of rows) {
    spend(headings.length);
    const row = new Dict(headings.map((heading, index) => [heading, toNumber(cells[index] ?? "")]));
    if (!row.has(column)) throw new PyError(`The table has no column ${str(column)}.`);
    table.set(row.get(column)!, row);
  }
  return table;
}

/** Each entry of the list is both a glob and a regular expression, and need be valid only as the first. */
function isListed(value: Value, list: Value): boolean {
  const entries = typeof list === "string" ? [list] : isTruthy(list) ? toList(list) : [];
  const subject = str(defined(value));
  return entries
    .map((entry) => str(entry))
    .filter(Boolean)
    .some((entry) => matchesGlob(entry, subject) || isWholeMatch(entry, subject));
}

function isWholeMatch(pattern: string, subject: string): boolean {
  try {
    return compilePattern(`\\A${pattern}\\Z`).match(subject) !== undefined;
  } catch (error) {
    if (error instanceof PyError && error.code !== "limit-exceeded" && error.code !== "unsupported") return false;
    throw error;
  }
}
