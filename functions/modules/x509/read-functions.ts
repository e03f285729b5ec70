import { type CallContext, defineFunction, Dict, integer, proberOf, READS, z } from "../api.ts";
import { describeCertificate, describeRequest, describeRevocationList, publicKeyText } from "./format/describe.ts";
import { CERTIFICATE, isSignedBy, keyFacts, REQUEST, REVOCATION_LIST } from "./format/documents.ts";
import { nameParts } from "./format/names.ts";
import { bytesOf, daysAfter, isPath, load, material, passphrase, publicKeyIn } from "./inputs.ts";
import { inspectKey, publicKeyOf } from "./keys.ts";

const certificate = material("The certificate");
const crl = material("The revocation list");
const days = integer.describe("How many days from now.");
const anyKey = material("A public or private key, a certificate or a request");
const itsPassphrase = passphrase.describe("The private key's passphrase.");
/** An argument may be a private key. */
const READS_KEY = { ...READS, secretArgs: true } as const;

async function anyPublicKey(written: string, phrase: string | null | undefined, context: CallContext): Promise<Buffer> {
  // The host looks first, so that a file which turns out to be a private key is not read from it.
  const state = isPath(written) ? await inspectKey({ written, passphrase: phrase }, context) : undefined;
  if (state && "publicKey" in state) return state.publicKey;
  const found = state && state.kind !== "invalid" ? undefined : publicKeyIn(await bytesOf(written, proberOf(context)));
  return found ?? publicKeyOf({ written, passphrase: phrase }, context);
}

/** Tells whether a certificate will have expired in some days, and what it is. */
async function expiryOf(
  written: string,
  within: number,
  context: CallContext,
): Promise<{ isDue: boolean; about: Dict }> {
  const { notAfter, subject } = await load(CERTIFICATE, written, proberOf(context));
  const about = Dict.of({ path: isPath(written) ? written : undefined, cn: nameParts(subject).get("CN") });
  return { isDue: notAfter <= daysAfter(context.now(), within), about };
}

export const readFunctions = [
  defineFunction("x509.read_certificate", {
    ...READS,
    summary: "Describes a certificate.",
    args: z.object({ certificate }),
    run: async (given, context) => describeCertificate(await load(CERTIFICATE, given.certificate, proberOf(context))),
  }),
  defineFunction("x509.read_csr", {
    ...READS,
    summary: "Describes a certificate signing request.",
    args: z.object({ csr: material("The request") }),
    run: async (given, context) => describeRequest(await load(REQUEST, given.csr, proberOf(context))),
  }),
  defineFunction("x509.read_crl", {
    ...READS,
    summary: "Describes a certificate revocation list.",
    args: z.object({ crl }),
    run: async (given, context) => describeRevocationList(await load(REVOCATION_LIST, given.crl, proberOf(context))),
  }),
  defineFunction("x509.expires", {
    ...READS,
    summary: "Tells whether a certificate has expired, or will have in some days.",
    args: z.object({ certificate, days: days.default(0).describe("How many days from now.") }),
    run: async (given, context) => (await expiryOf(given.certificate, given.days, context)).isDue,
  }),
  defineFunction("x509.expired", {
    ...READS,
    summary: "Gives a certificate's common name, and whether it has expired.",
    args: z.object({ certificate }),
    async run(given, context) {
      const { isDue, about } = await expiryOf(given.certificate, 0, context);
      return about.set("expired", isDue);
    },
  }),
  defineFunction("x509.will_expire", {
    ...READS,
    summary: "Gives a certificate's common name, and whether it will have expired in some days.",
    args: z.object({ certificate, days }),
    async run(given, context) {
      const { isDue, about } = await expiryOf(given.certificate, given.days, context);
      return about.set("check_days", BigInt(given.days)).set("will_expire", isDue);
    },
  }),
  defineFunction("x509.get_public_key", {
    ...READS_KEY,
    summary: "Gives a public key, in PEM.",
    args: z.object({ key: anyKey, passphrase: itsPassphrase }),
    run: async (given, context) => publicKeyText(await anyPublicKey(given.key, given.passphrase, context)),
  }),
  defineFunction("x509.get_private_key_size", {
    ...READS_KEY,
    summary: "Gives the bits of an rsa or ec key, and None for another.",
    args: z.object({ private_key: material("The key"), passphrase: itsPassphrase }),
    async run(given, context) {
      const { size } = keyFacts(
        await publicKeyOf({ written: given.private_key, passphrase: given.passphrase }, context),
      );
      return size === undefined ? null : BigInt(size);
    },
  }),
  defineFunction("x509.verify_private_key", {
    ...READS_KEY,
    summary: "Tells whether a private key belongs to a public one.",
    args: z.object({ private_key: material("The private key"), public_key: anyKey, passphrase: itsPassphrase }),
    async run(given, context) {
      const own = await publicKeyOf({ written: given.private_key, passphrase: given.passphrase }, context);
      return own.equals(await anyPublicKey(given.public_key, null, context));
    },
  }),
  defineFunction("x509.verify_signature", {
    ...READS_KEY,
    summary: "Tells whether a key has signed a certificate. That is its own key when omitted.",
    args: z.object({ certificate, signing_pub_key: anyKey.nullish(), signing_pub_key_passphrase: itsPassphrase }),
    async run({ signing_pub_key: key, signing_pub_key_passphrase: phrase, ...given }, context) {
      const signed = await load(CERTIFICATE, given.certificate, proberOf(context));
      return isSignedBy(signed, key ? await anyPublicKey(key, phrase, context) : signed.publicKey);
    },
  }),
  defineFunction("x509.verify_crl", {
    ...READS,
    summary: "Tells whether a certificate's key has signed a revocation list.",
    args: z.object({ crl, cert: certificate }),
    async run(given, context) {
      const host = proberOf(context);
      const [list, { publicKey }] = await Promise.all([
        load(REVOCATION_LIST, given.crl, host),
        load(CERTIFICATE, given.cert, host),
      ]);
      return isSignedBy(list, publicKey);
    },
  }),
];
