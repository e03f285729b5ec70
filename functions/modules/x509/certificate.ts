import { join } from "node:path/posix";
import { pick } from "es-toolkit";
import {
  ACTS_WITHOUT_COMMANDS,
  type Action,
  bindArguments,
  type CallContext,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  fail,
  integer,
  oneOrMany,
  proberOf,
  runOrFail,
  str,
  text,
  truthy,
  z,
} from "../api.ts";
import { type Content, held } from "../shared/file/content.ts";
import { writeFile } from "../shared/file/write.ts";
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
import { nameParts, nameText } from "./format/names.ts";
import {
  bytesOf,
  daysAfter,
  load,
  loadAll,
  material,
  moment,
  originOf,
  passphrase,
  publicKeyIn,
  serialNumber,
} from "./inputs.ts";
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
import { openPkcs12, pkcs12Arguments, pkcs12Of } from "./pkcs12.ts";
import { askedExtensions, partsOfSubject, subjectArguments, subjectOf, UNSUPPORTED_EXTENSIONS } from "./subject.ts";

const signingArguments = z.object({
  signing_policy: text
    .optional()
    .describe("An entry of x509_signing_policies, in pillar, whose values override these."),
  encoding: z
    .enum(["pem", "der", "pkcs12"], "must be pem, der or pkcs12, since pkcs7 is not supported")
    .default("pem")
    .describe("pem, der, or pkcs12, which also holds private_key."),
  append_certs: oneOrMany(text).default([]).describe("Certificates to put after it, such as those of its CAs."),
  copypath: text
    .optional()
    .describe("A directory that gets a copy of each new certificate, named by its serial number."),
  prepend_cn: truthy.default(false).describe("Start that name with the common name."),
  signing_private_key: material("The key that signs it").optional(),
  signing_private_key_passphrase: passphrase.describe("That key's passphrase."),
  signing_cert: material("The CA's certificate, unless it is self-signed").optional(),
  public_key: material("The key that it is for").optional(),
  private_key: material("Or else that key's private half").optional(),
  private_key_passphrase: passphrase.describe("That key's passphrase."),
  csr: material("A request, which gives the key and extensions that no argument does").optional(),
  serial_number: serialNumber.optional().describe("Random when omitted."),
  not_before: moment.optional().describe("When it becomes valid, in UTC. Now when omitted."),
  not_after: moment.optional().describe("When it expires, in UTC."),
  days_valid: integer.default(365).describe("Or else for how many days it is valid."),
  ...pkcs12Arguments.shape,
  ...subjectArguments.shape,
});
type Signing = z.output<typeof signingArguments>;

/** Lays the signing policy, if one is named, over the arguments. */
async function withPolicy<Given extends Signing>(given: Given, context: CallContext): Promise<Given> {
  const { signing_policy: name } = given;
  if (!name) return given;
  const policies = (await context.pillar()).get("x509_signing_policies");
  const written =
    (policies instanceof Dict && policies.get(name)) || fail(`Pillar has no x509_signing_policies:${name}.`);
  const settings = new Dict([written].flat().flatMap((part) => (part instanceof Dict ? [...part] : [])));
  // That key says which other hosts may ask for a signature.
  settings.delete("minions");
  const { bound } = bindArguments(`The signing policy ${name}`, { args: signingArguments }, [], settings);
  const policy: Partial<Signing> = pick(bound, settings.keys().map(str) as (keyof Signing)[]);
  return { ...given, ...policy, subject: policySubject(given, policy) };
}

function policySubject(given: Signing, policy: Partial<Signing>): Signing["subject"] {
  const [own, fixed, parts] = [given.subject, policy.subject, partsOfSubject(policy)];
  if (fixed === undefined) return parts.size > 0 ? new Dict([...partsOfSubject(given), ...parts]) : own;
  if (own instanceof Dict && fixed instanceof Dict) return new Dict([...own, ...fixed]);
  return Array.isArray(own) && Array.isArray(fixed) ? [...fixed, ...own] : fixed;
}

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

async function design(given: Signing & { days_remaining?: number }, workshop: Workshop): Promise<Design<Certificate>> {
  const { context, host } = workshop;
  const [digest, now] = [given.algorithm ?? given.digest, context.now()];
  const written = given.signing_private_key ?? fail("A certificate needs a signing_private_key.");
  const signer = await signerOf({ written, passphrase: given.signing_private_key_passphrase }, digest, context);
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

function copying(
  { copypath, prepend_cn: prepends }: Signing,
  { subject, serial, whole }: Certificate,
): Action | undefined {
  const common = prepends && nameParts(subject).get("CN");
  const name = `${common ? `${str(common).replaceAll("/", "_")}-` : ""}${serial.toString(16)}.crt`;
  return copypath
    ? writeFile({ path: join(copypath, name), content: held(fileBytes(CERTIFICATE, [whole], "pem")) })
    : undefined;
}

export const certificateManaged = defineState("x509.certificate_managed", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a certificate in a file, and issues a new one if it differs or will soon expire.",
  args: documentFile.extend({
    days_remaining: integer.default(90).describe("Renew it when it has fewer days left."),
    ...signingArguments.shape,
  }),
  unsupported: ["ca_server", ...UNSUPPORTED_EXTENSIONS, ...UNSUPPORTED_FOR_FILE],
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
