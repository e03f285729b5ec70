import { createHash, createPublicKey, type KeyObject, verify } from "node:crypto";
import {
  childrenOf,
  type Element,
  elementsOf,
  encoded,
  expect,
  isTime,
  Malformed,
  membersOf,
  nested,
  numberOf,
  oid,
  oidOf,
  sequence,
  TAG,
  timeOf,
  TRUE,
} from "./der.ts";
import { fail } from "../../api.ts";

export interface Extension {
  id: string;
  isCritical: boolean;
  value: Buffer;
}

/** What certificates, requests and revocation lists have in common. Names and keys are kept in DER. */
export interface Signed {
  whole: Buffer;
  /** The part that the signature covers. */
  body: Buffer;
  algorithm: string;
  signature: Buffer;
  extensions: Extension[];
}

export interface Request extends Signed {
  subject: Buffer;
  publicKey: Buffer;
}

export interface Certificate extends Request {
  version: bigint;
  serial: bigint;
  issuer: Buffer;
  notBefore: Date;
  notAfter: Date;
}

export interface Revocation {
  serial: bigint;
  date: Date;
  extensions: Extension[];
}

export interface RevocationList extends Signed {
  issuer: Buffer;
  lastUpdate: Date;
  nextUpdate?: Date;
  revocations: Revocation[];
}

/** One kind of document. */
export interface Kind<Document> {
  noun: string;
  /** The label of its PEM block. */
  label: string;
  parse(bytes: Buffer): Document;
}

export const EXTENSION_REQUEST = "1.2.840.113549.1.9.14";

function extensionsIn(list: Element | undefined): Extension[] {
  return (list ? childrenOf(list) : []).map((extension) => {
    const [id, ...rest] = childrenOf(extension);
    return {
      id: oidOf(id),
      isCritical: rest.length > 1 && rest[0]!.body[0] !== 0,
      value: expect(rest.at(-1), TAG.octets).body,
    };
  });
}

export function extensionList(extensions: readonly Extension[]): Buffer | undefined {
  const parts = extensions.map((it) =>
    sequence(oid(it.id), it.isCritical ? TRUE : undefined, encoded(TAG.octets, it.value)),
  );
  return parts.length > 0 ? sequence(...parts) : undefined;
}

const inField = (fields: Element[], number: number): Element[] =>
  fields.filter(({ tag }) => tag === nested(number)).flatMap(({ body }) => elementsOf(body));

function envelopeOf(whole: Buffer): Omit<Signed, "extensions"> & { fields: Element[] } {
  const [body, algorithm, signature] = membersOf(whole);
  return {
    whole,
    fields: childrenOf(body),
    body: body!.whole,
    algorithm: oidOf(childrenOf(algorithm)[0]),
    signature: expect(signature, TAG.bits).body.subarray(1),
  };
}

const sequenceAt = (element: Element | undefined): Buffer => expect(element, TAG.sequence).whole;

export const CERTIFICATE: Kind<Certificate> = {
  noun: "certificate",
  label: "CERTIFICATE",
  parse(bytes) {
    const { fields, ...envelope } = envelopeOf(bytes);
    const [version] = inField(fields, 0);
    const [serial, , issuer, validity, subject, publicKey] = fields.slice(version ? 1 : 0);
    const [notBefore, notAfter] = childrenOf(validity);
    return {
      ...envelope,
      version: (version ? numberOf(version) : 0n) + 1n,
      serial: numberOf(expect(serial, TAG.integer)),
      issuer: sequenceAt(issuer),
      notBefore: timeOf(notBefore),
      notAfter: timeOf(notAfter),
      subject: sequenceAt(subject),
      publicKey: sequenceAt(publicKey),
      extensions: extensionsIn(inField(fields, 3)[0]),
    };
  },
};

export const REQUEST: Kind<Request> = {
  noun: "certificate signing request",
  label: "CERTIFICATE REQUEST",
  parse(bytes) {
    const { fields, ...envelope } = envelopeOf(bytes);
    const attributes = childrenOf(fields[3], nested(0)).map((attribute) => childrenOf(attribute));
    const asked = attributes.find(([id]) => oidOf(id) === EXTENSION_REQUEST);
    const extensions = extensionsIn(asked && childrenOf(asked[1], TAG.set)[0]);
    return { ...envelope, subject: sequenceAt(fields[1]), publicKey: sequenceAt(fields[2]), extensions };
  },
};

export const REVOCATION_LIST: Kind<RevocationList> = {
  noun: "certificate revocation list",
  label: "X509 CRL",
  parse(bytes) {
    const { fields, ...envelope } = envelopeOf(bytes);
    const [, issuer, lastUpdate, ...rest] = fields.slice(fields[0]?.tag === TAG.integer ? 1 : 0);
    const entries = rest.filter(({ tag }) => tag === TAG.sequence).flatMap((list) => childrenOf(list));
    return {
      ...envelope,
      issuer: sequenceAt(issuer),
      lastUpdate: timeOf(lastUpdate),
      nextUpdate: isTime(rest[0]) ? timeOf(rest[0]) : undefined,
      revocations: entries.map((entry) => {
        const [serial, date, extensions] = childrenOf(entry);
        return { serial: numberOf(serial), date: timeOf(date), extensions: extensionsIn(extensions) };
      }),
      extensions: extensionsIn(inField(rest, 0)[0]),
    };
  },
};

