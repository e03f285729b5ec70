/**
 * Git remotes: `gitfs_remotes` and the `git` ext_pillar. Start at `Fetcher`, which brings each remote's mirror up to
 * date (`mirror.ts`, `run-git.ts`) and lists what a revision is to hold of it (`build-listing.ts`, in the shape of
 * `listing.ts`). `trees.ts` turns that listing into file trees, and is all that a run needs of this folder.
 */

import { join } from "node:path";
import { uniqBy } from "es-toolkit";
import pLimit from "p-limit";
import { type Diagnostic, DiagnosticError, messageOf } from "../../errors/diagnostic.ts";
import { collectMistakes } from "../../errors/validate.ts";
import {
  type PillarRemote,
  pillarRemotes,
  type Remote,
  type StateRemote,
  stateRemotes,
} from "../../language/sls/settings/git-remotes.ts";
import { isTruthy } from "../../language/values/compare.ts";
import { resolvePath, shownPath } from "../config-files.ts";
import type { Config } from "../config.ts";
import { makeDataFolder } from "../data-folder.ts";
import { backendsOf, gitPillarsOf } from "../git-settings.ts";
import type { GitSource } from "../revision/revision-store.ts";
import { noteUse, removeUnused, writeBlobs } from "./blob-files.ts";
import { listPillar, listStates, type Opened } from "./build-listing.ts";
import { FolderTable } from "./folders.ts";
import type { GitListing } from "./listing.ts";
import { type Fetched, Mirror, refsIn } from "./mirror.ts";
import { GitObjects } from "./objects.ts";
import { GitFailure } from "./run-git.ts";
import { GitTrees } from "./trees.ts";

export interface FetchedFiles {
  git?: GitSource;
  warnings: Diagnostic[];
}

interface Attempt {
  /** Settles when the first fetch has. Later ones are not waited for. */
  first: Promise<void>;
  /** When the last fetch ended. It is absent while one is under way. */
  endedAt?: number;
  failure?: string;
}

const AT_ONCE = 8;

/** Fetches for one process. Each remote is fetched when it is first needed, and after that only by `fetchDue`. */
export class Fetcher {
  readonly #attempts = new Map<string, Attempt>();
  readonly #limit = pLimit(AT_ONCE);
  #last?: { inputs: string; files: FetchedFiles };

