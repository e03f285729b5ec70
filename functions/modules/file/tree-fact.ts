import { defineFact, partsOf } from "../../engine/facts.ts";
import { sh } from "../../ssh/command.ts";
import type { Attributes } from "./facts.ts";

/** By the top four bits of `st_mode`. */
const KINDS = { 1: "pipe", 2: "char", 4: "dir", 6: "block", 8: "file", 10: "link", 12: "socket" } as const;
export type EntryKind = (typeof KINDS)[keyof typeof KINDS];

export interface Entry extends Attributes {
  /** Relative to the directory that was listed. */
  path: string;
  kind: EntryKind;
}

/** Reads what `stat` prints for `%f`. */
export function parseRawMode(hex: string): { kind: EntryKind; mode: string } {
  const bits = Number.parseInt(hex, 16);
  return { kind: KINDS[(bits >> 12) as keyof typeof KINDS], mode: (bits & 0o7777).toString(8).padStart(4, "0") };
}

/** All that is below a directory, parents first, without following the symlinks in it. Empty for anything else. */
export const treeFact = defineFact<Entry[]>({
  describe: (path) => `list all that is in ${path}`,
  // BusyBox cannot end a name with NUL here, but no name that find gives holds two slashes together.
  ask: (paths) => sh`for path in ${paths}; do
      [ ! -d "$path" ] || (cd -- "$path" && find . -mindepth 1 -exec stat -c '//%f %u %g %n' {} +) || exit
      printf '\0'
    done`,
  parse: (output) => partsOf(output).map((listing) => listing.split("//").slice(1).map(parseEntry)),
});

function parseEntry(record: string): Entry {
  const [, rawMode = "", uid, gid, path = ""] = /^(\w+) (\d+) (\d+) \.\/(.*)\n$/s.exec(record) ?? [];
  const { kind, mode } = parseRawMode(rawMode);
  return { path, kind, uid: Number(uid), gid: Number(gid), mode: kind === "link" ? undefined : mode };
}
