import { basename, dirname, isAbsolute, join, normalize } from "node:path/posix";
import { z } from "zod";
import { octalMode, text, truthy } from "../../engine/arguments.ts";
import type { CallContext } from "../../engine/context.ts";
import { defineFunction, type ExecutionFunction } from "../../engine/define-function.ts";
import { parseTreeUrl } from "../../sls/tree.ts";
import { type Command, sh } from "../../ssh/command.ts";
import { str } from "../../values/repr.ts";
import { Dict } from "../../values/value.ts";
import { withoutFinalSlash } from "./absent.ts";
import { linkTargetFact } from "./content-facts.ts";
import { streamed } from "./content.ts";
import { describeReplacement } from "./diff.ts";
import { decode, encode, ended, probeEditable, rewrite, textBytesOf } from "./edit.ts";
import { exists, pathFact, locate } from "./facts.ts";
import { fail } from "../fail.ts";
import { proberOf, runOrFail } from "../on-host.ts";
import { makeParents, missingAccounts, overlaid, ownerArguments, probeOwner, setAttributes } from "./permissions.ts";
import { times, touching } from "./presence.ts";
import { replaceArguments, replaced } from "./replace.ts";
import { writeFile } from "./write.ts";

const path = text.describe("A path on the host.");
const pair = z.object({ src: text.describe("The path that is there."), dst: text.describe("The new path.") });
const owner = {
  user: ownerArguments.user.nullable().transform((it) => it ?? undefined),
  group: ownerArguments.group.nullable().transform((it) => it ?? undefined),
};
const creation = {
  user: ownerArguments.user,
  group: ownerArguments.group,
  mode: octalMode.optional().describe("The permissions of new directories."),
};

async function absolute(written: string, context: CallContext): ReturnType<typeof locate> {
  const found = await locate(withoutFinalSlash(written), proberOf(context));
  return isAbsolute(found.path) ? found : fail(`File path must be absolute: ${found.path}`);
}

