import { attempt } from "es-toolkit";
import { type Scalar, visit } from "yaml";
import { typeOf } from "../yaml/construct.ts";
import { textOfScalar } from "../yaml/scalar-text.ts";
import { parseSyntax } from "../yaml/syntax.ts";

export type DataFormat = "yaml" | "json";

/** One scalar of a document, and where it is written. */
export interface WrittenScalar {
  /** Where it starts and ends, with its quotes or the header of its block. */
  readonly outer: readonly [start: number, end: number];
  /** Where its characters start and end. */
  readonly inner: readonly [start: number, end: number];
  /** The character that starts an escape in it, if it is quoted. */
  readonly escape?: string;
  readonly text: string;
  readonly type: string;
}

const ESCAPES: Partial<Record<Scalar.Type, string>> = { QUOTE_DOUBLE: "\\", QUOTE_SINGLE: "'" };

/** Lists a document's scalars in order, with its keys. Gives nothing if it is YAML that does not parse. */
export function scalarsOf(document: string, format: DataFormat): WrittenScalar[] | undefined {
  if (format === "json") return jsonScalars(document);
  const syntax = parseSyntax(document);
  if ("problem" in syntax) return undefined;
  const scalars: WrittenScalar[] = [];
  visit(syntax.root, {
    Scalar(_, visited) {
      const node = visited as Scalar.Parsed;
      const [start, end] = node.range;
      if (start === end) return;
      const escape = node.type && ESCAPES[node.type];
      const first = node.type?.startsWith("BLOCK") ? document.indexOf("\n", start) + 1 || end : start;
      const inner = escape ? ([start + 1, end - 1] as const) : ([first, end] as const);
      scalars.push({ outer: [start, end], inner, escape, text: textOfScalar(node, document), type: typeOf(node) });
    },
  });
  return scalars;
}

/** The closing quote is optional so that the search never starts again. */
function jsonScalars(document: string): WrittenScalar[] {
  return Array.from(document.matchAll(/"(?:[^"\\]|\\.)*"?|[\w.+-]+/gs), ({ 0: written, index: start }) => {
    const outer = [start, start + written.length] as const;
    if (!written.startsWith('"')) return { outer, inner: outer, text: written, type: "int" };
    const text = attempt(() => JSON.parse(written) as string)[1] ?? "";
    return { outer, inner: [start + 1, outer[1] - 1], escape: "\\", text, type: "str" };
  });
}
