import { checkDepth } from "../../values/budget.ts";
import { Dict, OrderedDict, PyObject, Tuple, type Value } from "../../values/value.ts";
import { keepSafety } from "../markup.ts";
import { BoundMethod, builtInAttribute, NamedTuple } from "../methods/lookup.ts";
import { type RequestValues, textOf } from "./request-values.ts";
import { isPlain, merged, placesOf, type Span, type Spans, textIn } from "./spans.ts";

/** The Yi syllables are letters that have no case and no meaning in any syntax, and trees seldom use them. */
const FIRST_LETTER = 0xa000;
const LETTERS = 1165;
const BLANK = /([\ua000-\ua48c])\1*/g;

/**
 * Finds the request's part in the result of an operation without knowing what the operation does. It is done a second
 * time, with each of the request's spans blanked out by a run of one letter. The text around the blanks in that result
 * does not depend on what the request says, so it is the tree's own.
 */
export class Blanks {
  readonly #letters = new Map<string, string>();
  readonly #hidden = new Map<string, { text: string; span: Span }>();
  /** A plain key is left as it is, so that the operation can still look it up. */
  readonly #keptKeys = new Set<string>();
  readonly #copies = new Map<Value, Value>();

  constructor(private readonly request: RequestValues) {}

  /** Copies an operand with the request's texts blanked out. `spans` are those of a text, or of a method's text. */
  hide(value: Value, spans: Spans = this.request.spansOf(value), depth = 0): Value {
    if (value instanceof BoundMethod) return builtInAttribute(this.hide(value.self, spans), value.name) ?? null;
    const text = textOf(value);
    if (text !== undefined) return keepSafety(value, this.#hideIn(text, spans));
    if (typeof value !== "object" || value === null) return value;
    checkDepth(depth);
    if (!this.#copies.has(value)) this.#copies.set(value, this.#copy(value, depth + 1));
    return this.#copies.get(value) ?? null;
  }

  /** Finds the request's spans in a result. Gives nothing unless it differs from `blanked` only in the blanks. */
  find(result: string, blanked: string): Spans | undefined {
    const blanks = [...blanked.matchAll(BLANK)];
    let at = blanks[0]?.index ?? blanked.length;
    if (!result.startsWith(blanked.slice(0, at))) return undefined;
    const spans: Span[] = [];
    for (const [index, { 0: blank, index: start }] of blanks.entries()) {
      const following = blanked.slice(start + blank.length, blanks[index + 1]?.index);
      const end =
        index === blanks.length - 1
          ? result.length - following.length
          : [at + blank.length, result.indexOf(following, at)].find((place) => result.startsWith(following, place));
      if (end === undefined || end < at || !result.startsWith(following, end)) return undefined;
      if (end > at) spans.push({ ...this.#spanFor(blank, result.slice(at, end)), start: at, end });
      at = end + following.length;
    }
    if (at !== result.length) return undefined;
    const keys = [...this.#keptKeys].flatMap((key) => placesOf(key, result));
    return [...spans, ...keys.filter((key) => !spans.some(({ start, end }) => start < key.end && key.start < end))];
  }

  #copy(value: Value, depth: number): Value {
    const hide = (item: Value): Value => this.hide(item, undefined, depth);
    if (Array.isArray(value)) return value.map(hide);
    if (value instanceof NamedTuple) return new NamedTuple(hide(value.fields) as Dict);
    if (value instanceof Tuple) return new Tuple(value.items.map(hide));
    if (value instanceof PyObject && value.contents) return hide(value.contents());
    if (!(value instanceof Dict)) return value;
    const copy = value instanceof OrderedDict ? new OrderedDict() : new Dict();
    for (const [key, item] of value) {
      const isKept = typeof key === "string" && isPlain(key);
      if (isKept && this.request.has(key)) this.#keptKeys.add(key);
      copy.set(isKept ? key : hide(key), hide(item));
    }
    return copy;
  }

  #hideIn(text: string, spans: Spans): string {
    let blanked = "";
    for (const span of merged(text, spans)) {
      const hidden = textIn(text, span);
      const key = `${Boolean(span.data)} ${Boolean(span.isMixed)} ${span.margin} ${hidden}`;
      const letter = this.#letters.get(key) ?? String.fromCharCode(FIRST_LETTER + (this.#letters.size % LETTERS));
      this.#letters.set(key, letter);
      this.#hidden.set(letter, { text: hidden, span });
      blanked += text.slice(blanked.length, span.start) + letter.repeat(hidden.length);
    }
    return blanked + text.slice(blanked.length);
  }

  /** Says what kind of span a blank has become. A serializer's output stays that only if just its layout has changed. */
  #spanFor(blank: string, text: string): Span | undefined {
    const hidden = this.#hidden.get(blank.charAt(0));
    if (!hidden?.span.data || hidden.text.replace(/\s/g, "") === text.replace(/\s/g, "")) return hidden?.span;
    return { ...hidden.span, data: undefined, isMixed: true };
  }
}
