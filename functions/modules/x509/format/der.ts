/** DER, the encoding of certificates, requests and revocation lists. RFC 5280 and RFC 2986 give their layouts. */
import asn1 from "asn1";
import { fail } from "../../api.ts";

export const TAG = {
  boolean: 0x01,
  integer: 0x02,
  bits: 0x03,
  octets: 0x04,
  null: 0x05,
  oid: 0x06,
  enumerated: 0x0a,
  utf8: 0x0c,
  printable: 0x13,
  teletex: 0x14,
  ia5: 0x16,
  utcTime: 0x17,
  generalizedTime: 0x18,
  bmp: 0x1e,
  sequence: 0x30,
  set: 0x31,
};

/** The tags of a structure's numbered fields: one that holds bytes, and one that holds other elements. */
export const field = (number: number): number => 0x80 + number;
export const nested = (number: number): number => 0xa0 + number;

export interface Element {
  tag: number;
  body: Buffer;
  /** The element with its tag and length. */
  whole: Buffer;
}

/** Thrown for bytes that are not what they were read as. */
export class Malformed extends Error {}

export function elementsOf(bytes: Buffer): Element[] {
  const reader = new asn1.BerReader(bytes);
  const elements: Element[] = [];
  while (reader.remain > 0) {
    const [start, tag] = [reader.offset, reader.peek()!];
    let body: Buffer | null;
    try {
      body = reader.readString(tag, true);
    } catch (cause) {
      throw new Malformed("an element has a bad length", { cause });
    }
    if (!body || reader.offset <= start) throw new Malformed("an element is cut short");
    elements.push({ tag, body, whole: bytes.subarray(start, reader.offset) });
  }
  return elements;
}

export function expect(element: Element | undefined, tag = element?.tag): Element {
  if (!element || element.tag !== tag) throw new Malformed("an element is missing");
  return element;
}

export const childrenOf = (element: Element | undefined, tag = TAG.sequence): Element[] =>
  elementsOf(expect(element, tag).body);

/** Reads the members of the sequence that some bytes hold. */
export const membersOf = (bytes: Buffer): Element[] => childrenOf(elementsOf(bytes)[0]);

export function encoded(tag: number, ...parts: (Buffer | undefined)[]): Buffer {
  const body = Buffer.concat(parts.filter((part) => part !== undefined));
  if (body.length === 0) return Buffer.of(tag, 0);
  const writer = new asn1.BerWriter();
  writer.writeBuffer(body, tag);
  return writer.buffer;
}

export const sequence = (...parts: (Buffer | undefined)[]): Buffer => encoded(TAG.sequence, ...parts);
export const TRUE = Buffer.of(TAG.boolean, 1, 0xff);

export function oid(dotted: string, tag = TAG.oid): Buffer {
  const isValid = /^[012](?:\.\d+){3,}$/.test(dotted) && dotted.split(".").every((arc) => Number(arc) < 2 ** 31);
  if (!isValid) fail(`${dotted} is neither a known name nor a supported OID.`);
  const writer = new asn1.BerWriter();
  writer.writeOID(dotted, tag);
  return writer.buffer;
}

export const oidOf = (element: Element | undefined, tag = TAG.oid): string =>
  new asn1.BerReader(expect(element, tag).whole).readOID(tag) ?? "";

/** Encodes a number that is not negative. */
export function wholeNumber(value: bigint, tag = TAG.integer): Buffer {
  const bytes = Buffer.from(evenHex(value), "hex");
  return encoded(tag, bytes[0]! >= 0x80 ? Buffer.of(0) : undefined, bytes);
}

export const numberOf = (element: Element | undefined): bigint => BigInt(`0x0${expect(element).body.toString("hex")}`);

function evenHex(value: bigint): string {
  const digits = value.toString(16);
  return digits.length % 2 ? `0${digits}` : digits;
}

/** Writes bytes or a number as Salt shows them, such as `0A:FF`. */
export const colonHex = (value: Buffer | bigint): string =>
  (typeof value === "bigint" ? evenHex(value) : value.toString("hex")).toUpperCase().replace(/..(?!$)/g, "$&:");

export function generalizedTime(date: Date): Buffer {
  return encoded(TAG.generalizedTime, Buffer.from(date.toISOString().replace(/[-:T]|\.\d+/g, "")));
}

/** Encodes a time. RFC 5280 demands a year of two digits from 1950 to 2049. */
export function time(date: Date): Buffer {
  const [long, year] = [generalizedTime(date), date.getUTCFullYear()];
  return year >= 1950 && year < 2050 ? encoded(TAG.utcTime, long.subarray(4)) : long;
}

export const isTime = (element: Element | undefined): boolean =>
  element?.tag === TAG.utcTime || element?.tag === TAG.generalizedTime;

export function timeOf(element: Element | undefined): Date {
  const { tag, body } = expect(element);
  const century = tag === TAG.utcTime ? (body.toString() < "50" ? "20" : "19") : "";
  const date = new Date((century + body.toString()).replace(/^(\d{4})(..)(..)(..)(..)(..)/, "$1-$2-$3T$4:$5:$6"));
  if (!isTime(element) || Number.isNaN(date.getTime())) throw new Malformed("a time cannot be read");
  return date;
}
