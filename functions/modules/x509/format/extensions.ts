import { findKey } from "es-toolkit";
import { DiagnosticError, Dict, fail, str, type Value } from "../../api.ts";
import { elementsOf, encoded, field, generalizedTime, nested, oid, sequence, TAG, TRUE, wholeNumber } from "./der.ts";
import { type Certificate, type Extension, keyIdentifierOf } from "./documents.ts";
import { choice, countOf, dateOf, type Item, itemOf, itemsOf, optionsOf, settingOf } from "./extension-values.ts";
import { generalName } from "./names.ts";

/** Whom a document is about, and who signs it. A request has no signer, and a self-signed certificate no `issuer`. */
export interface Parties {
  subjectKey?: Buffer;
  signerKey?: Buffer;
  issuer?: Certificate;
}

interface ExtensionType {
  id: string;
  /** Its name in Salt's reports, if that is not the name of its argument. */
  reported?: string;
  encode(items: Item[], parties: Parties, given: Value): Buffer;
}

export const KEY_USAGES =
  "digitalSignature nonRepudiation keyEncipherment dataEncipherment keyAgreement keyCertSign cRLSign encipherOnly decipherOnly".split(
    " ",
  );

export const PURPOSES: Record<string, string> = {
  serverAuth: "1.3.6.1.5.5.7.3.1",
  clientAuth: "1.3.6.1.5.5.7.3.2",
  codeSigning: "1.3.6.1.5.5.7.3.3",
  emailProtection: "1.3.6.1.5.5.7.3.4",
  timeStamping: "1.3.6.1.5.5.7.3.8",
  OCSPSigning: "1.3.6.1.5.5.7.3.9",
  ipsecIKE: "1.3.6.1.5.5.7.3.17",
  pkInitKDC: "1.3.6.1.5.2.3.5",
  msSmartcardLogin: "1.3.6.1.4.1.311.20.2.2",
  msCodeInd: "1.3.6.1.4.1.311.2.1.21",
  msCodeCom: "1.3.6.1.4.1.311.2.1.22",
  msCTLSign: "1.3.6.1.4.1.311.10.3.1",
  msEFS: "1.3.6.1.4.1.311.10.3.4",
};

export const ACCESS_METHODS: Record<string, string> = {
  OCSP: "1.3.6.1.5.5.7.48.1",
  caIssuers: "1.3.6.1.5.5.7.48.2",
  caRepository: "1.3.6.1.5.5.7.48.5",
};

/** The reasons for a revocation, by their codes. There is no 7. */
export const REASONS =
  "unspecified keyCompromise cACompromise affiliationChanged superseded cessationOfOperation certificateHold  removeFromCRL privilegeWithdrawn aACompromise".split(
    " ",
  );

const CPS_POINTER = "1.3.6.1.5.5.7.2.1";
const TLS_FEATURES = { status_request: 5n, status_request_v2: 17n };

const wordsOf = (items: Item[]): string[] => items.flatMap(([key]) => key.split(/\s+/));
const nameIn = (value: Value): Buffer => generalName(itemOf(str(value)));
const listed = (value: Value): Value[] => [value ?? []].flat();

function basicConstraints(items: Item[]): Buffer {
  const options = optionsOf(items, ["ca", "pathlen"]);
  const isAuthority = choice(str(options.get("ca") ?? "").toLowerCase(), ["false", "true"]) === 1;
  const length = options.get("pathlen") ?? null;
  if (length !== null && !isAuthority) fail("Only a CA can have a pathlen.");
  return sequence(isAuthority ? TRUE : undefined, length === null ? undefined : wholeNumber(countOf(length)));
}

/** DER leaves out the bits after the last that is set, and first says how many of the last byte's are unused. */
function keyUsage(items: Item[]): Buffer {
  // Salt only looks for each name in the text, so trees also put mere spaces between them.
  const bits = wordsOf(items)
    .flatMap((words) => words.split(/\s+/))
    .map((word) => choice(word, KEY_USAGES));
  const [bytes, last] = [Buffer.alloc(2), Math.max(...bits)];
  bytes.writeUInt16BE(bits.reduce((all, bit) => all | (0x80_00 >> bit), 0));
  return encoded(TAG.bits, Buffer.of(7 - (last % 8)), bytes.subarray(0, last < 8 ? 1 : 2));
}

