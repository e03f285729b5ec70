import { dirname, join } from "node:path/posix";
import type { FactReader } from "../../engine/facts.ts";
import { type Action, failureAmong, type Plan, reasonOf, refusal, type Report, unchanged } from "../../engine/plan.ts";
import { allOf, sh } from "../../ssh/command.ts";
import { Dict } from "../../values/value.ts";
import { forEach } from "../file/clean.ts";
import { readFile } from "../file/content-facts.ts";
import { exists, pathFact } from "../file/facts.ts";
import { fail } from "../fail.ts";
import { changesOf, makeParents, unmet, type Wanted } from "../file/permissions.ts";
import { treeFact } from "../file/tree-fact.ts";
import { type Archive, list, makeCache, store, unpack } from "./cache.ts";
import type { Arguments } from "./extracted.ts";
import { type Member, membersOf, namesIn } from "./members.ts";

export interface Job {
  root: string;
  owner: Wanted;
  archive: Archive;
  /** The source, as comments name it. */
  label: string;
  isLocal: boolean;
  isNew: boolean;
  isStored: boolean;
  /** The file that holds the `version` that was last extracted from this source. */
  record: string;
  version: string;
  hasRecord: boolean;
  isOutdated: boolean;
  /** Missing until the archive has been listed. */
  survey?: Survey;
}

/** How the target compares with the archive. */
interface Survey {
  names: string[];
  top: Member[];
  /** Those of `top` that the target has. */
  occupied: Member[];
  lacksFiles: boolean;
  mistyped: Member[];
  /** The paths that the owner is set on, with all that is in them. */
  owned: string[];
  hasWrongOwner: boolean;
}

