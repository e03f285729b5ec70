import { isAbsolute } from "node:path/posix";
import { partition } from "es-toolkit";
import {
  type Action,
  anyValue,
  type CommandResult,
  defineState,
  Dict,
  type FactReader,
  fail,
  failureAmong,
  named,
  octalMode,
  type Plan,
  type Prober,
  reasonOf,
  refusedAtApply,
  type Report,
  sh,
  str,
  text,
  truthy,
  z,
} from "../api.ts";
import { copied } from "../shared/file/content.ts";
import { digestFact, locate, type PathFact } from "../shared/file/facts.ts";
import type { Source } from "../shared/file/source.ts";
import { type Cleaning, cleaningActions, cleaningOutcome } from "./clean-removal.ts";
import { cleanArguments, unwanted } from "./clean.ts";
import { planDirectory } from "./directory-plan.ts";
import { rendered, templateArguments, variablesOf } from "./managed-content.ts";
import { compare, fileArguments, modeOrKeep, probeFile } from "./managed-file.ts";
import { type ManagedFile, planFile } from "./managed-plan.ts";
import { missingAccounts, probeOwner, type Wanted } from "./permissions.ts";
import { below, outermost, parentsOf, rawOf, type RawPath, reported, shownPath } from "./raw-paths.ts";
import { isBinary, isMatchedBy, listingArguments, listSource } from "./recurse-listing.ts";
import { checked, notTheRoot, unless, withoutFinalSlash } from "./removal.ts";
import { symlink } from "./symlink.ts";
import { listTree } from "./tree-fact.ts";

const args = z.object({
  name: text.describe("The directory to fill."),
  ...cleanArguments.shape,
  ...listingArguments.shape,
  ...templateArguments.shape,
  ...fileArguments.shape,
  makedirs: anyValue
    .optional()
    .transform(() => true)
    .describe("Accepted. Missing parents are always created."),
  dir_mode: octalMode.optional().describe("The permissions of the directories."),
  file_mode: modeOrKeep.optional().describe('The permissions of the files, or "keep" for those of their sources.'),
  sym_mode: anyValue.optional().describe("Accepted. A symlink has no permissions on Linux."),
  force_symlinks: truthy
    .default(false)
    .describe("With keep_symlinks, replace a file or directory that is in a symlink's place."),
  keep_source: truthy.optional().describe("Accepted. No copy of the source is kept."),
  clean: truthy.default(false).describe("Remove whatever else is in the directory."),
  replace: truthy.default(true).describe("Correct the contents of files that exist."),
});
type Arguments = z.output<typeof args>;

interface Found {
  root: string;
  owner: Wanted;
  folders: { path: string; at: PathFact }[];
  files: ManagedFile[];
  links: Part[];
  cleaning: Cleaning;
  /** What is in the directories that are in the place of files. */
  buried: RawPath[];
}

/** One path's share of the work. */
interface Part {
  path: string;
  plan: Plan;
}

export const recurse = defineState("file.recurse", {
  plansAhead: true,
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a copy of a directory of the state tree.",
  args,
  unsupported: ["mode"],
  takesAnything: "template",
  async manages(given, host) {
    const { context, environment } = await host.turn();
    return [{ path: given.name, contents: listSource(given, context, environment).paths.map(rawOf) }];
  },
  probe,
  plan: (given, found) => named(found.root, refusedAtApply(missingAccounts(found.owner), planTree(given, found))),
});

/** Probes the whole directory. All the files' facts are asked for together, so their number adds no round trip. */
async function probe(given: Arguments, host: Prober): Promise<Found> {
  const [{ path: name, at }, owner] = await Promise.all([locate(given.name, host), probeOwner(given, host)]);
  const root = withoutFinalSlash(name);
  const entries = given.clean ? await listTree(root, host) : [];
  const turn = await host.turn();
  if (!isAbsolute(root)) fail(`Specified file ${root} is not an absolute path`);
  const listing = listSource(given, turn.context, turn.environment);
  if (at.kind === "file" || at.kind === "other") fail(`The path ${root} exists and is not a directory`);

  const [folders, bare] = await Promise.all([
    Promise.all(listing.folders.map((folder) => locate(below(root, folder), host))),
    Promise.all(Array.from(listing.files, ([path, source]) => probeBare(below(root, path), source, given, host))),
  ]);
  const files: ManagedFile[] = [];
  for (const [found, source] of bare) files.push(await withContent(found, source, given, host));
  const links = await Promise.all(
    Array.from(listing.links, ([path, target]) => linkPart(below(root, path), target, given, host)),
  );
  // What lies below a path that becomes a file or a symlink goes with that path. It is not cleaned afterwards, when its
  // own path could lead through a new symlink.
  const leaves = new Set([...(given.replace ? listing.files.keys() : []), ...listing.links.keys()].map(rawOf));
  const [covered, others] = partition(entries, (path) => parentsOf(path).some((parent) => leaves.has(parent)));
  const linked = new Set([...listing.links.keys()].map(rawOf));
  const buried = covered.filter((path) => !parentsOf(path).some((parent) => linked.has(parent)));
  const excluded = buried.map(shownPath).find((path) => isMatchedBy(given.exclude_pat, path));
  if (excluded !== undefined)
    fail(`${below(root, excluded)} is excluded, but is in a directory that must give way to a file. Move it first.`);
  const cleaning = await unwanted(root, others, given, host, listing.paths);
  return { root, owner, folders, files, links, cleaning, buried };
}

