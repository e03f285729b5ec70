/**
 * This folder keeps the values of a VM's request data. A template makes text that is then read as YAML, as JSON or as
 * another template, so a value that is printed as it is could write states of its own. `jinja/request/` knows which
 * spans of such a text are the request's, and the checks here require that each means just what it says.
 *
 * Start at `readAsData`. A reactor is rendered twice to tell the same thing. An SLS cannot be, because its template may
 * act on the host.
 */
import { range } from "es-toolkit";
import { sortedIndex, sortedLastIndex } from "es-toolkit/compat";
import { type Diagnostic, DiagnosticError } from "../../../errors/diagnostic.ts";
import type { RequestValues } from "../../jinja/request/request-values.ts";
import { isPlain, isWhole, merged, placesOf, type Span, type Spans, textIn } from "../../jinja/request/spans.ts";
import type { Value } from "../../values/value.ts";
import { asParsed, type YamlSource } from "../yaml/load.ts";
import { scalarValue } from "../yaml/scalars.ts";
import { type DataFormat, scalarsOf, type WrittenScalar } from "./scalars.ts";

export interface DataText {
  readonly text: string;
  readonly format: DataFormat;
  readonly source: YamlSource;
}

/** Reads a text that a template has handed over. A value that is handed over whole is meant to be read as data. */
export function readAsData(request: RequestValues | undefined, given: DataText, read: () => Value): Value {
  const spans = request?.spansOf(given.text) ?? [];
  const parts = spans.filter((span) => !isWhole(given.text, span));
  requireData(request, given, parts);
  const value = read();
  if (parts.length < spans.length) request?.add(value);
  return value;
}

/** Refuses a text in which a request's span would be read as syntax, and notes the scalars that the spans go into. */
export function requireData(
  request: RequestValues | undefined,
  given: DataText,
  written = request?.spansOf(given.text) ?? [],
): void {
  if (!request || written.length === 0) return;
  const document = asParsed(given.text);
  const moved = (offset: number): number =>
    document === given.text ? offset : asParsed(given.text.slice(0, offset)).length;
  const spans = merged(given.text, written);
  const scalars = scalarsOf(document, given.format);
  if (!scalars) return requireSameMistake(given, spans);
  const [starts, ends] = [scalars.map(({ outer }) => outer[0]), scalars.map(({ outer }) => outer[1])];
  const found = new Map<WrittenScalar, Map<string, Spans>>();
  for (const original of spans) {
    const text = textIn(given.text, original);
    const span = { ...original, start: moved(original.start), end: moved(original.end) };
    const first = sortedLastIndex(ends, span.start);
    const touched = scalars.slice(first, sortedIndex(starts, span.end));
    const [scalar] = touched;
    if (!scalar && isInComment(document, span, ends[first - 1] ?? 0)) continue;
    if (standsAsData(document, span, touched)) continue;
    if (!scalar && isPlain(text)) continue;
    const places = scalar && isPlain(text) ? search(scalar, text) : placesInScalar(document, span, text, scalar);
    if (!places) throw injection(given, original);
    if (scalar) found.set(scalar, (found.get(scalar) ?? new Map<string, Spans>()).set(text, places));
  }
  for (const [{ text, type }, places] of found) {
    request.note(text, [...places.values()].flat());
    if (type !== "str") request.add(scalarValue(type, text) ?? null);
  }
}

function isInComment(document: string, span: Span, afterScalar: number): boolean {
  const from = Math.max(afterScalar, document.lastIndexOf("\n", span.start) + 1);
  return (
    /(?:^|\s)#/.test(document.slice(from, span.start)) && !/\n[^\n]/.test(document.slice(span.start, span.end + 1))
  );
}

