import { difference, memoize, once, union } from "es-toolkit";
import { LRUCache } from "lru-cache";
import type { Revision } from "../../engine/context.ts";
import { type Layer, layeredTree } from "../../language/sls/layered-tree.ts";
import { refuseHidden } from "../../language/sls/left-out.ts";
import { textOption } from "../../language/sls/options.ts";
import { treePath } from "../../language/sls/tree.ts";
import type { Dict } from "../../language/values/value.ts";
import type { FileTree, TreeFile } from "../../ports/file-tree.ts";
import { isExposed } from "./environments.ts";
import type { GitFolder, GitLayer, GitListing, RemoteCommit } from "./listing.ts";

type Trees = Pick<Revision, "states" | "sources">;

type ListedBlob = { path: string; origin: string; blob: number };

type BlobOpener = (blob: number, shown: Pick<TreeFile, "origin" | "mode">) => TreeFile;

/** What is decoded or parsed is cached by the file's object, but one for each file of each branch would be too many. */
const OPEN_FILES = 20_000;

/** Salt takes such an environment for a commit. A revision holds none, and a fallback must not pass for it. */
const COMMIT = /^[\da-f]{7,}$/i;

/** The files of a revision's git remotes. An environment costs nothing until it is used. */
export class GitTrees {
  constructor(readonly listing: GitListing) {}

  commits(): RemoteCommit[] {
    const { states, sources } = this.listing;
    const commitOf = (use: string, environment: string, layer: GitLayer, isOptional: boolean): RemoteCommit => {
      const { remote, root, ref, commit } = layer;
      return { use: `${use}: ${remote}${root && ` (${root})`}`, ref, commit, environment, isOptional };
    };
    return [
      ...states.flatMap(([name, layers]) => layers.map((layer) => commitOf(name, name, layer, name !== "base"))),
      ...sources.map(([name, layer]) => commitOf(`pillar ${layer.ref}`, name, layer, layer.isChosenByEnvironment)),
    ];
  }

  /** Lists the files that the remotes give an environment, with those that win first. */
  blobsOf(environment: string): ListedBlob[] {
    return this.#blobsIn(new Map(this.listing.states).get(environment) ?? []);
  }

  /** Lists the files of the pillar remotes, as a run that asks for no environment has them. */
  pillarBlobs(): ListedBlob[] {
    return this.#blobsIn(this.listing.sources.flatMap(([, layer]) => (layer.isChosenByEnvironment ? [] : layer)));
  }

  #blobsIn(layers: readonly GitLayer[]): ListedBlob[] {
    return layers.flatMap((layer) =>
      gather(layer, this.listing.folders, ({ files }, prefix) =>
        files.map(([name, blob]) => ({ path: prefix + name, origin: originOf(layer, prefix + name), blob })),
      ),
    );
  }

  /** Adds the remotes' files to the trees that were read from folders. */
  addTo({ states, sources }: Trees, options: Dict, open: BlobOpener): Trees {
    const { listing } = this;
    const opened = new LRUCache<string, TreeFile>({ max: OPEN_FILES });
    const openOnce: BlobOpener = (blob, shown) => {
      const name = `${blob} ${shown.mode} ${shown.origin}`;
      const file = opened.get(name) ?? open(blob, shown);
      opened.set(name, file);
      return file;
    };
    const named = memoize((folder: GitFolder) => ({
      files: new Map(folder.files.map((file) => [file[0], file])),
      folders: new Map(folder.folders),
    }));
    const asLayer = (layer: GitLayer): Layer => [treeOf(layer, listing.folders, named, openOnce), ""];
    const [ofStates, ofSources] = [new Map(listing.states), new Map(listing.sources)];
    const fallbacks = (environment: string): GitLayer[] =>
      COMMIT.test(environment) ? [] : listing.fallbacks.filter((layer) => isExposed(environment, layer));
    const allStates = layeredTree(union(states.environments, [...ofStates.keys()]), (environment) => {
      const remotes = (ofStates.get(environment) ?? fallbacks(environment)).map(asLayer);
      return listing.beforeRoots ? [...remotes, [states, environment]] : [[states, environment], ...remotes];
    });
    const branches = {
      names: new Set(difference([...ofStates.keys()], ["base", ...states.environments])),
      saltenv: textOption(options, "saltenv") ?? textOption(options, "environment"),
      topFile: treePath(textOption(options, "state_top") ?? "top.sls"),
    };
    return {
      states: { ...allStates, branches },
      sources: layeredTree([...sources.environments, ...ofSources.keys()], (name) => [
        ofSources.has(name) ? asLayer(ofSources.get(name)!) : [sources, name],
      ]),
    };
  }
}

type Named = (folder: GitFolder) => { files: Map<string, GitFolder["files"][number]>; folders: Map<string, number> };

const prefixOf = (folder: string): string => folder && `${folder}/`;

const originOf = ({ remote, ref, root, mountpoint }: GitLayer, path: string): string =>
  `${remote}#${ref}:${prefixOf(root)}${path.slice(prefixOf(mountpoint).length)}`;

function gather<Item>(
  layer: GitLayer,
  folders: readonly GitFolder[],
  itemsOf: (folder: GitFolder, prefix: string) => Item[],
): Item[] {
  const lists: Item[][] = [];
  const visit = (folder: GitFolder, prefix: string): void => {
    lists.push(itemsOf(folder, prefix));
    for (const [name, index] of folder.folders) visit(folders[index]!, `${prefix}${name}/`);
  };
  visit(folders[layer.folder]!, prefixOf(layer.mountpoint));
  return lists.flat();
}

/** Makes a tree of one layer, which is the same in every environment. */
function treeOf(layer: GitLayer, folders: readonly GitFolder[], named: Named, open: BlobOpener): FileTree {
  const mountpoint = prefixOf(layer.mountpoint);
  const leftOut = once(() =>
    gather(layer, folders, (folder, prefix) =>
      folder.leftOut.map(([name, why]) => ({ ...why, path: prefix + name, origin: originOf(layer, prefix + name) })),
    ),
  );
  return {
    environments: [""],
    paths: once(() => gather(layer, folders, ({ files }, prefix) => files.map(([name]) => prefix + name)).toSorted()),
    emptyFolders: () => [],
    links: once(
      () =>
        new Map(gather(layer, folders, ({ links }, prefix) => links.map(([name, to]) => [prefix + name, to] as const))),
    ),
    leftOut,
    file(_environment, path) {
      if (!path.startsWith(mountpoint)) return undefined;
      const names = path.slice(mountpoint.length).split("/");
      const last = names.pop()!;
      let index: number | undefined = layer.folder;
      for (const name of names) index = index === undefined ? undefined : named(folders[index]!).folders.get(name);
      const found = index === undefined ? undefined : named(folders[index]!).files.get(last);
      if (!found) refuseHidden(leftOut(), path);
      return found && open(found[1], { origin: originOf(layer, path), mode: found[2] });
    },
  };
}
