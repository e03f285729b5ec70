import type { Colors } from "picocolors/types.js";
import { readTag } from "../../engine/tag.ts";
import { printable, printableLines } from "../../errors/printable.ts";
import { isTruthy } from "../../language/values/compare.ts";
import { str } from "../../language/values/repr.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { nestedLines } from "./nested.ts";
import type { Style } from "./style.ts";
import { type ShownState, summaryLines } from "./summary.ts";

const VALUE_COLUMN = " ".repeat(14);

/** Lays out one host's state run as Salt does, since scripts search this text. */
export function highstateLines(host: string, value: Value, style: Style): string[] {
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
  const shown = states.filter((state) => isShown(state, style));
  const worst = states.find(({ result }) => result === false) ?? states.find(({ result }) => result === null);
  return [
    (worst ? colourOf(worst, colours) : colours.green)(heading),
    ...shown.flatMap((state) => (isTerse(state, style) ? terseLines(state, style) : fullLines(state, style))),
    ...summaryLines(printable(host), states, style),
  ];
}

/** Lays out an orchestration's return, which has its steps under `data`. */
export function orchestrationLines(value: Dict, style: Style): string[] {
  return [...(value.get("data") as Dict)].flatMap(([master, steps]) => highstateLines(str(master), steps, style));
}

/** Lays out a state's changes. Those of an orchestration's step may hold whole state runs. */
function changeLines({ function: fun, fields }: ShownState, style: Style): string[] {
  const changes = fields.get("changes")!;
  const part = (name: string): Value | undefined => (changes instanceof Dict ? changes.get(name) : undefined);
  const [returns, returned] = [part("ret"), part("return")];
  const indented = (lines: string[]): string[] => lines.map((line) => VALUE_COLUMN + line);
  if (fun === "salt.state" && returns instanceof Dict && returns.values().every(isPrintable))
    return indented([...returns].flatMap(([host, item]) => highstateLines(str(host), item, style)));
  const steps =
    fun === "salt.runner" &&
    returned instanceof Dict &&
    returned.get("outputter") === "highstate" &&
    returned.get("data");
  if (steps instanceof Dict && steps.values().every(isPrintable))
    return indented(orchestrationLines(returned as Dict, style));
  return nestedLines(changes, style.colours, VALUE_COLUMN.length);
}

/** A run that was cut to fit the store may have a remark among its states. */
function isPrintable(run: Value): boolean {
  return !(run instanceof Dict) || run.values().every((state) => state instanceof Dict);
}

function readState(tag: string, fields: Dict, { mode }: Style): ShownState {
  const { id, name, function: fun } = readTag(printable(tag));
  return {
    id,
    name: mode.endsWith("_id") ? id : name,
    function: fun,
    result: fields.get("result") ?? null,
    changed: countsAsChange(fields.get("changes") ?? null),
    warnings: ((fields.get("warnings") ?? []) as Value[]).map((warning) => printable(str(warning))),
    fields,
  };
}

/** A step that only holds the failed runs of its hosts has changed nothing. As in Salt, a mere remark for a run has. */
function countsAsChange(changes: Value): boolean {
  const runs = changes instanceof Dict && changes.get("out") === "highstate" ? changes.get("ret") : undefined;
  if (!(runs instanceof Dict)) return isTruthy(changes);
  const hasChanged = (state: Value): boolean => state instanceof Dict && isTruthy(state.get("changes") ?? null);
  return runs.values().some((run) => (run instanceof Dict ? run.values().some(hasChanged) : !Array.isArray(run)));
}

function isClean({ result, changed }: ShownState): boolean {
  return result === true && !changed;
}

function isShown(state: ShownState, style: Style): boolean {
  const isFilteredOut =
    style.mode.startsWith("filter") && style.excluded.includes(str(state.result)) && !isTerse(state, style);
  return !isFilteredOut && (style.verbose || !isClean(state));
}

function isTerse(state: ShownState, { mode, terse }: Style): boolean {
  if (mode.startsWith("filter")) return terse.includes(str(state.result));
  if (mode.startsWith("mixed")) return state.result !== false;
  return mode.startsWith("changes") ? isClean(state) : mode.startsWith("terse");
}

function colourOf({ result, changed }: ShownState, colours: Colors): (text: string) => string {
  if (result === false) return colours.red;
  if (result === null) return colours.yellow;
  return changed ? colours.cyan : colours.green;
}

function timingOf({ fields }: ShownState, { timed }: Style): [label: string, text: string][] {
  if (!timed || !fields.has("start_time")) return [];
  return [
    ["Started", printable(str(fields.get("start_time")!))],
    ["Duration", `${str(fields.get("duration") ?? 0)} ms`],
  ];
}

function terseLines(state: ShownState, style: Style): string[] {
  const { colours } = style;
  const verdict =
    state.result === false ? "Failed" : state.result === null ? "Differs" : state.changed ? "Changed" : "Clean";
  const fields = [["Name", state.name], ["Function", state.function], ["Result", verdict], ...timingOf(state, style)];
  const warnings = state.warnings.length > 0 ? ["Warnings:", ...state.warnings] : [];
  const line = style.tabular
    ? tabularLine(state, verdict, style)
    : `  ${fields.map(([label, text]) => `${label}: ${text}`).join(" - ")}`;
  return [...warnings.map((warning) => colours.red(warning)), colourOf(state, colours)(line)];
}

function tabularLine(state: ShownState, verdict: string, style: Style): string {
  const [started, duration] = timingOf(state, style).map(([, text]) => text);
  const [module, name] = state.function.split(".") as [string, string];
  const timing = duration === undefined ? "" : `${started} [${duration.padStart(10)}] `;
  return `${timing}${module.padStart(10)}.${name.padEnd(10)} ${verdict.padEnd(7)}   Name: ${state.name}`;
}

function fullLines(state: ShownState, style: Style): string[] {
  const { colours } = style;
  const labelled = (label: string, text: string): string => `${label.padStart(12)}: ${text}`;
  const indented = (text: string): string => text.trim().replaceAll("\n", `\n${VALUE_COLUMN}`);
  const lines = [
    "----------",
    labelled("ID", state.id),
    labelled("Function", state.function),
    ...(state.name === state.id ? [] : [labelled("Name", state.name)]),
    labelled("Result", str(state.result)),
    labelled("Comment", indented(printable(str(state.fields.get("comment") ?? "")))),
    ...timingOf(state, style).map(([label, text]) => labelled(label, text)),
    labelled("Changes", "  "),
  ];
  return [
    ...lines.map((line) => colourOf(state, colours)(line)),
    ...(isTruthy(state.fields.get("changes") ?? null) ? changeLines(state, style) : []),
    ...(state.warnings.length > 0 ? [colours.red(labelled("Warnings", indented(state.warnings.join("\n"))))] : []),
  ];
}
