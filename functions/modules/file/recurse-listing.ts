import { isUtf8 } from "node:buffer";
import { matchesGlob } from "../../language/match/glob.ts";
import { requireWholeListing } from "../../language/sls/left-out.ts";
import { parseTreeUrl } from "../../language/sls/tree.ts";
import { compilePattern } from "../../language/values/regex.ts";
import type { FileTree, TreeFile } from "../../ports/file-tree.ts";
import { type CallContext, fail, integer, oneOrMany, text, truthy, z } from "../api.ts";
import { streamed } from "../shared/file/content.ts";
import type { Source } from "../shared/file/source.ts";
import { checkPattern } from "./patterns.ts";
import { parentsOf } from "./raw-paths.ts";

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
  keep_symlinks: truthy.default(false).describe("Copy a symlink as a symlink, and not as what it leads to."),
  include_empty: truthy
    .default(false)
    .describe("Also create the directories that are empty, or whose files are all left out."),
});

export interface Listing {
  /** The files to copy, by relative path. */
  files: Map<string, Source>;
  /** The targets of the symlinks that `keep_symlinks` keeps, by relative path. */
  links: Map<string, string>;
  /** The directories to make, parents first. The top one is ".". */
  folders: string[];
  /** Every path that the source has. A symlink that leads nowhere is among them, even when it is not copied. */
  paths: string[];
}

type ListingArguments = z.output<typeof listingArguments>;

const chooses = (given: ListingArguments, path: string): boolean =>
  path.split("/").length <= (given.maxdepth ?? Infinity) + 1 &&
  (given.include_pat.filter(Boolean).length === 0 || isMatchedBy(given.include_pat, path)) &&
  !isMatchedBy(given.exclude_pat, path);

/**
 * Throws if the tree has left out something below `prefix` that the state would copy, since `clean` would remove its
 * copy.
 */
export function requireWholeSource(given: ListingArguments, tree: FileTree, environment: string, prefix: string): void {
  const isKeptLink = (rest: string): boolean => given.keep_symlinks && tree.links(environment).has(prefix + rest);
  requireWholeListing(tree, environment, prefix, (rest, isFolder) =>
    isFolder ? !isMatchedBy(given.exclude_pat, `${rest}/`) : chooses(given, rest) && !isKeptLink(rest),
  );
}

/** Lists what `file.recurse` copies, from the first of its sources that exists. */
export function listSource(given: ListingArguments, context: CallContext, usual: string): Listing {
  const tree = context.session.revision.states;
  const isChosen = (path: string): boolean => chooses(given, path);

  for (const written of given.source) {
    const { environment, path: top } = parseTreeUrl(written, usual);
    const prefix = top === "." ? "" : top.replace(/\/*$/, "/");
    requireWholeSource(given, tree, environment, prefix);
    const within = (paths: Iterable<string>): string[] =>
      [...paths].flatMap((path) => (path.startsWith(prefix) ? [path.slice(prefix.length)] : []));
    const [everything, emptyFolders, targets] = [
      within(tree.paths(environment)),
      tree.emptyFolders(environment),
      tree.links(environment),
    ];
    const kept = new Set(given.keep_symlinks ? within(targets.keys()) : []);
    if (everything.length + kept.size === 0 && !emptyFolders.some((folder) => `${folder}/`.startsWith(prefix)))
      continue;
    const isDirect = (path: string): boolean => !parentsOf(path).some((parent) => kept.has(parent));
    const [all, bare] = [everything, within(emptyFolders)].map((paths) =>
      paths.filter((path) => isDirect(path) && !kept.has(path)),
    ) as [string[], string[]];
    const links = new Map(
      [...kept].filter((path) => isDirect(path) && isChosen(path)).map((path) => [path, targets.get(prefix + path)!]),
    );
    const files = new Map<string, Source>();
    for (const name of all.filter(isChosen)) {
      const [path, file] = [prefix + name, tree.file(environment, prefix + name)];
      if (file)
        files.set(name, { kind: "tree", url: `salt://${path}?saltenv=${environment}`, environment, path, file });
    }
    const empty = given.include_empty ? [...all.flatMap(parentsOf), ...bare].filter(isChosen) : [];
    const below = new Set([...files.keys(), ...links.keys(), ...empty].flatMap(parentsOf).concat(empty));
    const folders = [".", ...[...below].toSorted()];
    return { files, links, folders, paths: [...folders, ...files.keys(), ...within(targets.keys()).filter(isChosen)] };
  }
  return fail("Recurse failed: none of the specified sources were found");
}

/**
 * Whether a source is binary, and so is copied and not rendered. Text in another encoding that holds Jinja's tags is
 * left for the renderer to refuse: a copy would have them unfilled.
 */
export async function isBinary(file: TreeFile): Promise<boolean> {
  if ((await streamed(file).head()).includes(0)) return true;
  const bytes = Buffer.from(await file.read());
  return !isUtf8(bytes) && !bytes.includes("{{") && !bytes.includes("{%");
}
