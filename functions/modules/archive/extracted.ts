/**
 * `archive.extracted`, which keeps the contents of a tar or zip archive in a directory. This file has its arguments and
 * its probe. `options.ts` reads the options for tar or unzip, `members.ts` and `zip.ts` read an archive's listing, and
 * `survey.ts` compares it with the target. `plan.ts` decides what to do, `cache.ts` has the commands that store, list
 * and unpack an archive, and `releases.ts` records on the host which archives a directory has had.
 */
import { dirname, isAbsolute, join } from "node:path/posix";
import { pick } from "es-toolkit";
import {
  type Claim,
  defineState,
  DiagnosticError,
  fail,
  integer,
  named,
  pathFact,
  type Prober,
  refusedAtApply,
  type StateContext,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { ownerArguments, probeOwner } from "../file/permissions.ts";
import { below } from "../file/raw-paths.ts";
import { withoutFinalSlash } from "../file/removal.ts";
import { readFile } from "../shared/file/content-facts.ts";
import { type Content, copied, hashOf, measured, signed } from "../shared/file/content.ts";
import { downloadTag, withoutCredentials } from "../shared/file/download.ts";
import { creatorFact } from "../shared/file/facts.ts";
import { signatureArguments } from "../shared/file/signature.ts";
import { expectedHash, hashArguments, originArguments } from "../shared/file/source-hash.ts";
import { findSource, type Source, type SourceReader, sources } from "../shared/file/source.ts";
import { cachePath, keyOf } from "./cache.ts";
import { readContents } from "./members.ts";
import { type Format, parseOptions } from "./options.ts";
import { type Job, planArchive } from "./plan.ts";
import { isRecorded, readReleases } from "./releases.ts";
import { surveyTarget } from "./survey.ts";

const args = z.object({
  name: text.describe("The directory to extract into."),
  source: sources.describe("The archive, as for file.managed."),
  ...hashArguments.shape,
  ...originArguments.shape,
  skip_files_list_verify: truthy
    .default(false)
    .describe("Once an archive with this hash has been extracted, do not look for its files again."),
  password: text
    .refine((given) => !given.includes("\n"), "must be one line")
    .optional()
    .describe("The password of a zip archive."),
  list_options: text.optional().describe("Accepted. The host's tar lists the archive, as it extracts it."),
  source_hash_update: truthy
    .default(false)
    .describe("Extract again when the archive's hash has changed, under any file name."),
  archive_format: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["tar", "zip"], "must be tar or zip"))
    .optional()
    .describe("tar or zip. The source's extension tells when omitted."),
  options: text.default("").describe("Options for tar or unzip, such as --strip-components=1."),
  if_missing: text.optional().describe("Do nothing if this path exists."),
  enforce_toplevel: truthy.default(true).describe("Refuse an archive that is not a single directory."),
  overwrite: truthy.default(false).describe("Extract on every run."),
  clean: truthy.default(false).describe("Before extracting, remove the archive's top-level paths."),
  clean_parent: truthy.default(false).describe("Before extracting, remove the whole target."),
  force: truthy.default(false).describe("Remove paths that are of the wrong type."),
  ...ownerArguments,
  enforce_ownership_on: text
    .optional()
    .describe("Set the owner on this path and all that is in it, not on what was extracted."),
  trim_output: z
    .union([integer, z.boolean()], "must be True, False or a number")
    .default(false)
    .describe("Report only this many files. True means 100."),
  keep_source: truthy.default(true).describe("Keep the archive in the host's cache."),
  keep: truthy.default(true).describe("An older name for keep_source."),
  use_cmd_unzip: truthy.optional().describe("Accepted. The host's unzip is always used."),
  extract_perms: z.literal(true, "must be True").optional().describe("Accepted. Permissions are always extracted."),
});
export type Arguments = z.output<typeof args>;

export const extracted = defineState("archive.extracted", {
  summary: "Keeps the contents of a tar or zip archive in a directory.",
  args,

  manages: async (given, host) => [await contentsOf(given, host), { path: given.if_missing ?? "", contents: [] }],
  probe,
  plan(given, job) {
    if (!job) return unchanged(`Path ${given.if_missing} exists`);
    const { user, group } = job.owner;
    const missing =
      user && user.id === undefined
        ? `User ${user.written}`
        : group && group.id === undefined && `Group ${group.written}`;
    return named(given.name, refusedAtApply(missing ? `${missing} does not exist` : "", planArchive(given, job)));
  },
});

/** Compares the target with the archive. Returns undefined if the `if_missing` path exists. */
async function probe(given: Arguments, host: Prober): Promise<Job | undefined> {
  const root = withoutFinalSlash(given.name);
  checkPaths(given, root);
  const [at, marker] = await Promise.all([
    host.read(pathFact(root)),
    given.if_missing ? host.read(pathFact(given.if_missing)) : undefined,
    probeOwner(given, host),
    host.read(creatorFact()),
  ]);
  if (at.kind === "file") fail(`${root} exists and is not a directory`);
  if (marker && marker.kind !== "absent") return undefined;
  const job = await probeJob(given, await host.turn(), host);
  if (given.skip_files_list_verify && isRecorded(job.history) && job.at.kind === "directory" && !job.isUnfinished)
    return { ...job, isTrusted: true };
  const contents = await readContents(job.archive.listing, host);
  return { ...job, survey: contents && (await surveyTarget(given, job, contents, host)) };
}

