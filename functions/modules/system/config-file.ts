import { dirname } from "node:path/posix";
import { defineFact, type FactReader } from "../../engine/facts.ts";
import type { Action } from "../../engine/plan.ts";
import { sh } from "../../ssh/command.ts";
import { readFile } from "../file/content-facts.ts";
import { held } from "../file/content.ts";
import { type PathFact, pathFact } from "../file/facts.ts";
import { writeFile } from "../file/write.ts";

/** A small file of settings, such as /etc/fstab, in which a state owns a line or two. */
export interface ConfigFile {
  path: string;
  at: PathFact;
  /** One character for each byte, so that lines in any encoding are written back as they were. */
  lines: string[];
}

export async function readConfigFile(path: string, host: FactReader): Promise<ConfigFile> {
  const [at, bytes] = await Promise.all([host.read(pathFact(path)), readFile(path, host)]);
  return { path, at, lines: bytes?.length ? bytes.toString("latin1").replace(/\n$/, "").split("\n") : [] };
}

/** Text of ours, in the form of `ConfigFile.lines`. */
export const asLine = (text: string): string => Buffer.from(text).toString("latin1");

/** Puts `line` in place of the first that `isOurs` and drops the others, or else adds it at the end. */
export function withLine(lines: readonly string[], isOurs: (line: string) => boolean, line: string): string[] {
  const first = lines.findIndex(isOurs);
  if (first < 0) return [...lines, asLine(line)];
  return lines.flatMap((other, index) => (index === first ? [asLine(line)] : isOurs(other) ? [] : [other]));
}

/** Keeps the owner and the mode, and writes through a symlink. */
export function saveLines({ path: written, at }: ConfigFile, lines: readonly string[]): Action {
  const path = at.link?.target || written;
  const content = held(Buffer.from(lines.map((line) => `${line}\n`).join(""), "latin1"));
  const attributes = at.kind === "file" ? { uid: at.uid, gid: at.gid, mode: at.mode } : { mode: "0644" };
  return writeFile({ path, content, attributes, prepare: sh`mkdir -p -- ${dirname(path)}` });
}

export const runsSystemdFact = defineFact<boolean>({
  describe: () => "look for systemd",
  ask: () => sh`[ ! -d /run/systemd/system ] || printf y`,
  parse: (output) => [output.length > 0],
});
