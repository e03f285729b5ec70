import { basename } from "node:path/posix";
import { fail, text, truthy, z } from "../../api.ts";
import { type Hash, parseHash } from "./content-facts.ts";
import { withoutCredentials } from "./download.ts";
import { checkSigners, signatureArguments, signedText } from "./signature.ts";
import { findSource, readSource, type Source, type SourceReader } from "./source.ts";

const NEEDS_LISTING = "source_hash_sig needs a source_hash that names a file of hashes.";

export const hashArguments = z.object({
  source_hash: z
    .union([text, z.literal(false).transform(() => "")], "must be text")
    .optional()
    .describe("The hash that a download must have, or the source of a file that lists it."),
  source_hash_name: text.optional().describe("The name to look for in that file."),
  skip_verify: truthy.default(false).describe("Accept a download without a hash."),
  verify_ssl: truthy.default(true).describe("Check the server's certificate."),
});
export type HashArguments = z.output<typeof hashArguments>;

/** The further ways to vouch for a source, which only some states have. */
export const originArguments = z.object({
  use_etag: truthy.optional().describe("Accept a download without a hash, and fetch it again when its ETag changes."),
  ...signatureArguments.shape,
});
export type OriginArguments = z.output<typeof originArguments>;

/** Finds the hash that a source must have. A file of the tree needs none, and a download must have one. */
export async function expectedHash(
  source: Source,
  given: HashArguments & OriginArguments & { name: string },
  reader: SourceReader,
): Promise<Hash | undefined> {
  checkSigners(given);
  const written = source.hash ?? given.source_hash;
  if (source.kind === "tree" || given.skip_verify) return undefined;
  if (!written && given.source_hash_sig) fail(NEEDS_LISTING);
  if (!written && (source.kind === "host" || given.use_etag)) return undefined;
  if (!written) {
    const advice = "please set source_hash or set skip_verify to True";
    fail(`Unable to verify upstream hash of source file ${withoutCredentials(source.url)}, ${advice}`);
  }
  return statedHash(written, source.url, given, reader);
}

/** Reads a `source_hash`, which is a hash or the source of a list that has one for `url`. */
export async function statedHash(
  written: string,
  url: string,
  given: Pick<HashArguments, "source_hash_name"> & OriginArguments & { name: string },
  reader: SourceReader,
): Promise<Hash> {
  const shown = withoutCredentials(written);
  if (!/^(?:(?:salt|file|https?|ftp):\/\/|\/)/.test(written)) {
    if (given.source_hash_sig) fail(NEEDS_LISTING);
    const forms = "a hash, TYPE=HASH, or the source of a file that lists hashes";
    return parseHash(written) ?? fail(`Source hash ${shown} format is invalid. It must be ${forms}.`);
  }
  const whole = await readSource(await findSource({ candidates: [{ url: written }], isList: false }, reader), reader);
  const listing = given.source_hash_sig ? await signedText(whole, given.source_hash_sig, given, reader) : whole;
  const names = [given.source_hash_name, basename(given.name), basename(url.replace(/[?#].*/s, ""))];
  return hashIn(listing, names) ?? fail(`Source hash file ${shown} holds no hash.`);
}

/** Finds the hash on the line that has the earliest of the names, or failing that the first hash of all. */
function hashIn(listing: string, names: (string | undefined)[]): Hash | undefined {
  const entries = listing.split("\n").flatMap((line) => {
    const hash = parseHash(/(?<![a-z\d])[a-f\d]{32,128}(?![a-z\d])/i.exec(line)?.[0] ?? "");
    return hash ? [{ hash, words: line.split(/[\s*()]+/) }] : [];
  });
  const named = names.flatMap((name) =>
    name ? entries.filter(({ words }) => words.some((word) => word === name || word.endsWith(`/${name}`))) : [],
  );
  return (named[0] ?? entries[0])?.hash;
}

export function hashMismatch({ type, digest }: Hash, subject: string, actual: string): string {
  return `Specified ${type} checksum for ${subject} (${digest}) does not match actual checksum (${actual})`;
}
