import { compilePattern, escapePattern } from "../../language/values/regex.ts";
import { anyValue, defineState, fail, integer, str, text, truthy, unchanged, z } from "../api.ts";
import {
  backupSuffix,
  editedName,
  editing,
  ended,
  lineEndOf,
  planDiff,
  probeEditable,
  showChanges,
  textBytesOf,
} from "../shared/file/edit.ts";
import { bytewise, patternFlags } from "./patterns.ts";

export const replaceArguments = z.object({
  pattern: text.describe("A Python regular expression."),
  repl: anyValue.transform(str).describe("What replaces each match. It may refer to groups."),
  count: integer.default(0).describe("The most matches to replace. 0 means all."),
  flags: patternFlags.default({ multiline: true }).describe("The pattern's flags. MULTILINE when omitted."),
  bufsize: anyValue.optional().describe("Accepted. The file is always read whole."),
  append_if_not_found: truthy.default(false).describe("If nothing matches, add a line at the end."),
  prepend_if_not_found: truthy.default(false).describe("If nothing matches, add a line at the start."),
  not_found_content: text.nullish().describe("That line. repl when omitted."),
  backup: backupSuffix,
  show_changes: showChanges,
  ignore_if_missing: truthy.default(false).describe("Succeed if the file is not there."),
  backslash_literal: truthy.default(false).describe("Take the backslashes in repl as they are."),
});

const BYTE_ORDER_MARK = Buffer.from("\ufeff");

/**
 * Applies `file.replace` to a file's bytes. A byte order mark is no part of the first line, unless the pattern names
 * it.
 */
export function replaced(given: z.output<typeof replaceArguments>, bytes: Buffer): Buffer {
  const { length } = BYTE_ORDER_MARK;
  if (!BYTE_ORDER_MARK.equals(bytes.subarray(0, length)) || /\\xef|\ufeff/i.test(given.pattern))
    return replacedIn(given, bytes);
  return Buffer.concat([BYTE_ORDER_MARK, replacedIn(given, bytes.subarray(length))]);
}

export function isFoundIn({ pattern, flags }: z.output<typeof replaceArguments>, bytes: Buffer): boolean {
  return compilePattern(bytewise(pattern), { ...flags, ascii: true }).search(bytewise(bytes)) !== undefined;
}

/** Replaces the matches, or adds the line if there are none. As in Salt, the pattern works on bytes. */
function replacedIn(given: z.output<typeof replaceArguments>, bytes: Buffer): Buffer {
  const { append_if_not_found: appends, prepend_if_not_found: prepends } = given;
  if (appends && prepends) fail("Only one of append and prepend_if_not_found is permitted");
  const flags = { ...given.flags, ascii: true };
  const [before, repl, pattern] = [
    bytewise(bytes),
    bytewise(given.repl),
    compilePattern(bytewise(given.pattern), flags),
  ];
  if (pattern.search(before))
    return Buffer.from(pattern.sub(given.backslash_literal ? () => repl : repl, before, given.count), "latin1");

  const line = bytewise(given.not_found_content ?? given.repl);
  const isThere = compilePattern(`^${escapePattern(line)}($|(?=\r\n))`, { ...flags, multiline: true }).search(before);
  if (isThere || !(appends || prepends)) return bytes;
  const end = lineEndOf(before);
  return Buffer.from(appends ? ended(before, end) + line + end : line + end + before, "latin1");
}

const args = z.object({ name: editedName, ...replaceArguments.shape });

export const replace = defineState("file.replace", {
  plansAhead: true,
  runsNoCommand: true,
  summary: "Replaces what a pattern matches in a file.",
  args,
  probe: probeEditable,
  plan: editing((given: z.output<typeof args>, found) => {
    if (!found.bytes && given.ignore_if_missing) return unchanged("No changes needed to be made");
    const options = {
      showChanges: given.show_changes,
      backupSuffix: given.backup,
      preview: "Changes would have been made",
    };
    return planDiff(found, replaced(given, textBytesOf(found)), options);
  }),
});
