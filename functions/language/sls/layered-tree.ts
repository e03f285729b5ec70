import { memoize } from "es-toolkit";
import type { FileTree, LeftOut } from "../../ports/file-tree.ts";

/** One environment of a tree. */
export type Layer = readonly [tree: FileTree, environment: string];

/** Makes a tree in which each environment is some layers laid over one another. The first that holds a path wins. */
export function layeredTree(environments: readonly string[], layersOf: (environment: string) => Layer[]): FileTree {
  const layers = memoize(layersOf);
  return {
    environments,
    paths: memoize((environment: string) => {
      const lists = layers(environment)
        .map(([tree, name]) => tree.paths(name))
        .filter((list) => list.length > 0);
      return lists.length === 1 ? lists[0]! : [...new Set(lists.flat())].toSorted();
    }),
    emptyFolders: (environment) => [...new Set(layers(environment).flatMap(([tree, name]) => tree.emptyFolders(name)))],
    links(environment) {
      const links = new Map<string, string>();
      for (const [index, [tree, name]] of layers(environment).entries()) {
        const above = layers(environment).slice(0, index);
        for (const [path, target] of tree.links(name)) {
          if (!links.has(path) && !above.some(([other, its]) => other.file(its, path))) links.set(path, target);
        }
      }
      return links;
    },
    leftOut: (environment): LeftOut[] => layers(environment).flatMap(([tree, name]) => tree.leftOut?.(name) ?? []),
    file(environment, path) {
      for (const [tree, name] of layers(environment)) {
        const file = tree.file(name, path);
        if (file) return file;
      }
      return undefined;
    },
  };
}