function subjectKeyIdentifier(_items: Item[], { subjectKey }: Parties, given: Value): Buffer {
  const digits = str(given).replaceAll(":", "");
  if (given === "hash" && subjectKey) return encoded(TAG.octets, keyIdentifierOf(subjectKey));
  if (!/^(?:[\da-f]{2})+$/i.test(digits)) fail('It must be "hash" or hexadecimal digits.');
  return encoded(TAG.octets, Buffer.from(digits, "hex"));
}

function authorityKeyIdentifier(items: Item[], { issuer, signerKey }: Parties): Buffer {
  const options = optionsOf(items, ["keyid", "issuer"]);
  const stated = issuer?.extensions.find(({ id }) => id === EXTENSIONS.subjectKeyIdentifier.id);
  const keyId = stated ? elementsOf(stated.value)[0]?.body : signerKey && keyIdentifierOf(signerKey);
  const namesIssuer = options.get("issuer") === "always" || !options.has("keyid");
  if (namesIssuer && !issuer) fail("Without a signing_cert, it can have only the keyid.");
  return sequence(
    options.has("keyid") ? encoded(field(0), keyId) : undefined,
    ...(namesIssuer && issuer
      ? [encoded(nested(1), encoded(nested(4), issuer.issuer)), wholeNumber(issuer.serial, field(2))]
      : []),
  );
}

function issuerAltName(items: Item[], { issuer }: Parties): Buffer {
  const isCopy = ([key, value]: Item): boolean => key === "issuer" && value === "copy";
  const own = issuer?.extensions.find(({ id }) => id === EXTENSIONS.subjectAltName.id);
  if (items.some(isCopy) && !own) fail("The signing_cert has no subjectAltName to copy.");
  const copied = own && items.some(isCopy) ? elementsOf(own.value)[0]?.body : undefined;
  return sequence(copied, ...items.filter((item) => !isCopy(item)).map(generalName));
}

function distributionPoint(item: Item): Buffer {
  if (["relativename", "crlissuer", "reasons"].includes(item[0])) fail(`"${item[0]}" is not supported.`);
  const names = item[0] === "fullname" ? listed(item[1]).map(nameIn) : [generalName(item)];
  return sequence(encoded(nested(0), encoded(nested(0), ...names)));
}

function policy([id, qualifiers]: Item): Buffer {
  const pointers = listed(qualifiers).map((it) =>
    typeof it === "string"
      ? sequence(oid(CPS_POINTER), encoded(TAG.ia5, Buffer.from(it)))
      : fail("A policy's qualifier must be a URL. User notices are not supported."),
  );
  return sequence(oid(id), pointers.length > 0 ? sequence(...pointers) : undefined);
}

function policyConstraints(items: Item[]): Buffer {
  const keys = ["requireexplicitpolicy", "inhibitpolicymapping"];
  const options = optionsOf(items, keys);
  return sequence(
    ...keys.map((key, number) =>
      options.has(key) ? wholeNumber(countOf(options.get(key)!), field(number)) : undefined,
    ),
  );
}

function nameConstraints(items: Item[]): Buffer {
  const scopes = ["permitted", "excluded"];
  optionsOf(items, scopes);
  const trees = scopes.map((scope, number) => {
    const names = items.flatMap(([key, value]) => (key.toLowerCase() === scope ? itemsOf(value) : []));
    return names.length > 0 ? encoded(nested(number), ...names.map((it) => sequence(generalName(it)))) : undefined;
  });
  return sequence(...trees);
}

function invalidityDate(_items: Item[], _parties: Parties, given: Value): Buffer {
  return generalizedTime(
    dateOf(str(given).replace(/^critical,? */, "")) ?? fail("It must be as in 2030-01-31 12:00:00."),
  );
}

const typesOf = <Name extends string>(types: Record<Name, ExtensionType>): Record<Name, ExtensionType> => types;

