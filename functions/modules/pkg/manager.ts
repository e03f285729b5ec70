import type { Fact } from "../../engine/facts.ts";
import type { Command } from "../../ssh/command.ts";

/** Versions by package name. */
export type Inventory = ReadonlyMap<string, string>;

export interface Package {
  name: string;
  /** Any when omitted. It may hold wildcards. */
  version?: string;
}

export interface InstallOptions {
  fromrepo?: string;
  install_recommends: boolean;
}

/**
 * What the pkg states need of a family's tools. The commands ask no questions, and wait a bounded time for locks.
 * Whatever they print on stdout is a note for the state's comment.
 */
export interface PackageManager {
  readonly inventory: Fact<Inventory>;
  /** The version that installing would bring, by the index as it stands. */
  candidate(name: string): Fact<string | undefined>;
  /** Whether the tools would take this for a package's name, and nothing more. */
  isName(name: string): boolean;
  /** The name as the inventory has it, on a host of this `osarch`. */
  normalize(name: string, architecture: string): string;
  refresh(): Command;
  install(packages: readonly Package[], options: InstallOptions): Command;
  remove(names: readonly string[]): Command;
}
