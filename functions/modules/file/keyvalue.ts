import { escapeRegExp } from "es-toolkit";
import { strip } from "../../language/values/text.ts";
import {
  anyValue,
  defineState,
  Dict,
  dict,
  integer,
  type Plan,
  refusal,
  reporting,
  str,
  text,
  truthy,
  unchanged,
  type Value,
  z,
} from "../api.ts";
import { type Editable, editedName, editing, planEdit, probeEditable, showChanges } from "../shared/file/edit.ts";
import { fileLines, indentOf, joinLines, returnOf } from "../shared/file/lines.ts";

const args = z.object({
  name: editedName,
  key: text.optional().describe("One key to set."),
  value: anyValue.default(null).describe("Its value."),
  key_values: dict.optional().describe("Several keys, with their values."),
  separator: text.default("=").describe("What stands between a key and its value, spaces included."),
  append_if_not_found: truthy.default(false).describe("Add missing keys at the end."),
  prepend_if_not_found: truthy.default(false).describe("Add missing keys at the start."),
  search_only: truthy.optional().describe("Accepted. As in Salt, the file is edited all the same."),
  show_changes: showChanges,
  ignore_if_missing: truthy.default(false).describe("Succeed if the file is not there."),
  create_if_missing: truthy.default(false).describe("Create the file if it is not there."),
  count: integer.default(1).describe("How many lines with a key to keep. -1 means all."),
  uncomment: text.optional().describe("Characters to drop from the start of a line to find a key."),
  key_ignore_case: truthy.default(false).describe("Match keys in any case."),
  value_ignore_case: truthy.default(false).describe("Accept values in any case."),
});
type Arguments = z.output<typeof args>;

interface Setting {
  key: string;
  value: Value;
  /** How many more lines may have this key. */
  left: number;
  isFound?: true;
  /** Matches the key as it is written, and then the value. */
  pattern: RegExp;
}

export const keyvalue = defineState("file.keyvalue", {
  plansAhead: true,
  secretChanges: true,
  runsNoCommand: true,
  summary: "Sets the values of keys in a file of KEY=VALUE lines.",
  args,

  probe: probeEditable,
  plan: editing(plan),
});

function plan(given: Arguments, found: Editable): Plan {
  const single = given.key === undefined || given.value === null ? undefined : new Dict([[given.key, given.value]]);
  if (single && given.key_values) return refusal("file.keyvalue can not combine key_values with key and value");
  const settings = Array.from(single ?? given.key_values ?? [], ([key, value]): Setting => ({
    key: str(key),
    value,
    left: given.count,
    pattern: patternFor(str(key), given),
  }));
  if (settings.length === 0) return refusal("file.keyvalue key and value not supplied and key_values is empty");
  const long = settings.find(({ key, value }) => (key + given.separator + str(value).trimEnd()).includes("\n"));
  if (long) return refusal(`The key ${long.key} and its value must fit on one line`);
  if (!found.bytes && !given.create_if_missing)
    return reporting({ result: given.ignore_if_missing, comment: `unable to open ${found.path}` });

  const file = fileLines(found.path, found.bytes);
  const diff: string[] = [];
  let after = file.lines.flatMap((line) => settle(given, line, settings, diff));
  let count = diff.filter((line) => line.startsWith("-")).length;
  const missing = settings
    .filter(({ isFound }) => !isFound && given.count !== 0)
    .map(({ key, value }) => key + given.separator + str(value).trimEnd() + file.carriageReturn);
  const added = missing.map((line) => `+ ${line}\n`);
  if (missing.length > 0 && (given.append_if_not_found || !found.bytes)) {
    [after, count] = [[...after, ...missing], count + missing.length];
    diff.push("- <EOF>\n", ...added, "+ <EOF>\n");
  } else if (missing.length > 0 && given.prepend_if_not_found) {
    [after, count] = [[...missing.toReversed(), ...after], count + missing.length];
    diff.unshift("  <SOF>\n", ...added.toReversed());
  }
  if (count === 0) return unchanged("");
  const changes = Dict.of({ diff: given.show_changes ? diff.join("") : undefined });
  const prediction = given.show_changes ? `\nPredicted diff:\n\r\t\t${diff.join("\r\t\t")}` : "";
  const preview = { comment: `File ${found.path} is set to be changed (${count} lines)${prediction}`, changes };
  return planEdit(found, joinLines(file, after), preview, { comment: `Changed ${count} lines`, changes });
}

/** Builds the pattern for a key's line. Programs allow any blanks round a separator, and take a tab for a space. */
function patternFor(key: string, { separator, key_ignore_case: ignoresCase }: Arguments): RegExp {
  const gap = separator.trim() ? `[ \\t]*${escapeRegExp(separator.trim())}` : "[ \\t]";
  return new RegExp(`^(${escapeRegExp(key.trim())})${gap}(.*)$`, ignoresCase ? "si" : "s");
}

/** Returns what replaces one line. Notes the change in `diff`, and counts the line against its setting. */
function settle(given: Arguments, line: string, settings: Setting[], diff: string[]): string[] {
  const indent = indentOf(line);
  const unindented = line.slice(indent.length);
  const bare = given.uncomment ? strip(unindented, given.uncomment, "start") : unindented;
  const setting = settings.find(({ pattern }) => pattern.test(bare));
  if (!setting) return [line];
  const { value, left, pattern } = setting;
  const isCommented = bare !== unindented;
  // An indented line beyond the count may belong to a block of its own, as under sshd's Match.
  if (isCommented ? left <= 0 : left === 0 && given.count !== 0 && indent !== "") return [line];
  if (left > 0) setting.left--;
  setting.isFound = true;
  const [, key = "", old = ""] = pattern.exec(bare) ?? [];
  const comparable = (it: string): string => (given.value_ignore_case ? it.trim().toLowerCase() : it.trim());
  if (!isCommented && left !== 0 && comparable(old) === comparable(str(value))) return [line];
  diff.push(`- ${line}\n`);
  if (left === 0) return [];
  const fresh = indent + key + given.separator + str(value).trimEnd();
  const type = { bigint: "int", number: "float", boolean: "bool" }[typeof value as string];
  diff.push(`+ ${fresh}${type ? ` (from ${type} type)` : ""}\n`);
  return [fresh + returnOf(line)];
}
