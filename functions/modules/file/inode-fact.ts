import { CONFIRM_ABSENCE } from "../../engine/absence.ts";
import { defineFact, linesOf, PATH_LIMITS, sh } from "../api.ts";
import { type EntryKind, parseRawMode } from "./tree-fact.ts";

export interface Inode {
  kind: EntryKind;
  /** The device and the inode's number. */
  identity: string;
  links: number;
  /** The numbers of the device that it stands for, or zeros. */
  major: number;
  minor: number;
}

/** Looks at what a path names, without following a symlink there. Gives undefined if there is nothing. */
export const inodeFact = defineFact<Inode | undefined>({
  describe: (path) => `look at ${path}`,
  isTame: true,
  timeLimits: PATH_LIMITS,
  ask: (paths) => sh`for path in ${paths}; do
    if [ -e "$path" ] || [ -L "$path" ]; then stat -c '%f %d:%i %h %t %T' -- "$path" || exit; else ${CONFIRM_ABSENCE}; echo; fi
  done`,
  parse: (output) =>
    linesOf(output).map((line) => {
      const [rawMode, identity = "", links, major = "", minor = ""] = line.split(" ");
      const numbers = { links: Number(links), major: Number.parseInt(major, 16), minor: Number.parseInt(minor, 16) };
      return rawMode ? { kind: parseRawMode(rawMode).kind, identity, ...numbers } : undefined;
    }),
});
