import type { Position } from "../../../errors/diagnostic.ts";
import { checkTextLength, spendOnText } from "../../values/budget.ts";
import type { Rendered } from "../environment.ts";
import { NO_SPANS, type Span } from "../request/spans.ts";
import type { Statement } from "../syntax/nodes.ts";

/** Text, and what wrote each part of it. Lines are traced only when someone asks, which is mostly after an error. */
export class Output implements Rendered {
  /** Drops what is written. It is set after `extends`, from where a template writes only through its blocks. */
  muted = false;
  readonly spans: Span[] = [];
  #text = "";
  readonly #ends: number[] = [];
  readonly #writers: Statement[] = [];
  /** For a part that came from a macro or a block, by the part's index: the output that it was made from. */
  #sources: Map<number, Output> | undefined;
  #lines: Position[] | undefined;

  constructor(private readonly start: Position) {}

  get text(): string {
    return this.#text;
  }

  write(text: string, writer: Statement, source?: Output, spans = NO_SPANS): void {
    if (this.muted || text === "") return;
    checkTextLength(this.#text.length + text.length);
    spendOnText(text.length);
    if (source) (this.#sources ??= new Map()).set(this.#ends.length, source);
    const offset = this.#text.length;
    for (const span of spans) this.spans.push({ ...span, start: span.start + offset, end: span.end + offset });
    this.#text += text;
    this.#ends.push(this.#text.length);
    this.#writers.push(writer);
  }

  positionOf(outputLine: number): Position {
    const lines = this.#trace();
    return lines[Math.min(outputLine, lines.length) - 1] ?? this.start;
  }

  /** Works out where each line came from. A line belongs to whatever wrote its first visible character. */
  #trace(): Position[] {
    if (this.#lines) return this.#lines;
    const lines: Position[] = [];
    let line = 0;
    let claimed = false;
    for (const [part, writer] of this.#writers.entries()) {
      const pieces = this.#text.slice(this.#ends[part - 1] ?? 0, this.#ends[part]).split("\n");
      const source = this.#sources?.get(part);
      const traced = source && align(pieces, source);
      for (const [index, piece] of pieces.entries()) {
        if (index > 0) [line, claimed] = [line + 1, false];
        if (claimed) continue;
        const written = (writer.at.line ?? 1) + (writer.kind === "text" ? index : 0);
        lines[line] = traced?.(index) ?? { file: writer.at.file, line: written };
        claimed = piece.trim() !== "";
      }
    }
    return (this.#lines = lines);
  }
}

/** Finds `lines` in `source`, even after filters such as `indent` and `trim` have changed the whitespace. */
function align(lines: string[], source: Output): ((index: number) => Position) | undefined {
  const visible = (all: string[]): number[] => all.flatMap((line, index) => (line.trim() === "" ? [] : [index]));
  const sourceLines = source.text.split("\n");
  const [ours, theirs] = [visible(lines), visible(sourceLines)];
  const [ourFirst = 0, theirFirst = 0] = [ours[0], theirs[0]];
  const sameStart = lines[ourFirst]?.trim() === sourceLines[theirFirst]?.trim();
  if (ours.length !== theirs.length || (ours.length < 2 && !sameStart)) return undefined;
  return (index) => source.positionOf(index - ourFirst + theirFirst + 1);
}