async function succeed(context: CallContext, run: Command, failure: string): Promise<true> {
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

function lineWriter(name: string, summary: string, keep: (path: string, before?: Buffer) => string): ExecutionFunction {
  return defineFunction(name, {
    summary,
    args: z.object({ path }),
    takesExtra: { args: true, kwargs: true },
    async run(given, context, { args, kwargs }) {
      const unknown = kwargs.keys().find((key) => key !== "args");
      if (unknown !== undefined)
        fail(`${name} does not support the argument "${str(unknown)}".`, "Pass lines that hold = as args=[...].");
      const lines = [kwargs.get("args") ?? args].flat().map((line) => `${str(line)}\n`);
      const found = await probeEditable({ name: given.path }, proberOf(context));
      await runOrFail(
        context,
        rewrite(found, encode(keep(found.path, found.bytes) + lines.join(""))),
        `Could not write ${found.path}`,
      );
      return `Wrote ${lines.length} lines to "${found.path}"`;
    },
  });
}

export const writeFunctions = [
  lineWriter("file.write", "Replaces a file's contents by the further arguments, a line each.", () => ""),
  lineWriter("file.append", "Adds the further arguments to a file, a line each.", (name, before) =>
    ended(decode(before ?? fail(`File not found: ${name}`))),
  ),
  defineFunction("file.replace", {
    summary: "Replaces what a pattern matches in a file, and gives the diff.",
    args: z.object({ path, ...replaceArguments.shape, dry_run: truthy.default(false).describe("Only give the diff.") }),
    async run(given, context) {
      const found = await probeEditable({ name: given.path }, proberOf(context));
      if (!found.bytes && given.ignore_if_missing) return false;
      const before = textBytesOf(found);
      const after = replaced(given, before);
      if (after.equals(before)) return given.show_changes && "";
      if (!given.dry_run)
        await runOrFail(
          context,
          rewrite(found, after, { backupSuffix: given.backup }),
          `Could not write ${found.path}`,
        );
      return !given.show_changes || describeReplacement(before, after);
    },
  }),
  defineFunction("file.touch", {
    summary: "Creates an empty file, or sets the times of what is there.",
    args: z.object({ name: path, ...times.shape }),
    run: async (given, context) =>
      succeed(context, touching((await absolute(given.name, context)).path, given), `Could not touch ${given.name}`),
  }),
  defineFunction("file.mkdir", {
    summary: "Creates a directory, with any missing parents.",
    args: z.object({ dir_path: path, ...creation }),
    run: async (given, context) =>
      makeAbove(join((await absolute(given.dir_path, context)).path, "child"), given, context),
  }),
  defineFunction("file.makedirs", {
    summary: "Creates the directory that holds a path. End the path in a slash to create all of it.",
    args: z.object({ path, ...creation }),
    async run(given, context) {
      const folder = await absolute(dirname(`${given.path}child`), context);
      if (folder.at.kind === "directory") return `Directory '${folder.path}' already exists`;
      await makeAbove(join(folder.path, "child"), given, context);
      return null;
    },
  }),
  defineFunction("file.remove", {
    summary: "Removes a file, or a directory with all that is in it.",
    args: z.object({ path }),
    async run(given, context) {
      const found = await absolute(given.path, context);
      if (normalize(found.path) === "/") fail('Refusing to remove "/"');
      return exists(found.at) && succeed(context, sh`rm -rf -- ${found.path}`, `Could not remove '${found.path}'`);
    },
  }),
  defineFunction("file.copy", {
    summary: "Copies a file or a directory, with its owner and mode.",
    args: pair.extend({
      recurse: truthy.default(false).describe("Allow a directory."),
      remove_existing: truthy.default(false).describe("Remove the target directory first."),
    }),
    async run(given, context) {
      const [from, to] = await Promise.all([absolute(given.src, context), absolute(given.dst, context)]);
      if (from.at.kind === "absent") fail(`No such file or directory '${from.path}'`);
      const failure = `Could not copy '${from.path}' to '${to.path}'`;
      if (from.at.kind !== "directory" && to.at.kind !== "directory")
        return succeed(context, sh`cp -p -- ${from.path} ${to.path}`, failure);
      if (!given.recurse) fail("Cannot copy overwriting a directory without recurse flag set to true!");
      if (from.at.kind !== "directory" || `${from.path}/`.startsWith(`${to.path}/`)) fail(failure);
      const clear = given.remove_existing ? sh`rm -rf -- ${to.path}` : sh`:`;
      return succeed(
        context,
        sh`${clear} && mkdir -p -- ${to.path} && cp -a -- ${`${from.path}/.`} ${to.path}`,
        failure,
      );
    },
  }),
  defineFunction("file.rename", {
    summary: "Gives a file or a directory another path.",
    args: pair,
    async run({ src, dst }, context) {
      const [from, to] = await Promise.all([absolute(src, context), absolute(dst, context)]);
      return succeed(context, sh`mv -fT -- ${from.path} ${to.path}`, `Could not rename '${from.path}' to '${to.path}'`);
    },
  }),
  defineFunction("file.move", {
    summary: "Moves a file or a directory, into the target if that is a directory.",
    args: pair,
    async run({ src, dst }, context) {
      const [from, to] = await Promise.all([absolute(src, context), absolute(dst, context)]);
      await succeed(context, sh`mv -f -- ${from.path} ${to.path}`, `Unable to move '${from.path}' to '${to.path}'`);
      return Dict.of({ result: true, comment: `'${from.path}' moved to '${to.path}'` });
    },
  }),
  defineFunction("file.symlink", {
    summary: "Creates a symlink.",
    args: z.object({
      src: text.describe("What it points to."),
      path,
      force: truthy.default(false).describe("Replace a file or a symlink."),
    }),
    async run(given, context) {
      const { path: link, at } = await absolute(given.path, context);
      if (at.link && (await proberOf(context).read(linkTargetFact(link))) === given.src) return true;
      if (at.link && !given.force) fail(`Found existing symlink: ${link}`);
      if (!at.link && exists(at) && (!given.force || at.kind === "directory"))
        fail(`Existing path is not a symlink: ${link}`);
      return succeed(context, sh`ln -sfn -- ${given.src} ${link}`, `Could not create '${link}'`);
    },
  }),
  defineFunction("file.chown", {
    summary: "Sets the owner and the group of a path.",
    args: z.object({ path, user: owner.user.describe("The owner."), group: owner.group.describe("The group.") }),
    async run(given, context) {
      const [found, wanted] = await Promise.all([absolute(given.path, context), probeOwner(given, proberOf(context))]);
      if (missingAccounts(wanted)) fail(missingAccounts(wanted));
      await succeed(context, setAttributes(found.path, overlaid({}, wanted)), `Could not change ${found.path}`);
      return null;
    },
  }),
  defineFunction("file.set_mode", {
    summary: "Sets the permissions of a path.",
    args: z.object({ path, mode: octalMode.describe("Permissions, such as 0644.") }),
    async run({ path: written, mode }, context) {
      const found = await absolute(written, context);
      if (found.at.kind === "absent") fail(`${found.path}: File not found`);
      await succeed(context, setAttributes(found.path, { mode }), `Could not change ${found.path}`);
      return mode;
    },
  }),
  defineFunction("cp.get_file", {
    summary: "Copies a file of the state tree to the host. Gives its path there, or nothing if there is no such file.",
    args: z.object({
      path: text.describe("A salt:// path."),
      dest: text.describe("Where it goes, or the directory that it goes in."),
      saltenv: text.nullish().describe("The environment to look in."),
      makedirs: truthy.default(false).describe("Create missing parents."),
    }),
    async run(given, context) {
      const { environment, path: source } = parseTreeUrl(
        given.path,
        given.saltenv ?? context.from?.environment ?? "base",
      );
      const file = context.session.revision.states.file(environment, source);
      if (!file) return "";
      const named = await absolute(given.dest, context);
      const { path: dest, at } =
        named.at.kind === "directory" || given.dest.endsWith("/")
          ? await absolute(join(named.path, basename(source)), context)
          : named;
      if (!given.makedirs && (await proberOf(context).read(pathFact(dirname(dest)))).kind !== "directory") return false;
      const write = {
        path: at.link?.target || dest,
        content: streamed(file),
        attributes: at.kind === "absent" ? {} : at,
        prepare: makeParents(dest, {}),
      };
      await runOrFail(context, writeFile(write), `Could not write ${dest}`);
      return dest;
    },
  }),
];
