import { isAbsolute } from "node:path/posix";
import { askWithinLimit, type Command, fail, oneOrMany, reasonOf, sh, text, z } from "../../api.ts";
import { findSource, readSourceBytes, type SourceReader } from "./source.ts";

const signature = z.union([z.boolean(), text], "must be True or the source of a signature").optional();
const absolutePath = text.refine(isAbsolute, "must be an absolute path").optional();
const fingerprints = oneOrMany(
  text
    .transform((given) => given.replaceAll(" ", "").toUpperCase())
    .pipe(z.string().regex(/^(?:[\dA-F]{40}|[\dA-F]{64})$/, "must be whole fingerprints")),
).optional();

export const signatureArguments = z.object({
  signature: signature.describe("The source of a GPG signature that the file must have, or True if it holds its own."),
  source_hash_sig: signature.describe("The same, for the list of hashes that source_hash names."),
  signed_by_any: fingerprints.describe("Fingerprints of keys, of which one must have signed."),
  signed_by_all: fingerprints.describe("Fingerprints of keys that must all have signed."),
  keyring: absolutePath.describe("The file on the host that holds the trusted keys."),
  gnupghome: absolutePath.describe("Or else the GnuPG home that does. The login's when omitted."),
});
export type SignatureArguments = z.output<typeof signatureArguments>;

export const REQUIRE_GPG = sh`command -v gpg >/dev/null ||
  { echo 'The host has no gpg. Install it first, with pkg.installed.' >&2; exit 127; }`;

/** Prints the fingerprints behind each good signature. One by an expired or revoked key is valid, but is not good. */
const SIGNERS = sh`awk '$2 == "NEWSIG" { good = 0 } $2 == "GOODSIG" { good = 1 } $2 == "VALIDSIG" && good { print $3; print $NF }'`;

/**
 * Wraps a command that prints a file, so that nothing is printed unless the file is properly signed. With `signedPart`,
 * a file that holds its own signature is cut down to what that covers, since anybody can add text around it.
 */
export async function verifying(
  producer: Command,
  written: string | true,
  given: SignatureArguments,
  reader: SourceReader,
  signedPart = false,
): Promise<Command> {
  const { signed_by_any: any = [], signed_by_all: all = [], keyring, gnupghome } = given;
  const detached =
    written === true
      ? undefined
      : await readSourceBytes(await findSource({ candidates: [{ url: written }], isList: false }, reader), reader);
  // A home that uses keyboxd makes gpg ignore --keyring, so a keyring gets an empty home.
  const keys = keyring
    ? sh`--homedir "$work" --no-default-keyring --keyring ${keyring}`
    : sh`${gnupghome ? ["--homedir", gnupghome] : []}`;
  const hasSigned = (keys: string[]): Command => sh`grep -qxF ${keys.flatMap((key) => ["-e", key])} "$work/signers"`;
  const demands = [...(any.length > 0 ? [any] : []), ...all.map((key) => [key])].map(
    (oneOf) => sh`${hasSigned(oneOf)} || reject ${`It has no good signature by ${oneOf.join(" or ")}.`};`,
  );
  return sh`(${REQUIRE_GPG}; work=$(mktemp -d /var/tmp/seaspray.XXXXXXXX) || exit
    trap 'rm -rf -- "$work"' EXIT; trap exit HUP INT PIPE TERM
    reject() { echo "The file's signature could not be verified: $1" >&2; exit 1; }
    { ${producer}; } >"$work/file" || exit
    printf %s ${detached?.toString("base64") ?? ""} | base64 -d >"$work/signature" || exit
    said=$(LC_ALL=C gpg --no-options --batch --trust-model always ${keys} --status-file "$work/status" \
      ${detached ? sh`--verify "$work/signature"` : sh`--output "$work/signed" --verify`} "$work/file" 2>&1) ||
      ${demands.length > 0 ? sh`:` : sh`reject "$said"`}
    ${SIGNERS} "$work/status" >"$work/signers" && [ -s "$work/signers" ] ||
      reject "It has no good signature by a known key that has neither expired nor been revoked. $said"
    ${demands}
    cat ${signedPart && !detached ? sh`"$work/signed"` : sh`"$work/file"`})`;
}

/** Has the host verify a text's signature, and gives the part of the text that is signed. */
export async function signedText(
  content: string,
  written: string | true,
  given: SignatureArguments,
  reader: SourceReader,
): Promise<string> {
  const run = await verifying(sh`cat`, written, given, reader, true);
  const reply = await askWithinLimit(reader.context, { run, stdin: Buffer.from(content) }, "verify a signature");
  return reply.code === 0 ? reply.stdout.toString() : fail(reasonOf(reply));
}

/** Fails if signers are named where nothing is verified, since the author would believe that something is. */
export function checkSigners(given: Partial<SignatureArguments>): void {
  if ((given.signed_by_any?.length || given.signed_by_all?.length) && !given.signature && !given.source_hash_sig)
    fail("signed_by_any and signed_by_all need signature or source_hash_sig.");
}