export async function surveyTarget(
  given: Arguments,
  { root, owner, archive }: Job,
  listing: Buffer,
  host: FactReader,
): Promise<Survey> {
  const names = namesIn(listing, archive.format);
  const members = membersOf(names, Number(/--strip(?:-components)?[\s=]+["']?(\d+)/.exec(given.options)?.[1] ?? 0));
  const top = members.filter(({ path }) => !path.includes("/"));
  const tops = given.enforce_ownership_on ? [given.enforce_ownership_on] : top.map(({ path }) => join(root, path));
  const owned = (owner.user ?? owner.group) ? tops : [];
  const attributesBelow = async (path: string): Promise<{ uid: number; gid: number }[]> => {
    const [at, entries] = await Promise.all([host.read(pathFact(path)), host.read(treeFact(path))]);
    return at.link ? [at.link] : at.kind === "absent" ? [] : [at, ...entries];
  };
  const [found, attributes] = await Promise.all([
    Promise.all(members.map(async (member) => ({ member, at: await host.read(pathFact(join(root, member.path))) }))),
    Promise.all(owned.map(attributesBelow)),
  ]);
  const mistyped = found.filter(
    ({ member, at }) => exists(at) && member.isDirectory !== (at.kind === "directory" && !at.link),
  );
  return {
    names,
    top,
    owned,
    lacksFiles: found.some(({ at }) => !exists(at)),
    occupied: found.filter(({ member, at }) => exists(at) && !member.path.includes("/")).map(({ member }) => member),
    mistyped: outermost(mistyped.map(({ member }) => member)),
    hasWrongOwner: attributes.flat().some((it) => changesOf(unmet(owner, it)).size > 0),
  };
}

/** What lies below a symlink is somewhere else, and must not be removed through it. */
function outermost(members: Member[]): Member[] {
  const paths = new Set(members.map(({ path }) => path));
  const isInside = (path: string): boolean => path !== "." && (paths.has(path) || isInside(dirname(path)));
  return members.filter(({ path }) => !isInside(dirname(path)));
}

export function planArchive(given: Arguments, job: Job): Plan {
  if (job.survey) return planExtraction(given, job, job.survey);
  const { archive, label } = job;
  // A download that cannot be read must not stay in the cache, where it would hide a mended one.
  const listing = job.isLocal ? list(archive) : sh`${list(archive)} || { rm -f -- ${archive.path}; false; }`;
  const comment = job.isLocal
    ? `Archive ${label} would be extracted to ${job.root}/, due to absence of one or more files/dirs`
    : `Archive ${label} would be cached (if necessary) and checked to discover if extraction is needed`;
  return {
    ...planOf(job, [...(job.isStored ? [] : [store(archive)]), { run: listing }], { comment }, { comment }),
    async next(_replies, host) {
      const names = (await readFile(archive.listing, host)) ?? fail(`Could not list ${label}`);
      return planExtraction(given, { ...job, isStored: true }, await surveyTarget(given, job, names, host));
    },
  };
}

function planExtraction(given: Arguments, job: Job, survey: Survey): Plan {
  const { root, archive, label, owner } = job;
  const { top, mistyped } = survey;
  if (top.length === 0) return refusal(`No files were extracted from ${label}`);
  if (given.enforce_toplevel && (top.length > 1 || !top[0]?.isDirectory)) {
    const advice = "To allow this archive to be extracted, set 'enforce_toplevel' to False.";
    return refusal(
      `Archive does not have a single top-level directory. ${advice} To avoid a '${archive.format}-bomb' it may also be advisable to set a top-level directory by adding it to the 'name' value (for example, setting 'name' to '${join(root, "some_dir")}' instead of '${root}/').`,
    );
  }
  if (mistyped.length > 0 && !given.force && !given.clean && !given.clean_parent) {
    const paths = mistyped.map(({ path, isDirectory }) => `- ${path}${isDirectory ? "/" : ""}`).join("\n");
    return refusal(
      `The below paths (relative to ${root}/) exist, but are the incorrect type (file instead of directory, symlink instead of file, etc.). To proceed with extraction, set 'force' to True. Note that this will remove these paths before extracting.\n\n${paths}`,
    );
  }
  const chown = forEach(
    survey.owned,
    sh`chown -hR -- ${`${owner.user?.id ?? ""}${owner.group ? `:${owner.group.id}` : ""}`}`,
  );
  const note = { run: allOf([makeCache(job.record), sh`printf %s ${job.version} >${job.record}`]) };
  if (!given.overwrite && !survey.lacksFiles && mistyped.length === 0 && !job.isOutdated) {
    const comment = "All files in archive are already present";
    const notes = given.source_hash_update && !job.hasRecord ? [note] : [];
    if (!survey.hasWrongOwner) return { ...unchanged(comment), actions: notes };
    const changes = Dict.of({ "updated ownership": true });
    return planOf(
      job,
      [...chown, ...notes],
      { comment: `${comment}. Ownership would be updated on one or more files/directories.`, changes },
      { comment, changes },
    );
  }

  const removed = given.clean_parent
    ? [root]
    : (given.clean ? survey.occupied : mistyped).map(({ path, isDirectory }) =>
        join(root, path, isDirectory ? "/" : ""),
      );
  const discards = !job.isLocal && !(given.keep_source && given.keep);
  const actions = [
    ...(job.isStored ? [] : [store(archive)]),
    ...forEach(
      removed.map((path) => path.replace(/\/$/, "")),
      sh`rm -rf --`,
    ),
    { run: allOf([makeParents(join(root, "child"), { user: owner.user }), sh`cd -- ${root}`, unpack(archive)]) },
    ...chown,
    note,
    ...(discards ? [{ run: sh`rm -f -- ${archive.path}` }] : []),
  ];
  const reason = job.isOutdated
    ? ", due to source_hash update"
    : survey.lacksFiles && !given.overwrite
      ? ", due to absence of one or more files/dirs"
      : "";
  const limit = given.trim_output === true ? 100 : given.trim_output || undefined;
  const names =
    archive.format === "tar" && !archive.options ? survey.names.map((name) => name.replace(/\/$/, "")) : survey.names;
  const changes = Dict.of({
    removed: removed.length > 0 ? removed : undefined,
    "updated ownership": chown.length > 0 && Boolean(owner.user?.id || owner.group?.id) ? true : undefined,
    directories_created: job.isNew ? [`${root}/`] : undefined,
    extracted_files: names.slice(0, limit),
  });
  const preview = `Archive ${label} would be extracted to ${root}/${given.clean ? ", after cleaning destination path(s)" : ""}${reason}`;
  return planOf(
    job,
    actions,
    { comment: preview },
    {
      comment: `${label} extracted to ${root}/${reason}. Output was trimmed to ${limit ?? "False"} number of lines`,
      changes,
    },
  );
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
