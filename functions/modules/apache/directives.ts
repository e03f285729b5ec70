import { Dict, fail, repr, str, type Value } from "../api.ts";

const isOpening = (item: Value): item is Dict => item instanceof Dict && item.has("this");

function section(name: string, argument: Value, lines: readonly string[]): string {
  return `<${name} ${str(argument)}>\n${lines.map((line) => `${line}\n`).join("")}</${name}>\n`;
}

function contentsOf(settings: Value): string[] {
  if (!(settings instanceof Dict)) return fail(`An Apache section holds ${repr(settings)}, which is not a mapping.`);
  return [...settings].flatMap(([key, value]) => (key === "this" ? [] : [directive(str(key), value)]));
}

/** A mapping, or a list of them, is a section if it has the key `this`. Any other list repeats the directive. */
function directive(name: string, value: Value): string {
  if (typeof value === "string" || typeof value === "bigint" || typeof value === "number")
    return `${name} ${str(value)}`;
  if (isOpening(value)) return section(name, value.get("this")!, contentsOf(value));
  if (value instanceof Dict) return fail(`The Apache section <${name}> needs its argument, under the key "this".`);
  if (!Array.isArray(value)) return fail(`The Apache directive ${name} is ${repr(value)}.`, "Put its value in quotes.");
  const opening = value.findLast(isOpening);
  if (opening) return section(name, opening.get("this")!, value.flatMap(contentsOf));
  return value.map((item) => `${directive(name, item)}\n`).join("");
}

/** Writes Apache's syntax, with the same blank lines as Salt, so that a file that Salt wrote is found to be right. */
export function configText(config: readonly Dict[]): string {
  return config.flatMap((entry) => [...entry].map(([key, value]) => directive(str(key), value))).join("\n");
}
