import type { Colors } from "picocolors/types.js";
import { isTruthy } from "../../values/compare.ts";
import { str } from "../../values/repr.ts";
import { Dict, type Value } from "../../values/value.ts";
import { nestedLines } from "./nested.ts";
import { printable, printableLines } from "./printable.ts";

export interface HighstateStyle {
  /** `--state-output`. */
  mode: string;
  verbose: boolean;
  colours: Colors;
}

interface ShownState {
  id: string;
  name: string;
  function: string;
  result: Value;
  changed: boolean;
  warnings: string[];
  fields: Dict;
}

const VALUE_COLUMN = " ".repeat(14);

/** One host's state run, laid out as Salt does it, since scripts search this text. */
export function highstateLines(host: string, value: Value, style: HighstateStyle): string[] {
  const { colours } = style;
  const heading = `${printable(host)}:`;
  if (Array.isArray(value)) {
    const errors = value.flatMap((error) => ["----------", `    ${printable(str(error))}`]);
    return [heading, "    Data failed to compile:", ...errors].map((line) => colours.red(line));
  }
  if (!(value instanceof Dict))
    return [heading, ...printableLines(str(value)).map((line) => `    ${line}`)].map((line) => colours.red(line));

  const states = Array.from(value, ([tag, fields]) => readState(str(tag), fields as Dict, style));
  states.sort(
    (one, other) => Number(one.fields.get("__run_num__") ?? 0) - Number(other.fields.get("__run_num__") ?? 0),
  );
  const shown = states.filter((state) => style.verbose || !isClean(state));
  const worst = states.find(({ result }) => result === false) ?? states.find(({ result }) => result === null);
  return [
    (worst ? colourOf(worst, colours) : colours.green)(heading),
    ...shown.flatMap((state) => (isTerse(state, style.mode) ? terseLines(state, colours) : fullLines(state, colours))),
    ...summaryLines(printable(host), states, colours),
  ];
}

function readState(tag: string, fields: Dict, { mode }: HighstateStyle): ShownState {
  const parts = printable(tag).split("_|-");
  const id = parts[1] ?? "";
  return {
    id,
    name: mode.endsWith("_id") ? id : parts.slice(2, -1).join("_|-"),
    function: `${parts[0]}.${parts.at(-1)}`,
    result: fields.get("result") ?? null,
    changed: isTruthy(fields.get("changes") ?? null),
    warnings: ((fields.get("warnings") ?? []) as Value[]).map((warning) => printable(str(warning))),
    fields,
  };
}

function isClean({ result, changed }: ShownState): boolean {
  return result === true && !changed;
}

function isTerse(state: ShownState, mode: string): boolean {
  if (mode.startsWith("mixed")) return state.result !== false;
  return mode.startsWith("changes") ? isClean(state) : mode.startsWith("terse");
}

function colourOf({ result, changed }: ShownState, colours: Colors): (text: string) => string {
  if (result === false) return colours.red;
  if (result === null) return colours.yellow;
  return changed ? colours.cyan : colours.green;
}

function timingOf({ fields }: ShownState): [label: string, text: string][] {
  if (!fields.has("start_time")) return [];
  return [
    ["Started", printable(str(fields.get("start_time")!))],
    ["Duration", `${str(fields.get("duration") ?? 0)} ms`],
  ];
}

function terseLines(state: ShownState, colours: Colors): string[] {
  const verdict =
    state.result === false ? "Failed" : state.result === null ? "Differs" : state.changed ? "Changed" : "Clean";
  const fields = [["Name", state.name], ["Function", state.function], ["Result", verdict], ...timingOf(state)];
  const warnings = state.warnings.length > 0 ? ["Warnings:", ...state.warnings] : [];
  const line = `  ${fields.map(([label, text]) => `${label}: ${text}`).join(" - ")}`;
  return [...warnings.map((warning) => colours.red(warning)), colourOf(state, colours)(line)];
}

function fullLines(state: ShownState, colours: Colors): string[] {
  const labelled = (label: string, text: string): string => `${label.padStart(12)}: ${text}`;
  const indented = (text: string): string => text.trim().replaceAll("\n", `\n${VALUE_COLUMN}`);
  const lines = [
    "----------",
    labelled("ID", state.id),
    labelled("Function", state.function),
    ...(state.name === state.id ? [] : [labelled("Name", state.name)]),
    labelled("Result", str(state.result)),
    labelled("Comment", indented(printable(str(state.fields.get("comment") ?? "")))),
    ...timingOf(state).map(([label, text]) => labelled(label, text)),
    labelled("Changes", "  "),
  ];
  return [
    ...lines.map((line) => colourOf(state, colours)(line)),
    ...(state.changed ? nestedLines(state.fields.get("changes")!, colours, VALUE_COLUMN.length) : []),
    ...(state.warnings.length > 0 ? [colours.red(labelled("Warnings", indented(state.warnings.join("\n"))))] : []),
  ];
}

function summaryLines(host: string, states: readonly ShownState[], colours: Colors): string[] {
  const count = (test: (state: ShownState) => boolean): number => states.filter(test).length;
  const [passed, failed, pending] = [true, false, null].map((wanted) => count(({ result }) => result === wanted)) as [
    number,
    number,
    number,
  ];
  const [changed, warned] = [count((state) => state.changed), count(({ warnings }) => warnings.length > 0)];
  const width =
    "Succeeded: ".length + (states.length === 0 ? 0 : String(Math.max(passed, failed, pending, warned)).length);
  const row = (label: string, figure: number): string =>
    `${label}: ${String(figure).padStart(width - label.length - 2)}`;
  // Salt calls the changes that a dry run found "unchanged".
  const notes = [
    ...(pending > 0 ? [colours.yellow(`unchanged=${pending}`)] : []),
    ...(changed > 0 ? [colours.green(`changed=${changed}`)] : []),
  ];
  const milliseconds = states.reduce((sum, { fields }) => sum + Number(fields.get("duration") ?? 0), 0);
  const [time, unit] = milliseconds > 999 ? [milliseconds / 1000, "s"] : [milliseconds, "ms"];
  const rule = colours.cyan("-".repeat(width));
  return [
    "",
    colours.cyan(`Summary for ${host}`),
    rule,
    colours.green(row("Succeeded", passed + pending)) + (notes.length > 0 ? ` (${notes.join(", ")})` : ""),
    (failed > 0 ? colours.red : colours.cyan)(row("Failed", failed)),
    ...(warned > 0 ? [colours.red(row("Warnings", warned))] : []),
    rule,
    colours.cyan(`Total states run: ${String(states.length).padStart(width - 7)}`),
    colours.cyan(`Total run time: ${time.toFixed(3).padStart(width - 5)} ${unit}`),
  ];
}
