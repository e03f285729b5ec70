import { posix } from "node:path";
import { Dict, type Value } from "../api.ts";

/* The names in `Revision.sources` of the folders that `stack` and `file_tree` read. */

export const ANY_ENVIRONMENT = "__env__";

/** Lists every configuration file that an entry of `stack` names, whichever host it is for. */
export function stackConfigs(given: Value): string[] {
  if (given instanceof Dict) return given.values().flatMap(stackConfigs);
  return Array.isArray(given) ? given.flatMap(stackConfigs) : typeof given === "string" ? [given] : [];
}

/** Splits the path of a stack's configuration into a folder that is the same in every environment, and the rest. */
export function splitStackConfig(config: string): { name: string; folder: string; rest: string } {
  const parts = posix.normalize(config).split("/");
  const varying = parts.findIndex((part) => part.includes(ANY_ENVIRONMENT));
  const folder = posix.normalize(`${parts.slice(0, varying).join("/") || (parts[0] === "" ? "" : ".")}/`);
  return { name: `stack ${folder}`, folder, rest: parts.slice(varying).join("/") };
}

/** A relative `root_dir` is looked for in each root of the pillar environment, so it has a name for each. */
export function fileTreeName(rootDir: string, root?: { environment: string; index: number }): string {
  return root ? `file_tree ${rootDir} in ${root.environment} ${root.index}` : `file_tree ${rootDir}`;
}
