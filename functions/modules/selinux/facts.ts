import { type Command, defineFact, linesOf, sh } from "../api.ts";
import { defineQuery } from "../shared/one-command.ts";

export type Mode = "Enforcing" | "Permissive" | "Disabled";

export const ENFORCE = "/sys/fs/selinux/enforce";

export const modeFact = defineFact<Mode>({
  describe: () => "read the mode of SELinux",
  ask: () => sh`[ ! -e ${ENFORCE} ] || cat ${ENFORCE}`,
  parse: (output) => [output.length === 0 ? "Disabled" : output.toString().trim() === "0" ? "Permissive" : "Enforcing"],
});

/** The tools load the whole policy, which takes seconds. */
export const SLOW = { skipsRecheck: true, timeLimits: { together: 60, alone: 300 } } as const;

/** Its listings are translated. The C locale would also keep it from printing a path that is not ASCII. */
export const semanage = (words: readonly string[]): Command => sh`LC_ALL=C PYTHONIOENCODING=utf-8 semanage ${words}`;

export const listingFact = defineQuery({
  ...SLOW,
  describe: (words: string[]) => `run semanage ${words.join(" ")}`,
  ask: semanage,
  parse: linesOf,
});

/** Spells the options that have a value. */
export const optionWords = (options: Record<string, string | null | undefined>): string[] =>
  Object.entries(options).flatMap(([name, value]) => (value ? [`--${name}=${value}`] : []));
