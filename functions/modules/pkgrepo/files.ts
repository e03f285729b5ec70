import { createHash } from "node:crypto";
import { dirname } from "node:path/posix";
import { defineFact, type Fact, partsOf } from "../../engine/facts.ts";
import type { Action } from "../../engine/plan.ts";
import { type Command, sh } from "../../ssh/command.ts";
import type { Attributes } from "../file/facts.ts";
import { writeFile } from "../file/write.ts";

/** The files that list a host's repositories. */

export interface RepositoryFile {
  path: string;
  lines: string[];
  /** Kept when it is rewritten, since it may hold credentials. */
  attributes?: Attributes;
}

export function defineFilesFact(globs: Command): Fact<RepositoryFile[]> {
  return defineFact<RepositoryFile[]>({
    describe: () => "read the list of repositories",
    ask: () => sh`for path in ${globs}; do
        [ -f "$path" ] || continue
        printf '%s\n' "$path"; stat -L -c '%u %g %a' "$path"; tr -d '\0' <"$path" || exit; printf '\0'
      done`,
    parse: (output) => [partsOf(output).map(fileOf)],
  })();
}

function fileOf(entry: string): RepositoryFile {
  const [path = "", stat = "", ...lines] = entry.replace(/\r?\n$/, "").split(/\r?\n/);
  const [uid, gid, mode = ""] = stat.split(" ");
  return { path, lines, attributes: { uid: Number(uid), gid: Number(gid), mode: mode.padStart(4, "0") } };
}

export function writingBytes(path: string, bytes: Buffer, attributes: Partial<Attributes> = { mode: "0644" }): Action {
  const sha256 = createHash("sha256").update(bytes).digest("hex");
  const content = { sha256, head: async () => bytes, body: () => bytes };
  return writeFile({
    path,
    content,
    attributes,
    prepare: sh`(umask 022; mkdir -p -- ${dirname(path)})`,
    extension: "",
  });
}

/** A file that is left with nothing in it is removed. */
export function saving({ path, lines, attributes }: RepositoryFile): Action {
  if (lines.every((line) => line.trim() === "")) return { run: sh`rm -f -- ${path}` };
  return writingBytes(path, Buffer.from(`${lines.join("\n")}\n`), attributes);
}
