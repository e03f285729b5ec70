import { uniqBy } from "es-toolkit";
import {
  ACTS_WITHOUT_COMMANDS,
  defineFunction,
  defineState,
  Dict,
  dict,
  integer,
  listOf,
  proberOf,
  text,
  truthy,
  z,
} from "../api.ts";
import { held } from "../shared/file/content.ts";
import { issuerOf } from "./certificate.ts";
import { colonHex, elementsOf, encoded, nested, numberOf, sequence, time, wholeNumber } from "./format/der.ts";
import {
  algorithmField,
  CERTIFICATE,
  extensionList,
  isSignedBy,
  type Revocation,
  REVOCATION_LIST,
  type RevocationList,
} from "./format/documents.ts";
import { ENTRY_EXTENSIONS, extensionChanges, extensionsOf, LIST_EXTENSIONS, listChanges } from "./format/extensions.ts";
import { nameText } from "./format/names.ts";
import { daysAfter, digest, encoding, load, material, moment, passphrase, serialNumber } from "./inputs.ts";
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
  type Workshop,
} from "./managed-document.ts";

/** Salt's first x509 module had each entry as a label with a list of its settings. */
function settingsOf(entry: Dict): unknown {
  const [only] = entry.values();
  const parts = entry.size === 1 && Array.isArray(only) ? only : [entry];
  return Object.fromEntries(parts.flatMap((part) => (part instanceof Dict ? [...part] : [])));
}

const revocation = dict.transform(settingsOf).pipe(
  z
    .strictObject({
      certificate: text,
      serial_number: serialNumber,
      not_after: moment,
      revocation_date: moment,
      reason: text,
      extensions: dict,
    })
    .partial()
    .refine((it) => it.certificate ?? it.serial_number, "must give each entry a certificate or a serial_number"),
);

const listArguments = z.object({
  signing_private_key: material("The CA's key"),
  revoked: listOf(revocation).describe(
    "Mappings with certificate or serial_number, and any of not_after, revocation_date and extensions.",
  ),
  signing_cert: material("The CA's certificate"),
  signing_private_key_passphrase: passphrase.describe("The key's passphrase."),
  include_expired: truthy.default(false).describe("Also list the certificates that have expired."),
  days_valid: integer.default(100).describe("How many days away its next update is."),
  digest: digest.default("sha256").describe("The digest of the signature."),
  encoding,
  extensions: dict
    .optional()
    .describe('The list\'s extensions. A cRLNumber of "auto" rises by one with each new list.'),
});
type Arguments = z.output<typeof listArguments> & { days_remaining?: number };

/** A revocation that is to be listed. Its date is missing unless the state gives one. */
type Wanted = Omit<Revocation, "date"> & { date?: Date };

async function revocationsOf(given: Arguments, { context, host }: Workshop): Promise<Wanted[]> {
  const entries = given.revoked.map(async (entry): Promise<Wanted[]> => {
    const certificate = entry.certificate ? await load(CERTIFICATE, entry.certificate, host) : undefined;
    const end = certificate?.notAfter ?? entry.not_after;
    if (end && end < context.now() && !given.include_expired) return [];
    const asked = new Dict([...(entry.extensions ?? []), ...Dict.of({ CRLReason: entry.reason })]);
    const serial = certificate?.serial ?? entry.serial_number!;
    return [{ serial, date: entry.revocation_date, extensions: extensionsOf(asked, ENTRY_EXTENSIONS, {}) }];
  });
  return uniqBy((await Promise.all(entries)).flat(), ({ serial }) => serial);
}

const bySerial = (list?: RevocationList): Map<bigint, Revocation> =>
  new Map(list?.revocations.map((it) => [it.serial, it]));

