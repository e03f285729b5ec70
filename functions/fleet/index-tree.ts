import type { FileTree, TreeFile } from "../ports/file-tree.ts";

/** A tree as a flat list, sorted by path within each environment. */
export interface Listing<File> {
  environments: string[];
  files: File[];
  emptyFolders: { environment: string; path: string }[];
  links: { environment: string; path: string; target: string }[];
}

export function indexTree<File extends { environment: string; path: string }>(
  { environments, files, emptyFolders, links }: Listing<File>,
  open: (file: File) => TreeFile,
): FileTree {
  const index = new Map(environments.map((environment) => [environment, new Map<string, TreeFile>()]));
  for (const file of files) index.get(file.environment)!.set(file.path, open(file));
  const paths = new Map([...index].map(([environment, byPath]) => [environment, [...byPath.keys()]]));
  return {
    environments,
    paths: (environment) => paths.get(environment) ?? [],
    emptyFolders: (environment) =>
      emptyFolders.filter((folder) => folder.environment === environment).map(({ path }) => path),
    links: (environment) =>
      new Map(links.filter((link) => link.environment === environment).map(({ path, target }) => [path, target])),
    file: (environment, path) => index.get(environment)?.get(path),
  };
}
