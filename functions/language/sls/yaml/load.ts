/**
 * This folder reads and writes YAML as Salt's PyYAML and libyaml do, which differs from YAML 1.2.
 *
 * To read, start at `loadYaml`: `syntax.ts` parses with the `yaml` package, and `construct.ts` builds the values. To
 * write, start at `dump.ts`.
 */
import { LRUCache } from "lru-cache";
import { LineCounter } from "yaml";
import { DiagnosticError, type Position } from "../../../errors/diagnostic.ts";
import { deepCopy } from "../../values/copy.ts";
import type { Dict, Value } from "../../values/value.ts";
import { construct, type Constructed } from "./construct.ts";
import { parseSyntax } from "./syntax.ts";

export interface YamlSource {
  file: string;
  /** Finds where the author wrote a line, when the text is a template's output. */
  positionOf?(line: number): Position | undefined;
}

export interface LoadedYaml {
  value: Value;
  /** Finds where a key of a mapping, or an item of a list, was written. */
  positionOf: (container: Dict | Value[], keyOrIndex: Value) => Position | undefined;
}

/**
 * Caches parsed documents, because a formula loads the same defaults for each of its files, and a fleet the same files
 * for each host.
 */
const documents = new LRUCache<string, Constructed>({
  maxSize: 2_000_000,
  sizeCalculation: (_, text) => text.length + 200,
  memoMethod(text) {
    const syntax = parseSyntax(text);
    return "root" in syntax
      ? construct(syntax.root, text)
      : { value: null, offsets: new Map(), problems: [syntax.problem] };
  },
});

/** Reads YAML as Salt does. The value is the caller's own, to change freely. `ordered` makes OrderedDicts. */
export function loadYaml(written: string, source?: YamlSource, { ordered = false } = {}): LoadedYaml {
  const text = asParsed(written);
  const { value, offsets, problems } = documents.memo(text);
  const locate = locator(text, source);
  if (problems.length > 0) {
    throw new DiagnosticError(
      problems.map(({ offset, code, cause, fix }) => ({ code, cause, fix, at: locate(offset) })),
    );
  }
  const originals = new Map<Dict | Value[], Dict | Value[]>();
  return {
    value: deepCopy(value, { ordered, originals }),
    positionOf(container, key) {
      const index = Array.isArray(container) ? Number(key) : key;
      const offset = offsets.get(originals.get(container) ?? container)?.get(index);
      return offset === undefined ? undefined : locate(offset);
    },
  };
}

/** Gives a text as the parser is given it, with no byte order mark and with one kind of line break. */
export function asParsed(written: string): string {
  return written.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
}

function locator(text: string, source: YamlSource | undefined): (offset: number) => Position | undefined {
  let lines: LineCounter | undefined;
  return (offset) => {
    if (!source) return undefined;
    lines ??= countLines(text);
    const { line, col } = lines.linePos(offset);
    return source.positionOf?.(line) ?? { file: source.file, line, column: col };
  };
}

function countLines(text: string): LineCounter {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) lines.addNewLine(index + 1);
  return lines;
}
