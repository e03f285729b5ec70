import { dirname } from "node:path/posix";
import { type Action, reasonOf } from "../../engine/plan.ts";
import { allOf, type Command, sh } from "../../ssh/command.ts";
import type { CommandResult } from "../../ssh/shell.ts";
import { splitWords } from "../cmd/words.ts";
import type { Content } from "./content.ts";
import type { Attributes } from "./facts.ts";
import { setAttributes } from "./permissions.ts";

const CHECK_FAILED = 97;

export interface Write {
  path: string;
  /** An empty file when omitted. */
  content?: Content;
  attributes: Partial<Attributes>;
  /** Runs first, to make the parents. */
  prepare?: Command;
  /** Given the draft's path, and must accept it. */
  check?: string;
  extension: string;
}

/**
 * Writes a draft in a private folder beside the target, checks it, and renames it. So nobody sees half a file, or a
 * secret before it has its mode, and an upload that was cut short replaces nothing.
 */
export function writeFile({ path, content, attributes, prepare, check, extension }: Write): Action {
  const draft = sh`"$folder"/${`draft${extension.replaceAll("/", "")}`}`;
  const whole =
    content && sh`[ "$(sha256sum <${draft})" = ${`${content.sha256}  -`} ] || ! echo 'it arrived damaged' >&2`;
  const steps = [
    prepare,
    sh`folder=$(mktemp -d ${`${dirname(path)}/.seaspray.XXXXXXXX`})`,
    sh`trap 'rm -rf "$folder"' EXIT; trap exit HUP INT TERM`,
    sh`cat >${draft}`,
    whole,
    setAttributes(draft, attributes),
    check ? sh`${splitWords(check)} ${draft} || exit ${String(CHECK_FAILED)}` : undefined,
    sh`mv -f -- ${draft} ${path}`,
    sh`! command -v restorecon >/dev/null || restorecon ${path} || :`,
  ];
  return { run: allOf(steps.filter((step) => step !== undefined)), stdin: content?.body() };
}

export function writeFailure(reply: CommandResult): { comment: string; skipWatch?: true } {
  if (reply.code !== CHECK_FAILED) return { comment: `Unable to manage file: ${reasonOf(reply)}` };
  const said = [reply.stdout, reply.stderr].map((output) => output.toString().trimEnd()).filter(Boolean);
  return { comment: ["check_cmd execution failed", ...said].join("\n"), skipWatch: true };
}
