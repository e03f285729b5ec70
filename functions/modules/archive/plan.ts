import { basename, dirname, join } from "node:path/posix";
import {
  type Action,
  allOf,
  type Command,
  Dict,
  fail,
  failureAmong,
  type Plan,
  reasonOf,
  refusal,
  type Report,
  sh,
  unchanged,
} from "../api.ts";
import { makeParents, type Wanted } from "../file/permissions.ts";
import { below, parentsOf, rawOf, type RawPath, reported, shownPath } from "../file/raw-paths.ts";
import { correction, correctOwners } from "../file/recursion.ts";
import { alongPath, checked, dependsOn, notTheRoot, remove, removeBelow, unless } from "../file/removal.ts";
import type { PathFact } from "../shared/file/facts.ts";
import { type Archive, makeCache, printTar, saveListing, store, unpackTar, unpackZip, UNZIP } from "./cache.ts";
import type { Arguments } from "./extracted.ts";
import { type Member, readContents } from "./members.ts";
import { type History, isRecorded, recording } from "./releases.ts";
import { type Survey, surveyTarget } from "./survey.ts";
import { directoryPrinter } from "./zip.ts";

export interface Job {
  root: string;
  at: PathFact;
  owner: Wanted;
  archive: Archive;
  /** The source, as the state's comment names it. */
  label: string;
  isLocal: boolean;
  isStored: boolean;
  history: History;
  /** Whether a record under this source's own name tells of another version. */
  hadOtherVersion: boolean;
  /** A file that is there while the archive is being extracted. If it stays, the last file may have been cut short. */
  marker: string;
  isUnfinished: boolean;
  /** With `skip_files_list_verify`: this archive has been extracted here before, and nothing more is looked at. */
  isTrusted?: true;
  /** How the target compares with the archive. It is missing until the archive has been listed. */
  survey?: Survey;
}

export function planArchive(given: Arguments, job: Job): Plan {
  if (job.isTrusted) {
    return unchanged(
      `Archive ${job.label} existing source sum is the same as the expected one and skip_files_list_verify argument was set to True. Extraction is not needed`,
    );
  }
  if (job.survey) return planExtraction(given, job, job.survey);
  const { archive, label, root } = job;
  const comment = job.isLocal
    ? `Archive ${label} would be extracted to ${root}/, due to absence of one or more files/dirs`
    : `Archive ${label} would be cached (if necessary) and checked to discover if extraction is needed`;
  const listing = (before: Action[], print: Command): Plan => {
    // A download that cannot be read must not stay in the cache, where it would hide a mended one.
    const save = saveListing(archive, print);
    const run = job.isLocal ? save : sh`${save} || { rm -f -- ${archive.path}; false; }`;
    return {
      ...planOf(job, [...before, { run }], { comment }, { comment }),
      async next(_replies, host) {
        const contents = (await readContents(archive.listing, host)) ?? fail(`Could not list ${label}`);
        return planExtraction(given, { ...job, isStored: true }, await surveyTarget(given, job, contents, host));
      },
    };
  };
  const storing = job.isStored ? [] : [store(archive)];
  if (archive.listing.format === "tar") return listing(storing, printTar(archive, root));
  return {
    ...planOf(job, storing, { comment }, { comment }),
    next: async (_replies, host) =>
      listing([], (await directoryPrinter(archive.path, host)) ?? sh`! echo 'It is not a zip archive.' >&2`),
  };
}

