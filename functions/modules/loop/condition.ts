import { defineAll, PyFunction } from "../../language/jinja/callable.ts";
import { render } from "../../language/jinja/render.ts";
import { defined } from "../../language/jinja/undefined.ts";
import { isNumeric } from "../../language/values/compare.ts";
import { PyError } from "../../language/values/error.ts";
import { parseFloatText, parseInteger, truncate } from "../../language/values/numbers.ts";
import { lengthOf, toList } from "../../language/values/sequence.ts";
import { Dict, isTruthy, repr, str, type Value } from "../api.ts";

function notANumber(value: Value): never {
  throw new PyError(`${repr(value)} is not a number`);
}

const BUILT_INS = defineAll({
  len: [["value"], (value) => BigInt(lengthOf(defined(value)))],
  str: [["value"], (value) => str(defined(value))],
  bool: [["value"], (value) => isTruthy(defined(value))],
  int: [["value"], (value) => (isNumeric(value) ? truncate(value) : (parseInteger(str(value)) ?? notANumber(value)))],
  float: [["value"], (value) => (isNumeric(value) ? Number(value) : (parseFloatText(str(value)) ?? notANumber(value)))],
  any: [["values"], (values) => toList(values).some(isTruthy)],
  all: [["values"], (values) => toList(values).every(isTruthy)],
});

/** Jinja has these three as tests, which it writes in lower case. Text in quotes is matched only to be passed over. */
const IDENTITY = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(\bis\s+(?:not\s+)?(?:None|True|False)\b)/g;

/**
 * Evaluates a Python expression about `m_ret`, as the Jinja expression that it also is. What Jinja lacks, such as a
 * comprehension, is an error. With no `returned`, the expression is only parsed.
 */
export async function isMet(condition: string, returned?: Value): Promise<boolean> {
  const expression = condition.replace(IDENTITY, (whole, test?: string) => test?.toLowerCase() ?? whole);
  const source = `{% if ${returned !== undefined} and (${expression}) %}y{% endif %}`;
  const globals = new Dict(Array.from(BUILT_INS, ([name, call]) => [name, new PyFunction(name, call)]));
  const variables = Dict.of({ m_ret: returned });
  return (
    (await render({ name: "", origin: "condition", source }, variables, { globals, undefined: "strict" })).text === "y"
  );
}
