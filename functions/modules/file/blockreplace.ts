import { compilePattern } from "../../language/values/regex.ts";
import { defineState, fail, flag, type Prober, type StateContext, str, text, truthy, z } from "../api.ts";
import {
  backupSuffix,
  type Editable,
  editedName,
  editing,
  encode,
  ended,
  lineEndOf,
  linesIn,
  planDiff,
  probeEditable,
  showChanges,
  textBytesOf,
} from "../shared/file/edit.ts";
import { decodeFile } from "../shared/file/lines.ts";
import { accumulatorsOf } from "./accumulators.ts";
import { findBlocks, hasLongerName } from "./block-markers.ts";
import { pattern } from "./patterns.ts";
import { sourceTextArguments, sourceTexts } from "./source-texts.ts";

const marker = text
  .transform((given) => given.replace(/\r?\n$/, ""))
  .pipe(z.string().regex(/^.*\S.*$/, "must be one line"));

const args = z.object({
  name: editedName,
  marker_start: marker.default("#-- start managed zone --").describe("Part of the line that opens the block."),
  marker_end: marker.default("#-- end managed zone --").describe("Part of the line that closes it."),
  content: text.default("").describe("What goes between them, before the text of any sources."),
  ...sourceTextArguments.shape,
  append_if_not_found: truthy.default(false).describe("If there is no block, add it at the end."),
  prepend_if_not_found: truthy.default(false).describe("If there is no block, add it at the start."),
  insert_before_match: pattern.optional().describe("If there is no block, add it before the first line that matches."),
  insert_after_match: pattern.optional().describe("If there is no block, add it after the first line that matches."),
  append_newline: flag.optional().describe("Add a newline to the content. When omitted, only if it has none."),
  backup: backupSuffix,
  show_changes: showChanges,
});
type Arguments = z.output<typeof args>;

export const blockreplace = defineState("file.blockreplace", {
  plansAhead: true,
  runsNoCommand: true,
  summary: "Keeps the lines between two markers in a file.",
  args,
  probe: async (given, host) => ({
    ...(await probeEditable(given, host)),
    texts: await sourceTexts(given, host),
    others: await markersFor(given.name, host),
    accumulated: accumulatedFor(given, await host.turn()),
  }),
  plan: editing((given: Arguments, found: Editable & { texts: string[]; others: string[]; accumulated?: string[] }) => {
    const { mark, text: before } = decodeFile(found.path, textBytesOf(found));
    const content = (found.accumulated ?? []).reduce(
      (joined, line) => (joined ? `${joined}\n${line}` : line),
      given.content,
    );
    const after = withBlock(given, before, content + found.texts.join(""), found.others);
    if (after !== before) refuseOthersBlock(given, linesIn(before), found.others);
    return planDiff(found, encode(mark + after), { showChanges: given.show_changes, backupSuffix: given.backup });
  }),
});

/** Salt would overwrite a block that has a longer name, although it may be somebody else's. Only the author can tell. */
function refuseOthersBlock(given: Arguments, lines: readonly string[], others: readonly string[]): void {
  const markers = { opening: given.marker_start, closing: given.marker_end, others };
  const blocks = findBlocks(lines, markers);
  const longer = typeof blocks === "string" ? undefined : blocks.find((block) => hasLongerName(block, lines, markers));
  if (longer)
    fail(
      `The block at line ${longer.first + 1} opens with "${lines[longer.first]?.trim()}", so it may not be this state's. If it is, give the whole lines as the markers.`,
    );
}

/** Gives the text of the accumulators that name this state, or of all the file's if none does. */
function accumulatedFor({ name, marker_start: opening }: Arguments, turn: StateContext): string[] {
  const all = [...(accumulatorsOf(name, turn)?.values() ?? [])];
  const isThis = ({ function: verb, name: its, data }: StateContext["states"][number]): boolean =>
    verb === "blockreplace" &&
    its === name &&
    args.shape.marker_start.safeParse(data.get("marker_start") ?? undefined).data === opening;
  const own = all.filter(({ readers }) => turn.states.some((state) => readers.has(state.id) && isThis(state)));
  return (own.length > 0 ? own : all).flatMap(({ items }) => items.map((item) => str(item)));
}

async function markersFor(name: string, host: Prober): Promise<string[]> {
  return (await host.turn()).states
    .filter((state) => state.module === "file" && state.function === "blockreplace" && state.name === name)
    .flatMap(({ data }) => ["marker_start", "marker_end"].map((key) => str(data.get(key) ?? "").trimEnd()));
}

const refuse = (reason: string): never => fail(`Encountered error managing block: ${reason}. See the log for details.`);

function withBlock(given: Arguments, before: string, content: string, others: readonly string[]): string {
  const { marker_start: opening, marker_end: closing } = given;
  const end = lineEndOf(before);
  const body = content.replace(/\r?\n/g, end) + ((given.append_newline ?? !content.endsWith("\n")) ? end : "");
  const fresh = opening + end + body + closing + end;
  const alone = findBlocks(linesIn(fresh), { opening, closing, others: [] });
  if (typeof alone === "string" || alone[0]?.last !== linesIn(fresh).length - 1)
    refuse("The content holds one of the markers, so the block could not be found again");

  const lines = linesIn(before);
  const blocks = findBlocks(lines, { opening, closing, others });
  if (typeof blocks === "string") return refuse(blocks);
  if (blocks.length === 0) {
    const index = placeOfNewBlock(given, lines);
    return ended(lines.slice(0, index).join(""), end) + fresh + lines.slice(index).join("");
  }
  for (const { first, last, lead } of blocks) {
    const closingLine = lines[last] ?? "";
    lines.fill("", first + 1, last);
    lines[last] = body + (body === ended(body) ? lead : "") + closingLine.slice(closingLine.indexOf(closing));
  }
  return lines.join("");
}

function placeOfNewBlock(given: Arguments, lines: string[]): number {
  const {
    append_if_not_found: appends,
    prepend_if_not_found: prepends,
    insert_before_match: before,
    insert_after_match: after,
  } = given;
  if ([appends, prepends, before, after].filter(Boolean).length > 1) {
    refuse(
      "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted",
    );
  }
  if (appends || prepends) return appends ? lines.length : 0;
  const anchor = before || after;
  const index = anchor ? lines.findIndex((line) => compilePattern(anchor).search(line)) : -1;
  return index < 0 ? refuse("Cannot edit marked block. Markers were not found in file.") : index + (after ? 1 : 0);
}