function planExtraction(given: Arguments, job: Job, survey: Survey): Plan {
  const { root, archive, label, owner, history } = job;
  const { top, mistyped, isOutdated } = survey;
  if (top.length === 0) return refusal(`No files were extracted from ${label}`);
  if (given.enforce_toplevel && (top.length > 1 || !top[0]?.isDirectory)) {
    const advice = "To allow this archive to be extracted, set 'enforce_toplevel' to False.";
    return refusal(
      `Archive does not have a single top-level directory. ${advice} To avoid a '${archive.listing.format}-bomb' it may also be advisable to set a top-level directory by adding it to the 'name' value (for example, setting 'name' to '${join(root, "some_dir")}' instead of '${root}/').`,
    );
  }
  if (mistyped.length > 0 && !given.force && !given.clean && !given.clean_parent) {
    const paths = mistyped.map((member) => `- ${shownPath(spelt(member))}`).join("\n");
    return refusal(
      `The below paths (relative to ${root}/) exist, but are the incorrect type (file instead of directory, symlink instead of file, etc.). To proceed with extraction, set 'force' to True. Note that this will remove these paths before extracting.\n\n${paths}`,
    );
  }
  const note = recording(history, survey.rivals);
  if (!given.overwrite && !survey.lacksFiles && mistyped.length === 0 && !isOutdated) {
    const comment = "All files in archive are already present";
    const notes = (given.source_hash_update || given.skip_files_list_verify) && !isRecorded(history) ? [note] : [];
    if (survey.misowned.length === 0) return { ...unchanged(comment), actions: notes };
    const chown = owning(given, job, survey.misowned);
    const changes = Dict.of({ "updated ownership": true });
    return planOf(
      job,
      [...chown, ...notes],
      { comment: `${comment}. Ownership would be updated on one or more files/directories.`, changes },
      { comment, changes },
    );
  }

  const cleared = given.clean_parent ? [] : given.clean ? survey.occupied : mistyped;
  const removed = given.clean_parent ? [root] : reported(root, cleared.map(spelt));
  const brought = [...(survey.namesTarget ? ["."] : []), ...survey.members.map(({ path }) => path)];
  const chown = owning(given, job, brought);
  const discards = !job.isLocal && !(given.keep_source && given.keep);
  const actions = [
    ...(job.isStored ? [] : [store(archive)]),
    ...(given.clean_parent
      ? [{ run: remove(root) }]
      : removeBelow(
          root,
          cleared.map(({ path }) => path),
        )),
    unpacking(given, job, survey, cleared),
    ...chown,
    note,
    ...(discards ? [{ run: sh`rm -f -- ${archive.path}` }] : []),
  ];
  const reason = isOutdated
    ? ", due to source_hash update"
    : survey.lacksFiles && !given.overwrite
      ? ", due to absence of one or more files/dirs"
      : "";
  const limit = given.trim_output === true ? 100 : given.trim_output || undefined;
  const isPlainTar = archive.listing.format === "tar" && !given.options;
  const names = survey.names.slice(0, limit).map((name) => shownPath(isPlainTar ? name.replace(/\/$/, "") : name));
  const changes = Dict.of({
    removed: removed.length > 0 ? removed : undefined,
    "updated ownership": chown.length > 0 && Boolean(owner.user?.id || owner.group?.id) ? true : undefined,
    directories_created: job.at.kind === "absent" ? [`${root}/`] : undefined,
    extracted_files: names,
  });
  const preview = `Archive ${label} would be extracted to ${root}/${given.clean ? ", after cleaning destination path(s)" : ""}${reason}`;
  const plan = planOf(
    job,
    actions,
    { comment: preview },
    {
      comment: `${label} extracted to ${root}/${reason}. Output was trimmed to ${limit ?? "False"} number of lines`,
      changes,
    },
  );
  return checked(checksBefore(given, job, cleared), plan);
}

const spelt = ({ path, isDirectory }: Member): RawPath => (isDirectory ? `${path}/` : path);

/** Builds the checks that nothing is removed unless the archive can still be extracted afterwards. */
function checksBefore(given: Arguments, { root, at, archive, label }: Job, cleared: readonly Member[]): Command[] {
  if (at.kind === "absent" || (!given.clean_parent && cleared.length === 0)) return [];
  const reason = `Cleaning ${root} would remove the archive ${label}`;
  const holds = given.clean_parent
    ? dependsOn(archive.path, root)
    : sh`(${alongPath(
        archive.path,
        sh`[ ! . -ef ${root} ] || for name in ${cleared.map(({ path }) => shownPath(path))}; do
        case $part/$rest in "$name"/*) exit 0 ;; esac
      done`,
      )}; exit 1)`;
  return [
    ...(given.clean_parent ? [notTheRoot(root, "clean")] : []),
    unless(holds, reason),
    ...(archive.listing.format === "zip" ? [sh`(${UNZIP})`] : []),
  ];
}

function unpacking(given: Arguments, job: Job, { existing, listed }: Survey, cleared: readonly Member[]): Action {
  const { root, archive, owner, marker } = job;
  const gone = new Set(cleared.map(({ path }) => path));
  const staying = existing.filter(
    ({ path }) => !given.clean_parent && ![path, ...parentsOf(path)].some((it) => gone.has(it)),
  );
  const { run, stdin } = archive.listing.format === "zip" ? unpackZip(archive, listed) : unpackTar(archive, staying);
  const steps = [
    makeParents(below(root, "child"), { user: owner.user }),
    makeCache(marker),
    sh`cd -P -- ${root} && true >${marker}`,
    run,
    sh`rm -f -- ${marker}`,
  ];
  return { run: allOf(steps), stdin };
}

/** Sets the owner on what the archive brought and nothing else, unless `enforce_ownership_on` names a path. */
function owning({ enforce_ownership_on: named }: Arguments, { root, owner }: Job, paths: readonly RawPath[]): Action[] {
  if (!owner.user && !owner.group) return [];
  if (!named) return correctOwners(root, paths, owner);
  const { run } = correction({ root: named, owner, directories: {}, files: {} });
  return [
    { run: allOf([unless(sh`[ ! -e ${named} ]`, `${named} does not exist`), sh`[ ! -d ${named} ] || { ${run}; }`]) },
    ...correctOwners(dirname(named), [rawOf(basename(named))], owner),
  ];
}

function planOf(
  { label }: Job,
  actions: Action[],
  preview: Omit<Report, "result">,
  success: Omit<Report, "result">,
): Plan {
  return {
    actions,
    preview: () => ({ result: null, ...preview }),
    conclude(replies) {
      const failed = failureAmong(replies);
      return failed
        ? { result: false, comment: `Failed to extract ${label}: ${reasonOf(failed)}` }
        : { result: true, ...success };
    },
  };
}
