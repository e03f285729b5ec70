import { union } from "es-toolkit";
import { refuseHidden } from "../../language/sls/left-out.ts";
import type { FileTree, LeftOut, TreeFile } from "../../ports/file-tree.ts";

/** A tree as a flat list, sorted by path within each environment. */
export interface Listing<File> {
  environments: string[];
  files: File[];
  emptyFolders: { environment: string; path: string }[];
  links: { environment: string; path: string; target: string }[];
  leftOut?: (LeftOut & { environment: string })[];
}

export const emptyListing = <File>(): Listing<File> => ({ environments: [], files: [], emptyFolders: [], links: [] });

/** Adds one listing to another, with `prefix` before each of its paths. */
export function mount<File extends { path: string }>(whole: Listing<File>, part: Listing<File>, prefix: string): void {
  const moved = <Entry extends { path: string }>(entries: Entry[]): Entry[] =>
    entries.map((entry) => ({ ...entry, path: prefix + entry.path }));
  whole.environments = union(whole.environments, part.environments);
  whole.files = whole.files.concat(moved(part.files));
  whole.emptyFolders = whole.emptyFolders.concat(moved(part.emptyFolders));
  whole.links = whole.links.concat(moved(part.links));
  if (part.leftOut) whole.leftOut = (whole.leftOut ?? []).concat(moved(part.leftOut));
}

export function indexTree<File extends { environment: string; path: string }>(
  { environments, files, emptyFolders, links, leftOut = [] }: Listing<File>,
  open: (file: File) => TreeFile,
): FileTree {
  const index = new Map(environments.map((environment) => [environment, new Map<string, TreeFile>()]));
  for (const file of files) index.get(file.environment)!.set(file.path, open(file));
  const paths = new Map([...index].map(([environment, byPath]) => [environment, [...byPath.keys()]]));
  const leftOutOf = (environment: string): LeftOut[] => leftOut.filter((it) => it.environment === environment);
  return {
    environments,
    paths: (environment) => paths.get(environment) ?? [],
    emptyFolders: (environment) =>
      emptyFolders.filter((folder) => folder.environment === environment).map(({ path }) => path),
    links: (environment) =>
      new Map(links.filter((link) => link.environment === environment).map(({ path, target }) => [path, target])),
    leftOut: leftOutOf,
    file(environment, path) {
      const file = index.get(environment)?.get(path);
      if (!file) refuseHidden(leftOutOf(environment), path);
      return file;
    },
  };
}
