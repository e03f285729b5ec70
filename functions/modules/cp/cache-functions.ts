import { environmentsOf } from "../../language/sls/tree.ts";
import {
  ACTS_WITHOUT_COMMANDS,
  defineFunction,
  Dict,
  fail,
  listOf,
  READS,
  runOrFail,
  sh,
  text,
  truthy,
  z,
  partsOf,
} from "../api.ts";
import { isMatchedBy, pathPatterns } from "../file/recurse-listing.ts";
import { type Hash, parseHash } from "../shared/file/content-facts.ts";
import { copied, hasContent } from "../shared/file/content.ts";
import { downloadDigest, withoutCredentials } from "../shared/file/download.ts";
import { hashArguments } from "../shared/file/source-hash.ts";
import type { SourceReader } from "../shared/file/source.ts";
import { cachedCopyOf, cacheFolder, cachePathOf, caching, localPathOf } from "./cache.ts";
import { folderAt, readerFor, sourceAt, sourcePath } from "./reader.ts";
import { saltenv } from "./tree-functions.ts";

export const sourceHash = text
  .transform((given) => (given ? (parseHash(given) ?? false) : undefined))
  .pipe(z.custom<Hash | undefined>((hash) => hash !== false, "must be a hash"))
  .nullish()
  .describe("The hash that a download must have. A copy that has it is not fetched again.");

/** Makes sure that the cache has a source, and gives the copy's path, or False if there is no such source. */
async function keepCopy(url: string, reader: SourceReader, hash?: Hash): Promise<string | false> {
  const source = await sourceAt(url, reader);
  if (!source) return false;
  const [path, content] = await Promise.all([
    cachePathOf(url, reader.environment, reader.host),
    copied(source, hash, reader),
  ]);
  if (!(await hasContent(path, content, reader.host)))
    await runOrFail(reader.context, caching(path, content), `Failed to cache ${withoutCredentials(url)}`);
  return path;
}

/** Gives a path at which the host can read a source. One of its own files needs no copy. */
export async function cacheFile(url: string, reader: SourceReader, hash?: Hash): Promise<string | false> {
  const local = localPathOf(url);
  if (local === undefined) return keepCopy(url, reader, hash);
  return (await sourceAt(url, reader)) ? local : fail(`Path ${local} does not exist`);
}

/** Caches sources one after another, so that a resumed call sends its requests in the same order. */
async function cacheAll(urls: Iterable<string>, reader: SourceReader): Promise<(string | false)[]> {
  const paths: (string | false)[] = [];
  for (const url of urls) paths.push(await cacheFile(url, reader));
  return paths;
}

const oneSource = z.object({ path: sourcePath, saltenv });

export const cacheFunctions = [
  defineFunction("cp.cache_file", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Copies a source into the host's cache. Gives its path there, or False if there is no such file.",
    args: oneSource.extend({
      source_hash: sourceHash,
      verify_ssl: hashArguments.shape.verify_ssl,
      use_etag: truthy.optional().describe("Accepted. A URL with no source_hash is always fetched again."),
    }),
    run: (given, context) =>
      cacheFile(given.path, readerFor(given.saltenv, context, given.verify_ssl), given.source_hash ?? undefined),
  }),
  defineFunction("cp.cache_files", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Copies several sources into the host's cache.",
    args: z.object({
      paths: z
        .union([z.string().transform((given) => given.split(",")), listOf(text)], "must be a list")
        .describe("The sources, as a list or with commas between them."),
      saltenv,
    }),
    run: (given, context) => cacheAll(given.paths, readerFor(given.saltenv, context)),
  }),
  defineFunction("cp.cache_dir", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Copies a directory of the state tree into the host's cache, and lists the copies.",
    args: z.object({
      path: text.describe("A salt:// directory."),
      saltenv,
      include_empty: truthy.default(false).describe("Also create its empty directories."),
      include_pat: pathPatterns.describe("Globs, or E@ and a pattern, for the only paths of the tree to copy."),
      exclude_pat: pathPatterns.describe("The same, for paths to leave out."),
    }),
    async run({ path, include_pat: included, exclude_pat: excluded, ...given }, context) {
      const reader = readerFor(given.saltenv, context);
      const { files, emptyFolders, environment } = folderAt(path, reader);
      const chosen = [...files].flatMap(([file, url]) =>
        (included.length === 0 || isMatchedBy(included, file)) && !isMatchedBy(excluded, file) ? [url] : [],
      );
      const folders = await Promise.all(
        (given.include_empty ? emptyFolders : []).map((it) => cachePathOf(`salt://|${it}`, environment, reader.host)),
      );
      if (folders.length > 0) await runOrFail(context, { run: sh`umask 077; mkdir -p -- ${folders}` });
      return [...(await cacheAll(chosen, reader)), ...folders];
    },
  }),
  defineFunction("cp.cache_master", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Copies every file of an environment into the host's cache.",
    args: z.object({ saltenv }),
    run(given, context) {
      const reader = readerFor(given.saltenv, context);
      return cacheAll(folderAt("salt://", reader).files.values(), reader);
    },
  }),
  defineFunction("cp.cache_local_file", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Copies a file of the host into its cache. Gives its path there, or nothing if there is no such file.",
    args: z.object({ path: text.refine((given) => given.startsWith("/"), "must be absolute").describe("The file.") }),
    run: async ({ path }, context) => (await keepCopy(path, readerFor(null, context))) || "",
  }),
  defineFunction("cp.is_cached", {
    ...READS,
    summary: "Gives the path of a source's copy in the host's cache, or nothing if there is none.",
    args: oneSource,
    run(given, context) {
      const { environment, host } = readerFor(given.saltenv, context);
      return cachedCopyOf(given.path, environment, host);
    },
  }),
  defineFunction("cp.cache_dest", {
    ...READS,
    summary: "Gives the path that cp.cache_file would give for a source.",
    args: z.object({ url: sourcePath, saltenv }),
    run(given, context) {
      const { environment, host } = readerFor(given.saltenv, context);
      return localPathOf(given.url) ?? cachePathOf(given.url, environment, host);
    },
  }),
  defineFunction("cp.list_minion", {
    ...READS,
    summary: "Lists the host's cached copies of the state tree's files and of its own.",
    args: z.object({ saltenv }),
    async run(given, context) {
      const { environment, host } = readerFor(given.saltenv, context);
      const cache = await cacheFolder(host);
      const run = sh`for folder in ${[`${cache}/files/${environment}`, `${cache}/localfiles`]}; do
        [ ! -d "$folder" ] || find "$folder" -type f -print0 || exit
      done`;
      return partsOf(await runOrFail(context, { run }, `Could not list ${cache}`)).toSorted();
    },
  }),
  defineFunction("cp.hash_file", {
    ...READS,
    summary: "Gives the SHA-256 of a source, or nothing if there is no such file.",
    args: oneSource,
    async run(given, context) {
      const reader = readerFor(given.saltenv, context);
      const source = await sourceAt(given.path, reader);
      if (!source) return "";
      const hsum =
        source.kind === "web"
          ? await downloadDigest(source, context)
          : (await copied(source, undefined, reader)).sha256;
      return Dict.of({ hsum, hash_type: "sha256" });
    },
  }),
  defineFunction("cp.envs", {
    ...READS,
    summary: "The environments of the state tree.",
    args: z.object({}),
    run: (_given, context) => environmentsOf(context.session.revision.states),
  }),
];
