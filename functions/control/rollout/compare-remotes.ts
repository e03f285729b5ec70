import { isDeepStrictEqual } from "node:util";
import { mappingOption } from "../../language/sls/options.ts";
import type { RemoteCommit } from "../../project/git/listing.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";

export const describeRef = ({ ref, commit }: Pick<RemoteCommit, "ref" | "commit">): string =>
  `${ref} at ${commit.slice(0, 10)}`;

/** Says of each ref of a git remote that differs what it was, and what it is. */
export function compareRemotes(
  ...revisions: [old: ProjectRevision, next: ProjectRevision]
): Record<string, string> | undefined {
  const [before, after] = revisions.map(({ commits = [] }) => new Map(commits.map((it) => [it.use, describeRef(it)])));
  const changed = [...new Set([...before!.keys(), ...after!.keys()])].filter(
    (use) => before!.get(use) !== after!.get(use),
  );
  const change = (use: string): string => `${before!.get(use) ?? "none"} -> ${after!.get(use) ?? "none"}`;
  return changed.length > 0 ? Object.fromEntries(changed.map((use) => [use, change(use)])) : undefined;
}

/**
 * Lists the environments of branches and tags whose files need not be compared. One that comes or goes is told by its
 * commit, in one line. One that has the same commits and settings has the same files, and there may be hundreds.
 */
export function branchesToSkip(old: ProjectRevision, next: ProjectRevision, hasSameSettings: boolean): Set<string> {
  const commitsOf = ({ commits = [] }: ProjectRevision, name: string): RemoteCommit[] =>
    commits.filter(({ environment }) => environment === name);
  const isOfRoots = (name: string): boolean =>
    [old, next].some(({ options }) => mappingOption(options, "file_roots").has(name));
  const branches = [...(old.commits ?? []), ...(next.commits ?? [])].filter(({ isOptional }) => isOptional);
  return new Set(
    branches
      .map(({ environment }) => environment)
      .filter((name) => {
        const [was, is] = [commitsOf(old, name), commitsOf(next, name)];
        return (
          !isOfRoots(name) && (was.length === 0 || is.length === 0 || (hasSameSettings && isDeepStrictEqual(was, is)))
        );
      }),
  );
}
