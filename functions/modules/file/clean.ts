import { dirname, join, relative } from "node:path/posix";
import { z } from "zod";
import { anyValue } from "../../engine/arguments.ts";
import type { Turn } from "../../engine/define-state.ts";
import type { Action } from "../../engine/plan.ts";
import type { LowState } from "../../sls/inputs.ts";
import { type Command, sh } from "../../ssh/command.ts";
import { str } from "../../values/repr.ts";
import { Dict } from "../../values/value.ts";
import { fail } from "../fail.ts";
import { isMatchedBy, listingArguments, listSource, pathPatterns } from "./recurse-listing.ts";
import type { Entry } from "./tree-fact.ts";

export const cleanArguments = z.object({
  exclude_pat: pathPatterns.describe("Globs, or E@ and a pattern, for relative paths to leave alone."),
  require: anyValue.optional().describe('As for any state. Also, clean keeps what these "file:" states manage.'),
});

/** The paths below `root` that `clean` removes, parents first. `managed` are kept, as are the parents of all that is. */
export function unwanted(
  root: string,
  entries: readonly Entry[],
  given: z.output<typeof cleanArguments>,
  turn: Turn,
  managed: readonly string[] = [],
): string[] {
  const paths = entries.map(({ path }) => path).toSorted();
  const spared = [
    ...managed,
    ...paths.filter((path) => isMatchedBy(given.exclude_pat, path)),
    ...requiredStates(given, turn).flatMap((state) => managedBy(state, root, paths, turn)),
  ];
  const kept = new Set<string>();
  for (let path of spared) for (; !kept.has(path); path = dirname(path)) kept.add(path);
  const doomed = paths.filter((path) => !kept.has(path)).map((path) => join(root, path));
  const garbled = doomed.find((path) => path.includes("\ufffd"));
  return garbled === undefined ? doomed : fail(`Cannot clean ${garbled}, whose name is not UTF-8.`);
}

/** As in Salt, only requisites written as `file: NAME` count. */
function requiredStates({ require }: z.output<typeof cleanArguments>, { states }: Turn): LowState[] {
  const names = [require ?? []].flat().flatMap((entry) => (entry instanceof Dict ? (entry.get("file") ?? []) : []));
  const wanted = new Set(names.map(str));
  return states.filter(({ id, name }) => wanted.has(id) || wanted.has(str(name)));
}

function managedBy(state: LowState, root: string, paths: readonly string[], turn: Turn): string[] {
  const name = str(state.name);
  const place = relative(root, name);
  if (!name.startsWith("/") || /^\.\.(\/|$)/.test(place)) return [];
  if (state.function !== "recurse") return paths.filter((path) => place === "" || `${path}/`.startsWith(`${place}/`));
  const given = listingArguments.parse(Object.fromEntries([...state.data].filter(([, value]) => value !== null)));
  const { files, folders } = listSource(given, turn.context, state.environment);
  return [".", ...folders, ...files.keys()].map((path) => join(place, path));
}

/** Those that are not inside another of them. */
export function outermost(paths: readonly string[]): string[] {
  const all = new Set(paths);
  return paths.filter((path) => !all.has(dirname(path)));
}

/** Runs a command on any number of paths. */
export function forEach(paths: readonly string[], command: Command): Action[] {
  return paths.length === 0 ? [] : [{ run: sh`xargs -0 ${command}`, stdin: Buffer.from(paths.join("\0")) }];
}