async function probeJob(given: Arguments, { context, environment, states }: StateContext, host: Prober): Promise<Job> {
  const [owner, creator] = await Promise.all([probeOwner(given, host), host.read(creatorFact())]);
  const reader = { context, environment, host, verifySsl: given.verify_ssl };
  const source = await findSource(given.source, reader);
  const format = given.archive_format ?? formatOf(source.url);
  const options = parseOptions(given.options, format);
  const { directory = ".", listingWords, strippedParts, isFlat } = options;
  const root = withoutFinalSlash(isAbsolute(directory) ? directory : below(given.name, directory));
  if (given.password && format !== "zip") fail("The 'password' argument is only supported for zip archives");
  const { content, digest } = await identified(source, given, reader);
  // A copy that was not verified, or was against other keys, must not stand in for this one.
  const trust = given.signature ? [JSON.stringify(pick(given, signatureArguments.keyof().options))] : [];
  const cached = cachePath(creator, digest || source.url, ...trust);
  const file = `${cached}${listingWords.length > 0 ? `.${keyOf(...listingWords)}` : ""}.${format === "zip" ? "entries" : format}`;
  const listing = { file, format, strippedParts, isFlat };
  const isLocal = source.kind === "host" && !given.signature;
  const archive = { content, options, listing, path: isLocal ? source.path : cached, password: given.password };
  const [record, marker] = [`${cachePath(creator, root)}.releases`, `${cachePath(creator, root, cached)}.unfinished`];
  const [at, stored, unfinished, releases, noted] = await Promise.all([
    host.read(pathFact(root)),
    host.read(pathFact(archive.path)),
    host.read(pathFact(marker)),
    readReleases(record, host),
    readFile(cachePath(creator, root, source.url), host),
  ]);
  const urls = states.flatMap(({ module, data }) =>
    module === "archive" ? (sources.safeParse(data.get("source")).data?.candidates ?? []) : [],
  );
  const current = { version: keyOf(digest || source.url), source: keyOf(source.url), listing };
  return {
    root,
    at,
    owner,
    archive,
    isLocal,
    marker,
    label: isLocal ? source.path : withoutCredentials(source.url),
    isStored: stored.kind === "file",
    isUnfinished: unfinished.kind === "file",
    history: { file: record, releases, current, neighbours: new Set(urls.map(({ url }) => keyOf(url))) },
    hadOtherVersion: noted !== undefined && noted.toString() !== digest,
  };
}

/** Gives the archive's content, and what tells this version of it from others, which is "" if nothing does. */
async function identified(
  source: Source,
  given: Arguments,
  reader: SourceReader,
): Promise<{ content: Content; digest: string }> {
  const hash = await expectedHash(source, { ...given, name: "" }, reader);
  const plain = await signed(await copied(source, hash, reader), given, reader);
  const goesByTag = source.kind === "web" && given.use_etag && !hash;
  const tag = goesByTag && (await downloadTag(source, reader.context));
  const content = goesByTag && !tag ? await measured(plain, source, reader) : plain;
  return { content, digest: tag ? keyOf(source.url, tag) : (hashOf(content)?.digest ?? "") };
}

/** Claims the paths that the archive puts on the host. If those are not known, it claims all that the target holds. */
async function contentsOf(given: Arguments, host: Prober): Promise<Claim> {
  const turn = await host.turn();
  try {
    const { root, archive } = await probeJob(given, turn, host);
    const members = (await readContents(archive.listing, host))?.members;
    return { path: root, contents: members?.map(({ path }) => path), coversRoot: true };
  } catch (error) {
    // With if_missing, the source may be long gone.
    if (!(error instanceof DiagnosticError)) throw error;
    return { path: withoutFinalSlash(given.name), coversRoot: true };
  }
}

function checkPaths(given: Arguments, root: string): void {
  if (!isAbsolute(root)) fail(`${given.name} is not an absolute path`);
  for (const key of ["if_missing", "enforce_ownership_on"] as const) {
    if (!isAbsolute(given[key] ?? "/")) fail(`Value for '${key}' is not an absolute path`);
  }
  if (!join(given.enforce_ownership_on ?? root, "/").startsWith(join(root, "/")))
    fail(`Value for 'enforce_ownership_on' must be within ${root}/`);
  if (given.skip_files_list_verify && given.skip_verify)
    fail('Only one of "skip_files_list_verify" and "skip_verify" can be set to True');
  if (given.clean && given.clean_parent) fail("Only one of 'clean' and 'clean_parent' can be set to True");
  if (given.clean_parent && dirname(join(root, "x")) === "/") fail('Refusing to clean "/"');
}

function formatOf(url: string): Format {
  const name = url.replace(/\?.*/s, "").toLowerCase();
  if (/\.(tar(\.\w+)?|tgz|tbz2?|txz|tlz|tzst)$/.test(name)) return "tar";
  return name.endsWith(".zip")
    ? "zip"
    : fail(
        "Could not guess archive_format from the value of the 'source' argument. Please set this archive_format to one of the following: tar, zip",
      );
}
