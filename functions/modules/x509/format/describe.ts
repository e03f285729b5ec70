/** Describes documents in the shapes that Salt's `x509.read_*` functions give. */
import { createHash } from "node:crypto";
import { findKey } from "es-toolkit";
import { Dict, type Value } from "../../api.ts";
import {
  childrenOf,
  colonHex,
  type Element,
  elementsOf,
  encoded,
  expect,
  field,
  nested,
  numberOf,
  oidOf,
  sequence,
  TAG,
  timeOf,
} from "./der.ts";
import {
  algorithmOf,
  type Certificate,
  type Extension,
  keyFacts,
  keyIdentifierOf,
  pemText,
  type Request,
  type RevocationList,
  type Signed,
} from "./documents.ts";
import { dateText } from "./extension-values.ts";
import { ACCESS_METHODS, extensionName, KEY_USAGES, PURPOSES, REASONS } from "./extensions.ts";
import { generalNameText, nameParts, nameText } from "./names.ts";

const withTag = (parent: Element, tag: number): Element | undefined =>
  elementsOf(parent.body).find((it) => it.tag === tag);
const namesIn = (list: Element | undefined): string[] => (list ? elementsOf(list.body).map(generalNameText) : []);

function wordFor(element: Element | undefined, words: Record<string, string>): string {
  const id = oidOf(element);
  return findKey(words, (it) => it === id) ?? id;
}

function subtreesIn(constraints: Element, number: number): string[] {
  const trees = withTag(constraints, nested(number));
  return trees ? elementsOf(trees.body).map((tree) => generalNameText(expect(childrenOf(tree)[0]))) : [];
}

/** The reasons that a distribution point may cover, by their bits. */
const POINT_REASONS = REASONS.filter((reason) => reason && reason !== "removeFromCRL");

const hasBit = ({ body }: Element, bit: number): boolean => Boolean((body[1 + (bit >> 3)] ?? 0) & (0x80 >> (bit % 8)));

const DESCRIBERS: Record<string, (value: Element) => Record<string, Value>> = {
  basicConstraints(value) {
    const length = withTag(value, TAG.integer);
    return { ca: Boolean(withTag(value, TAG.boolean)?.body[0]), pathlen: length ? numberOf(length) : null };
  },
  keyUsage: (value) => Object.fromEntries(KEY_USAGES.map((usage, bit) => [usage, hasBit(value, bit)])),
  extendedKeyUsage: (value) => ({ value: childrenOf(value).map((it) => wordFor(it, PURPOSES)) }),
  subjectKeyIdentifier: ({ body }) => ({ value: colonHex(body) }),
  authorityKeyIdentifier(value) {
    const [keyId, issuer, serial] = [field(0), nested(1), field(2)].map((tag) => withTag(value, tag));
    return {
      keyid: keyId ? colonHex(keyId.body) : null,
      issuer: issuer ? namesIn(issuer) : null,
      issuer_sn: serial ? colonHex(numberOf(serial)) : null,
    };
  },
  issuerAltName: (value) => ({ value: namesIn(value) }),
  subjectAltName: (value) => ({ value: namesIn(value) }),
  authorityInfoAccess: (value) => ({
    value: childrenOf(value).map((access) => {
      const [method, location] = childrenOf(access);
      return new Dict([[wordFor(method, ACCESS_METHODS), generalNameText(expect(location)).replace(/^\w+:/, "")]]);
    }),
  }),
  crlDistributionPoints: (value) => ({
    value: childrenOf(value).map((point) => {
      const name = withTag(point, nested(0));
      const [reasons, relative] = [withTag(point, field(1)), name && withTag(name, nested(1))];
      return Dict.of({
        crlissuer: namesIn(withTag(point, nested(2))),
        fullname: namesIn(name && withTag(name, nested(0))),
        reasons: POINT_REASONS.filter((_, bit) => reasons && hasBit(reasons, bit)).toSorted(),
        relativename: relative ? nameText(sequence(encoded(TAG.set, relative.body))) : null,
      });
    }),
  }),
  nameConstraints: (value) => ({ excluded: subtreesIn(value, 1), permitted: subtreesIn(value, 0) }),
  cRLNumber: (value) => ({ value: numberOf(value) }),
  CRLReason: (value) => ({ value: REASONS[Number(numberOf(value))] ?? null }),
  invalidityDate: (value) => ({ value: dateText(timeOf(value)) }),
};

function describeExtensions(extensions: readonly Extension[]): Dict {
  const entries = extensions.flatMap(({ id, isCritical, value }): [string, Dict][] => {
    const name = extensionName(id);
    if (name === undefined) return [];
    const details = DESCRIBERS[name]?.(expect(elementsOf(value)[0])) ?? { der: colonHex(value) };
    return [[name, Dict.of({ critical: isCritical, ...details })]];
  });
  return new Dict(entries);
}

function describeName(role: "subject" | "issuer", name: Buffer): Record<string, Value> {
  const hash = Buffer.from(createHash("sha1").update(name).digest().subarray(0, 4).toReversed());
  return { [role]: nameParts(name), [`${role}_hash`]: colonHex(hash), [`${role}_str`]: nameText(name) };
}

function describeHolder({ publicKey, subject, extensions }: Request): Record<string, Value> {
  const { type, size } = keyFacts(publicKey);
  const key = { key_size: size === undefined ? null : BigInt(size), key_type: type };
  return { ...key, ...describeName("subject", subject), extensions: describeExtensions(extensions) };
}

const algorithmName = (document: Signed): string => algorithmOf(document)?.name ?? document.algorithm;

export const publicKeyText = (bytes: Buffer): string => pemText({ label: "PUBLIC KEY", bytes });

export function describeCertificate(certificate: Certificate): Dict {
  const fingerprint = (type: string): [string, string] => [
    type,
    colonHex(createHash(type).update(certificate.whole).digest()),
  ];
  return Dict.of({
    version: certificate.version,
    serial_number: colonHex(certificate.serial),
    fingerprints: new Dict(["sha1", "sha256", "md5"].map(fingerprint)),
    ...describeHolder(certificate),
    ...describeName("issuer", certificate.issuer),
    not_before: dateText(certificate.notBefore),
    not_after: dateText(certificate.notAfter),
    public_key: publicKeyText(certificate.publicKey),
    signature_algorithm: algorithmName(certificate),
  });
}

export const describeRequest = (request: Request): Dict =>
  Dict.of({ ...describeHolder(request), public_key_hash: colonHex(keyIdentifierOf(request.publicKey)) });

export function describeRevocationList(list: RevocationList): Dict {
  const revoked = list.revocations.map(({ serial, date, extensions }): [string, Dict] => [
    colonHex(serial).replaceAll(":", ""),
    Dict.of({ revocation_date: dateText(date), extensions: describeExtensions(extensions) }),
  ]);
  return Dict.of({
    issuer: nameParts(list.issuer),
    last_update: dateText(list.lastUpdate),
    next_update: list.nextUpdate ? dateText(list.nextUpdate) : null,
    revoked_certificates: new Dict(revoked),
    extensions: describeExtensions(list.extensions),
    signature_algorithm: algorithmName(list),
  });
}