async function linkPart(
  path: string,
  target: string,
  { user, group, force_symlinks: force }: Arguments,
  host: Prober,
): Promise<Part> {
  const settings = symlink.args.parse({ name: path, target, user, group, force, makedirs: true });
  return { path, plan: symlink.plan(settings, await symlink.probe(settings, host)) };
}

async function probeBare(path: string, source: Source, given: Arguments, host: Prober): Promise<[ManagedFile, Source]> {
  const [found] = await Promise.all([probeFile(path, given, host), given.replace && host.read(digestFact(path))]);
  return [found, source];
}

async function withContent(found: ManagedFile, source: Source, given: Arguments, host: Prober): Promise<ManagedFile> {
  if (found.at.kind === "file" && !given.replace) return found;
  const { context, environment, extras } = await host.turn();
  const reader = { context, environment, host };
  if (!given.template || (source.kind === "tree" && (await isBinary(source.file))))
    return compare(found, await copied(source, undefined, reader), given, host);
  const { user = null, group = null, file_mode: mode = null } = given;
  const own = Dict.of({ name: found.path, source: source.url, user, group, mode, attrs: null });
  return compare(
    found,
    await rendered(source, new Dict([...extras, ...own, ...variablesOf(given)]), reader, given.template),
    given,
    host,
  );
}

function planTree(given: Arguments, { root, owner, folders, files, links, cleaning, buried }: Found): Plan {
  // With clean, a file gives way to a directory and a directory to a file.
  const inTheWay = new Set(
    [
      ...folders.filter(({ at }) => given.clean && (at.kind === "file" || at.kind === "other")),
      ...files.filter(({ at }) => given.clean && given.replace && at.kind === "directory"),
    ].map(({ path }) => path),
  );
  const cleared = <Item extends { path: string; at: PathFact }>(item: Item): Item =>
    inTheWay.has(item.path) ? { ...item, at: { kind: "absent" } } : item;

  const wanted = { ...owner, mode: given.dir_mode };
  const parts: Part[] = [
    ...folders
      .map(cleared)
      .map(({ path, at }) => ({ path, plan: planDirectory({ path, at, wanted, makedirs: true }) })),
    ...files
      .map(cleared)
      .map((file) => ({ path: file.path, plan: planFile({ ...given, mode: given.file_mode }, file) })),
    ...links,
  ];
  const { doomed } = cleaning;
  const clearing = clearingActions(root, [...inTheWay], buried, given.exclude_pat.length > 0);
  const removing = cleaningActions(root, cleaning);
  return checked(clearing.length + removing.length > 0 ? [notTheRoot(root, "clean")] : [], {
    actions: [...clearing, ...parts.flatMap(({ plan }): readonly Action[] => plan.actions), ...removing],
    async preview(host) {
      const reports = await Promise.all(parts.map(async ({ path, plan }) => [path, await plan.preview(host)] as const));
      const removal = ["removed", { result: null, comment: reported(root, doomed).join("\n") }] as const;
      return merged(root, doomed.length > 0 ? [...reports, removal] : reports);
    },
    async conclude(replies, host) {
      const report = merged(root, await concludeParts(parts, replies.slice(clearing.length), host));
      const failed = failureAmong(replies);
      if (failed && report.result)
        return { ...report, result: false, comment: `Failed to clean ${root}: ${reasonOf(failed)}` };
      if (failed || doomed.length === 0) return report;
      const { gone, ...notes } = cleaningOutcome(root, cleaning, replies.slice(-removing.length));
      const comment = report.result ? `Recursively updated ${root}` : report.comment;
      if (gone.length > 0) report.changes.set("removed", reported(root, outermost(gone)));
      return { ...report, comment, ...notes };
    },
  });
}

function clearingActions(root: string, obstacles: string[], buried: RawPath[], sparesNewcomers: boolean): Action[] {
  const doomed = [...obstacles.map((path) => rawOf(path.slice(below(root, "").length))), ...buried];
  const checks = obstacles.map((path) => ({
    run: unless(sh`[ -d ${path} ]`, `${path} is in the way, and holds something that was not there when it was listed`),
  }));
  return [...cleaningActions(root, { doomed, sparesNewcomers }), ...(sparesNewcomers ? checks : [])];
}

/** Hands each part its own replies. The parts after a failure never ran, and have nothing to report. */
async function concludeParts(
  parts: readonly Part[],
  replies: readonly CommandResult[],
  host: FactReader,
): Promise<[string, Report][]> {
  const reports: [string, Report][] = [];
  let next = 0;
  for (const { path, plan } of parts) {
    if (plan.actions.length > 0 && next >= replies.length) continue;
    reports.push([path, await plan.conclude(replies.slice(next, (next += plan.actions.length)), host)]);
  }
  return reports;
}

function merged(root: string, reports: readonly (readonly [string, Report])[]): Report & { changes: Dict } {
  const changes = new Dict(
    reports.flatMap(([path, report]) => (report.changes?.size ? [[path, report.changes] as const] : [])),
  );
  const unsettled = reports.filter(([, { result }]) => result !== true);
  if (unsettled.length === 0) {
    const comment = changes.size > 0 ? `Recursively updated ${root}` : `The directory ${root} is in the correct state`;
    return { result: true, comment, changes };
  }
  const comment = unsettled.map(([path, report]) => `#### ${path} ####\n${str(report.comment)}`).join("\n\n");
  return {
    result: unsettled.some(([, { result }]) => result === false) ? false : null,
    comment: comment.trim(),
    changes,
  };
}