function revocationChanges(current: RevocationList, wanted: readonly Wanted[]): Dict | undefined {
  const [old, serials] = [bySerial(current), new Set(wanted.map(({ serial }) => serial))];
  const differs = ({ serial, date, extensions }: Wanted): boolean => {
    const was = old.get(serial);
    return Boolean(
      was && (extensionChanges(was.extensions, extensions) || (date ?? was.date).getTime() !== was.date.getTime()),
    );
  };
  const shown = (entries: readonly Wanted[]): string[] => entries.map(({ serial }) => colonHex(serial));
  return listChanges({
    added: shown(wanted.filter(({ serial }) => !old.has(serial))),
    changed: shown(wanted.filter(differs)),
    removed: shown(current.revocations.filter(({ serial }) => !serials.has(serial))),
  });
}

function listNumberOf(list?: RevocationList): bigint {
  const stated = list?.extensions.find(({ id }) => id === LIST_EXTENSIONS.cRLNumber.id);
  return stated ? numberOf(elementsOf(stated.value)[0]) : 0n;
}

async function design(given: Arguments, workshop: Workshop): Promise<Design<RevocationList>> {
  const { context, host } = workshop;
  const key = { written: given.signing_private_key, passphrase: given.signing_private_key_passphrase };
  const signer = await signerOf(key, given.digest, context);
  const issuer = await issuerOf(given.signing_cert, signer, host);
  const [revocations, now] = [await revocationsOf(given, workshop), context.now()];
  const extensionsWith = (number: bigint): RevocationList["extensions"] => {
    const asked = new Dict(given.extensions ?? []);
    if (asked.get("cRLNumber") === "auto") asked.set("cRLNumber", number);
    return extensionsOf(asked, LIST_EXTENSIONS, { issuer, signerKey: signer.publicKey });
  };
  const { days_remaining: margin } = given;
  return {
    differences: (current) => ({
      digest: otherDigest(current, given.digest),
      expiration: (Boolean(margin) && (current.nextUpdate ?? now) < daysAfter(now, margin ?? 0)) || undefined,
      issuer_name: nameText(current.issuer) === nameText(issuer.subject) ? undefined : nameText(issuer.subject),
      public_key: !isSignedBy(current, signer.publicKey) || undefined,
      revocations: revocationChanges(current, revocations),
      extensions: extensionChanges(current.extensions, extensionsWith(listNumberOf(current))),
    }),
    issue(current) {
      const old = bySerial(current);
      const entries = revocations.map(({ serial, date = old.get(serial)?.date ?? now, extensions }) =>
        sequence(wholeNumber(serial), time(date), extensionList(extensions)),
      );
      const list = extensionList(extensionsWith(listNumberOf(current) + 1n));
      const body = sequence(
        wholeNumber(1n),
        algorithmField(signer.algorithm),
        issuer.subject,
        time(now),
        time(daysAfter(now, given.days_valid)),
        entries.length > 0 ? sequence(Buffer.concat(entries)) : undefined,
        list && encoded(nested(0), list),
      );
      return signer.sign(body);
    },
  };
}

export const crlManaged = defineState("x509.crl_managed", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary:
    "Keeps a certificate revocation list in a file, and issues a new one if it differs or will soon be out of date.",
  args: documentFile.extend({
    ...listArguments.shape,
    days_remaining: integer.default(30).describe("Renew it when its next update is fewer days away. 0 means never."),
  }),
  unsupported: UNSUPPORTED_FOR_FILE,
  probe: (given, host) =>
    probeSigned(given, host, {
      kind: REVOCATION_LIST,
      pack: (documents) => held(fileBytes(REVOCATION_LIST, documents, given.encoding)),
      design: (workshop) => design(given, workshop),
    }),
  plan: (given, found) => planDocument(REVOCATION_LIST.noun, given, found),
});

export const createCrl = defineFunction("x509.create_crl", {
  ...ACTS_WITHOUT_COMMANDS,
  secretArgs: ["signing_private_key", "signing_private_key_passphrase"],
  summary: "Issues a certificate revocation list.",
  args: listArguments.extend({ path: outputPath }),
  async run(given, context) {
    const whole = await (await design(given, { context, host: proberOf(context) })).issue();
    return returned(fileBytes(REVOCATION_LIST, [whole], given.encoding), given, context);
  },
});
