import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import type { FileTree, LeftOut } from "../../ports/file-tree.ts";

export function whyLeftOut({ origin, notUtf8, isInGit }: LeftOut): Diagnostic {
  if (notUtf8) {
    return {
      code: "name-not-utf8",
      at: { file: origin },
      cause: `This ${notUtf8 === "name" ? "name" : "link's target"} is not valid UTF-8, so it is left out of the tree, and a run that needs it fails.`,
      fix: "Use a name in UTF-8. If a host needs this very name, ship it in an archive.",
    };
  }
  if (isInGit) {
    const cause = "This link leads to no file of its repository, so it is not followed, and a run that needs it fails.";
    return { code: "link-leaves-roots", at: { file: origin }, cause, fix: "Link to a file of the repository." };
  }
  return {
    code: "link-leaves-roots",
    at: { file: origin },
    cause: "This link leads outside the roots, so it is not followed, and a run that needs it fails.",
    fix: "Add the folder that it points into to file_roots or pillar_roots.",
  };
}

export function refuseLeftOut(needed: readonly LeftOut[]): void {
  if (needed.length > 0) throw new DiagnosticError(needed.map(whyLeftOut));
}

export const isBehind = (path: string, folder: string): boolean => path.startsWith(`${folder}/`);

/** Throws if only an entry that was left out could supply this path. */
export function refuseHidden(leftOut: readonly LeftOut[], path: string): void {
  refuseLeftOut(leftOut.filter((it) => (it.isFolder ? isBehind(path, it.path) : path === it.path)));
}

/**
 * Throws if a listing of the paths that start with `prefix` would miss one that was left out of the tree. `isWanted`
 * may excuse what is below the prefix, by the rest of its path. Without it, a link in git is excused, as gitfs has nothing behind one.
 */
export function requireWholeListing(
  files: FileTree,
  environment: string,
  prefix: string,
  isWanted?: (rest: string, isFolder: boolean) => boolean,
): void {
  const hidesSome = ({ path, isFolder, isInGit }: LeftOut): boolean =>
    (isFolder && isBehind(prefix, path)) ||
    (path.startsWith(prefix) && (isWanted?.(path.slice(prefix.length), isFolder) ?? (isFolder || !isInGit)));
  refuseLeftOut(files.leftOut?.(environment).filter(hidesSome) ?? []);
}
