import { isUtf8 } from "node:buffer";
import { structuredPatch } from "diff";
import { MAX_DIFF_BYTES } from "./facts.ts";

const SNIFFED_BYTES = 512;
/** The most changed lines that a diff may have. Finding a diff takes time with the square of this. */
const MAX_CHANGED_LINES = 4000;

/** Builds Salt's `diff` for a file whose contents change. Either side may be only the start of a large file. */
export function describeReplacement(before: Buffer, after: Buffer): string {
  const [was, becomes] = [kindOf(before), kindOf(after)];
  if (was !== becomes) return `Replace ${was} file with ${becomes} file`;
  if (was === "binary") return "Replace binary file";
  const patch =
    Math.max(before.length, after.length) <= MAX_DIFF_BYTES &&
    structuredPatch("", "", shown(before), shown(after), "", "", {
      context: 3,
      maxEditLength: MAX_CHANGED_LINES,
    });
  if (!patch) return "Replace text file (the difference is too large to show)";

  const hunks = patch.hunks.map(({ oldStart, oldLines, newStart, newLines, lines }) => {
    // Salt has no note about a missing final newline: the line simply has none.
    const body = `${lines.join("\n")}\n`.replace(/\n\\ No newline at end of file\n/g, "");
    return `@@ -${rangeOf(oldStart, oldLines)} +${rangeOf(newStart, newLines)} @@\n${body}`;
  });
  return `--- \n+++ \n${hunks.join("")}`;
}

/** As in Salt, text that is not UTF-8 is taken for Latin-1. */
const shown = (content: Buffer): string => content.toString(isUtf8(content) ? "utf8" : "latin1");

function rangeOf(start: number, length: number): string {
  return length === 1 ? `${start}` : `${length === 0 ? start - 1 : start},${length}`;
}

/** Tells text from binary as Salt does: text has no NUL near the start, and is either UTF-8 or mostly printable. */
export function kindOf(content: Buffer): "text" | "binary" {
  const start = content.subarray(0, SNIFFED_BYTES);
  const unprintable = start.filter(
    (byte) => byte > 126 || (byte < 32 && !"\n\r\t\f\b".includes(String.fromCharCode(byte))),
  );
  return !start.includes(0) && (isUtf8(content) || isUtf8(start) || unprintable.length <= start.length * 0.3)
    ? "text"
    : "binary";
}
