import { dirname, isAbsolute, join } from "node:path/posix";

import {
  type Action,
  actNow,
  ACTS_WITHOUT_COMMANDS,
  type CallContext,
  changing,
  type Command,
  type CommandResult,
  defineFunction,
  type ExecutionFunction,
  fail,
  octalMode,
  proberOf,
  reasonOf,
  runOrFail,
  str,
  text,
  truthy,
  unchanged,
  type Value,
  z,
} from "../api.ts";
import { held } from "../shared/file/content.ts";
import { describeReplacement } from "../shared/file/diff.ts";
import {
  decode,
  destinationOf,
  type Editable,
  encode,
  ended,
  probeEditable,
  rewrite,
  textBytesOf,
} from "../shared/file/edit.ts";
import { locate } from "../shared/file/facts.ts";
import { writeFile } from "../shared/file/write.ts";
import { lineArguments, stampOf, withLineEdit } from "./line.ts";
import { makeParents, missingAccounts, ownerArguments, probeOwner, setAttributes } from "./permissions.ts";
import { times, touching } from "./presence.ts";
import { withoutFinalSlash } from "./removal.ts";
import { isFoundIn, replaceArguments, replaced } from "./replace.ts";

const path = text.describe("A path on the host.");
const creation = {
  user: ownerArguments.user,
  group: ownerArguments.group,
  mode: octalMode.optional().describe("The permissions of new directories."),
};

export async function absolute(written: string, context: CallContext): ReturnType<typeof locate> {
  const found = await locate(withoutFinalSlash(written), proberOf(context));
  return isAbsolute(found.path) ? found : fail(`File path must be absolute: ${found.path}`);
}

export async function succeed(context: CallContext, run: Command, failure: string): Promise<true> {
  await runOrFail(context, { run }, failure);
  return true;
}

/** Makes the missing directories above `below`. */
async function makeAbove(
  below: string,
  given: z.output<z.ZodObject<typeof creation>>,
  context: CallContext,
): Promise<true> {
  const wanted = { ...(await probeOwner(given, proberOf(context))), mode: given.mode };
  if (missingAccounts(wanted)) fail(missingAccounts(wanted));
  return succeed(context, makeParents(below, wanted), `Could not create ${dirname(below)}`);
}

/** Edits a file at once. `decide` gives what to return, and how to write the file if it must be written. */
async function editNow(
  name: string,
  context: CallContext,
  decide: (found: Editable) => { value: Value; action?: Action },
): Promise<Value> {
  const { comment } = await actNow(context, async (host) => {
    const found = await probeEditable({ name }, host);
    const { value, action } = decide(found);
    if (!action) return unchanged(value);
    const failure = (reply: CommandResult): { comment: string } => ({
      comment: `Could not write ${found.path}: ${reasonOf(reply)}`,
    });
    return changing({ action, preview: { comment: value }, success: { comment: value }, failure });
  });
  return comment;
}

function lineWriter(
  name: string,
  summary: string,
  write: (found: Editable, lines: string) => Action,
): ExecutionFunction {
  return defineFunction(name, {
    ...ACTS_WITHOUT_COMMANDS,
    secretArgs: ["args"],
    summary,
    args: z.object({ path }),
    takesExtra: { args: true, kwargs: true },
    async run(given, context, { args, kwargs }) {
      const unknown = kwargs.keys().find((key) => key !== "args");
      if (unknown !== undefined)
        fail(`${name} does not support the argument "${str(unknown)}".`, "Pass lines that hold = as args=[...].");
      const lines = [kwargs.get("args") ?? args].flat().map((line) => `${str(line)}\n`);
      return editNow(given.path, context, (found) => ({
        value: `Wrote ${lines.length} lines to "${found.path}"`,
        action: write(found, lines.join("")),
      }));
    },
  });
}

export const writeFunctions = [
  lineWriter("file.write", "Replaces a file's contents by the further arguments, a line each.", (found, lines) =>
    writeFile({ path: destinationOf(found), content: held(encode(lines)) }),
  ),
  lineWriter("file.append", "Adds the further arguments to a file, a line each.", (found, lines) =>
    rewrite(found, encode(ended(decode(found.bytes ?? fail(`File not found: ${found.path}`))) + lines)),
  ),
  defineFunction("file.replace", {
    ...ACTS_WITHOUT_COMMANDS,
    secretReturn: true,
    secretArgs: ["pattern", "repl", "not_found_content"],
    summary: "Replaces what a pattern matches in a file, and gives the diff.",
    args: z.object({
      path,
      ...replaceArguments.shape,
      dry_run: truthy.default(false).describe("Only give the diff."),
      search_only: truthy.default(false).describe("Only tell whether the pattern matches."),
    }),
    run: (given, context) =>
      editNow(given.path, context, (found) => {
        if (!found.bytes && given.ignore_if_missing) return { value: false };
        const before = textBytesOf(found);
        if (given.search_only) return { value: isFoundIn(given, before) };
        const after = replaced(given, before);
        if (after.equals(before)) return { value: given.show_changes && "" };
        const action = given.dry_run ? undefined : rewrite(found, after, { backupSuffix: given.backup });
        return { value: !given.show_changes || describeReplacement(before, after), action };
      }),
  }),
  defineFunction("file.touch", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Creates an empty file, or sets the times of what is there.",
    args: z.object({ name: path, ...times.shape }),
    run: async (given, context) =>
      succeed(context, touching((await absolute(given.name, context)).path, given), `Could not touch ${given.name}`),
  }),
  defineFunction("file.mkdir", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Creates a directory, with any missing parents.",
    args: z.object({ dir_path: path, ...creation }),
    run: async (given, context) =>
      makeAbove(join((await absolute(given.dir_path, context)).path, "child"), given, context),
  }),
  defineFunction("file.makedirs", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Creates the directory that holds a path. End the path in a slash to create all of it.",
    args: z.object({ path, ...creation }),
    async run(given, context) {
      const folder = await absolute(dirname(`${given.path}child`), context);
      if (folder.at.kind === "directory") return `Directory '${folder.path}' already exists`;
      await makeAbove(join(folder.path, "child"), given, context);
      return null;
    },
  }),
  defineFunction("file.set_mode", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Sets the permissions of a path.",
    args: z.object({ path, mode: octalMode.describe("Permissions, such as 0644.") }),
    async run({ path: written, mode }, context) {
      const found = await absolute(written, context);
      if (found.at.kind === "absent") fail(`${found.path}: File not found`);
      await succeed(context, setAttributes(found.path, { mode }), `Could not change ${found.path}`);
      return mode;
    },
  }),
  defineFunction("file.line", {
    ...ACTS_WITHOUT_COMMANDS,
    secretReturn: true,
    secretArgs: ["content", "match"],
    summary: "Inserts, replaces or deletes lines of a file. Gives the diff, or False if nothing changed.",
    args: z.object({ path, ...lineArguments.shape }),
    run: (given, context) =>
      editNow(given.path, context, (found) => {
        if (!found.bytes) return given.quiet ? { value: false } : fail(`File not found: ${found.path}`);
        const after = withLineEdit(given, found);
        if (after.equals(found.bytes)) return { value: false };
        const action = rewrite(found, after, { backupSuffix: given.backup ? `.${stampOf(context)}` : undefined });
        return { value: !given.show_changes || describeReplacement(found.bytes, after), action };
      }),
  }),
];
