import { dirname, isAbsolute } from "node:path/posix";
import { STATE_FOLDER } from "../../engine/journal/state-folder.ts";
import {
  type Action,
  allOf,
  changing,
  type Command,
  Dict,
  type Plan,
  refusal,
  refusedAtApply,
  reporting,
  sh,
  unchanged,
} from "../api.ts";
import type { Content } from "../shared/file/content.ts";
import { destinationOf } from "../shared/file/edit.ts";
import type { Attributes, Creator, PathFact } from "../shared/file/facts.ts";
import { type Write, writeFailure, writeFile, writtenMode } from "../shared/file/write.ts";
import { changesOf, correct, makeParents, overlaid, unmet, type Wanted } from "./permissions.ts";

export interface FileSettings {
  mode?: string;
  dir_mode?: string;
  makedirs: boolean;
  create: boolean;
  follow_symlinks: boolean;
  backup?: boolean;
  check_cmd?: string;
  tmp_dir?: string;
  tmp_ext: string;
}

export interface ManagedFile {
  path: string;
  at: PathFact;
  parent: PathFact;
  owner: Wanted;
  creator: Creator;
  /** Whether the setting `backup_mode` asks for backups. It decides for a state that gives no `backup`. */
  usuallyBacksUp?: boolean;
  /** What the file should hold. It is missing when the state leaves the contents alone. */
  content?: Content;
  /** The bytes that `content` was made from, as in a merge, or null if there was no file. */
  before?: Buffer | null;
  /** The diff to report. It is set when a file is there, with other contents. */
  diff?: string;
}

/** `ManagedFile`, once nothing is in the way. */
interface Job extends ManagedFile {
  settings: FileSettings;
  wanted: Wanted;
  /** Where the bytes go, which for a followed symlink is not `path`. */
  destination: string;
}

export function obstacleTo({ create }: FileSettings, { path, at }: ManagedFile): Plan | undefined {
  if (!create && at.kind !== "file") return unchanged(`File ${path} is not present and is not set for creation`);
  if (!isAbsolute(path)) return refusal(`Specified file ${path} is not an absolute path`);
  if (at.kind === "directory" || path.endsWith("/")) return refusal(`Specified target ${path} is a directory`);
  if (at.kind === "other") return refusal(`Specified target ${path} is not a regular file`);
  return undefined;
}

export function planFile(settings: FileSettings, found: ManagedFile): Plan {
  const { path, at, content, owner } = found;
  const obstacle = obstacleTo(settings, found);
  if (obstacle) return obstacle;

  const wanted = { ...owner, mode: settings.mode === "keep" ? content?.sourceMode : settings.mode };
  const keptLink = settings.follow_symlinks ? undefined : at.link;
  const destination = keptLink ? path : destinationOf(found);
  const job = { ...found, settings, content, wanted, destination };
  if (keptLink && content) return planRewrite(job, newFileAttributes(job), "Replace symbolic link with regular file");
  if (at.kind === "absent") return keptLink ? planAttributes(job, keptLink) : planCreation(job);
  return found.diff === undefined ? planAttributes(job, keptLink ?? at) : planRewrite(job, at, found.diff);
}

function planCreation(job: Job): Plan {
  const { path, settings, wanted, content, creator, parent } = job;
  const lacksParent = parent.kind !== "directory";
  const usual = newFileAttributes(job);
  // Salt's new file starts private if it is copied or has a mode, and its changes show whatever it then had to set.
  const startsPrivate = (content?.sourceMode ?? content?.producer) !== undefined || wanted.mode !== undefined;
  const novelty = content ? Dict.of({ diff: "New file" }) : Dict.of({ new: `file ${path} created` });
  const parents = { ...wanted, mode: settings.dir_mode ?? (wanted.mode && searchable(wanted.mode)) };
  const creation: Plan = {
    actions: [write({ ...job, before: null }, lacksParent ? makeParents(path, parents) : undefined)],
    preview: () => ({ result: null, comment: willChange(path), changes: Dict.of({ newfile: path }) }),
    conclude([reply]) {
      if (reply!.code !== 0) return { result: false, ...writeFailure(reply!) };
      const start = { ...creator, mode: startsPrivate ? "0600" : usual.mode };
      const corrections = changesOf(unmet({ ...wanted, mode: writtenMode(reply!) }, start));
      const comment = content ? `File ${path} updated` : "Empty file";
      return { result: true, comment, changes: new Dict([...novelty, ...corrections]) };
    },
  };
  return refusedAtApply(lacksParent && !settings.makedirs ? "Parent directory not present" : "", creation);
}

