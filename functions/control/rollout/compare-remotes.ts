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

/** Lists the environments that are there only because a remote has such a branch or tag. */
export const ofBranches = ({ commits = [] }: ProjectRevision): string[] =>
  commits.filter(({ isOptional }) => isOptional).map(({ environment }) => environment);
