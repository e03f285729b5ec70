/**
 * This folder follows the values of a VM's request through a render, so that `sls/request/` can keep them data.
 *
 * Start at `RequestValues`, which knows the texts that have something of a request in them. `tracer.ts` sees each
 * expression with its operands, `results.ts` works out what of its result is the request's, and `blanks.ts` tells that
 * from the tree's own text.
 */
import { unionBy } from "es-toolkit";
import { spend, spendOnText } from "../../values/budget.ts";
import { leavesOf, textsIn } from "../../values/leaves.ts";
import type { Value } from "../../values/value.ts";
import { Markup } from "../markup.ts";
import { TemplateModule } from "../runtime/module.ts";
import { Undefined } from "../undefined.ts";
import { allOf, isPlain, NO_SPANS, placesOf, type Span, type Spans, textIn } from "./spans.ts";

/**
 * What came from a request in one run, and all that has been computed from it. A text is known by its characters, so
 * it stays known in any variable, container, copy or merge, and from the render of pillar to those of the states.
 */
export class RequestValues {
  readonly #texts = new Map<string, Spans>();
  readonly #others = new Set<Value>();
  #isEmpty = true;

  get isEmpty(): boolean {
    return this.#isEmpty;
  }

  /** Notes that all of a value is a request's. */
  add(value: Value): void {
    for (const leaf of leavesOf(value)) {
      const text = textOf(leaf);
      if (text !== undefined) this.note(text, allOf(text));
      else if (leaf !== null && typeof leaf !== "boolean" && !(leaf instanceof Undefined)) {
        this.#others.add(identityOf(leaf));
        this.#isEmpty = false;
      }
    }
  }

  /** Notes the parts of a text that are a request's. A text that was made in two ways has the parts of both. */
  note(text: string, spans: Spans): void {
    if (spans.length === 0) return;
    this.#isEmpty = false;
    spendOnText(text.length);
    spend(spans.length / 4);
    const known = this.#texts.get(text);
    if (known !== spans) this.#texts.set(text, known ? unionBy(known, spans, (span) => JSON.stringify(span)) : spans);
  }

  /**
   * Notes what is a request's in a text that was put together from the texts of `originals`. A span may have lost its
   * last line breaks. If it has changed otherwise, any of the text may be the request's.
   */
  noteCopy(text: string, originals: Value): void {
    if (this.isEmpty || text === originals) return;
    const copiesOf = (part: string, span: Span): Spans => {
      const found = [part, part.replace(/(?<!\n)\n+$/, "")].flatMap((each) => placesOf(each, text, span));
      return found.length > 0 || isPlain(part) ? found : allOf(text, true);
    };
    const places = textsIn(originals).flatMap((original) =>
      this.spansOf(original).flatMap((span) => copiesOf(textIn(original, span), span)),
    );
    this.note(text, places);
  }

  /** Notes the request's characters or bytes in a value that is about to be taken apart. */
  noteItems(value: Value): void {
    if (this.isEmpty) return;
    if (value instanceof Uint8Array && this.has(value)) this.add(Array.from(value, BigInt));
    const text = textOf(value) ?? "";
    for (const span of this.spansOf(text)) this.add([...new Set(textIn(text, span))]);
  }

  spansOf(value: Value): Spans {
    const text = textOf(value);
    return (text !== undefined && this.#texts.get(text)) || NO_SPANS;
  }

  has(leaf: Value): boolean {
    return textOf(leaf) === undefined ? this.#others.has(identityOf(leaf)) : this.spansOf(leaf).length > 0;
  }
}

/** Gives the characters of a value that stands for a text. */
export function textOf(value: Value): string | undefined {
  if (typeof value === "string") return value;
  return value instanceof Markup || value instanceof TemplateModule ? value.str() : undefined;
}

function identityOf(leaf: Value): Value {
  return leaf instanceof Uint8Array ? Buffer.from(leaf).toString("base64") : leaf;
}
