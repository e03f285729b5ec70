import { type Lines, returnOf, withoutReturn } from "../shared/file/lines.ts";

/** An entry of /etc/aliases, which goes on over the indented lines below it. */
export interface Alias {
  name: string;
  target: string;
  /** The indexes of its lines. */
  lines: number[];
  /** What follows the target on its first line. */
  comment: string;
}

const ENTRY = /^("[^"]*"|[^\s:#][^:#]*?)[ \t]*:(.*)$/s;

/** Splits off a comment. A `#` in quotes, as in a command, or inside a word starts none. */
function withoutComment(text: string): [text: string, comment: string] {
  const start = [...text.matchAll(/"[^"]*"|(?<![ \t])[ \t]+#/g)].find(([found]) => found.endsWith("#"))?.index;
  return [text.slice(0, start).trim(), start === undefined ? "" : text.slice(start)];
}

export function aliasesIn({ lines }: Pick<Lines, "lines">): Alias[] {
  const aliases: Alias[] = [];
  for (const [index, line] of lines.map(withoutReturn).entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, name, rest = line] = ENTRY.exec(line) ?? [];
    const [target, comment] = withoutComment(rest);
    const last = aliases.at(-1);
    if (name !== undefined) aliases.push({ name, target, comment, lines: [index] });
    else if (last && /^[ \t]/.test(line)) {
      last.target = `${last.target} ${target}`.trim();
      last.lines.push(index);
    }
  }
  return aliases;
}

/** Mail servers take no notice of the case of a name. */
export const entriesFor = (name: string, file: Pick<Lines, "lines">): Alias[] =>
  aliasesIn(file).filter((alias) => alias.name.toLowerCase() === name.toLowerCase());

/** Gives the lines with exactly one entry for the name, in the place of its first, or with none if there is no target. */
export function withAlias(file: Lines, name: string, target?: string): string[] {
  const old = entriesFor(name, file);
  const doomed = new Set(old.flatMap(({ lines }) => lines));
  const entry = (end: string): string[] =>
    target === undefined ? [] : [`${name}: ${target}${old[0]?.comment ?? ""}${end}`];
  if (old.length === 0) return [...file.lines, ...entry(file.carriageReturn)];
  return file.lines.flatMap((line, index) =>
    index === old[0]!.lines[0] ? entry(returnOf(line)) : doomed.has(index) ? [] : [line],
  );
}