/** The extensions of a certificate, in the order in which Salt writes them. */
export const EXTENSIONS = typesOf({
  basicConstraints: { id: "2.5.29.19", encode: basicConstraints },
  keyUsage: { id: "2.5.29.15", encode: keyUsage },
  extendedKeyUsage: {
    id: "2.5.29.37",
    encode: (items) => sequence(...wordsOf(items).map((it) => oid(PURPOSES[it] ?? it))),
  },
  subjectKeyIdentifier: { id: "2.5.29.14", encode: subjectKeyIdentifier },
  authorityKeyIdentifier: { id: "2.5.29.35", encode: authorityKeyIdentifier },
  issuerAltName: { id: "2.5.29.18", encode: issuerAltName },
  authorityInfoAccess: {
    id: "1.3.6.1.5.5.7.1.1",
    encode: (items) => sequence(...items.map(([key, name]) => sequence(oid(ACCESS_METHODS[key] ?? key), nameIn(name)))),
  },
  subjectAltName: { id: "2.5.29.17", encode: (items) => sequence(...items.map(generalName)) },
  crlDistributionPoints: {
    id: "2.5.29.31",
    reported: "cRLDistributionPoints",
    encode: (items) => sequence(...items.map(distributionPoint)),
  },
  certificatePolicies: { id: "2.5.29.32", encode: (items) => sequence(...items.map(policy)) },
  policyConstraints: { id: "2.5.29.36", encode: policyConstraints },
  inhibitAnyPolicy: { id: "2.5.29.54", encode: ([item]) => wholeNumber(countOf(item![1] ?? item![0])) },
  nameConstraints: { id: "2.5.29.30", encode: nameConstraints },
  noCheck: { id: "1.3.6.1.5.5.7.48.1.5", reported: "OCSPNoCheck", encode: () => encoded(TAG.null) },
  tlsfeature: {
    id: "1.3.6.1.5.5.7.1.24",
    reported: "TLSFeature",
    encode: (items) =>
      sequence(
        ...wordsOf(items).map((it) => wholeNumber(Object.values(TLS_FEATURES)[choice(it, Object.keys(TLS_FEATURES))]!)),
      ),
  },
});

/** Those that only the signer may choose, and so a request cannot have. */
export const SIGNERS_OWN = [
  "authorityKeyIdentifier",
  "issuerAltName",
  "authorityInfoAccess",
  "crlDistributionPoints",
] as const;

export const LIST_EXTENSIONS = typesOf({
  authorityKeyIdentifier: EXTENSIONS.authorityKeyIdentifier,
  authorityInfoAccess: EXTENSIONS.authorityInfoAccess,
  issuerAltName: EXTENSIONS.issuerAltName,
  cRLNumber: { id: "2.5.29.20", encode: (_items, _parties, given) => wholeNumber(countOf(given)) },
});

export const ENTRY_EXTENSIONS = typesOf({
  CRLReason: { id: "2.5.29.21", encode: ([item]) => wholeNumber(BigInt(choice(item![0], REASONS)), TAG.enumerated) },
  invalidityDate: { id: "2.5.29.24", encode: invalidityDate },
});

const ALL: Record<string, ExtensionType> = { ...EXTENSIONS, ...LIST_EXTENSIONS, ...ENTRY_EXTENSIONS };

export const extensionName = (id: string): string | undefined => findKey(ALL, (type) => type.id === id);

/** Encodes the extensions that have a value, and refuses any that is not among `types`. */
export function extensionsOf(given: Dict, types: Record<string, ExtensionType>, parties: Parties): Extension[] {
  return [...given].flatMap(([key, value]) => {
    const name = str(key);
    if (!Object.hasOwn(types, name))
      fail(`The extension ${name} is not supported here.`, `Use ${Object.keys(types).join(", ")}.`);
    if (value === null || value === false) return [];
    const [type, { isCritical, items }] = [types[name]!, settingOf(value)];
    try {
      if (items.length === 0 && name !== "noCheck") fail("It is empty.");
      return { id: type.id, isCritical, value: type.encode(items, parties, value) };
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      return fail(`Invalid ${name}: ${error.message}`);
    }
  });
}

/** Compares two lists of extensions. Gives undefined if they are the same. */
export function extensionChanges(old: readonly Extension[], wanted: readonly Extension[]): Dict | undefined {
  const namesOf = (extensions: Extension[]): string[] =>
    extensions.map(({ id }) => ALL[extensionName(id) ?? ""]?.reported ?? extensionName(id) ?? id);
  const isIn = (others: readonly Extension[], { id }: Extension): boolean => others.some((it) => it.id === id);
  const differs = ({ id, isCritical, value }: Extension): boolean =>
    old.some((it) => it.id === id && (it.isCritical !== isCritical || !it.value.equals(value)));
  return listChanges({
    added: namesOf(wanted.filter((it) => !isIn(old, it))),
    changed: namesOf(wanted.filter(differs)),
    removed: namesOf(old.filter((it) => !isIn(wanted, it))),
  });
}

export const listChanges = (lists: Record<"added" | "changed" | "removed", string[]>): Dict | undefined =>
  Object.values(lists).flat().length > 0 ? Dict.of(lists) : undefined;
