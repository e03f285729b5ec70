import {
  ACTS_WITHOUT_COMMANDS,
  bindArguments,
  defineFunction,
  defineState,
  type FactReader,
  fail,
  integer,
  proberOf,
  runOrFail,
  z,
} from "../api.ts";
import { type Content, held } from "../shared/file/content.ts";
import { colonHex, encoded, nested, sequence, time, wholeNumber } from "./format/der.ts";
import {
  algorithmField,
  CERTIFICATE,
  type Certificate,
  extensionList,
  isSignedBy,
  REQUEST,
} from "./format/documents.ts";
import { dateText } from "./format/extension-values.ts";
import { extensionChanges, extensionName, EXTENSIONS, extensionsOf, SIGNERS_OWN } from "./format/extensions.ts";
import { nameText } from "./format/names.ts";
import { bytesOf, daysAfter, load, loadAll, originOf, publicKeyIn } from "./inputs.ts";
import { publicKeyOf, type Signer, signerOf } from "./keys.ts";
import {
  type Design,
  documentFile,
  fileBytes,
  handOver,
  otherDigest,
  outputPath,
  planDocument,
  probeSigned,
  returned,
  UNSUPPORTED_FOR_FILE,
  type Workshop,
} from "./managed-document.ts";
import { openPkcs12, pkcs12Of } from "./pkcs12.ts";
import { copying, remoteCaOf, remoteSigner, withPolicy } from "./policy.ts";
import { type Signing, signingArguments } from "./signing.ts";
import { askedExtensions, subjectOf, UNSUPPORTED_EXTENSIONS } from "./subject.ts";

/** Loads the CA's certificate, which must be that of the signing key. */
export async function issuerOf(written: string, signer: Signer, host: FactReader): Promise<Certificate> {
  const issuer = await load(CERTIFICATE, written, host);
  return issuer.publicKey.equals(signer.publicKey)
    ? issuer
    : fail("Signing private key does not match the certificate's public key");
}

async function subjectKeyOf(given: Signing, { context, host }: Workshop): Promise<Buffer | undefined> {
  const { private_key: written, public_key: publicKey } = given;
  if (written) return publicKeyOf({ written, passphrase: given.private_key_passphrase }, context);
  if (!publicKey) return undefined;
  return publicKeyIn(await bytesOf(publicKey, host)) ?? fail(`${originOf(publicKey)} holds no public key.`);
}

async function signerFor(given: Signing, digest: string, { context, host }: Workshop): Promise<Signer> {
  const remote = remoteCaOf(given, context);
  if (remote)
    return remoteSigner(
      remote,
      given.signing_policy!,
      await load(CERTIFICATE, given.signing_cert!, host),
      digest,
      context,
    );
  const written = given.signing_private_key ?? fail("A certificate needs a signing_private_key.");
  return signerOf({ written, passphrase: given.signing_private_key_passphrase }, digest, context);
}

