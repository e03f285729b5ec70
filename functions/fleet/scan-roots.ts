import { readdirSync, readlinkSync, realpathSync, type Stats, statSync } from "node:fs";
import { join, relative, sep } from "node:path";
import type { Diagnostic } from "../errors/diagnostic.ts";
import type { Listing } from "./index-tree.ts";

/** Environment to folders, as `file_roots` and `pillar_roots` give them. The folders are absolute. */
export type Roots = ReadonlyMap<string, readonly string[]>;

export interface ScannedFile {
  environment: string;
  path: string;
  location: string;
  origin: string;
  size: number;
  mode: number;
}

export interface Scan {
  tree: Listing<ScannedFile>;
  /** What was found and left out. */
  warnings: Diagnostic[];
}

/** Version control, and our own folder, which holds keys. */
const NEVER_SERVED = new Set([".git", ".hg", ".svn", ".seaspray"]);

/** Lists the files of a tree. The first root that holds a path wins, and a link is followed only within the roots. */
export function scanRoots(roots: Roots, projectFolder: string): Scan {
  const existing = (folders: readonly string[]): string[] => folders.filter((folder) => statOf(folder)?.isDirectory());
  const realRoots = existing([...roots.values()].flat()).map((folder) => realpathSync(folder) + sep);
  const originOf = (location: string): string =>
    location.startsWith(projectFolder + sep) ? relative(projectFolder, location) : location;
  const scan: Scan = {
    tree: { environments: [...roots.keys()], files: [], emptyFolders: [], links: [] },
    warnings: [],
  };

  for (const [environment, folders] of roots) {
    const found = new Map<string, ScannedFile>();
    const walk = (folder: string, prefix: string, ancestors: readonly string[]): void => {
      const entries = readdirSync(folder, { withFileTypes: true });
      if (entries.length === 0 && prefix !== "")
        scan.tree.emptyFolders.push({ environment, path: prefix.slice(0, -1) });
      for (const entry of entries) {
        const location = join(folder, entry.name);
        const stats = NEVER_SERVED.has(entry.name) ? undefined : statOf(location);
        if (!stats) continue;
        const [path, origin] = [prefix + entry.name, originOf(location)];
        const real = entry.isSymbolicLink() ? realpathSync(location) : join(ancestors.at(-1)!, entry.name);
        if (!realRoots.some((root) => (real + sep).startsWith(root))) {
          scan.warnings.push(linkLeavesRoots(origin));
          continue;
        }
        if (entry.isSymbolicLink() && !found.has(path))
          scan.tree.links.push({ environment, path, target: readlinkSync(location) });
        if (stats.isDirectory() && !ancestors.includes(real)) walk(location, `${path}/`, [...ancestors, real]);
        else if (stats.isFile() && !found.has(path)) {
          found.set(path, { environment, path, location, origin, size: stats.size, mode: stats.mode & 0o7777 });
        }
      }
    };
    for (const folder of existing(folders)) walk(folder, "", [realpathSync(folder)]);
    for (const path of [...found.keys()].toSorted()) scan.tree.files.push(found.get(path)!);
  }
  return scan;
}

/** A dangling or circular link, such as an editor's lock file, is not a file. */
function statOf(location: string): Stats | undefined {
  try {
    return statSync(location);
  } catch (error) {
    if (["ENOENT", "ELOOP"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

function linkLeavesRoots(file: string): Diagnostic {
  return {
    code: "link-leaves-roots",
    at: { file },
    cause: "This link leads outside the roots, so it is left out of the tree.",
    fix: "Add the folder that it points into to file_roots or pillar_roots.",
  };
}
