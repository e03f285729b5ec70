import { basename, isAbsolute } from "node:path/posix";
import { humanToBytes } from "../../language/sls/templates/filters/text.ts";
import { compilePattern } from "../../language/values/regex.ts";
import { defineState, Dict, fail, integer, named, numeric, oneOrMany, text, truthy, unchanged, z } from "../api.ts";
import { locate } from "../shared/file/facts.ts";
import { type DatedEntry, type DatedTree, listDated } from "./dated-tree.ts";
import { pattern } from "./patterns.ts";
import { below, outermost, parentsOf, type RawPath, reported, shownPath } from "./raw-paths.ts";
import { planRemovals } from "./removal.ts";

const SIZE = /^\d+(?:\.\d+)?\s*(?:[kmgtp](?:i?b)?|b)?$/i;

const oneOf = <const Words extends string[]>(...words: Words): z.ZodType<Words[number]> =>
  z
    .string()
    .toLowerCase()
    .pipe(z.enum(words, `must be one of ${words.join(", ")}`));

const args = z.object({
  name: text.describe("The directory to tidy."),
  age: numeric.nullable().default(0).describe("Remove what is at least this many days old."),
  matches: oneOrMany(pattern).default([".*"]).describe("Patterns, of which one must match the start of the name."),
  rmdirs: truthy.default(false).describe("Also remove directories, with all that is in them."),
  size: z
    .union(
      [
        integer,
        z
          .string()
          .regex(SIZE)
          .transform((given) => Number(humanToBytes(given, "B", true))),
      ],
      "must be a size, such as 4096 or 10M",
    )
    .nullable()
    .default(0)
    .describe("Remove files of at least this size."),
  exclude: oneOrMany(pattern).default([]).describe("Patterns for what stays."),
  full_path_match: truthy.default(false).describe("Match the patterns against the whole path."),
  followlinks: truthy.default(false).describe("Look inside the directories that symlinks lead to."),
  time_comparison: oneOf("atime", "mtime", "ctime").default("atime").describe("Which time gives the age."),
  age_size_logical_operator: oneOf("or", "and")
    .default("or")
    .describe("Whether age or size is enough, or both must hold."),
  age_size_only: oneOf("age", "size").optional().describe("Go by the age alone, or by the size alone."),
  rmlinks: truthy.default(true).describe("Also remove symlinks."),
});
type Arguments = z.output<typeof args>;
type Rules = Arguments & { age: number; size: number };

export const tidied = defineState("file.tidied", {
  runsNoCommand: true,
  summary: "Removes old or large files from a directory and those below it.",
  args,
  manages: () => [],
  async probe(given, host) {
    const limits = { age: limitOf("age", given), size: limitOf("size", given) };
    const { path, at } = await locate(given.name, host);
    if (!isAbsolute(path)) fail(`Specified file ${path} is not an absolute path`);
    if (at.kind !== "directory") fail(`${path} does not exist or is not a directory.`);
    await host.turn();
    return {
      path,
      limits,
      tree: await listDated(path, { time: given.time_comparison, followsLinks: given.followlinks }, host),
    };
  },
  plan(given, { path, limits, tree }) {
    const due = dueIn(tree, path, { ...given, ...limits });
    if (due.length === 0) return named(path, unchanged(`Nothing to remove from directory ${path}`));
    const comments = {
      preview: `${path} is set for tidy`,
      success: `Removed ${due.length} files or directories from directory ${path}`,
    };
    // With followlinks, what is below a symlink does not go with it.
    const paths = given.followlinks ? due : outermost(due);
    return named(path, planRemovals(path, paths, comments, Dict.of({ removed: reported(path, due) })));
  },
});

/** Gives a limit, or 0 for none. A blank one, as from a missing pillar key, must not let every file go. */
function limitOf(name: "age" | "size", given: Arguments): number {
  if ((given.age_size_only ?? name) !== name) return 0;
  const limit = given[name];
  if (given.age_size_only && limit === 0 && (given.age || given.size))
    fail(`age_size_only is ${name}, but only the other limit is given, so every file would go.`);
  return limit !== null && limit >= 0
    ? limit
    : fail(`${name} is ${limit ?? "blank"}. It must be 0 or more, or be left out.`);
}

function dueIn({ entries, now }: DatedTree, root: string, given: Rules): RawPath[] {
  const matcher = (patterns: string[]): ((entry: DatedEntry) => boolean) => {
    const compiled = patterns.map((it) => compilePattern(it));
    return ({ path }) => {
      const name = given.full_path_match ? below(root, shownPath(path)) : basename(shownPath(path));
      return compiled.some((it) => it.match(name));
    };
  };
  const [isMatch, isExcluded] = [matcher(given.matches), matcher(given.exclude)];
  const inner = entries.filter(({ path }) => path !== ".");
  const kept = new Set(inner.filter(isExcluded).flatMap(({ path }) => [path, ...parentsOf(path)]));
  const mayGo = ({ kind, path }: DatedEntry): boolean =>
    !kept.has(path) && (kind === "dir" ? given.rmdirs : kind !== "link" || given.rmlinks);
  return inner.filter((it) => mayGo(it) && isMatch(it) && isPastLimits(it, now, given)).map(({ path }) => path);
}

/** A limit of 0 is no limit. Salt finds that every file reaches it, and so removes them all whatever the other says. */
function isPastLimits({ kind, size, localTime }: DatedEntry, now: DatedTree["now"], given: Rules): boolean {
  const days = (Date.parse(now.localTime.slice(0, 10)) - Date.parse(localTime.slice(0, 10))) / 86_400_000;
  const verdicts = [
    ...(given.age > 0 ? [days >= given.age] : []),
    ...(given.size > 0 ? [kind !== "dir" && kind !== "link" && size >= given.size] : []),
  ];
  return verdicts.every(Boolean) || (given.age_size_logical_operator === "or" && verdicts.some(Boolean));
}
