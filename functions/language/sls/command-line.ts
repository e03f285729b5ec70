import { DiagnosticError } from "../../errors/diagnostic.ts";
import { Dict, type Value } from "../values/value.ts";
import { loadYaml } from "./yaml/load.ts";

const KEYWORD = /^([\p{L}_][\p{L}\p{N}_.-]*)=(?!=)([^\n]*)\n?$/u;
const ALWAYS_TEXT = /^\s*(?:|---|\.\.\.|[\d_]*_\d*)\s*$|[\t\r\n]|^[|!]$/;

/**
 * Splits the words after a function's name into its arguments. Keywords in `verbatim` keep their text (`--no-parse`).
 */
export function parseArguments(
  words: readonly string[],
  verbatim: readonly string[] = [],
): { args: Value[]; kwargs: Dict } {
  const args: Value[] = [];
  const kwargs = new Dict();
  for (const word of words) {
    const [, name, text = ""] = KEYWORD.exec(word) ?? [];
    if (name) kwargs.set(name, verbatim.includes(name) ? text : parseArgument(text));
    else args.push(parseArgument(word));
  }
  return { args, kwargs };
}

/** Reads one argument as YAML, but only where that cannot mangle a shell command. */
export function parseArgument(text: string): Value {
  if (ALWAYS_TEXT.test(text)) return text;
  if (text === "None") return null;
  const value = yamlOrText(text);
  if (text.includes("#")) return value === null || typeof value === "string" ? text : value;
  if (value instanceof Dict) return text.startsWith("{") ? value : text;
  if (Array.isArray(value)) return text.startsWith("[") ? value : text;
  return value instanceof Uint8Array ? text : value;
}

function yamlOrText(text: string): Value {
  try {
    return loadYaml(text).value;
  } catch (error) {
    if (error instanceof DiagnosticError) return text;
    throw error;
  }
}

/** Reads a list of arguments as a minion does: `name=value` is a keyword, and anything else stays as it is. */
export function splitKeywords(items: readonly Value[]): { args: Value[]; kwargs: Dict } {
  const [args, kwargs]: [Value[], Dict] = [[], new Dict()];
  for (const item of items) {
    const [keyword] = typeof item === "string" ? parseArguments([item]).kwargs : [];
    if (keyword) kwargs.set(...keyword);
    else args.push(item);
  }
  return { args, kwargs };
}
