import { memoize, union } from "es-toolkit";
import pMemoize from "p-memoize";
import type { FileTree } from "../../ports/file-tree.ts";

const treesOf = memoize(
  (tree: FileTree) =>
    pMemoize(async (chosen: string | undefined): Promise<FileTree> => {
      const named = await environmentsInTop(tree);
      const usual = tree.environments.filter((name) => !tree.branches?.names.has(name) || named.has(name));
      return { ...tree, branches: undefined, environments: union(chosen === undefined ? [] : [chosen], usual) };
    }),
  { cache: new WeakMap() as Map<FileTree, (chosen: string | undefined) => Promise<FileTree>> },
);

/**
 * Narrows a state tree to the environments whose modules a call loads. A branch or tag of a git remote is among them
 * only if the top file of `base` names it or it is the `saltenv`, so that unfinished work cannot change other runs.
 */
export async function moduleTree(tree: FileTree, saltenv = tree.branches?.saltenv): Promise<FileTree> {
  if (!tree.branches?.names.size) return tree;
  return treesOf(tree)(saltenv !== undefined && tree.branches.names.has(saltenv) ? saltenv : undefined);
}

/** Reads the sections from the text, since rendering the top file needs the modules. */
export async function environmentsInTop(tree: FileTree): Promise<Set<string>> {
  const top = new TextDecoder().decode(await tree.file("base", tree.branches?.topFile ?? "top.sls")?.read());
  return new Set(Array.from(top.matchAll(/^["']?([^\s"':#]+)["']?\s*:/gm), ([, name]) => name!));
}
