/**
 * The `pkg` module. This file is what it needs of a package manager, which `apt.ts`, `dnf.ts` and `apk.ts` provide,
 * with the help of `tools.ts`. The states are in `installed.ts`, `removed.ts`, `upgrades.ts` and `holds.ts`, and the
 * execution functions in `functions.ts`. They share `packages.ts` (arguments, and what is installed), `targets.ts`
 * (what to install), `versions.ts` and `ordering.ts` (matching and comparing versions), `fetch.ts` (package files) and
 * `reports.ts`. `shared-install.ts` tells whose each package is, when adjacent states share a transaction, and
 * `dpkg-in-turn.ts` keeps their order in it. `downloads.ts`, `groups.ts`, `advisories.ts`, `verify.ts` and `info.ts`
 * each add one feature that not every manager has.
 */
import type { Command, Fact } from "../api.ts";

/** Versions by package name. Where several are installed, as kernels are, they are joined by commas, oldest first. */
export type Inventory = ReadonlyMap<string, string>;

/** What the index has of one package. */
export interface Offer {
  /** The version that installing would bring. */
  candidate?: string;
  versions: string[];
}

/** Which repositories count. */
export interface Scope {
  fromrepo?: string;
  repo?: string;
  enablerepo?: string[];
  disablerepo?: string[];
  disableexcludes?: string;
  update_holds?: boolean;
}

export interface InstallOptions extends Scope {
  install_recommends?: boolean;
  skip_verify?: boolean;
  force_conf_new?: boolean;
  force_yes?: boolean;
  downloadonly?: boolean;
  only_upgrade?: boolean;
  dist_upgrade?: boolean;
  /** In a transaction that states share, the packages of each, which must be set up in that order. */
  shares?: readonly (readonly string[])[];
}

export interface PackageTarget {
  name: string;
  change: "install" | "downgrade" | "reinstall";
  /** The version that is expected, if the index has one. */
  version?: string;
  /** What the state asked for. Only an exact version may be pinned. */
  choice: "any" | "latest" | "exact";
  /** A package file on the host, to install in place of the index's. */
  file?: string;
}

/** A package that an install would add. */
export interface Arrival {
  name: string;
  provides: string[];
  /** What it brings along. A need `mayBeMet` if an installed package provides one of its choices, in some version. */
  needs: { choices: string[]; mayBeMet: boolean }[];
}

export interface Holds {
  readonly held: Fact<ReadonlySet<string>>;
  /** What Salt's changes call a package that is not held. */
  readonly released: string;
  hold(names: readonly string[]): Command;
  unhold(names: readonly string[]): Command;
}

/** What the pkg module needs of a family's tools. The commands ask no questions, and wait a bounded time for locks. */
export interface PackageManager {
  readonly inventory: Fact<Inventory>;
  /** Packages that are partly there, as those removed but not purged are. */
  readonly leftovers?: Fact<Inventory>;
  /** The leftovers whose files are on the host, because installing or removing them stopped part of the way. */
  readonly unfinished?: Fact<Inventory>;
  readonly holds?: Holds;
  readonly fileExtension: string;
  /** Whether an installed package provides this name. */
  isProvided(name: string): Fact<boolean>;
  offer(name: string, scope: Scope): Fact<Offer>;
  /** The versions that upgrading would bring. */
  upgrades(options: InstallOptions): Fact<Inventory>;
  /**
   * What an install would add. The answer is undefined if it would fail, or also change or remove a package. Only a
   * manager that has this installs several states' packages at once.
   */
  arrivals?(targets: readonly PackageTarget[], options: InstallOptions): Fact<Arrival[] | undefined>;
  /** The version in a package file, or undefined if there is no such file. */
  versionOfFile(path: string): Fact<string | undefined>;
  /** Compares two versions: negative if `left` is older, zero if they are equal, and positive if it is newer. */
  compare(this: void, left: string, right: string): number;
  /** Whether the tools would take this for a package's name, and nothing more. */
  isName(name: string): boolean;
  /** Spells a name as the inventory has it, on a host of this `osarch`. */
  normalize(name: string, architecture: string): string;
  refresh(scope: Scope): Command;
  install(targets: readonly PackageTarget[], options: InstallOptions): Command;
  remove(packages: readonly { name: string; version?: string }[], how: "remove" | "purge"): Command;
  upgrade(options: InstallOptions): Command;
}
