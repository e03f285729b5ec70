import { defineFact, linesOf, PATH_LIMITS, sh } from "../api.ts";
import { FLAG_LETTERS } from "./managed-file.ts";

/** The `chattr` flags of a file. It is an error if the host has no lsattr, or the file system has no flags. */
export const flagsFact = defineFact<string[]>({
  describe: (path) => `read the attributes of ${path}`,
  isTame: true,
  timeLimits: PATH_LIMITS,
  ask: (paths) => sh`for path in ${paths}; do line=$(lsattr -d -- "$path") || exit; echo "\${line%% *}"; done`,
  parse: (output) => linesOf(output).map((line) => line.split("").filter((letter) => FLAG_LETTERS.includes(letter))),
});

/** The SELinux context of a path, as `user:role:type:range`. It is undefined for a path that has none. */
export const contextFact = defineFact<string | undefined>({
  describe: (path) => `read the SELinux context of ${path}`,
  isTame: true,
  timeLimits: PATH_LIMITS,
  ask: (paths) => sh`for path in ${paths}; do echo "$(stat -c %C -- "$path" 2>/dev/null)"; done`,
  parse: (output) => linesOf(output).map((line) => (line.includes(":") ? line : undefined)),
});
