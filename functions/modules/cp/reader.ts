import { textOption } from "../../language/sls/options.ts";
import { requireWholeListing } from "../../language/sls/left-out.ts";
import { type CallContext, fail, proberOf, text } from "../api.ts";
import { withoutCredentials } from "../shared/file/download.ts";
import { lookFor, type Source, type SourceReader, sources } from "../shared/file/source.ts";
import { requireSaltUrl } from "./tree-functions.ts";

export const sourcePath = text.describe("A salt://, http(s)://, ftp:// or file:// URL, or a path on the host.");

/** Makes what reads sources for a function. With no `saltenv`, a template's call means its own environment. */
export function readerFor(saltenv: string | null | undefined, context: CallContext, verifySsl = true): SourceReader {
  const environment =
    saltenv || (context.from?.environment ?? textOption(context.session.revision.options, "saltenv") ?? "base");
  return { context, environment, host: proberOf(context), verifySsl };
}

/** Finds a source, or gives undefined. A server is not asked, so a URL is always found. */
export function sourceAt(url: string, reader: SourceReader): Promise<Source | undefined> {
  if (!sources.safeParse(url).success)
    fail(`${withoutCredentials(url)} must be salt://, http(s)://, ftp://, file:// or an absolute path.`);
  return lookFor({ url }, reader, true);
}

interface Folder {
  environment: string;
  /** The folder's path in the tree. */
  path: string;
  /** The URL of each file, by its path in the tree. */
  files: Map<string, string>;
  emptyFolders: string[];
}

export function folderAt(url: string, reader: SourceReader): Folder {
  const { environment, path: written } = requireSaltUrl(url, reader.environment);
  const path = written.replace(/^\.$|\/$/, "");
  const { states } = reader.context.session.revision;
  requireWholeListing(states, environment, path);
  const isInside = (entry: string): boolean => path === "" || entry.startsWith(`${path}/`);
  const files = states.paths(environment).filter(isInside);
  return {
    environment,
    path,
    files: new Map(files.map((file) => [file, `salt://|${file}?saltenv=${environment}`])),
    emptyFolders: states.emptyFolders(environment).filter(isInside),
  };
}
