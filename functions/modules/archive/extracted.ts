import { dirname, isAbsolute, join } from "node:path/posix";
import { z } from "zod";
import { integer, text, truthy } from "../../engine/arguments.ts";
import { defineState, type Prober } from "../../engine/define-state.ts";
import { named, refusedAtApply, unchanged } from "../../engine/plan.ts";
import { withoutFinalSlash } from "../file/absent.ts";
import { readFile } from "../file/content-facts.ts";
import { copied, hashOf } from "../file/content.ts";
import { withoutCredentials } from "../file/download.ts";
import { creatorFact, pathFact } from "../file/facts.ts";
import { fail } from "../fail.ts";
import { ownerArguments, probeOwner } from "../file/permissions.ts";
import { expectedHash, hashArguments } from "../file/source-hash.ts";
import { findSource, sources } from "../file/source.ts";
import { cachePath } from "./cache.ts";
import type { Format } from "./members.ts";
import { type Job, planArchive, surveyTarget } from "./plan.ts";

const args = z.object({
  name: text.describe("The directory to extract into."),
  source: sources.describe("The archive, as for file.managed."),
  ...hashArguments.shape,
  source_hash_update: truthy.default(false).describe("Extract again when the archive's hash has changed."),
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
  enforce_ownership_on: text.optional().describe("Set the owner on this path, not on all that was extracted."),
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
  unsupported:
    "password list_options skip_files_list_verify use_etag signature source_hash_sig signed_by_any signed_by_all keyring gnupghome".split(
      " ",
    ),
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

/** Undefined when `if_missing` is there. */
async function probe(given: Arguments, host: Prober): Promise<Job | undefined> {
  const root = withoutFinalSlash(given.name);
  checkPaths(given, root);
  const [at, marker, owner, creator] = await Promise.all([
    host.read(pathFact(root)),
    given.if_missing ? host.read(pathFact(given.if_missing)) : undefined,
    probeOwner(given, host),
    host.read(creatorFact()),
  ]);
  if (at.kind === "file") fail(`${root} exists and is not a directory`);
  if (marker && marker.kind !== "absent") return undefined;

  const { context, environment } = await host.turn();
  const reader = { context, environment, host, verifySsl: given.verify_ssl };
  const source = await findSource(given.source, reader);
  const format = given.archive_format ?? formatOf(source.url);
  const content = await copied(source, await expectedHash(source, { ...given, name: "" }, reader), reader);
  const version = hashOf(content)?.digest ?? "";
  const cached = cachePath(creator, version || source.url);
  const isLocal = source.kind === "host";
  const archive = {
    format,
    content,
    options: given.options,
    path: isLocal ? source.path : cached,
    listing: `${cached}.${format}`,
  };
  const record = cachePath(creator, root, source.url);
  const [stored, listing, applied] = await Promise.all([
    host.read(pathFact(archive.path)),
    readFile(archive.listing, host),
    readFile(record, host),
  ]);
  const job: Job = {
    root,
    owner,
    archive,
    isLocal,
    record,
    version,
    label: isLocal ? source.path : withoutCredentials(source.url),
    isNew: at.kind === "absent",
    isStored: stored.kind === "file",
    isOutdated: given.source_hash_update && applied !== undefined && applied.toString() !== version,
    hasRecord: applied !== undefined,
  };
  return { ...job, survey: listing && (await surveyTarget(given, job, listing, host)) };
}

function checkPaths(given: Arguments, root: string): void {
  if (!isAbsolute(root)) fail(`${given.name} is not an absolute path`);
  for (const key of ["if_missing", "enforce_ownership_on"] as const) {
    if (!isAbsolute(given[key] ?? "/")) fail(`Value for '${key}' is not an absolute path`);
  }
  if (!join(given.enforce_ownership_on ?? root, "/").startsWith(join(root, "/")))
    fail(`Value for 'enforce_ownership_on' must be within ${root}/`);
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
