/*
 * What a Python file could give to Salt, told from its text. This is no parser: where the text is not plain enough to
 * be sure of, the answer is that the file could give anything.
 */

const TOKEN =
  /#.*|\\\r?\n|(\b[rbuf]{1,2})?("""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''|"(?:\\[^]|[^\\"\n])*"|'(?:\\[^]|[^\\'\n])*')/gi;
/** Matches a `def`, or a name that is given another function, a lambda, or what a call makes of another function. */
const FUNCTION = /^def\s+([a-z]\w*)|^([a-z]\w*)\s*=\s*(?:lambda\b|(?:[\w.]+\(\s*)?(\w+)\s*(?:[,)]|$))/i;
const LITERAL = /^!(\d+)$/;

export class Outline {
  readonly #texts: string[] = [];
  /** The source without comments, and with `!N` for each string that is not an f-string. */
  readonly #code: string;

  constructor(source: string) {
    this.#code = source.replace(/^\ufeff/, "").replace(TOKEN, (_token, prefix?: string, quoted?: string) => {
      if (quoted === undefined) return "";
      return /f/i.test(prefix ?? "") ? "format()" : `!${this.#texts.push(quoted.replace(/^["']+|["']+$/g, "")) - 1}`;
    });
  }

  /** The names that the module asks Salt to load it under, besides that of its file. */
  get virtualNames(): string[] {
    const body = /^def\s+__virtual__\b.*\n((?:[ \t].*\n?|\r?\n)*)/m.exec(this.#code)?.[1] ?? "";
    return [...this.#code.matchAll(/^__virtualname__\s*=\s*!(\d+)/gm), ...body.matchAll(/\breturn\s+!(\d+)/g)].map(
      ([, index]) => this.#texts[Number(index)]!,
    );
  }

  get hasVirtual(): boolean {
    return /^\s*def\s+__virtual__\b/m.test(this.#code);
  }

  /** The public functions that the file plainly defines, even under an `if`, by the names that Salt would give them. */
  get functions(): string[] {
    const table = /^__func_alias__\s*=\s*\{([^}]*)/m.exec(this.#code)?.[1] ?? "";
    const pairs = Array.from(table.matchAll(/!(\d+)\s*:\s*!(\d+)/g), (found) => found.slice(1).map(Number));
    const aliases = new Map(pairs.map((pair) => pair.map((index) => this.#texts[index]!) as [string, string]));
    const names: string[] = [];
    let bodyBelow = Infinity;
    for (const [, { length: indent }, line] of joinLines(this.#code).matchAll(/^([ \t]*)(\S.*)/gm) as Iterable<
      [string, string, string]
    >) {
      if (indent > bodyBelow) continue;
      bodyBelow = /^(async\s+def|def|class)\s/.test(line) ? indent : Infinity;
      const [, defined, assigned, source] = FUNCTION.exec(line) ?? [];
      const isFunction = source === undefined || new RegExp(`\\bdef\\s+${source}\\b`).test(this.#code);
      if ((defined ?? assigned) && isFunction) names.push(defined ?? assigned!);
    }
    return names.map((name) => aliases.get(name) ?? name);
  }

  /** Whether the file may define a function: by `def`, import or assignment, or by an alias, as `list_` has. */
  mayDefine(name: string): boolean {
    const word = `${name.replace(/\W/g, "")}_?`;
    const forms = [
      `^\\s*def\\s+${word}\\s*\\(`,
      `^${word}\\s*=`,
      `^from .* import (\\*|\\(|.*\\b${word}\\b)`,
      "\\bglobals\\(\\)",
    ];
    return (
      new RegExp(forms.join("|"), "m").test(this.#code) ||
      (/__func_alias__/.test(this.#code) && this.#texts.includes(name))
    );
  }

  /**
   * The keys of the mappings that the file's public functions return. `isOpen` means that they could not all be told:
   * any string in the file may be a key, and so may others.
   */
  get grains(): { keys: Set<string>; isOpen: boolean } {
    const [keys, verdicts] = [new Set<string>(), [] as boolean[]];
    const add = (key: string): boolean => {
      const index = LITERAL.exec(key.trim())?.[1];
      if (index !== undefined) keys.add(this.#texts[Number(index)]!);
      return index !== undefined;
    };
    // A function may be defined under an `if` or a `try`, so only what is surely private is left out.
    const blocks = joinLines(this.#code)
      .split(/^(?=\S)/m)
      .filter((block) => !/^(def\s+_|class\s)/.test(block));
    for (const lines of blocks.map((block) => block.split("\n").map((line) => line.trim()))) {
      const returned = lines.flatMap((line) => /(?:^|[:;]\s*)return\b(.*)/.exec(line)?.[1]?.trim() ?? []);
      verdicts.push(...returned.map((expression) => isPlain(expression, lines, add)));
    }
    const isOpen = verdicts.includes(false) || /^from \./m.test(this.#code);
    if (isOpen) {
      for (const text of this.#texts) keys.add(text);
      for (const [, keyword] of this.#code.matchAll(/(?:\bdict\(|\.update\(|,)\s*(\w+)=/g)) keys.add(keyword!);
    }
    return { keys, isOpen };
  }
}

/**
 * Whether every key of the mapping that an expression gives is a literal. `add` is given each key, and says if it is.
 */
function isPlain(expression: string, lines: readonly string[], add: (key: string) => boolean): boolean {
  if (/^(None|False|True)?$/.test(expression)) return true;
  if (!/^\w+$/.test(expression)) return isPlainDisplay(expression, add);
  const uses = lines.filter((line) => new RegExp(`(?<![\\w.])${expression}\\b`).test(line));
  const assigned = new RegExp(`^${expression}\\s*=\\s*(.*)`);
  const isPlainUse = (line: string): boolean => {
    const [, display] = assigned.exec(line) ?? new RegExp(`^${expression}\\.update\\((.*)\\)$`).exec(line) ?? [];
    if (display !== undefined) return isPlainDisplay(display, add);
    const mentions = Array.from(
      line.matchAll(new RegExp(`(\\breturn\\s+|\\bin\\s+)?(?<![\\w.])${expression}\\b(?:\\[([^\\]]*)\\])?`, "g")),
    );
    return (
      /^(log\w*\.|print\b)/.test(line) || mentions.every(([, reading, key]) => (key === undefined ? reading : add(key)))
    );
  };
  return uses.map(isPlainUse).every(Boolean) && uses.some((line) => assigned.test(line));
}

function isPlainDisplay(expression: string, add: (key: string) => boolean): boolean {
  const [, inner] = /^\{(.*)\}$/.exec(expression) ?? /^dict\(()\)$/.exec(expression) ?? [];
  if (inner === undefined) return false;
  let depth = 0;
  const outermost = inner.replace(/[^]/g, (character) => {
    if (")]}".includes(character)) depth--;
    else if ("([{".includes(character)) depth++;
    else if (depth <= 0) return character;
    return "";
  });
  const entries = outermost.split(",").filter((entry) => entry.trim() !== "");
  return entries.map((entry) => add(entry.split(":")[0]!)).every(Boolean);
}

/** Joins the lines that Python reads as one: a line goes on for as long as a bracket is open. */
function joinLines(code: string): string {
  let depth = 0;
  return code.replace(/[([{)\]}]|\r?\n/g, (mark) => {
    if (mark.endsWith("\n")) return depth > 0 ? " " : "\n";
    depth += "([{".includes(mark) ? 1 : -1;
    return mark;
  });
}
