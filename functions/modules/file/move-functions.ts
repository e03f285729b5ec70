import { basename, isAbsolute, normalize } from "node:path/posix";
import {
  ACTS_WITHOUT_COMMANDS,
  allOf,
  type CallContext,
  type Command,
  defineFunction,
  Dict,
  fail,
  proberOf,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import { linkTargetFact } from "../shared/file/content-facts.ts";
import { destinationOf } from "../shared/file/edit.ts";
import { exists, locate } from "../shared/file/facts.ts";
import { copyOver } from "./move.ts";
import { correct, ownerArguments, probeOwner } from "./permissions.ts";
import { below } from "./raw-paths.ts";
import {
  apart,
  dependsOn,
  notItsOwnTarget,
  onSameFileSystem,
  putInPlace,
  remove,
  unless,
  withoutFinalSlash,
} from "./removal.ts";
import { absolute, succeed } from "./write-functions.ts";

const path = text.describe("A path on the host.");
const pair = z.object({ src: text.describe("The path that is there."), dst: text.describe("The new path.") });
const account = ownerArguments.user.nullable().transform((it) => it ?? undefined);
const ownership = z.object({ path, user: account.describe("The owner."), group: account.describe("The group.") });

/**
 * Checks that a move does not land on its source. BusyBox's mv would replace a file with the symlink that leads to it.
 */
const notOntoItself = (from: string, to: string): Command =>
  unless(dependsOn(from, to), "The source is the target, or is reached through it");

export const moveFunctions = [
  defineFunction("file.remove", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Removes a file, or a directory with all that is in it.",
    args: z.object({ path }),
    async run(given, context) {
      const found = await absolute(given.path, context);
      if (normalize(found.path) === "/") fail('Refusing to remove "/"');
      return exists(found.at) && succeed(context, remove(found.path), `Could not remove '${found.path}'`);
    },
  }),
  defineFunction("file.copy", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Copies a file or a directory, with its owner and mode.",
    args: pair.extend({
      recurse: truthy.default(false).describe("Allow a directory."),
      remove_existing: truthy.default(false).describe("Remove the target directory first."),
    }),
    async run(given, context) {
      const [from, to] = await Promise.all([absolute(given.src, context), absolute(given.dst, context)]);
      if (from.at.kind === "absent") fail(`No such file or directory '${from.path}'`);
      const failure = `Could not copy '${from.path}' to '${to.path}'`;
      const isSame = unless(sh`[ ${from.path} -ef ${to.path} ]`, "They are the same file");
      if (from.at.kind !== "directory" && to.at.kind !== "directory") {
        const plain = sh`cp -p -- ${from.path} ${to.path}`;
        const copy = to.at.kind === "file" ? copyOver(from.path, destinationOf(to), from.at, plain) : plain;
        return succeed(context, allOf([isSame, copy]), failure);
      }
      if (!given.recurse) fail("Cannot copy overwriting a directory without recurse flag set to true!");
      if (from.at.kind !== "directory") fail(failure);
      const steps = [
        ...apart(from.path, to.path, "copy"),
        given.remove_existing ? remove(to.path) : isSame,
        sh`mkdir -p -- ${to.path} && cp -a -- ${`${from.path}/.`} ${to.path}`,
      ];
      return succeed(context, allOf(steps), failure);
    },
  }),
  defineFunction("file.rename", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Gives a file or a directory another path.",
    args: pair,
    async run({ src, dst }, context) {
      const [from, to] = await Promise.all([absolute(src, context), absolute(dst, context)]);
      const run = allOf([notOntoItself(from.path, to.path), sh`mv -fT -- ${from.path} ${to.path}`]);
      return succeed(context, run, `Could not rename '${from.path}' to '${to.path}'`);
    },
  }),
  defineFunction("file.move", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Moves a file or a directory, into the target if that is a directory.",
    args: pair.extend({
      disallow_copy_and_unlink: truthy.default(false).describe("Fail if the target is on another file system."),
    }),
    async run({ src, dst, disallow_copy_and_unlink: mustRename }, context) {
      const [from, to] = await Promise.all([absolute(src, context), absolute(dst, context)]);
      const final = to.at.kind === "directory" ? below(to.path, basename(from.path)) : to.path;
      const run = allOf([
        notOntoItself(from.path, final),
        ...(mustRename ? [onSameFileSystem(from.path, final)] : []),
        sh`mv -f -- ${from.path} ${to.path}`,
      ]);
      await succeed(context, run, `Unable to move '${from.path}' to '${to.path}'`);
      return Dict.of({ result: true, comment: `'${from.path}' moved to '${to.path}'` });
    },
  }),
  defineFunction("file.symlink", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Creates a symlink.",
    args: z.object({
      src: text.describe("What it points to."),
      path,
      force: truthy.default(false).describe("Replace a file or a symlink."),
      atomic: truthy.default(false).describe("The same. Either way, it is replaced in one step."),
      follow_symlinks: truthy
        .optional()
        .describe("Accepted. A symlink that leads nowhere always counts as being there."),
    }),
    async run(given, context) {
      const { path: link, at } = await locate(withoutFinalSlash(given.path), proberOf(context));
      if (!isAbsolute(link)) fail(`Link path must be absolute: ${link}`);
      const replaces = given.force || given.atomic;
      if (at.link && (await proberOf(context).read(linkTargetFact(link))) === given.src) return true;
      if (at.link && !replaces) fail(`Found existing symlink: ${link}`);
      if (!at.link && exists(at) && (!replaces || at.kind === "directory"))
        fail(`Existing path is not a symlink: ${link}`);
      const run = allOf([
        notItsOwnTarget(link, given.src),
        putInPlace(link, (draft) => sh`ln -s -- ${given.src} ${draft}`),
      ]);
      return succeed(context, run, `Could not create '${link}'`);
    },
  }),
  defineFunction("file.chown", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Sets the owner and the group of a path.",
    args: ownership,
    run: (given, context) => changeOwner(given, context),
  }),
  defineFunction("file.lchown", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Sets the owner and the group of a path, without following a symlink there.",
    args: ownership,
    run: (given, context) => changeOwner(given, context, false),
  }),
  defineFunction("file.chgrp", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Sets the group of a path.",
    args: ownership.omit({ user: true }),
    run: (given, context) => changeOwner(given, context),
  }),
];

async function changeOwner(
  given: Partial<z.output<typeof ownership>> & { path: string },
  context: CallContext,
  followsLink = true,
): Promise<null> {
  const [found, wanted] = await Promise.all([absolute(given.path, context), probeOwner(given, proberOf(context))]);
  const missing = Object.entries({ User: wanted.user, Group: wanted.group }).flatMap(([noun, account]) =>
    account && account.id === undefined ? [`${noun} does not exist: ${account.written}`] : [],
  );
  if (missing.length > 0) fail(missing.join("\n"));
  const { at } = found;
  const current = at.kind === "absent" || (at.link && !followsLink) ? at.link : at;
  if (!current) fail(`${found.path}: File not found`);
  await succeed(context, correct(found.path, wanted, current), `Could not change ${found.path}`);
  return null;
}
