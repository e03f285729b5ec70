import { posix } from "node:path";
import { uniq } from "es-toolkit";
import type { Revision, RootFolder } from "../../../engine/context.ts";
import { isBehind } from "../../../language/sls/left-out.ts";
import { flagOption } from "../../../language/sls/options.ts";
import type { TreeFile } from "../../../ports/file-tree.ts";

/** What is at a path. A folder has `names` only if the revision has all that is in it. */
export type Found = { kind: "file"; file: TreeFile } | { kind: "folder"; names?: string[] } | { kind: "absent" };

const NEVER_SERVED = /(^|\/)\.(git|hg|svn|seaspray)(\/|$)/;

/**
 * Finds what was at a path of the machine on which the revision was made. Gives undefined if the revision cannot tell:
 * the path is in no root, or an earlier root hides it, or the tree leaves it out.
 */
export function findInRevision(written: string, revision: Revision): Found | undefined {
  if (!revision.roots) return undefined;
  const path = posix.resolve(revision.roots.origin, written);
  for (const root of revision.roots.folders.filter(({ folder }) => isBehind(`${path}/`, folder))) {
    const found = findInRoot(posix.relative(root.folder, path), root, revision);
    if (found) return found.kind === "file" && written.endsWith("/") ? { kind: "absent" } : found;
  }
  return undefined;
}

function findInRoot(path: string, root: RootFolder, revision: Revision): Found | undefined {
  const { origin, folders } = revision.roots!;
  const { environment } = root;
  const tree = revision[root.tree];
  const isAtOrBelow = (entry: string): boolean => path === "" || isBehind(`${entry}/`, path);
  const leftOut = (tree.leftOut?.(environment) ?? []).map((entry) => entry.path);
  if (NEVER_SERVED.test(path) || leftOut.some((entry) => isBehind(`${path}/`, entry))) return undefined;

  const alike = folders.filter((other) => other.tree === root.tree && other.environment === environment);
  const comesFrom = (entry: string, { folder }: RootFolder): boolean =>
    posix.resolve(origin, tree.file(environment, entry)!.origin) === posix.join(folder, entry);
  const later = alike.slice(alike.indexOf(root) + 1);
  const files = tree.paths(environment).filter(isAtOrBelow);
  const own = files.filter((entry) => comesFrom(entry, root));
  if (own[0] === path) return { kind: "file", file: tree.file(environment, path)! };

  // These do not say which root they are from.
  const others = [...tree.emptyFolders(environment), ...leftOut].filter(isAtOrBelow);
  const isWhole =
    files.every((entry) => [root, ...later].some((from) => comesFrom(entry, from))) &&
    (alike.length === 1 || others.length === 0) &&
    !(root.tree === "states" && leavesFilesOut(revision));
  if (own.length === 0 && !isWhole) return undefined;
  if (own.length + others.length === 0) return path === "" ? undefined : { kind: "absent" };
  const names = [...own, ...others].map((entry) => posix.relative(`/${path}`, `/${entry}`).split("/")[0]!);
  return { kind: "folder", names: isWhole ? uniq(names).filter(Boolean) : undefined };
}

function leavesFilesOut({ options }: Revision): boolean {
  const patterns = ["file_ignore_glob", "file_ignore_regex", "fileserver_ignoresymlinks"] as const;
  return patterns.some((name) => flagOption(options, name)) || !flagOption(options, "fileserver_followsymlinks", true);
}
