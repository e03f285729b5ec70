export interface TreeFile {
  /** The path as its author knows it, such as `states/web/init.sls`, for error messages. */
  readonly origin: string;
  readonly size: number;
  readonly sha256: string;
  /** Permission bits. */
  readonly mode: number;
  read(): Promise<Uint8Array>;
  /** Reads the bytes in pieces, for files too large to hold in memory. */
  stream(): AsyncIterable<Uint8Array>;
}

/** An entry of a root that the tree leaves out: a symlink that leads outside the roots, or a name that is not UTF-8. */
export interface LeftOut {
  /** A byte that is not UTF-8 is U+FFFD here, as it is when patterns are matched against the paths of a host. */
  readonly path: string;
  readonly origin: string;
  readonly isFolder: boolean;
  /** The part that is not UTF-8, if that is the reason. */
  readonly notUtf8?: "name" | "target";
  /** Set for a link in a git remote that leads to no file of its repository. */
  readonly isInGit?: boolean;
}

/**
 * Salt's `file_roots` or `pillar_roots`, frozen: the roots of each environment are already laid over one another.
 * Paths are relative, normalised and use `/`. Nothing outside the roots is in it, so no path can lead there.
 */
export interface FileTree {
  /** The names of the environments, in the order of the configuration. */
  readonly environments: readonly string[];
  /**
   * The environments other than `base` that only git remotes make, with the settings that say which of them are in use.
   */
  readonly branches?: { names: ReadonlySet<string>; saltenv?: string; topFile: string };
  /** Lists every file of an environment, sorted. */
  paths(environment: string): readonly string[];
  /** Lists the empty folders, which no file's path reveals. */
  emptyFolders(environment: string): readonly string[];
  /** Maps each symlink to its target as written. What a link leads to is also in the tree, under the link's path. */
  links(environment: string): ReadonlyMap<string, string>;
  /** Lists what the tree leaves out. A caller that lists files must check that none of these hides some of them. */
  leftOut?(environment: string): readonly LeftOut[];
  /** Finds a file. Throws a `DiagnosticError` if only an entry that was left out could supply the path. */
  file(environment: string, path: string): TreeFile | undefined;
}

export const EMPTY_TREE: FileTree = {
  environments: [],
  paths: () => [],
  emptyFolders: () => [],
  links: () => new Map(),
  file: () => undefined,
};
