/** A part of a text that came from a request. */
export interface Span {
  readonly start: number;
  readonly end: number;
  /** Set if a serializer wrote the span. These are the request's texts that a reader must get back from it. */
  readonly data?: readonly string[];
  /** How many spaces `indent` has put after each line break. */
  readonly margin?: number;
  /** Set if the span has some of the tree's own text in it too, which can no longer be told apart. */
  readonly isMixed?: boolean;
}

export type Spans = readonly Span[];

export const NO_SPANS: Spans = [];

/** Tells whether a text is a word, a number or a path, which is never syntax in YAML or in Jinja. */
export function isPlain(text: string): boolean {
  return /^[_./+-]*[\p{L}\p{N}][\p{L}\p{N}_./+-]*$/u.test(text);
}

export function allOf(text: string, isMixed = false): Spans {
  return text === "" ? NO_SPANS : [{ start: 0, end: text.length, isMixed }];
}

export function textIn(text: string, { start, end }: Span): string {
  return text.slice(start, end);
}

/** Gives a span, otherwise like `like`, for each place where `part` is in `text`. */
export function placesOf(part: string, text: string, like?: Span): Span[] {
  const places: Span[] = [];
  for (let at = text.indexOf(part); at >= 0 && part !== ""; at = text.indexOf(part, at + part.length))
    places.push({ ...like, start: at, end: at + part.length });
  return places;
}

/** Tells whether a span is a request's own text, and only blanks stand around it. */
export function isWhole(text: string, { start, end, data, isMixed }: Span): boolean {
  return !data && !isMixed && text.slice(0, start).trim() === "" && text.slice(end).trim() === "";
}

/** Puts spans in order, and makes one of those that overlap or that continue one another. */
export function merged(text: string, spans: Spans): Span[] {
  const isAwkward = (span: Span): boolean => !span.data && !isPlain(textIn(text, span));
  const result: Span[] = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    const continues = last?.end === span.start && !last.data && !span.data && last.margin === span.margin;
    if (!last || (last.end <= span.start && !continues)) {
      result.push(span);
      continue;
    }
    const isSame = last.start === span.start && last.end === span.end;
    result[result.length - 1] = {
      start: last.start,
      end: Math.max(last.end, span.end),
      data: isSame && last.data && span.data ? [...last.data, ...span.data] : undefined,
      margin: Math.min(last.margin ?? 0, span.margin ?? 0) || undefined,
      isMixed: last.isMixed || span.isMixed || (!continues && !isSame && isAwkward(last) && isAwkward(span)),
    };
  }
  return result;
}
