import { createHash } from "node:crypto";
import { dirname, isAbsolute } from "node:path/posix";
import { parseSaltUrl } from "../../language/sls/tree.ts";
import type { TreeFile } from "../../ports/file-tree.ts";
import { type Action, allOf, type Command, DiagnosticError, type Prober, sh, type StateContext } from "../api.ts";
import { download } from "../shared/file/download.ts";
import { digestFact } from "../shared/file/facts.ts";

const CACHE = "/var/cache/seaspray";

/** A source as a file on the host, once the actions have run. */
export interface Fetched {
  file: string;
  actions: Action[];
}

const folderFor = (source: string): string =>
  `${CACHE}/${createHash("sha256").update(source).digest("hex").slice(0, 16)}`;

export const isUrl = (source: string): boolean => /^(https?|ftp):\/\/\S+$/.test(source);

/**
 * Plans how a source gets to the host. A salt:// file is sent only when it has changed. A URL is fetched every time, as
 * nothing says that it has not.
 */
export async function fetchToHost(source: string, extension: string, host: Prober): Promise<Fetched> {
  const path = source.replace(/^file:\/\//, "");
  if (isAbsolute(path)) return { file: path, actions: [] };
  if (isUrl(source)) return downloadToHost(source, extension);
  const original = treeFileOf(source, await host.turn());
  const file = `${folderFor(source)}/${original.sha256}${extension}`;
  if ((await host.read(digestFact(file))) === original.sha256) return { file, actions: [] };
  const stdin = { size: original.size, chunks: original.stream() };
  return { file, actions: [{ run: storing(sh`cat >"$draft"`, file), stdin }] };
}

export function downloadToHost(url: string, extension: string): Fetched {
  const file = `${folderFor(url)}/download${extension}`;
  const { run, stdin } = download({ url, verifySsl: true });
  return { file, actions: [{ run: storing(sh`{ ${run}; } >"$draft"`, file), stdin }] };
}

export function treeFileOf(source: string, turn: Pick<StateContext, "context" | "environment">): TreeFile {
  const place = parseSaltUrl(source, turn.environment);
  const file = place && turn.context.session.revision.states.file(place.environment, place.path);
  if (file) return file;
  const cause = place
    ? `Source file ${source} not found in saltenv '${place.environment}'`
    : `"${source}" is not a salt:// path, an http, https or ftp URL, or an absolute path.`;
  throw new DiagnosticError({ code: "bad-source", cause });
}

function storing(write: Command, file: string): Command {
  const folder = dirname(file);
  const draft = sh`draft=${`${folder}/draft`}`;
  return allOf([sh`rm -rf ${folder}`, sh`(umask 077; mkdir -p ${folder})`, draft, write, sh`mv "$draft" ${file}`]);
}
