import { isUtf8 } from "node:buffer";
import type { TemplateEngine } from "../../../language/sls/inputs.ts";
import { renderTemplate } from "../../../language/sls/render.ts";
import { parseTreeUrl, readText } from "../../../language/sls/tree.ts";
import type { TreeFile } from "../../../ports/file-tree.ts";
import { anyValue, type CallContext, Dict, type FactReader, fail, pathFact, str, Tuple } from "../../api.ts";
import { MAX_READ_BYTES, readFile } from "./content-facts.ts";
import { type Download, downloadHead, withoutCredentials } from "./download.ts";

/** A source as it is written. In a list it may carry a `source_hash` of its own. */
interface Candidate {
  url: string;
  hash?: string;
}

export interface Sources {
  candidates: Candidate[];
  isList: boolean;
}

export type Source = Candidate &
  (
    | { kind: "tree"; environment: string; path: string; file: TreeFile }
    | { kind: "host"; path: string; mode: string }
    | ({ kind: "web" } & Download)
  );

/** What finding and reading a source takes. */
export interface SourceReader {
  context: CallContext;
  environment: string;
  host: FactReader;
  verifySsl?: boolean;
}

/** One source, or a list of which the first that exists is used. Empty when there is none. */
export const sources = anyValue.transform((given, check): Sources => {
  const items = given instanceof Tuple ? given.items : [given ?? []].flat();
  const candidates = items.flatMap((item): Candidate[] =>
    item instanceof Dict
      ? Array.from(item, ([url, hash]) => ({ url: str(url), hash: hash ? str(hash) : undefined }))
      : item === ""
        ? []
        : [{ url: str(item) }],
  );
  for (const { url } of candidates) {
    if (/^(?:(?:salt|file|https?|ftp):\/\/|\/)/.test(url)) continue;
    const message = `has ${withoutCredentials(url)}, but must be salt://, http(s)://, ftp://, file:// or an absolute path${/^(s3|swift):/.test(url) ? ", since others are not supported" : ""}`;
    check.addIssue({ code: "custom", message });
  }
  return { candidates, isList: Array.isArray(given) || given instanceof Tuple };
});

export async function findSource({ candidates, isList }: Sources, reader: SourceReader): Promise<Source> {
  for (const candidate of candidates) {
    const source = await lookFor(candidate, reader, candidate === candidates.at(-1));
    if (source) return source;
  }
  const url = candidates[0]?.url ?? "";
  if (isList) fail("Unable to manage file: none of the specified sources were found");
  if (url.startsWith("salt:")) fail(`Source file ${url} not found in saltenv '${reader.environment}'`);
  return fail(`Local file source ${url.replace("file://", "")} does not exist`);
}

/** Looks for one source. A server is asked whether it has the file only if there is another source to fall back on. */
export async function lookFor(
  candidate: Candidate,
  reader: SourceReader,
  isLast: boolean,
): Promise<Source | undefined> {
  const { url } = candidate;
  if (url.startsWith("salt:")) {
    const { environment, path } = parseTreeUrl(url, reader.environment);
    const file = reader.context.session.revision.states.file(environment, path);
    return file && { ...candidate, kind: "tree", environment, path, file };
  }
  if (/^file:|^\//.test(url)) {
    const path = url.replace(/^file:\/\//, "");
    const at = await reader.host.read(pathFact(path));
    return at.kind === "file" ? { ...candidate, kind: "host", path, mode: at.mode } : undefined;
  }
  const source = { ...candidate, kind: "web", verifySsl: reader.verifySsl ?? true } as const;
  return isLast || !((await downloadHead(source, 1, reader.context)) instanceof Error) ? source : undefined;
}

/** Reads all of a source that is small enough to be a template or a list of hashes. */
export async function readSource(source: Source, reader: SourceReader): Promise<string> {
  if (source.kind === "tree") return readText(source.file);
  const bytes = await readSourceBytes(source, reader);
  return isUtf8(bytes) ? bytes.toString() : fail(`${withoutCredentials(source.url)} must be UTF-8 text.`);
}

export async function readSourceBytes(source: Source, { context, host }: SourceReader): Promise<Buffer> {
  if (source.kind === "tree") return Buffer.from(await source.file.read());
  const bytes =
    source.kind === "host"
      ? await readFile(source.path, host)
      : await downloadHead(source, MAX_READ_BYTES + 1, context);
  if (bytes instanceof Error) fail(bytes.message);
  if (bytes && bytes.length <= MAX_READ_BYTES) return bytes;
  return fail(`${withoutCredentials(source.url)} must be a file of at most ${MAX_READ_BYTES / 2 ** 20} MiB.`);
}

export async function renderSource(
  source: Source & { kind: "tree" },
  variables: Dict,
  reader: SourceReader,
  engine: TemplateEngine,
): Promise<string> {
  return renderTemplate(await reader.context.renderInputs(), source, variables, engine);
}

export async function renderSourceText(
  text: string,
  origin: string,
  variables: Dict,
  reader: SourceReader,
  engine: TemplateEngine,
): Promise<string> {
  return renderTemplate(
    await reader.context.renderInputs(),
    { environment: reader.environment, text, origin },
    variables,
    engine,
  );
}
