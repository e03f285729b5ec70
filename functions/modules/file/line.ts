import {
  anyValue,
  type CallContext,
  changing,
  defineState,
  fail,
  octalMode,
  type Plan,
  type Prober,
  refusal,
  refusedAtApply,
  str,
  text,
  truthy,
  z,
} from "../api.ts";
import {
  type Editable,
  editedName,
  editing,
  planDiff,
  probeEditable,
  rewrite,
  showChanges,
} from "../shared/file/edit.ts";
import { fileLines, joinLines } from "../shared/file/lines.ts";
import { writeFailure } from "../shared/file/write.ts";
import { editedLines } from "./line-edits.ts";
import {
  changesOf,
  correct,
  missingAccounts,
  overlaid,
  ownerArguments,
  probeOwner,
  unmet,
  type Wanted,
} from "./permissions.ts";

/** The arguments of the function `file.line`, in its order. */
export const lineArguments = z.object({
  content: anyValue
    .optional()
    .transform((given) => (given === undefined || given === null ? undefined : str(given)))
    .describe("The line."),
  match: text.optional().describe("A pattern or a part of the line to replace or delete. content when omitted."),
  mode: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["ensure", "replace", "delete", "insert"], "must be ensure, replace, delete or insert"))
    .describe("What to do: ensure, replace, delete or insert."),

  location: z
    .enum(["start", "end"], "must be start or end")
    .optional()
    .describe("Insert here, unless the line is there already."),
  before: text.optional().describe("A pattern or a part of the one line that it goes before."),
  after: text.optional().describe("A pattern or a part of the one line that it goes after."),

  show_changes: showChanges,
  backup: truthy.default(false).describe("Keep a copy of the file as it was, with the time after its name."),
  quiet: truthy.optional().describe("Give False for a file that is not there."),
  indent: truthy.default(true).describe("Indent it like its neighbour."),
});

const args = z.object({
  name: editedName,
  ...lineArguments.shape,
  quiet: truthy.optional().describe("Accepted. As in Salt, a missing file fails the state all the same."),
  create: truthy.default(false).describe("Create the file if it is missing."),
  ...ownerArguments,
  file_mode: octalMode.optional().describe("The file's permissions. Left alone when omitted."),
});
type Arguments = z.output<typeof args>;
type Found = Editable & { wanted: Wanted; stamp: string };

export const line = defineState("file.line", {
  plansAhead: true,
  runsNoCommand: true,
  summary: "Inserts, replaces or deletes lines of a file.",
  args,
  async probe(given, host: Prober): Promise<Found> {
    const [found, owner] = await Promise.all([probeEditable(given, host), probeOwner(given, host)]);
    return {
      ...found,
      wanted: { ...owner, mode: given.file_mode },
      stamp: stampOf((await host.turn()).context),
    };
  },
  plan: editing((given: Arguments, found: Found) => refusedAtApply(missingAccounts(found.wanted), plan(given, found))),
});

export const stampOf = ({ now }: CallContext): string => now().toISOString().slice(0, 19).replace(/[T:]/g, "-");

export function withLineEdit(given: z.output<typeof lineArguments>, { path, bytes }: Editable): Buffer {
  if (given.mode !== "delete" && given.content === undefined) fail("Content can only be empty if mode is ['delete']");
  const file = fileLines(path, bytes);
  return joinLines(file, editedLines(given, file));
}

function plan(given: Arguments, found: Found): Plan {
  const { path, at, bytes, wanted } = found;
  if (!bytes && !given.create) return refusal(`${path}: file not found`);
  const after = withLineEdit(given, found);
  const attributes = overlaid({}, wanted);
  const backupSuffix = given.backup && bytes ? `.${found.stamp}` : undefined;
  const edit = planDiff(found, after, { showChanges: given.show_changes, attributes, backupSuffix });
  const isRight = at.kind !== "absent" && changesOf(unmet(wanted, at)).size === 0;
  if (edit.actions.length > 0 || isRight) return edit;
  const action = at.kind === "absent" ? rewrite(found, after, { attributes }) : { run: correct(path, wanted, at) };
  const changes = at.kind === "absent" ? changesOf(wanted).set("new", path) : changesOf(unmet(wanted, at));
  return changing({
    action,
    preview: { comment: "Changes would be made", changes },
    success: { comment: "Changes were made", changes },
    failure: writeFailure,
  });
}
