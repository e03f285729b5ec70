import {
  allOf,
  defineFact,
  defineState,
  Dict,
  flag,
  linesOf,
  refusal,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { absolutePath, runnerArguments } from "./arguments.ts";
import { gitScript, planScript, sentences } from "./run.ts";
import { emptying } from "./target.ts";

export const initArguments = z.object({
  template: text.nullish().describe("A folder whose files the new repository starts with."),
  separate_git_dir: text.nullish().describe("A folder to hold the repository in place of .git."),
  shared: z
    // YAML has read 0660 as 660.
    .union([flag.transform(String), z.bigint().transform((mode) => `0${mode}`), z.string()], "must be text or a switch")
    .nullish()
    .describe("Who may push: group, all, or permissions such as 0660."),
});

export function initFlags(given: z.output<typeof initArguments> & { bare: boolean }): string[] {
  const valued = { template: given.template, "separate-git-dir": given.separate_git_dir, shared: given.shared };
  return [
    ...(given.bare ? ["--bare"] : []),
    ...Object.entries(valued).flatMap(([name, value]) => (value ? [`--${name}=${value}`] : [])),
  ];
}

/** Which of the words "folder", "link", "bare", "checkout" and "full" describe a path. */
const folderFact = defineFact<string[]>({
  describe: (path) => `look at ${path}`,
  ask: (paths) => sh`for path in ${paths}; do
      if [ -d "$path" ]; then
        entries=$(ls -A "$path/") || exit
        printf 'folder%s' "\${entries:+ full}"
        [ ! -L "$path" ] || printf ' link'
        [ ! -f "$path/HEAD" ] || printf ' bare'
        [ ! -e "$path/.git" ] || printf ' checkout'
      fi; echo
    done`,
  parse: (output) => linesOf(output).map((line) => line.split(" ")),
});

const withoutSlash = (path: string): string => path.replace(/(?<=.)\/+$/, "");

export const present = defineState("git.present", {
  summary: "Makes an empty repository, if there is none.",
  args: z.object({
    name: absolutePath.describe("Its folder."),
    force: truthy.default(false).describe("Empty a folder that is not such a repository."),
    bare: truthy.default(true).describe("Make it without a checkout."),
    ...initArguments.shape,
    ...runnerArguments.shape,
  }),
  unsupported: ["password"],
  manages: ({ name }) => [{ path: name, coversRoot: true }],
  probe: ({ name }, host) => host.read(folderFact(withoutSlash(name))),
  plan(given, found) {
    const { name, bare, template, separate_git_dir: gitDir } = given;
    if (found.includes(bare ? "bare" : "checkout")) return unchanged("");
    if (found.includes("full") && !given.force) {
      const advice = "Set the 'force' option to True to remove this directory's contents";
      return refusal(`Target '${name}' exists, is non-empty, and is not a git repository. ${advice}`);
    }
    const clears = given.force && found.includes("folder");
    // As in Salt, a link is replaced, and what it leads to is kept.
    const clearing = found.includes("link") ? sh`rm ${withoutSlash(name)}` : emptying(name);
    const steps = [...(clears ? [clearing] : []), sh`git init -q ${initFlags(given)} -- ${name}`];
    const kind = `${bare ? "bare " : ""}repository`;
    const changes = Dict.of({ "forced init": clears || undefined, new: name });
    const comment = sentences([clears && `The contents of ${name} would be deleted`, `New ${kind} would be created`]);
    return planScript(gitScript(allOf(steps), given), { comment, changes }, () => ({
      changes,
      comment: sentences([
        `Initialized ${kind} in ${name}`,
        Boolean(template) && `Template directory set to ${template}`,
        Boolean(gitDir) && `Gitdir set to ${gitDir}`,
      ]),
    }));
  },
});