function planRewrite(job: Job, current: Attributes, diff: string): Plan {
  const { path, wanted, at } = job;
  const corrections = changesOf(unmet(wanted, current));
  const changes = new Dict([["diff", diff], ...corrections]);
  const backup = (job.settings.backup ?? job.usuallyBacksUp) ? backUp(job.destination) : undefined;
  return changing({
    action: write(job, backup, at.kind === "file" && !at.link && corrections.size === 0 ? at : undefined),
    preview: { comment: willChange(path), changes },
    success: { comment: `File ${path} updated`, changes },
    failure: writeFailure,
  });
}

/** Plans a change of owner or mode alone. Salt words the comments differently if the contents are not managed. */
function planAttributes({ path, wanted, content }: Job, current: Attributes): Plan {
  const needed = unmet(wanted, current);
  const changes = changesOf(needed);
  if (changes.size === 0) {
    const [comment, preview] = content
      ? [`File ${path} is in the correct state`, `The file ${path} is in the correct state`]
      : [`File ${path} exists with proper permissions. No changes made.`, `File ${path} not updated`];
    return reporting({ result: true, comment }, { result: true, comment: preview });
  }
  const barePreview = needed.mode
    ? `File ${path} will be updated with permissions ${needed.mode} from its current state of ${current.mode}`
    : `File ${path} not updated`;
  return changing({
    action: { run: allOf([correct(path, wanted, current), confirm(path, needed, current)]), touches: [path] },
    preview: { comment: content ? willChange(path) : barePreview, changes },
    success: { comment: content ? `File ${path} updated` : "", changes },
    failure: writeFailure,
  });
}

/** Checks that a new owner and mode took effect. Some file systems accept them without complaint, and keep the old. */
function confirm(path: string, needed: Wanted, current: Attributes): Command {
  const { uid, gid, mode } = overlaid({}, needed);
  const fields = Object.entries({ "%u": uid, "%g": gid, "%a": mode && Number(mode) }).filter(
    ([, value]) => value !== undefined,
  );
  const [format, expected] = [0, 1].map((side) => fields.map((field) => field[side]).join(" "));
  return sh`[ "$(stat ${current.mode === undefined ? [] : "-L"} -c ${format!} -- ${path})" = ${expected!} ] ||
    ! printf '%s cannot be given that owner and mode on its file system\n' ${path} >&2`;
}

function write(job: Job, prepare?: Write["prepare"], keeps?: Write["keeps"]): Action {
  const { destination: path, content, wanted, before } = job;
  const { check_cmd: check, tmp_dir: checkFolder, tmp_ext: extension } = job.settings;
  const [attributes, newMode] = [overlaid({}, wanted), newFileAttributes(job).mode];
  return writeFile({ path, content, attributes, keeps, newMode, before, prepare, check, checkFolder, extension });
}

/**
 * Copies a file to where Salt keeps backups, under the name that Salt would give it, so that old and new ones are found
 * together. Only root may write there, so another login's backups go to our own folder.
 */
function backUp(path: string): Command {
  return sh`if [ -O / ]; then kept=/var/cache/salt/minion/file_backup; else kept=${STATE_FOLDER}/backups; fi
    (umask 077; mkdir -p -- "$kept"${dirname(path)}) &&
    cp -p -- ${path} "$kept"${path}"_$(LC_ALL=C date "+%a_%b_%d_%H:%M:%S_$(printf %06d $(($(od -An -N2 -tu2 /dev/urandom))))_%Y")"`;
}

export function newFileAttributes({
  creator: { uid, gid, umask },
}: Pick<ManagedFile, "creator">): Required<Attributes> {
  return { uid, gid, mode: (0o666 & ~Number.parseInt(umask, 8)).toString(8).padStart(4, "0") };
}

/** Derives the mode of new directories from a file's: whoever may do anything with the file may enter them. */
export function searchable(mode: string): string {
  return `0${mode.slice(1).replace(/[1-7]/g, (digit) => String(Number(digit) | 1))}`;
}

function willChange(path: string): string {
  return `The file ${path} is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states.`;
}