  /** With `mustBeFresh`, a remote that cannot be fetched is an error, even if it has been fetched before. */
  async read(config: Config, mustBeFresh: boolean): Promise<FetchedFiles> {
    const { states, pillar } = remotesOf(config);
    const all = [...states, ...pillar];
    const warnings = unusedRemotes(config);
    if (all.length === 0) return { warnings };
    await Promise.all(all.map((remote) => this.#attemptOn(remote, config).first));
    // The mirrors are asked each time, so that `serve` never goes back on what a command has fetched and applied.
    const fetched = new Map(
      collectMistakes(new Map(all.map((remote) => [remote.url, remote])).values(), (remote) => {
        const [last, { failure }] = [mirrorOf(remote, config).lastFetch(), this.#attemptOn(remote, config)];
        if (!last || (failure !== undefined && mustBeFresh)) throw new DiagnosticError(notFetched(remote, failure));
        if (failure !== undefined) warnings.push(outdated(remote, failure, last));
        return [remote.url, last];
      }),
    );
    // The day is an input so that a process that runs for weeks goes on noting what it uses.
    const inputs = JSON.stringify(
      [
        all,
        backendsOf(config.options),
        config.fileRoots,
        [...fetched.values()].map(({ refs }) => refs),
        new Date().getDate(),
      ],
      (_key, value: unknown) => (value instanceof Map ? [...value] : value),
    );
    const last =
      this.#last?.inputs === inputs ? this.#last : { inputs, files: await list(states, pillar, fetched, config) };
    this.#last = last;
    return { git: last.files.git, warnings: [...warnings, ...last.files.warnings] };
  }

  /** Fetches again each remote whose update interval has passed. One that is under way is left to finish. */
  async fetchDue(config: Config): Promise<void> {
    const { states, pillar } = remotesOf(config);
    await Promise.all(
      [...states, ...pillar].map(async (remote) => {
        const attempt = this.#attemptOn(remote, config);
        if (attempt.endedAt !== undefined && Math.abs(Date.now() - attempt.endedAt) >= remote.updateSeconds * 1000)
          await this.#fetch(remote, config, attempt);
      }),
    );
  }

  #attemptOn(remote: Remote, config: Config): Attempt {
    let attempt = this.#attempts.get(remote.url);
    if (!attempt) {
      attempt = { first: Promise.resolve() };
      attempt.first = this.#fetch(remote, config, attempt);
      this.#attempts.set(remote.url, attempt);
    }
    return attempt;
  }

  async #fetch(remote: Remote, config: Config, attempt: Attempt): Promise<void> {
    attempt.endedAt = undefined;
    try {
      makeDataFolder(config);
      await this.#limit(() => mirrorOf(remote, config).fetch(remote.verifiesTls));
      attempt.failure = undefined;
    } catch (error) {
      attempt.failure = messageOf(error);
    }
    attempt.endedAt = Date.now();
  }
}

function remotesOf({ master }: Config): { states: StateRemote[]; pillar: PillarRemote[] } {
  const { entries } = master;
  return {
    states: backendsOf(entries).includes("gitfs") ? stateRemotes(entries, master.positionOf("gitfs_remotes")) : [],
    pillar: gitPillarsOf(entries).flatMap((remotes) =>
      pillarRemotes(remotes, entries, master.positionOf("ext_pillar")),
    ),
  };
}

function unusedRemotes({ master }: Config): Diagnostic[] {
  if (backendsOf(master.entries).includes("gitfs") || !isTruthy(master.entries.get("gitfs_remotes") ?? null)) return [];
  const [cause, fix] = ["As in Salt, these remotes are not used.", "Add gitfs to fileserver_backend."];
  return [{ code: "unused-remotes", at: master.positionOf("gitfs_remotes"), cause, fix }];
}

const cacheOf = ({ dataFolder }: Config, part: "mirrors" | "blobs" | ""): string => join(dataFolder, "git", part);

/** As for git, what has no colon before its first slash is a path. */
function mirrorOf({ url }: Remote, config: Config): Mirror {
  return new Mirror(cacheOf(config, "mirrors"), /^[^/]*:/.test(url) ? url : resolvePath(url, config.folder));
}

async function list(
  states: readonly StateRemote[],
  pillar: readonly PillarRemote[],
  fetched: ReadonlyMap<string, Fetched>,
  config: Config,
): Promise<FetchedFiles> {
  const open = <Kind extends Remote>(remote: Kind): Opened<Kind> => {
    const { folder } = mirrorOf(remote, config);
    noteUse(folder);
    return { remote, objects: new GitObjects(folder), refs: refsIn(fetched.get(remote.url)!) };
  };
  try {
    const table = new FolderTable();
    const ofPillar: GitListing["sources"] = [];
    for (const remote of pillar) ofPillar.push(...(await listPillar(open(remote), table)));
    const sources = uniqBy(ofPillar, ([name]) => name);
    const { warnings, ...served } = await listStates(states.map(open), [...config.fileRoots.keys()], table);
    const beforeRoots = backendsOf(config.options)[0] === "gitfs";
    const blobs = await writeBlobs(cacheOf(config, "blobs"), table);
    for (const part of ["mirrors", "blobs"] as const) removeUnused(cacheOf(config, part));
    return {
      git: { trees: new GitTrees({ folders: table.folders, beforeRoots, ...served, sources }), blobs },
      warnings,
    };
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    const cause = `The copy of a git remote could not be read. ${error.message}`;
    const fix = `Remove ${shownPath(cacheOf(config, ""))}, and the remotes will be fetched afresh.`;
    throw new DiagnosticError({ code: "damaged-mirror", cause, fix });
  }
}

function notFetched({ label, at }: Remote, failure = "Its copy has been removed."): Diagnostic {
  return {
    code: "remote-unreachable",
    at,
    cause: `The remote ${label} could not be fetched. ${failure}`,
    fix: 'Check that "git ls-remote URL" works for this user without asking anything.',
  };
}

function outdated(remote: Remote, failure: string, { at }: Fetched): Diagnostic {
  const cause = `The remote ${remote.label} could not be fetched, so its fetch of ${new Date(at).toISOString()} is used. ${failure}`;
  return { ...notFetched(remote, failure), cause };
}
