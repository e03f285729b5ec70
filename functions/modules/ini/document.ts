import { indentOf, joinLines, type Lines, returnOf, withoutReturn } from "../shared/file/lines.ts";
import {
  depthOf,
  type Entry,
  type Indents,
  isOpenEnded,
  isWrittenUnlike,
  looksLikeOption,
  looksLikeValue,
} from "./indents.ts";

interface Line extends Entry {
  /** Zero for a line that was added. */
  number: number;
  /** Empty above the first heading. */
  section: string;
  kind: "heading" | "comment" | "blank" | "content";
  doubtful?: Occurrence["doubtful"];
  /** The option whose value this line continues. */
  owner?: Line;
}

/** The options that a state names, by section, each with its value if it sets one. */
export type Named = ReadonlyMap<string, ReadonlyMap<string, string | undefined>>;

const HEADING = /^\s*\[(.+?)\]\s*(?:[#;].*)?$/s;
const BARE_KEY = /^\w[\w.-]*$/;

/** One of the places where a section sets a key. */
export interface Occurrence {
  /** In the file as it was read. */
  lineNumber: number;
  value: string;
  /** A deeper line below it that is kept as an option, although it might be more of the value. */
  doubtful?: { lineNumber: number; isWrittenUnlike: boolean };
}

/** An INI file that keeps every line that is not changed as it was written. */
export class IniDocument {
  #lines: Line[];

  constructor(
    private readonly file: Lines,
    private readonly separator: string,
    private readonly named: Named,
    private readonly indents: Indents,
  ) {
    let section = "";
    let valueDepth = Infinity;
    this.#lines = file.lines.map((text, index): Line => {
      const number = index + 1;
      if (/^\s*([#;]|$)/.test(text)) return { text, number, section, kind: text.trim() ? "comment" : "blank" };
      const isInValue = indents === "continue" && depthOf({ text }) > valueDepth;
      const heading = isInValue ? undefined : HEADING.exec(text)?.[1];
      if (!isInValue) valueDepth = heading === undefined ? depthOf({ text }) : Infinity;
      section = heading?.trim() ?? section;
      if (heading !== undefined) return { text, number, section, kind: "heading" };
      return { text, number, section, kind: "content", ...this.#split(text) };
    });
    this.#joinContinuations();
  }

  get bytes(): Buffer {
    return joinLines(
      this.file,
      this.#lines.map(({ text }) => text),
    );
  }

  get sections(): string[] {
    return [...new Set(this.#lines.filter(({ kind }) => kind === "heading").map(({ section }) => section))];
  }

  addSection(section: string): void {
    const { carriageReturn } = this.file;
    if (this.#lines.length > 0) this.#lines.push({ text: carriageReturn, number: 0, section, kind: "blank" });
    this.#lines.push({ text: `[${section}]${carriageReturn}`, number: 0, section, kind: "heading" });
  }

  /** Removes a section. The comments right above the next heading are about that one, so they stay. */
  removeSection(section: string): void {
    let leadsIn = false;
    const kept = this.#lines.toReversed().filter((line) => {
      leadsIn = line.kind === "heading" ? line.section !== section : leadsIn && line.kind === "comment";
      return line.section !== section || leadsIn;
    });
    this.#lines = kept.toReversed();
  }

  optionsOf(section: string): Map<string, string> {
    const options = new Map<string, string>();
    for (const { key, value = "", owner, text } of this.#lines.filter((line) => line.section === section)) {
      if (key !== undefined) options.set(key, value);
      else if (owner?.key !== undefined) options.set(owner.key, `${options.get(owner.key)}\n${withoutReturn(text)}`);
    }
    return options;
  }

  occurrencesOf(section: string, key: string): Occurrence[] {
    return this.#linesOf(section, key).map((line) => {
      const rest = this.#lines.filter(({ owner }) => owner === line).map(({ text }) => withoutReturn(text));
      return { lineNumber: line.number, value: [line.value ?? "", ...rest].join("\n"), doubtful: line.doubtful };
    });
  }

  #linesOf(section: string, key: string): Line[] {
    return this.#lines.filter((line) => line.section === section && line.key === key);
  }

  /** With no occurrence to replace, an option takes the place of its commented-out form, or else ends its section. */
  set(section: string, key: string, value: string, replaced: readonly Occurrence[]): void {
    const present = this.#linesOf(section, key).filter(({ number }) => replaced.some((it) => it.lineNumber === number));
    for (const line of present.length > 0 ? present : [this.#placeFor(section, key)]) {
      this.#lines = this.#lines.filter(({ owner }) => owner !== line);
      const index = this.#lines.indexOf(line);
      const [first = "", ...rest] = value.trimEnd().split(/\r?\n/);
      const next = this.#lines.find(({ kind }, at) => at > index && (kind === "content" || kind === "heading"));
      // Deeper lines below would otherwise look like the rest of a value that is open-ended or has several lines.
      const isOpen =
        (isOpenEnded(first.trim()) || rest.length > 0) && next?.kind === "content" && depthOf(next) > depthOf(line);
      const [indent, end] = [indentOf(isOpen ? next.text : line.text), returnOf(line.text)];
      const gap = this.separator.trim() === "" ? this.separator : ` ${this.separator} `;
      Object.assign(line, { text: indent + key + gap + first + end, kind: "content", key, value: first.trim() });
      const continued = rest.filter((text) => text.trim() !== "");
      const following = continued.map((text): Line => {
        return {
          text: indent + (indentOf(text) ? "" : "    ") + text + end,
          number: 0,
          section,
          kind: "content",
          owner: line,
        };
      });
      this.#lines = [...this.#lines.slice(0, index + 1), ...following, ...this.#lines.slice(index + 1)];
    }
  }

  remove(section: string, key: string): void {
    this.#lines = this.#lines.filter((line) => line.section !== section || (line.owner ?? line).key !== key);
  }

  /** The line that a new option is to be written on. */
  #placeFor(section: string, key: string): Line {
    const { carriageReturn } = this.file;
    const own = this.#lines.filter((line) => line.section === section);
    const isInValue = (index: number): boolean =>
      own.slice(index).find(({ kind }) => kind === "content")?.owner !== undefined;
    const commented = own.find(({ text }, index) => {
      const option = text.startsWith("#") ? this.#split(text.replace(/^#+/, "")) : {};
      return option.key === key && option.value !== undefined && !isInValue(index);
    });
    if (commented) return commented;

    const indent = indentOf(own.findLast((line) => line.key !== undefined)?.text ?? "");
    const fresh: Line = { text: indent + carriageReturn, number: 0, section, kind: "content" };
    const last = own.findLast(({ kind }) => kind !== "blank");
    if (last || section === "") this.#lines.splice(last ? this.#lines.indexOf(last) + 1 : 0, 0, fresh);
    else {
      this.addSection(section);
      this.#lines.push(fresh);
    }
    return fresh;
  }

  /** A key may stand alone, as `skip-networking` does in my.cnf. A blank separator is any run of blanks. */
  #split(line: string): Pick<Line, "key" | "value"> {
    const [text, mark] = [line.trim(), this.separator.trim()];
    const index = mark ? text.indexOf(mark) : text.search(/[ \t]/);
    if (index < 0) return BARE_KEY.test(text) ? { key: text } : {};
    return { key: text.slice(0, index).trim(), value: text.slice(index + mark.length).trim() };
  }

  #joinContinuations(): void {
    const lines = this.#lines.filter(({ kind }) => kind === "content" || kind === "heading");
    const isFreelyIndented = lines.some(
      (line, index) => depthOf(line) > 0 && looksLikeOption(line) && lines[index - 1]?.kind !== "content",
    );
    for (const [index, line] of lines.entries()) {
      if (line.value === undefined) continue;
      let end = index + 1;
      while (lines[end]?.kind === "content" && isAfterBackslash(lines, end, line)) end++;
      if (end === index + 1) {
        while (lines[end]?.kind === "content" && depthOf(lines[end]!) > depthOf(line)) end++;
        if (!this.#isValue(line, lines.slice(index + 1, end), isFreelyIndented)) continue;
      }
      for (const part of lines.slice(index + 1, end))
        Object.assign(part, { key: undefined, value: undefined, owner: line });
    }
  }

  #isValue(option: Line, deeper: readonly Line[], isFreelyIndented: boolean): boolean {
    const named = this.named.get(option.section);
    const isNamed = ({ key = "" }: Line): boolean => named?.has(key) ?? false;
    if (
      this.indents === "continue" ||
      named
        ?.get(option.key ?? "")
        ?.trimEnd()
        .includes("\n")
    )
      return true;
    if (this.indents === "mean nothing") return deeper.every(({ key }) => key === undefined);
    const options = deeper.filter(looksLikeOption);
    if (options.length === 0) return !deeper.some(isNamed);
    if (options.some(isNamed) || isFreelyIndented || depthOf(option) > 0) return false;
    if (looksLikeValue(option, deeper)) return true;
    option.doubtful = { lineNumber: options[0]!.number, isWrittenUnlike: isWrittenUnlike(option, options[0]!) };
    return false;
  }
}

/** A value may also end in a backslash because it is a Windows path, and then an option follows. */
function isAfterBackslash(lines: readonly Line[], index: number, option: Line): boolean {
  const [previous, line] = [lines[index - 1]!, lines[index]!];
  return withoutReturn(previous.text).endsWith("\\") && (depthOf(line) > depthOf(option) || !looksLikeOption(line));
}
