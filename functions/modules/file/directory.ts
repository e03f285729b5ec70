import { dirname, isAbsolute } from "node:path/posix";
import { z } from "zod";
import { octalMode, text, truthy } from "../../engine/arguments.ts";
import { defineState } from "../../engine/define-state.ts";
import {
  changing,
  named,
  type Plan,
  reasonOf,
  refusal,
  refusedAtApply,
  type Report,
  unchanged,
} from "../../engine/plan.ts";
import { allOf } from "../../ssh/command.ts";
import type { CommandResult } from "../../ssh/shell.ts";
import { str } from "../../values/repr.ts";
import { Dict } from "../../values/value.ts";
import { withoutFinalSlash } from "./absent.ts";
import { type Attributes, expandHome, type PathFact, pathFact } from "./facts.ts";
import {
  changesOf,
  correct,
  makeDirectory,
  makeParents,
  missingAccounts,
  ownerArguments,
  probeOwner,
  unmet,
  type Wanted,
} from "./permissions.ts";

const args = z.object({
  name: text.describe("The directory to manage."),
  ...ownerArguments,
  dir_mode: octalMode.optional().describe("Permissions, such as 0750. Left alone when omitted."),
  mode: octalMode.optional().describe("Another name for dir_mode."),
  makedirs: truthy.default(false).describe("Create missing parents, with the same owner and mode."),
  follow_symlinks: truthy.default(false).describe("If the name is a symlink, manage what it points to."),
  allow_symlink: truthy.default(true).describe("Accept a symlink to a directory."),
});
type Arguments = z.output<typeof args>;

interface Found {
  name: string;
  path: string;
  at: PathFact;
  parent: PathFact;
  owner: Wanted;
}

export const directory = defineState("file.directory", {
  summary: "Keeps a directory in place, with its owner and mode.",
  args,
  unsupported: ["recurse", "clean", "force", "backupname", "children_only"],
  async probe(given, host): Promise<Found> {
    const name = await expandHome(given.name, host);
    const path = withoutFinalSlash(name);
    const [at, parent, owner] = await Promise.all([
      host.read(pathFact(path)),
      host.read(pathFact(dirname(path))),
      probeOwner(given, host),
    ]);
    return { name, path, at, parent, owner };
  },
  plan: (given, found) => named(found.name, refusedAtApply(missingAccounts(found.owner), planDirectory(given, found))),
});

function planDirectory(given: Arguments, { path, at, parent, owner }: Found): Plan {
  if (!isAbsolute(path)) return refusal(`Specified file ${path} is not an absolute path`);
  if (at.kind === "file" || at.kind === "other") return refusal(`Specified location ${path} exists and is a file`);
  if (at.link && !given.allow_symlink) return refusal(`Specified location ${path} exists and is a symlink`);
  const wanted = { ...owner, mode: given.dir_mode ?? given.mode };
  if (at.kind !== "absent") return planCorrection(path, wanted, at.link && !given.follow_symlinks ? at.link : at);

  const lacksParent = parent.kind !== "directory";
  const novelty = Dict.of({ directory: "new" });
  const creation = changing({
    action: { run: allOf([...(lacksParent ? [makeParents(path, wanted)] : []), makeDirectory(path, wanted)]) },
    preview: previewOf(path, novelty),
    success: { comment: "", changes: new Dict([[path, novelty]]) },
    failure: failureAt(path),
  });
  return refusedAtApply(lacksParent && !given.makedirs ? `No directory to create ${path} in` : "", creation);
}

function planCorrection(path: string, wanted: Wanted, found: Attributes): Plan {
  const changes = changesOf(unmet(wanted, found));
  if (changes.size === 0) return unchanged(`The directory ${path} is in the correct state`);
  return changing({
    action: { run: correct(path, wanted, found) },
    preview: previewOf(path, changes),
    // Salt reports them twice: under the path, and beside it.
    success: { comment: `Directory ${path} updated`, changes: new Dict([[path, changes], ...changes]) },
    failure: failureAt(path),
  });
}

function previewOf(path: string, changes: Dict): Omit<Report, "result"> {
  const lines = Array.from(changes, ([key, value]) => `${path}: ${str(key)} - ${str(value)}\n`);
  return { comment: `The following files will be changed:\n${lines.join("")}`, changes: new Dict([[path, changes]]) };
}

function failureAt(path: string): (reply: CommandResult) => { comment: string } {
  return (reply) => ({ comment: `Failed to manage directory ${path}: ${reasonOf(reply)}` });
}
