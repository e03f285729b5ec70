import type { FileTree, TreeFile } from "../ports/file-tree.ts";

/** A tree as a flat list, sorted by path within each environment. */
export interface Listing<File> {
  environments: string[];
  files: File[];
}

export function indexTree<File extends { environment: string; path: string }>(
  { environments, files }: Listing<File>,
  open: (file: File) => TreeFile,
): FileTree {
  const index = new Map(environments.map((environment) => [environment, new Map<string, TreeFile>()]));
  for (const file of files) index.get(file.environment)!.set(file.path, open(file));
  const paths = new Map([...index].map(([environment, byPath]) => [environment, [...byPath.keys()]]));
  return {
    environments,
    paths: (environment) => paths.get(environment) ?? [],
    file: (environment, path) => index.get(environment)?.get(path),
  };
}