export type Encoding = "pem" | "der";

export interface PemBlock {
  label: string;
  /** The lines that say how an old-style key is encrypted. */
  headers: string[];
  bytes: Buffer;
}

/** Finds the PEM blocks of a text, even one whose line breaks have been lost or written as `\n`. */
export function pemBlocks(content: string): PemBlock[] {
  const blocks = content.replaceAll("\\n", "\n").matchAll(/-----BEGIN ([A-Z\d ]+)-----(.*?)-----END \1-----/gs);
  return Array.from(blocks, ([, label = "", inside = ""]) => {
    const header = /(?:Proc-Type|DEK-Info): \S+/g;
    return { label, headers: inside.match(header) ?? [], bytes: Buffer.from(inside.replace(header, ""), "base64") };
  });
}

export function pemText({ label, headers = [], bytes }: Omit<PemBlock, "headers"> & Partial<PemBlock>): string {
  const lines = [
    ...headers,
    ...(headers.length > 0 ? [""] : []),
    ...(bytes.toString("base64").match(/.{1,64}/g) ?? []),
  ];
  return `-----BEGIN ${label}-----\n${lines.join("\n")}\n-----END ${label}-----\n`;
}

/** Reads all the documents of one kind that a file holds. The list is empty if it holds none, or a damaged one. */
export function documentsIn<Document>(kind: Kind<Document>, bytes: Buffer): { all: Document[]; encoding: Encoding } {
  const blocks = pemBlocks(bytes.toString("latin1"));
  const own = blocks.filter(({ label }) => label.replace(/^NEW /, "") === kind.label).map((block) => block.bytes);
  const encoding = blocks.length > 0 ? "pem" : "der";
  try {
    return { all: (encoding === "pem" ? own : [bytes]).map((it) => kind.parse(it)), encoding };
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    return { all: [], encoding };
  }
}

export const keyObjectOf = (publicKey: Buffer): KeyObject =>
  createPublicKey({ key: publicKey, format: "der", type: "spki" });

const CURVE_SIZES: Record<string, number> = { prime256v1: 256, secp384r1: 384, secp521r1: 521 };

export function keyFacts(publicKey: Buffer): { type: string; size?: number } {
  const { asymmetricKeyType: type = "", asymmetricKeyDetails: details } = keyObjectOf(publicKey);
  return { type, size: details?.modulusLength ?? CURVE_SIZES[details?.namedCurve ?? ""] };
}

/** The key's identifier, by the first method of RFC 5280, section 4.2.1.2. */
export const keyIdentifierOf = (publicKey: Buffer): Buffer =>
  createHash("sha1")
    .update(expect(membersOf(publicKey)[1], TAG.bits).body.subarray(1))
    .digest();

export interface Algorithm {
  id: string;
  name: string;
  keyType: string;
  /** An Edwards key has no choice of digest. */
  digest?: string;
}

const rsa = (digest: string, arc: number): Algorithm => ({
  id: `1.2.840.113549.1.1.${arc}`,
  name: `${digest}WithRSAEncryption`,
  keyType: "rsa",
  digest,
});
const ecdsa = (digest: string, arcs: string): Algorithm => ({
  id: `1.2.840.10045.4.${arcs}`,
  name: `ecdsa-with-${digest.toUpperCase()}`,
  keyType: "ec",
  digest,
});

const ALGORITHMS: Algorithm[] = [
  ...Object.entries({ sha1: 5, sha224: 14, sha256: 11, sha384: 12, sha512: 13 }).map((entry) => rsa(...entry)),
  ...Object.entries({ sha1: "1", sha224: "3.1", sha256: "3.2", sha384: "3.3", sha512: "3.4" }).map((entry) =>
    ecdsa(...entry),
  ),
  { id: "1.3.101.112", name: "ed25519", keyType: "ed25519" },
  { id: "1.3.101.113", name: "ed448", keyType: "ed448" },
];

export const algorithmOf = ({ algorithm }: Signed): Algorithm | undefined =>
  ALGORITHMS.find(({ id }) => id === algorithm);

export function algorithmFor(publicKey: Buffer, digest: string): Algorithm {
  const { type } = keyFacts(publicKey);
  const found = ALGORITHMS.find((it) => it.keyType === type && (it.digest ?? digest) === digest);
  return found ?? fail(`A key of the type ${type} cannot sign here.`, "Use an rsa, ec, ed25519 or ed448 key.");
}

export const algorithmField = ({ id, keyType }: Algorithm): Buffer =>
  sequence(oid(id), keyType === "rsa" ? encoded(TAG.null) : undefined);

export function isSignedBy(document: Signed, publicKey: Buffer): boolean {
  const { keyType, digest = null } =
    algorithmOf(document) ?? fail(`The signature algorithm ${document.algorithm} is not supported.`);
  return (
    keyFacts(publicKey).type === keyType && verify(digest, document.body, keyObjectOf(publicKey), document.signature)
  );
}