/** Tells whether a serializer's output is read as whole values, among which are all of the request's texts. */
function standsAsData(document: string, { start, end, data }: Span, touched: readonly WrittenScalar[]): boolean {
  const isInside = ({ outer }: WrittenScalar): boolean =>
    outer[0] >= start && document.slice(end, outer[1]).trim() === "";
  if (!data || !touched.every(isInside)) return false;
  const [line = "", ...later] = document.slice(start, end).split("\n");
  const column = start - document.lastIndexOf("\n", start) - 1;
  // A line of a block that is left of the first would belong to what is around the block.
  const isBlock = touched.length > 1 && !/^[[{]/.test(line);
  if (isBlock && later.some((each) => /\S/.test(each.slice(0, column)))) return false;
  const texts = new Set(touched.map(({ text }) => text));
  return data.every((text) => texts.has(text));
}

/** Finds a span in the text of the one scalar that it is in. Gives nothing if it reaches further, or is read changed. */
function placesInScalar(
  document: string,
  span: Span,
  written: string,
  scalar: WrittenScalar | undefined,
): Spans | undefined {
  // The line breaks that end a value, such as a key that was read from a file, may end its line too.
  const text = /^\n?$/.test(document.charAt(span.end)) ? written.replace(/(?<![\r\n])[\r\n]+$/, "") : written;
  if (text === "") return [];
  // After any other line break, what the template writes next must still be in the scalar.
  const end = span.start + text.length + (/\n *$/.test(text) ? 1 : 0);
  if (!scalar || span.start < scalar.inner[0] || end > scalar.inner[1]) return undefined;
  if (scalar.escape && text.includes(scalar.escape)) return undefined;
  if (!["str", "timestamp", "binary"].includes(scalar.type) && !isPlain(scalar.text)) return undefined;
  // A block takes its own indentation off each line, and that may only be what `indent` has put there.
  for (const taken of range(span.margin ?? 0, -1, -1)) {
    const margin = (span.margin ?? 0) - taken || undefined;
    const places = search(scalar, text.replaceAll(`\n${" ".repeat(taken)}`, "\n"), { ...span, margin });
    if (places.length > 0) return places;
  }
  return undefined;
}

const searches = new WeakMap<WrittenScalar, Map<string, Spans>>();

/** Finds a text in a scalar only once, because a block may have the same value on each of its many lines. */
function search(scalar: WrittenScalar, part: string, like?: Span): Spans {
  const known = searches.get(scalar) ?? new Map<string, Spans>();
  const key = JSON.stringify([part, like?.data, like?.margin, like?.isMixed]);
  const places = known.get(key) ?? placesOf(part, scalar.text, like);
  searches.set(scalar, known.set(key, places));
  return places;
}

/** Refuses a text that would parse but for the request, because the parser's message might show the value. */
function requireSameMistake(given: DataText, spans: Spans): void {
  const awkward = spans.filter((span) => !isPlain(textIn(given.text, span)));
  const parsesWith = (count: number): boolean => {
    const replace = (text: string, { start, end }: Span): string => `${text.slice(0, start)}x${text.slice(end)}`;
    return scalarsOf(asParsed(awkward.slice(count).reduceRight(replace, given.text)), given.format) !== undefined;
  };
  if (!parsesWith(0)) return;
  let [good, bad] = [0, awkward.length];
  while (bad - good > 1) {
    const middle = (good + bad) >> 1;
    if (parsesWith(middle)) good = middle;
    else bad = middle;
  }
  throw injection(given, awkward[good]!);
}

/** Leaves the place of a refusal to the template that handed the text over, since it put the text together. */
export function blameCaller(error: unknown, origin: string): never {
  if (!(error instanceof DiagnosticError)) throw error;
  const isOurs = ({ code, at }: Diagnostic): boolean => code === "request-injection" && at?.file === origin;
  throw error.diagnostics.some(isOurs)
    ? new DiagnosticError(error.diagnostics.map((each) => ({ ...each, at: undefined })))
    : error;
}

function injection({ text, format, source }: DataText, { start }: Span): DiagnosticError {
  const line = text.slice(0, start).split("\n").length;
  return new DiagnosticError({
    code: "request-injection",
    at: source.positionOf?.(line) ?? { file: source.file, line },
    cause: `A value from a VM's request is printed here, and ${format.toUpperCase()} would read its punctuation, blanks or line breaks as syntax.`,
    fix: "Write it as {{ value | json }}, with no quotes around it. In a | block, write {{ value | indent(N) }}.",
  });
}
