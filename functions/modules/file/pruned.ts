import { dirname, isAbsolute, normalize } from "node:path/posix";
import {
  type Action,
  ACTS_WITHOUT_COMMANDS,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  fail,
  failureAmong,
  integer,
  named,
  type Plan,
  proberOf,
  reasonOf,
  type Report,
  runOrFail,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { locate } from "../shared/file/facts.ts";
import { type DatedTree, listDated } from "./dated-tree.ts";
import { below, inBatches, type RawPath, shownPath } from "./raw-paths.ts";
import { withoutFinalSlash } from "./removal.ts";
import { absolute } from "./write-functions.ts";

const recurse = truthy.default(false).describe("First remove the empty directories below it.");
const olderThan = integer.nullish().describe("Leave a directory that was modified within this many days.");

interface Pruning {
  actions: Action[];
  deleted: string[];
  /** Each directory that cannot be removed, with the reason. */
  errors: string[][];
}

/** Sorts the directories that are old enough into the empty and the others. Removing one makes its parent new. */
function sortDirectories(
  { entries, now }: DatedTree,
  recurses: boolean,
  days?: number | null,
): { empty: RawPath[]; occupied: RawPath[] } {
  const [empty, occupied]: [RawPath[], RawPath[]] = [[], []];
  const [holding, touched] = [new Set<RawPath>(), new Set<RawPath>()];
  for (const { path, kind, seconds } of entries) {
    const isOld = !days || (seconds < now.seconds - days * 86_400 && !touched.has(path));
    const isDue = kind === "dir" && (recurses || path === ".") && isOld;
    const goes = isDue && !holding.has(path);
    if (isDue) (goes ? empty : occupied).push(path);
    (goes ? touched : holding).add(dirname(path));
  }
  return { empty, occupied };
}

async function pruning(
  root: string,
  recurses: boolean,
  days: number | null | undefined,
  host: FactReader,
): Promise<Pruning> {
  if (normalize(root) === "/") fail('Refusing to prune "/"');
  const tree = await listDated(root, { maxDepth: recurses ? undefined : 1 }, host);
  const { empty, occupied } = sortDirectories(tree, recurses, days);
  const shown = (path: RawPath): string => below(root, shownPath(path));
  const inner = empty.filter((path) => path !== ".");
  return {
    actions: [
      ...inBatches(root, inner, sh`rmdir "$@"`),
      ...(empty.includes(".") ? [{ run: sh`rmdir -- ${root}` }] : []),
    ],
    deleted: empty.map(shown),
    errors: occupied.map(shown).map((path) => [path, `[Errno 39] Directory not empty: '${path}'`]),
  };
}

const args = z.object({
  name: text.describe("The directory."),
  recurse,
  ignore_errors: truthy.default(false).describe("Recurse, and succeed although some directories are not empty."),
  older_than: olderThan,
});

export const pruned = defineState("file.pruned", {
  runsNoCommand: true,
  summary: "Removes a directory if it is empty, or all the empty directories below it.",
  args,
  manages: () => [],
  async probe(given, host) {
    const { path, at } = await locate(withoutFinalSlash(given.name), host);
    if (!isAbsolute(path)) fail(`Specified file ${path} is not an absolute path`);
    if (at.kind !== "directory") return { path };
    await host.turn();
    return { path, found: await pruning(path, given.recurse || given.ignore_errors, given.older_than, host) };
  },
  plan: (given, { path, found }) =>
    named(path, found ? planPruning(given, path, found) : unchanged(`Directory ${path} is not present`)),
});

function planPruning(given: z.output<typeof args>, path: string, { actions, deleted, errors }: Pruning): Plan {
  const comment = `Failed to remove directory ${path}`;
  const failure: Report | false = errors.length > 0 &&
    !given.ignore_errors && { result: false, comment, changes: Dict.of({ deleted, errors }) };
  if (!failure && deleted.length === 0) return unchanged("");
  const recurses = given.recurse || given.ignore_errors;
  const changes = Dict.of({ deleted: recurses ? deleted.toSorted() : path });
  const success = recurses ? `Recursively removed empty directories under ${path}` : `Removed directory ${path}`;
  return {
    actions,
    // An earlier state may yet empty the directory.
    preview: () => ({
      result: null,
      comment: `Directory ${path} is set for removal`,
      changes: Dict.of({ deleted: path }),
    }),
    conclude(replies) {
      const failed = failureAmong(replies);
      if (failed) return { result: false, comment: `${comment}: ${reasonOf(failed)}` };
      return failure || { result: true, comment: success, changes };
    },
  };
}

export const rmdir = defineFunction("file.rmdir", {
  ...ACTS_WITHOUT_COMMANDS,
  summary: "Removes a directory if it is empty, and tells whether it could.",
  args: z.object({
    path: args.shape.name,
    recurse,
    verbose: truthy.default(false).describe("Also list what was removed, and what could not be."),
    older_than: olderThan,
  }),
  async run(given, context) {
    const { path, at } = await absolute(given.path, context);
    if (at.kind !== "directory") fail("A valid directory was not specified.");
    const { actions, deleted, errors } = await pruning(path, given.recurse, given.older_than, proberOf(context));
    for (const action of actions) await runOrFail(context, action, `Could not remove ${path}`);
    const result = errors.length === 0 && (given.recurse || deleted.length > 0);
    return given.verbose ? Dict.of({ deleted, errors, result }) : result;
  },
});
