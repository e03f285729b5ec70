import { createHash } from "node:crypto";
import { closeSync, createReadStream, openSync, readFileSync, readSync } from "node:fs";
import { memoize } from "es-toolkit";
import type { Revision } from "../../engine/context.ts";
import { dictFromStored, toStoredJson } from "../../language/values/stored-json.ts";
import type { TreeFile } from "../../ports/file-tree.ts";
import { indexTree } from "./index-tree.ts";
import { optionsByHost, type ProjectRevision, type RevisionSource } from "./revision-store.ts";
import type { ScannedFile } from "./scan-roots.ts";

/**
 * Makes a revision of the folders as they are, for commands that store nothing. Only the files that are used are read.
 */
export function unstoredRevision({ states, pillar, sources, git, options, roots }: RevisionSource): Revision {
  const hashOf = memoize(sha256Of);
  const open = (file: OpenedFile): TreeFile => fileOnDisk(file, hashOf);
  const trees = { states: indexTree(states, open), sources: indexTree(sources, open) };
  const withGit = git?.trees.addTo(trees, options, (blob, shown) => open({ ...git.blobs[blob]!, ...shown }));
  return { ...(withGit ?? trees), pillar: indexTree(pillar, open), options, roots };
}

export function hasStates(source: RevisionSource): boolean {
  const { states } = unstoredRevision(source);
  return states.environments.some((environment) => states.paths(environment).length > 0);
}

/** Makes the revision that storing the folders would give. Its settings pass through JSON, as stored ones have. */
export function previewRevision(source: RevisionSource, id: string): ProjectRevision {
  const options = dictFromStored(toStoredJson(source.options));
  return {
    ...unstoredRevision(source),
    id,
    commits: source.git?.trees.commits(),
    options,
    ...optionsByHost(options, source),
    settings: source.settings,
    profiles: JSON.parse(JSON.stringify(source.profiles)) as RevisionSource["profiles"],
    reactors: source.reactors,
  };
}

type OpenedFile = Omit<ScannedFile, "environment" | "path">;

function fileOnDisk({ location, origin, size, mode }: OpenedFile, hashOf: typeof sha256Of): TreeFile {
  return {
    origin,
    size,
    mode,
    get sha256() {
      return hashOf(location);
    },
    read: async () => readFileSync(location),
    stream: () => createReadStream(location),
  };
}

function sha256Of(location: string): string {
  const [hash, piece, file] = [createHash("sha256"), Buffer.allocUnsafe(64 * 1024), openSync(location, "r")];
  try {
    for (let length; (length = readSync(file, piece)) > 0;) hash.update(piece.subarray(0, length));
    return hash.digest("hex");
  } finally {
    closeSync(file);
  }
}
