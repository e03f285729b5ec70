import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import type { GitFolder } from "./listing.ts";
import type { GitObjects, TreeEntry } from "./objects.ts";

/** The commit whose folders are being added. */
interface Walk {
  objects: GitObjects;
  tree: string;
  /** Salt checks pillar out, so a link to a folder works there. gitfs follows only links to files. */
  followsFolders: boolean;
}

/** Linux gives up after as many. */
const MOST_LINKS = 40;

export const emptyFolder = (): GitFolder => ({ files: [], folders: [], links: [], leftOut: [] });

/** Gathers the folders and blobs of a listing, with every link resolved within its repository. */
export class FolderTable {
  readonly folders: GitFolder[] = [];
  /** Each blob's index, and a mirror that has it, by its ID. */
  readonly blobs = new Map<string, { index: number; objects: GitObjects }>();
  readonly #byContent = new Map<string, number>();
  /** A tree with no link in it is the same in every commit. */
  readonly #byTree = new Map<string, number>();

  /** Adds the folder `root` of a commit, and gives its index. It gives nothing if there is no such folder. */
  add(walk: Walk, root: string): number | undefined {
    const found = find(walk, root, walk.followsFolders);
    return found?.entry.kind === "folder" ? this.#add(walk, found.entry.id, [found.path]) : undefined;
  }

  /** `paths` has this folder's real path last, after those of the folders that led to it. */
  #add(walk: Walk, tree: string, paths: readonly string[]): number {
    const known = this.#byTree.get(tree);
    if (known !== undefined) return known;
    const folder = emptyFolder();
    let hasLinks = false;
    for (const own of walk.objects.trees.get(tree)!) {
      const { name } = own;
      const target = own.kind === "link" ? walk.objects.linkTargets.get(own.id) : undefined;
      if (!own.isUtf8 || (target && !isUtf8(target))) {
        folder.leftOut.push([name, { isFolder: own.kind === "folder", notUtf8: own.isUtf8 ? "target" : "name" }]);
        continue;
      }
      const path = posix.join(paths.at(-1)!, name);
      const found = target ? find(walk, path, true) : { entry: own, path };
      if (target) {
        hasLinks = true;
        folder.links.push([name, target.toString()]);
      }
      const kind = found?.entry.kind;
      if (!found || (target && kind === "folder" && !walk.followsFolders)) {
        folder.leftOut.push([name, { isFolder: false, isInGit: true }]);
        // In Salt's checkout it might have led to a folder on the master.
        if (walk.followsFolders) folder.leftOut.push([name, { isFolder: true, isInGit: true }]);
      } else if (kind === "folder" && !paths.includes(found.path)) {
        folder.folders.push([name, this.#add(walk, found.entry.id, [...paths, found.path])]);
        hasLinks ||= !this.#byTree.has(found.entry.id);
      } else if (kind === "file" || kind === "program") {
        folder.files.push([name, this.#blob(found.entry.id, walk.objects), kind === "file" ? 0o644 : 0o755]);
      }
    }
    const index = this.indexOf(folder);
    if (!hasLinks) this.#byTree.set(tree, index);
    return index;
  }

  indexOf(folder: GitFolder): number {
    const content = JSON.stringify(folder);
    const index = this.#byContent.get(content) ?? this.folders.push(folder) - 1;
    this.#byContent.set(content, index);
    return index;
  }

  #blob(id: string, objects: GitObjects): number {
    if (!this.blobs.has(id)) this.blobs.set(id, { index: this.blobs.size, objects });
    return this.blobs.get(id)!.index;
  }
}

/** Finds what a path of a commit leads to, and its real path. Nothing outside the repository can be found. */
function find(walk: Walk, path: string, followsLast: boolean): { entry: TreeEntry; path: string } | undefined {
  const trail: TreeEntry[] = [{ name: "", isUtf8: true, kind: "folder", id: walk.tree }];
  const names = path.split("/");
  for (let links = 0, name; (name = names.shift()) !== undefined;) {
    if (name === "" || name === ".") continue;
    const here = trail.at(-1)!;
    if (here.kind !== "folder" || (name === ".." && trail.length === 1)) return undefined;
    if (name === "..") {
      trail.pop();
      continue;
    }
    const entry = walk.objects.trees.get(here.id)!.find((it) => it.isUtf8 && it.name === name);
    if (!entry) return undefined;
    if (entry.kind !== "link") {
      trail.push(entry);
      continue;
    }
    const target = walk.objects.linkTargets.get(entry.id)!.toString();
    const isFollowed = names.length === 0 ? followsLast : walk.followsFolders;
    if (!isFollowed || target.startsWith("/") || ++links > MOST_LINKS) return undefined;
    names.unshift(...target.split("/"));
  }
  return { entry: trail.at(-1)!, path: posix.join(...trail.map((entry) => entry.name)) };
}
