import { attempt } from "es-toolkit";
import { isNumeric } from "../../values/compare.ts";
import { leavesOf } from "../../values/leaves.ts";
import { repr } from "../../values/repr.ts";
import { Dict, PyObject, type Value } from "../../values/value.ts";
import { plain } from "../markup.ts";
import { BoundMethod } from "../methods/lookup.ts";
import { Loop } from "../runtime/loop-state.ts";
import { TemplateModule } from "../runtime/module.ts";
import { Blanks } from "./blanks.ts";
import { type RequestValues, textOf } from "./request-values.ts";
import { allOf, isPlain, isWhole, NO_SPANS, placesOf, type Spans, textIn } from "./spans.ts";

/** A value, and if it is a text or a text's method, the request's spans in that text. */
export interface Traced {
  readonly value: Value;
  readonly spans: Spans;
}

export interface Operation {
  readonly operands: readonly Traced[];
  readonly result: Value;
  /** Does the operation again on other operands. It is absent if that could have effects. */
  readonly repeat?: (operands: Value[]) => Value;
}

/** `%c` and `{:c}` turn a number into any character. */
const CHARACTER_FORMAT = /%(?:\([^)]*\))?[-#+ \d.*]*c|\{[^{}:]*:(?:.?[<>=^])?\d*c\}/;

/** Gives what a method belongs to, unless that is a mapping: the items of the grains may have yet to be loaded. */
export function receiverOf(value: Value): Value {
  return value instanceof BoundMethod && !(value.self instanceof Dict) ? value.self : value;
}

/**
 * Notes what is the request's in the result of any operation, and gives the spans of a result that is a text. If an
 * operand has something of the request, so has each new value, except where blanks show text to be the tree's own.
 * `margin` is the number of spaces that the operation puts after each line break.
 */
export function traceResult(request: RequestValues, { operands, result, repeat }: Operation, margin = 0): Spans {
  const values = operands.map(({ value }) => receiverOf(value));
  if (isNumeric(result) || result === null) {
    if (values.some((value) => request.has(value))) request.add(result);
    return NO_SPANS;
  }
  const text = textOf(result);
  const subject = textOf(values[0] ?? null);
  if (text !== undefined && text === subject) return operands[0]!.spans;
  // An operand that comes back has nothing new in it, and to search it at each step of a loop would be slow.
  if (text === undefined && values.includes(result) && operands.every(({ spans }) => spans.length === 0))
    return NO_SPANS;

  const held = leavesOf(values.filter((value) => textOf(value) === undefined));
  const requested = held.filter((leaf) => request.has(leaf));
  const spells = requested.some(isNumeric) && (result instanceof Uint8Array || CHARACTER_FORMAT.test(subject ?? ""));
  // A format or a filter can read attributes of these, which blanks do not reach.
  const reachesFurther = (leaf: Value): boolean => leaf instanceof Loop || leaf instanceof TemplateModule;
  const isOpaque =
    spells ||
    requested.some((leaf) => textOf(leaf) === undefined && !isNumeric(leaf)) ||
    (operands[0]?.value instanceof BoundMethod ? [...values, ...held] : held).some(reachesFurther);
  if (!isOpaque && requested.every(isNumeric) && operands.every(({ spans }) => spans.length === 0))
    return repeat && ![...values, ...held].some((leaf) => leaf instanceof PyObject)
      ? NO_SPANS
      : request.spansOf(result);

  const passed = values.filter((value, index) => !repeat || (text === undefined && operands[index]!.spans.length > 0));
  const old = new Set([...held, ...passed].map(plain));
  const leaves = leavesOf(result);
  if (result === values[0]) notePieces(request, operands, leaves);
  if (leaves.every((leaf) => old.has(plain(leaf)))) return request.spansOf(result);

  const blanks = new Blanks(request);
  const hidden = (): Value[] => operands.map(({ value, spans }) => blanks.hide(value, spans));
  const blanked = (repeat && !isOpaque && attempt(() => leavesOf(repeat(hidden())))[1]) || [];
  // What a function answers is not a text that the tree has put together, and nor is a piece of the request's own.
  const isMixed = Boolean(repeat) && !isRequestsOwn(request, operands[0]!);
  let spans = NO_SPANS;
  for (const [index, leaf] of leaves.entries()) {
    if (old.has(plain(leaf))) continue;
    const made = textOf(leaf);
    if (made === undefined) request.add(leaf);
    else {
      const twin = blanked.length === leaves.length ? textOf(blanked[index] ?? null) : undefined;
      spans = (twin !== undefined && blanks.find(made, twin)) || allOf(made, isMixed);
      if (margin > 0) spans = spans.map((span) => ({ ...span, margin: (span.margin ?? 0) + margin }));
      request.note(made, spans);
    }
  }
  return text === undefined ? NO_SPANS : spans;
}

function isRequestsOwn(request: RequestValues, { value, spans }: Traced): boolean {
  const text = textOf(receiverOf(value));
  if (text === undefined) return request.has(receiverOf(value));
  return spans.some((span) => isWhole(text, span));
}

/** A filter that changes a container in place may have put pieces of a text into it, which then do not look new. */
function notePieces(request: RequestValues, operands: readonly Traced[], leaves: readonly Value[]): void {
  for (const { value } of operands.filter(({ spans }) => spans.length > 0)) {
    const text = textOf(value) ?? "";
    request.add(leaves.filter((leaf) => typeof leaf === "string" && leaf !== text && text.includes(leaf)));
  }
}

/**
 * Gives the spans of a text that a serializer has made of `data`. With only plain values on one line or in brackets,
 * its punctuation is the tree's. Otherwise it is one span, from which the request's texts must be read back.
 */
export function serializedSpans(request: RequestValues, data: Traced, text: string, isPython: boolean): Spans {
  const own = textOf(data.value);
  const leaves = own === undefined ? leavesOf(data.value).filter((leaf) => request.has(leaf)) : [own];
  const [plainTexts, awkward] = [new Set<string>(), [] as string[]];
  for (const leaf of leaves.filter((each) => !isNumeric(each))) {
    const whole = textOf(leaf);
    if (whole === undefined) return allOf(text, true);
    const parts = (own === undefined ? request.spansOf(leaf) : data.spans).map((span) => textIn(whole, span));
    if (parts.every(isPlain)) for (const part of parts) plainTexts.add(part);
    else awkward.push(whole);
  }
  // The lines of a block of YAML belong together only if they are indented, and the request may have chosen its keys.
  const isBlock = plainTexts.size > 0 && /^[^[{].*\n/.test(text);
  if (awkward.length === 0 && !isBlock) return [...plainTexts].flatMap((part) => placesOf(part, text));
  // Python writes escapes inside single quotes, where YAML has none.
  if (isPython && awkward.some((each) => /^'.*\\/s.test(repr(each)))) return allOf(text, true);
  return [{ start: 0, end: text.length, data: awkward }];
}
