import { dirname } from "node:path/posix";
import { z } from "zod";
import { integer, oneOrMany, text, truthy } from "../../engine/arguments.ts";
import type { CallContext } from "../../engine/context.ts";
import { matchesGlob } from "../../match/glob.ts";
import { compilePattern } from "../../values/regex.ts";
import { fail } from "../fail.ts";
import { checkPattern } from "./patterns.ts";
import { parseTreeUrl, type Source } from "./source.ts";

export const pathPatterns = oneOrMany(
  text.superRefine((given, check) => {
    if (given.startsWith("E@")) checkPattern(given.slice(2), check);
  }),
).default([]);

export function isMatchedBy(patterns: readonly string[], path: string): boolean {
  return patterns.some((it) =>
    it.startsWith("E@") ? compilePattern(it.slice(2)).search(path) : matchesGlob(it, path),
  );
}

export const listingArguments = z.object({
  source: oneOrMany(text.pipe(z.string().startsWith("salt://", "must start with salt://"))).describe(
    "A salt:// directory, or a list of which the first that exists is used.",
  ),
  include_pat: pathPatterns.describe("Globs, or E@ and a pattern, for the only relative paths to copy."),
  exclude_pat: pathPatterns.describe("The same, for paths that are neither copied nor cleaned."),
  maxdepth: integer.optional().describe("How many levels of directories to copy."),
  include_empty: truthy
    .default(false)
    .describe("Also create the directories that are empty, or whose files are all left out."),
});

export interface Listing {
  /** By relative path. */
  files: Map<string, Source>;
  /** Parents first. The top one is ".". */
  folders: string[];
}

/** What `file.recurse` copies. */
export function listSource(given: z.output<typeof listingArguments>, context: CallContext, usual: string): Listing {
  const tree = context.session.revision.states;
  const isChosen = (path: string): boolean =>
    path.split("/").length <= (given.maxdepth ?? Infinity) + 1 &&
    (given.include_pat.filter(Boolean).length === 0 || isMatchedBy(given.include_pat, path)) &&
    !isMatchedBy(given.exclude_pat, path);

  for (const written of given.source) {
    const { environment, path: top } = parseTreeUrl(written, usual);
    const prefix = top === "." ? "" : top.replace(/\/*$/, "/");
    const under = (paths: readonly string[]): string[] =>
      paths.flatMap((path) => (path.startsWith(prefix) ? [path.slice(prefix.length)] : []));
    const [all, bare] = [under(tree.paths(environment)), under(tree.emptyFolders(environment))];
    if (all.length + bare.length === 0 && !tree.emptyFolders(environment).includes(prefix.slice(0, -1))) continue;
    const files = new Map<string, Source>();
    for (const name of all.filter(isChosen)) {
      const [path, file] = [prefix + name, tree.file(environment, prefix + name)];
      if (file)
        files.set(name, { kind: "tree", url: `salt://${path}?saltenv=${environment}`, environment, path, file });
    }
    const empty = given.include_empty ? [...all.flatMap(parentsOf), ...bare].filter(isChosen) : [];
    const below = new Set([...files.keys(), ...empty].flatMap(parentsOf).concat(empty));
    return { files, folders: [".", ...[...below].toSorted()] };
  }
  return fail("Recurse failed: none of the specified sources were found");
}

function parentsOf(path: string): string[] {
  return path.includes("/") ? [...parentsOf(dirname(path)), dirname(path)] : [];
}
