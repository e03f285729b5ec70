import { isUtf8 } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { structuredPatch } from "diff";
import { sortBy, union } from "es-toolkit";
import { toStoredJson } from "../../language/values/stored-json.ts";
import { Dict } from "../../language/values/value.ts";
import type { FileTree, TreeFile } from "../../ports/file-tree.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import { branchesToSkip, compareRemotes } from "./compare-remotes.ts";

type Comparable = Pick<TreeFile, "sha256" | "size" | "read"> & { mode?: number };

export interface FileChange {
  change: "added" | "removed" | "changed";
  mode?: string;
  diff?: string;
}

export interface Comparison {
  /** The refs of git remotes that have moved. */
  remotes?: Record<string, string>;
  states?: Record<string, FileChange>;
  pillar?: Record<string, FileChange>;
  sources?: Record<string, FileChange>;
  reactors?: Record<string, FileChange>;
  /** Only the names of the changed settings are given, since a value may hold a password. */
  settings?: string[];
}

const MAX_DIFF_BYTES = 1024 * 1024;
const MAX_EDITS = 5000;

/**
 * Compares two revisions, and leaves out any part that is the same. `hosts` are those whose roster options to compare.
 */
export async function compareRevisions(
  old: ProjectRevision,
  next: ProjectRevision,
  { showsStates = true, showsPillar, hosts }: { showsStates?: boolean; showsPillar: boolean; hosts: readonly string[] },
): Promise<Comparison> {
  const settings = changedSettings(old, next, hosts);
  const skipped = branchesToSkip(old, next, settings.length === 0);
  return {
    remotes: compareRemotes(old, next),
    states: await compareTrees(old.states, next.states, skipped, showsStates),
    pillar: await compareTrees(old.pillar, next.pillar, new Set(), showsPillar),
    sources: await compareTrees(old.sources, next.sources, skipped, showsPillar),
    reactors: await compareFiles(reactorsOf(old), reactorsOf(next), showsStates),
    settings: settings.length > 0 ? settings : undefined,
  };
}

async function compareTrees(
  old: FileTree,
  next: FileTree,
  skipped: ReadonlySet<string>,
  showsText: boolean,
): Promise<Record<string, FileChange> | undefined> {
  const changes: [string, FileChange][][] = [];
  for (const environment of union(old.environments, next.environments)) {
    if (skipped.has(environment)) continue;
    const found = await compareFiles(filesOf(old, environment), filesOf(next, environment), showsText);
    if (found) changes.push(Object.entries(found));
  }
  return changes.length > 0 ? Object.fromEntries(sortBy(changes.flat(), [([name]) => name])) : undefined;
}

function filesOf(tree: FileTree, environment: string): Map<string, Comparable> {
  const prefix = environment === "base" ? "" : `${environment}:`;
  return new Map(tree.paths(environment).map((path) => [prefix + path, tree.file(environment, path)!]));
}

function reactorsOf({ reactors }: ProjectRevision): Map<string, Comparable> {
  return new Map(
    reactors.map(({ origin, text }) => [
      origin,
      { sha256: text, size: text.length, read: async () => Buffer.from(text) },
    ]),
  );
}

async function compareFiles(
  before: ReadonlyMap<string, Comparable>,
  after: ReadonlyMap<string, Comparable>,
  showsText: boolean,
): Promise<Record<string, FileChange> | undefined> {
  const changes: [string, FileChange][] = [];
  for (const name of [...new Set([...before.keys(), ...after.keys()])].toSorted()) {
    const [old, next] = [before.get(name), after.get(name)];
    const mode =
      old && next && old.mode !== next.mode ? `${old.mode?.toString(8)} -> ${next.mode?.toString(8)}` : undefined;
    const isSame = old?.sha256 === next?.sha256;
    if (isSame && !mode) continue;
    const diff = isSame ? undefined : showsText ? await diffOf(old, next) : "<hidden: add show_pillar=True>";
    changes.push([name, { change: !old ? "added" : !next ? "removed" : "changed", mode, diff }]);
  }
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

async function diffOf(...files: [Comparable | undefined, Comparable | undefined]): Promise<string> {
  if (files.some((file) => file && file.size > MAX_DIFF_BYTES)) return "<too large to compare>";
  const contents = await Promise.all(files.map(async (file) => Buffer.from((await file?.read()) ?? [])));
  if (contents.some((bytes) => !isUtf8(bytes) || bytes.includes(0))) return "<binary>";
  const [old, next] = contents.map(String) as [string, string];
  const patch = structuredPatch("", "", old, next, "", "", { context: 3, maxEditLength: MAX_EDITS });
  const lines = patch?.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]);
  return lines?.join("\n") ?? "<too many changes to show>";
}

function changedSettings(old: ProjectRevision, next: ProjectRevision, hosts: readonly string[]): string[] {
  const [before, after] = [settingsOf(old, hosts), settingsOf(next, hosts)];
  return Object.keys({ ...before, ...after })
    .filter((name) => !isDeepStrictEqual(before[name], after[name]))
    .toSorted();
}

function settingsOf(revision: ProjectRevision, hosts: readonly string[]): Record<string, unknown> {
  const { options, profiles } = revision;
  const ownOptions = (host: string): Dict =>
    new Dict([...revision.optionsFor(host)].filter(([name, value]) => options.get(name) !== value));
  return Object.fromEntries([
    ...Array.from(options, ([name, value]) => [name, toStoredJson(value)]),
    ...hosts.map((host) => [`the roster's options for ${host}`, toStoredJson(ownOptions(host))]),
    ["cloud.profiles", profiles],
  ]);
}