async function design(given: Signing & { days_remaining?: number }, workshop: Workshop): Promise<Design<Certificate>> {
  const { context, host } = workshop;
  const [digest, now] = [given.algorithm ?? given.digest, context.now()];
  const signer = await signerFor(given, digest, workshop);
  const issuer = given.signing_cert ? await issuerOf(given.signing_cert, signer, host) : undefined;
  const request = given.csr ? await load(REQUEST, given.csr, host) : undefined;
  const subjectKey = issuer
    ? ((await subjectKeyOf(given, workshop)) ??
      request?.publicKey ??
      fail("With signing_cert, give public_key, private_key or csr."))
    : signer.publicKey;
  const subject = subjectOf(given);
  const issuerName = issuer?.subject ?? subject;
  const own = extensionsOf(askedExtensions(given), EXTENSIONS, { subjectKey, signerKey: signer.publicKey, issuer });
  const requested = (request?.extensions ?? []).filter(({ id }) => {
    const name = extensionName(id) ?? "";
    return name in EXTENSIONS && !SIGNERS_OWN.some((it) => it === name) && !own.some((it) => it.id === id);
  });
  const extensions = [...own, ...requested];
  const otherName = (old: Buffer, wanted: Buffer): string | undefined =>
    nameText(old) === nameText(wanted) ? undefined : nameText(wanted);
  const otherTime = (old: Date, wanted = old): string | undefined =>
    old.getTime() === wanted.getTime() ? undefined : dateText(wanted);
  const { serial_number: serial } = given;
  return {
    differences: (current) => ({
      expiration: current.notAfter < daysAfter(now, given.days_remaining ?? 0) || undefined,
      digest: otherDigest(current, digest),
      serial_number: serial === undefined || serial === current.serial ? undefined : colonHex(serial),
      not_before: otherTime(current.notBefore, given.not_before),
      not_after: otherTime(current.notAfter, given.not_after),
      private_key: !current.publicKey.equals(subjectKey) || undefined,
      signing_private_key: (issuer && !isSignedBy(current, signer.publicKey)) || undefined,
      subject_name: otherName(current.subject, subject),
      issuer_name: otherName(current.issuer, issuerName),
      extensions: extensionChanges(current.extensions, extensions),
    }),
    issue() {
      const [start, end] = [given.not_before ?? now, given.not_after ?? daysAfter(now, given.days_valid)];
      if (end < start) fail("The certificate would expire before it became valid.");
      const list = extensionList(extensions);
      const body = sequence(
        encoded(nested(0), wholeNumber(2n)),
        wholeNumber(serial ?? BigInt(`0x${context.draw().toString("hex", 0, 20)}`) >> 1n),
        algorithmField(signer.algorithm),
        issuerName,
        sequence(time(start), time(end)),
        subject,
        subjectKey,
        list && encoded(nested(3), list),
      );
      return signer.sign(body);
    },
  };
}

async function chainOf({ append_certs: others, encoding: form }: Signing, host: FactReader): Promise<Buffer[]> {
  if (others.length > 0 && form === "der") fail("A file in DER holds one certificate, so it cannot have append_certs.");
  return (await Promise.all(others.map((it) => loadAll(CERTIFICATE, it, host)))).flat().map(({ whole }) => whole);
}

function packed(certificates: Buffer[], given: Signing): Content {
  if (given.encoding !== "pkcs12") return held(fileBytes(CERTIFICATE, certificates, given.encoding));
  const { private_key: written, private_key_passphrase: phrase } = given;
  return pkcs12Of(certificates, written ? { written, passphrase: phrase } : undefined, given);
}

export const certificateManaged = defineState("x509.certificate_managed", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a certificate in a file, and issues a new one if it differs or will soon expire.",
  args: documentFile.extend({
    days_remaining: integer.default(90).describe("Renew it when it has fewer days left."),
    ...signingArguments.shape,
  }),
  unsupported: [...UNSUPPORTED_EXTENSIONS, ...UNSUPPORTED_FOR_FILE],
  async probe(asked, host) {
    const { context } = await host.turn();
    const given = await withPolicy(asked, context);
    return probeSigned(given, host, {
      kind: CERTIFICATE,
      open: given.encoding === "pkcs12" ? (path) => openPkcs12(path, given, context) : undefined,
      pack: (documents) => packed(documents, given),
      design: (workshop) => design(given, workshop),
      chain: (reader) => chainOf(given, reader),
      onIssue: (certificate) => copying(given, certificate),
    });
  },
  plan: (given, found) => planDocument(CERTIFICATE.noun, given, found),
});

export const createCertificate = defineFunction("x509.create_certificate", {
  ...ACTS_WITHOUT_COMMANDS,
  secretArgs: true,
  summary:
    "Issues a certificate. It takes the keyword arguments of x509.certificate_managed that describe one, and path.",
  args: z.object({}),
  takesExtra: { kwargs: true },
  async run(_given, context, { kwargs }) {
    const args = signingArguments.extend({ path: outputPath });
    const given = await withPolicy(bindArguments("x509.create_certificate", { args }, [], kwargs).bound, context);
    const { encoding, path } = given;
    if (encoding === "pkcs12" && !path) fail("A pkcs12 file needs a path, since a private key is never returned.");
    const host = proberOf(context);
    const chain = await chainOf(given, host);
    const whole = await (await design(given, { context, host })).issue();
    const copy = copying(given, CERTIFICATE.parse(whole));
    if (copy) await runOrFail(context, copy, `Could not write a copy in ${given.copypath}`);
    if (encoding === "pkcs12") return handOver("PKCS12", packed([whole, ...chain], given), path!, context);
    return returned(fileBytes(CERTIFICATE, [whole, ...chain], encoding), { path, encoding }, context);
  },
});
