import { omit } from "es-toolkit";
import { ACTS_WITHOUT_COMMANDS, type CallContext, defineFunction, defineState, z } from "../api.ts";
import { held } from "../shared/file/content.ts";
import { encoded, nested, oid, sequence, TAG, wholeNumber } from "./format/der.ts";
import { EXTENSION_REQUEST, extensionList, type Request, REQUEST } from "./format/documents.ts";
import { extensionChanges, EXTENSIONS, extensionsOf, SIGNERS_OWN } from "./format/extensions.ts";
import { nameText } from "./format/names.ts";
import { encoding, material, passphrase } from "./inputs.ts";
import { signerOf } from "./keys.ts";
import {
  type Design,
  documentFile,
  fileBytes,
  otherDigest,
  outputPath,
  planDocument,
  probeSigned,
  returned,
  UNSUPPORTED_FOR_FILE,
} from "./managed-document.ts";
import { askedExtensions, subjectArguments, subjectOf, UNSUPPORTED_EXTENSIONS } from "./subject.ts";

const requestArguments = z.object({
  private_key: material("The key that it is for"),
  private_key_passphrase: passphrase.describe("That key's passphrase."),
  digest: subjectArguments.shape.digest,
  encoding,
  ...omit(subjectArguments.shape, ["digest", ...SIGNERS_OWN]),
});

async function design(given: z.output<typeof requestArguments>, context: CallContext): Promise<Design<Request>> {
  const digest = given.algorithm ?? given.digest;
  const signer = await signerOf(
    { written: given.private_key, passphrase: given.private_key_passphrase },
    digest,
    context,
  );
  const subject = subjectOf(given);
  const extensions = extensionsOf(askedExtensions(given), EXTENSIONS, { subjectKey: signer.publicKey });
  return {
    differences: (current) => ({
      digest: otherDigest(current, digest),
      private_key: !current.publicKey.equals(signer.publicKey) || undefined,
      subject_name: nameText(current.subject) === nameText(subject) ? undefined : nameText(subject),
      extensions: extensionChanges(current.extensions, extensions),
    }),
    issue() {
      const list = extensionList(extensions);
      const attributes = encoded(nested(0), list && sequence(oid(EXTENSION_REQUEST), encoded(TAG.set, list)));
      return signer.sign(sequence(wholeNumber(0n), subject, signer.publicKey, attributes));
    },
  };
}

export const csrManaged = defineState("x509.csr_managed", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a certificate signing request in a file.",
  args: documentFile.extend(requestArguments.shape),
  unsupported: [...SIGNERS_OWN, ...UNSUPPORTED_EXTENSIONS, ...UNSUPPORTED_FOR_FILE],
  probe: (given, host) =>
    probeSigned(given, host, {
      kind: REQUEST,
      pack: (documents) => held(fileBytes(REQUEST, documents, given.encoding)),
      design: ({ context }) => design(given, context),
    }),
  plan: (given, found) => planDocument(REQUEST.noun, given, found),
});

export const createCsr = defineFunction("x509.create_csr", {
  ...ACTS_WITHOUT_COMMANDS,
  secretArgs: ["private_key", "private_key_passphrase"],
  summary: "Makes a certificate signing request.",
  args: requestArguments.extend({ path: outputPath }),
  run: async (given, context) =>
    returned(fileBytes(REQUEST, [await (await design(given, context)).issue()], given.encoding), given, context),
});
