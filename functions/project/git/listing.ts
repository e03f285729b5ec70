/**
 * How a revision holds the files of git remotes. As in git, a folder or a file that many branches share is held once,
 * so hundreds of environments cost little more than one.
 */

import type { Placement } from "../../language/sls/settings/git-remotes.ts";
import type { LeftOut } from "../../ports/file-tree.ts";

export interface GitFolder {
  /** A link to a file is here too, with that file's bytes. `blob` is an index into the list that goes with the listing. */
  files: [name: string, blob: number, mode: number][];
  /** `folder` is an index into `GitListing.folders`. */
  folders: [name: string, folder: number][];
  links: [name: string, target: string][];
  leftOut: [name: string, why: Omit<LeftOut, "path" | "origin">][];
}

/** What one remote adds to one environment. */
export interface GitLayer extends Placement {
  remote: string;
  ref: string;
  commit: string;
  folder: number;
}

export interface Exposure {
  whitelist: string[];
  blacklist: string[];
}

export interface GitListing {
  folders: GitFolder[];
  /** Whether `fileserver_backend` puts the remotes before the roots. */
  beforeRoots: boolean;
  /** The layers of each state environment, with the one that wins first. */
  states: [environment: string, layers: GitLayer[]][];
  /** What the remotes that have a `fallback` add to an environment that is not in `states`. */
  fallbacks: (GitLayer & Exposure)[];
  /** The branches and tags of pillar remotes, by their names in `Revision.sources`. */
  sources: [name: string, layer: GitLayer & { isChosenByEnvironment: boolean }][];
}

/** One ref that a revision holds. */
export interface RemoteCommit {
  /** Such as `base: https://example.org/states.git` or `pillar: https://example.org/pillar.git`. */
  use: string;
  ref: string;
  commit: string;
  /** The environment of `Revision.states` or `Revision.sources` that it is in. */
  environment: string;
  /** Set for a branch or tag that counts only in a run that asks for its environment. */
  isOptional: boolean;
}
