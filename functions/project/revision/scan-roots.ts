import { realpathSync } from "node:fs";
import { join, relative, sep } from "node:path";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { whyLeftOut } from "../../language/sls/left-out.ts";
import { entriesOf, statOf } from "./folder-entries.ts";
import type { Listing } from "./index-tree.ts";
import { SERVES_ALL, type ServingRules } from "./serving-rules.ts";

/** The absolute folders of each environment, as `file_roots` and `pillar_roots` give them. */
export type Roots = ReadonlyMap<string, readonly string[]>;

export interface FileOnDisk {
  location: string;
  size: number;
}

export interface ScannedFile extends FileOnDisk {
  environment: string;
  path: string;
  origin: string;
  mode: number;
}

export interface Scan {
  tree: Listing<ScannedFile>;
  /** A warning for each entry that was left out. */
  warnings: Diagnostic[];
}

/** Version control's folders are never served, and nor is our own, which holds keys. */
const NEVER_SERVED = new Set([".git", ".hg", ".svn", ".seaspray"]);

/** This uses the native call, because Node's own throws if a link leads on through a name that is not UTF-8. */
const realPathOf = (location: string): string => realpathSync.native(location);

/**
 * Lists the files of a tree. The first root that holds a path wins, and a link is followed only within the roots and
 * the `linkable` folders.
 */
export function scanRoots(
  roots: Roots,
  projectFolder: string,
  rules: ServingRules = SERVES_ALL,
  linkable: readonly string[] = [],
): Scan {
  const existing = (folders: readonly string[]): string[] => folders.filter((folder) => statOf(folder)?.isDirectory());
  const realRoots = existing([...roots.values(), linkable].flat()).map((folder) => realPathOf(folder) + sep);
  const originOf = (location: string): string =>
    location.startsWith(projectFolder + sep) ? relative(projectFolder, location) : location;
  const tree: Scan["tree"] = { environments: [...roots.keys()], files: [], emptyFolders: [], links: [] };

  for (const [environment, folders] of roots) {
    const found = new Map<string, ScannedFile>();
    /** The place on disk of all that is left out, by its path. */
    const leaving = new Map<string, string>();
    const isShadowed = (path: string): boolean =>
      [...leaving].some(
        ([link, location]) => `${path}/`.startsWith(`${link}/`) && statOf(location + path.slice(link.length))?.isFile(),
      );
    const walk = (folder: string, prefix: string, ancestors: readonly string[]): void => {
      const entries = entriesOf(folder);
      if (entries.length === 0 && prefix !== "" && !rules.isIgnored(prefix.slice(0, -1)))
        tree.emptyFolders.push({ environment, path: prefix.slice(0, -1) });
      for (const { name, shownName, target, stats, notUtf8 } of entries) {
        if (NEVER_SERVED.has(name)) continue;
        const [location, path, origin] = [join(folder, name), prefix + name, originOf(join(folder, shownName))];
        const isLink = target !== undefined;
        const isFolder = stats?.isDirectory() ?? false;
        const isTaken = notUtf8 !== "name" && found.has(path);
        // As in Salt, a pattern that matches a folder does not hide the files in it.
        const isListed =
          !isTaken && !rules.isIgnored(path) && !rules.isIgnored(location) && (rules.listsLinks || !isLink);
        const leaveOut = (): void => {
          if (!isFolder && !isListed) return;
          (tree.leftOut ??= []).push({ environment, path, origin, isFolder, notUtf8 });
          leaving.set(path, location);
        };
        if (notUtf8) {
          leaveOut();
          continue;
        }
        if (!stats) {
          // A dangling link is still listed: its target may be on the host, where `keep_symlinks` puts the link.
          if (isLink && isListed) tree.links.push({ environment, path, target });
          continue;
        }
        const real = isLink ? realPathOf(location) : join(ancestors.at(-1)!, name);
        const isInside = realRoots.some((root) => (real + sep).startsWith(root));
        if (isLink && isListed && (isInside || !rules.followsLinks)) tree.links.push({ environment, path, target });
        if (isLink && !rules.followsLinks && (isFolder || !isInside)) continue;
        if (!isInside) leaveOut();
        else if (isFolder && !ancestors.includes(real)) walk(location, `${path}/`, [...ancestors, real]);
        else if (stats.isFile() && isListed && !isShadowed(path))
          found.set(path, { environment, path, location, origin, size: stats.size, mode: stats.mode & 0o7777 });
      }
    };
    for (const folder of existing(folders)) walk(folder, "", [realPathOf(folder)]);
    for (const path of [...found.keys()].toSorted()) tree.files.push(found.get(path)!);
  }
  return { tree, warnings: (tree.leftOut ?? []).map(whyLeftOut) };
}
