import { basename, dirname } from "node:path/posix";
import { type Action, reasonOf } from "../../engine/plan.ts";
import { allOf, type Command, sh } from "../../ssh/command.ts";
import type { CommandResult } from "../../ssh/shell.ts";
import { splitWords } from "../cmd/words.ts";
import { type Content, hashOf } from "./content.ts";
import type { Attributes } from "./facts.ts";
import { setAttributes } from "./permissions.ts";
import { hashMismatch } from "./source-hash.ts";

const CHECK_FAILED = 97;
const WRONG_HASH = 96;

export interface Write {
  path: string;
  /** An empty file when omitted. */
  content?: Content;
  attributes: Partial<Attributes>;
  /** Runs first, to make the parents. */
  prepare?: Command;
  /** Given the draft's path, and must accept it. */
  check?: string;
  /** Of the draft's path. */
  extension?: string;
  /** Keeps the old file beside the new one, with this after its name. */
  backupSuffix?: string;
  /** Fails if the way to the file leads through a symlink. */
  isRealPath?: boolean;
}

/**
 * Writes a draft in a private folder beside the target, checks it, and renames it. So nobody sees half a file, or a
 * secret before it has its mode, and an upload that was cut short replaces nothing. The work is done from inside that
 * folder, so that whoever owns its parent gains nothing by swapping it for a symlink.
 */
export function writeFile(write: Write): Action {
  const { path, content, attributes, prepare, check, extension = "", backupSuffix, isRealPath } = write;
  const [name, draft] = [`./${basename(path)}`, `./draft${extension.replaceAll("/", "")}`];
  const steps = [
    prepare,
    sh`start=$PWD; cd -P -- ${dirname(path)}`,
    isRealPath ? stillAt(dirname(path)) : undefined,
    sh`folder=$(mktemp -d "\${PWD%/}/.seaspray.XXXXXXXX")`,
    sh`trap 'rm -rf "$folder"' EXIT; trap exit HUP INT TERM`,
    sh`cd -P "$folder" && [ "$PWD" = "$folder" ] && [ -O . ]`,
    sh`{ ${content?.producer ?? sh`cat`}; } >${draft}`,
    content && verify(draft, content, path),
    setAttributes(draft, attributes),
    check
      ? sh`(cd "$start"; ${splitWords(check)} "$folder"${draft.slice(1)}) || exit ${String(CHECK_FAILED)}`
      : undefined,
    backupSuffix ? sh`cp -p ${`.${name}`} ${name + backupSuffix} && mv -f ${name + backupSuffix} ..` : undefined,
    name === draft ? undefined : sh`mv ${draft} ${name}`,
    // A file that is mounted in place, as a container's /etc/hosts is, can only be written over.
    sh`mv -f ${name} .. || { cut -d ' ' -f 5 /proc/self/mountinfo | grep -qxF -e ${path} && cat ${name} >${path}; }`,
    sh`! command -v restorecon >/dev/null || restorecon ${path} || :`,
  ];
  return { run: allOf(steps.filter((step) => step !== undefined)), stdin: content?.body() };
}

/** After `cd -P`, fails if a symlink led somewhere other than `folder`. */
export const stillAt = (folder: string): Command =>
  sh`[ "$PWD" = ${folder} ] || ! printf '%s is a symlink\n' ${folder} >&2`;

function verify(draft: string, content: Content, path: string): Command | undefined {
  const hash = hashOf(content);
  if (!hash) return undefined;
  const [before = "", after = ""] = hashMismatch(hash, path, "\0").split("\0");
  const complain = content.sourceHash
    ? sh`{ printf %s ${before} "$actual" ${after} >&2; exit ${String(WRONG_HASH)}; }`
    : sh`! echo 'it arrived damaged' >&2`;
  return sh`actual=$(${`${hash.type}sum`} <${draft}) && actual=\${actual%% *} && [ "$actual" = ${hash.digest} ] || ${complain}`;
}

export function writeFailure(reply: CommandResult): { comment: string; skipWatch?: true } {
  if (reply.code === WRONG_HASH) return { comment: reasonOf(reply).split("\n").at(-1) ?? "" };
  if (reply.code !== CHECK_FAILED) return { comment: `Unable to manage file: ${reasonOf(reply)}` };
  const said = [reply.stdout, reply.stderr].map((output) => output.toString().trimEnd()).filter(Boolean);
  return { comment: ["check_cmd execution failed", ...said].join("\n"), skipWatch: true };
}
