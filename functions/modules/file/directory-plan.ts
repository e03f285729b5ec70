import { type Action, failureAmong, type Plan, reasonOf, refusal, type Report, unchanged } from "../../engine/plan.ts";
import { allOf, sh } from "../../ssh/command.ts";
import { str } from "../../values/repr.ts";
import { Dict } from "../../values/value.ts";
import { forEach, outermost } from "./clean.ts";
import type { Attributes, PathFact } from "./facts.ts";
import { changesOf, correct, makeDirectory, makeParents, unmet, type Wanted } from "./permissions.ts";

/** Something inside the directory, and what is asked of it. */
export interface Child {
  path: string;
  found: Attributes;
  wanted: Wanted;
}

export interface DirectoryJob {
  path: string;
  at: PathFact;
  wanted: Wanted;
  makedirs: boolean;
  followSymlinks?: boolean;
  childrenOnly?: boolean;
  isSilent?: boolean;
  children?: readonly Child[];
  /** What `clean` removes. */
  doomed?: readonly string[];
}

export function planDirectory(job: DirectoryJob): Plan {
  const { path, at, wanted } = job;
  if (at.kind === "file" || at.kind === "other") return refusal(`Specified location ${path} exists and is a file`);
  if (at.kind !== "absent") return planCorrection(job, at.link && !job.followSymlinks ? at.link : at);
  const run = allOf([...(job.makedirs ? [makeParents(path, wanted)] : []), makeDirectory(path, wanted)]);
  const novelty = new Map([[path, Dict.of({ directory: "new" })]]);
  return planOf(path, [{ run }], novelty, { comment: "", changes: new Dict(novelty) });
}

function planCorrection(job: DirectoryJob, found: Attributes): Plan {
  const { path, wanted, children = [], doomed = [] } = job;
  const own = job.childrenOnly ? new Dict() : changesOf(unmet(wanted, found));
  const drifted = children
    .map((child) => ({ ...child, wanted: unmet(child.wanted, child.found) }))
    .filter((child) => changesOf(child.wanted).size > 0);
  const byPath = new Map<string, Dict>([
    ...drifted.map((child) => [child.path, changesOf(child.wanted)] as const),
    ...(own.size > 0 ? [[path, own] as const] : []),
    ...doomed.map((item) => [item, Dict.of({ removed: "Removed due to clean" })] as const),
  ]);
  if (byPath.size === 0) return unchanged(`The directory ${path} is in the correct state`);

  const removed = outermost(doomed);
  const actions = [
    ...(own.size > 0 ? [{ run: correct(path, wanted, found) }] : []),
    ...correctAll(drifted, job.followSymlinks ?? false),
    ...forEach(removed, sh`rm -rf --`),
  ];
  // Salt reports corrections twice: under their paths, and beside them.
  const beside = [...own, ...drifted.flatMap((child) => [...changesOf(child.wanted)])];
  const changes = new Dict(job.isSilent ? [["recursion", "Changes silenced"], ...beside] : [...byPath, ...beside]);
  if (removed.length > 0) changes.set("removed", removed);
  const updated = `Directory ${path}${job.childrenOnly ? "/*" : ""} updated`;
  return planOf(path, actions, byPath, {
    comment: removed.length > 0 ? `Files cleaned from directory ${path}` : updated,
    changes,
  });
}

/** One command for each owner and each mode, however many paths need it. */
export function correctAll(drifted: readonly Child[], followSymlinks: boolean): Action[] {
  const [owners, modes] = [new Map<string, string[]>(), new Map<string, string[]>()];
  const add = (groups: Map<string, string[]>, key: string, path: string): void => {
    if (!groups.get(key)?.push(path)) groups.set(key, [path]);
  };
  for (const { path, wanted } of drifted) {
    const { user, group, mode } = wanted;
    if (user ?? group) add(owners, `${user?.id ?? ""}${group ? `:${group.id}` : ""}`, path);
    if (mode) add(modes, mode.padStart(5, "0"), path);
  }
  return [
    ...[...owners].flatMap(([owner, paths]) => forEach(paths, sh`chown ${followSymlinks ? [] : ["-h"]} -- ${owner}`)),
    ...[...modes].flatMap(([mode, paths]) => forEach(paths, sh`chmod -- ${mode}`)),
  ];
}

function planOf(path: string, actions: Action[], byPath: Map<string, Dict>, success: Omit<Report, "result">): Plan {
  const lines = [...byPath].flatMap(([item, changes]) =>
    Array.from(changes, ([key, value]) => `${item}: ${str(key)} - ${str(value)}\n`),
  );
  return {
    actions,
    preview: () => ({
      result: null,
      comment: `The following files will be changed:\n${lines.join("")}`,
      changes: new Dict(byPath),
    }),
    conclude(replies) {
      const failed = failureAmong(replies);
      return failed
        ? { result: false, comment: `Failed to manage directory ${path}: ${reasonOf(failed)}` }
        : { result: true, ...success };
    },
  };
}
