import { lineEndOf, linesIn, withoutEnd } from "../file/edit.ts";

interface Line {
  /** With any continuation lines. */
  text: string;
  /** Empty above the first heading. */
  section: string;
  key?: string;
  value?: string;
  isHeading?: boolean;
}

/** An INI file that keeps every line that is not changed as it was written. */
export class IniDocument {
  #lines: Line[] = [];
  readonly #end: string;

  constructor(
    content: string,
    private readonly separator: string,
  ) {
    this.#end = lineEndOf(content);
    let section = "";
    for (const text of linesIn(content)) {
      const heading = /^\s*\[(.+?)\]\s*$/.exec(text)?.[1];
      const previous = this.#lines.at(-1);
      section = heading ?? section;
      if (heading !== undefined || /^\s*([#;]|$)/.test(text)) {
        this.#lines.push({ text, section, isHeading: heading !== undefined });
      } else if (previous?.key !== undefined && indentOf(text).length > indentOf(previous.text).length) {
        Object.assign(previous, { text: previous.text + text, value: `${previous.value}\n${withoutEnd(text)}` });
      } else {
        this.#lines.push({ text, section, ...this.#split(text) });
      }
    }
  }

  get text(): string {
    const last = this.#lines.length - 1;
    return this.#lines
      .map(({ text }, index) => (index === last || text.endsWith("\n") ? text : text + this.#end))
      .join("");
  }

  optionsOf(section: string): Map<string, string> {
    return new Map(
      this.#lines.flatMap((line) =>
        line.section === section && line.key !== undefined ? [[line.key, line.value ?? ""]] : [],
      ),
    );
  }

  /** A new option takes the place of its commented-out form, or else follows the last line of its section. */
  set(section: string, key: string, value: string): void {
    const written = `${key}${this.separator === " " ? " " : ` ${this.separator} `}${value}${this.#end}`;
    const own = this.#lines.filter((line) => line.section === section);
    const present = own.filter((line) => line.key === key);
    const commented = own.find(({ text }) => text.startsWith("#") && this.#split(text.replace(/^#+/, "")).key === key);
    const replaced = present.length > 0 ? present : commented ? [commented] : [];
    for (const line of replaced) Object.assign(line, { text: indentOf(line.text) + written, key, value });
    if (replaced.length > 0) return;

    const last = own.findLast(({ text }) => text.trim() !== "");
    const fresh = {
      text: indentOf(own.findLast((line) => line.key !== undefined)?.text ?? "") + written,
      section,
      key,
      value,
    };
    if (last || section === "") this.#lines.splice(last ? this.#lines.indexOf(last) + 1 : 0, 0, fresh);
    else
      this.#lines.push(
        { text: `${this.#lines.length > 0 ? this.#end : ""}[${section}]${this.#end}`, section, isHeading: true },
        fresh,
      );
  }

  remove(section: string, key: string): void {
    this.#lines = this.#lines.filter((line) => line.section !== section || line.key !== key);
  }

  #split(text: string): Pick<Line, "key" | "value"> {
    const [key = "", ...rest] = text.trim().split(this.separator);
    return rest.length > 0 ? { key: key.trim(), value: rest.join(this.separator).trim() } : {};
  }
}

const indentOf = (text: string): string => text.replace(/[^ \t].*/s, "");
