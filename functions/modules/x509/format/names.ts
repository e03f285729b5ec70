import { isIP } from "node:net";
import { domainToASCII } from "node:url";
import { findKey } from "es-toolkit";
import ipaddr from "ipaddr.js";
import { Dict, fail, str, type Value } from "../../api.ts";
import {
  childrenOf,
  type Element,
  encoded,
  expect,
  field,
  membersOf,
  nested,
  oid,
  oidOf,
  sequence,
  TAG,
} from "./der.ts";

/** The parts of a name that Salt takes as arguments, in the order in which it writes them. */
export const NAME_PARTS = {
  C: "2.5.4.6",
  ST: "2.5.4.8",
  L: "2.5.4.7",
  STREET: "2.5.4.9",
  O: "2.5.4.10",
  OU: "2.5.4.11",
  CN: "2.5.4.3",
  MAIL: "1.2.840.113549.1.9.1",
  SN: "2.5.4.4",
  GN: "2.5.4.42",
  UID: "0.9.2342.19200300.100.1.1",
  SERIALNUMBER: "2.5.4.5",
};
const TYPES: Record<string, string> = { ...NAME_PARTS, DC: "0.9.2342.19200300.100.1.25" };
/** The parts that RFC 4514 has a word for. It writes the others as their OIDs. */
const RFC_4514_WORDS = new Set(["C", "ST", "L", "STREET", "O", "OU", "CN", "UID", "DC"]);
const STRING_TAGS: Record<string, number> = {
  C: TAG.printable,
  SERIALNUMBER: TAG.printable,
  MAIL: TAG.ia5,
  DC: TAG.ia5,
};

const wordFor = (id: string): string | undefined => findKey(TYPES, (it) => it === id);

function attribute(type: string, value: string): Buffer {
  const id = TYPES[type] ?? type;
  if (id === NAME_PARTS.C && !/^[A-Za-z]{2}$/.test(value)) fail(`The country ${value} must be a code of two letters.`);
  return sequence(oid(id), encoded(STRING_TAGS[wordFor(id) ?? ""] ?? TAG.utf8, Buffer.from(value)));
}

const splitAt = (separator: "," | "+", written: string): string[] =>
  written.match(new RegExp(`(?:\\\\.|[^\\\\${separator}])+`, "gs")) ?? [];

/** Encodes one level of a name, such as `OU=Ops+CN=web`, in the syntax of RFC 4514. */
function level(written: string): Buffer {
  const attributes = splitAt("+", written).map((pair) => {
    const [, type = "", value = ""] =
      /^\s*([\w.]+)=(.*)$/s.exec(pair) ?? fail(`"${pair}" is not of the form TYPE=VALUE.`);
    const plain = value.replace(/((?:\\[\da-f]{2})+)|\\(.)/gis, (_all, hex?: string, character?: string) =>
      hex ? Buffer.from(hex.replaceAll("\\", ""), "hex").toString() : character!,
    );
    return attribute(type, plain);
  });
  return encoded(TAG.set, ...attributes.toSorted((a, b) => a.compare(b)));
}

/** Encodes a name from a text in RFC 4514's reversed order, a list of levels, or a mapping of parts. */
export function distinguishedName(given: Value): Buffer {
  if (typeof given === "string") return sequence(...splitAt(",", given).map(level).toReversed());
  if (Array.isArray(given)) return sequence(...given.map((it) => level(str(it))));
  if (!(given instanceof Dict)) return fail("A subject must be a text, a list or a mapping.");
  const unknown = given.keys().find((key) => !Object.hasOwn(NAME_PARTS, str(key)));
  if (unknown !== undefined)
    fail(`A subject has no part ${str(unknown)}.`, `Use ${Object.keys(NAME_PARTS).join(", ")}.`);
  const types = Object.keys(NAME_PARTS).filter((type) => given.has(type));
  return sequence(...types.map((type) => encoded(TAG.set, attribute(type, str(given.get(type)!)))));
}

function levelsOf(name: Buffer): [id: string, value: string][][] {
  return membersOf(name).map((set) =>
    childrenOf(set, TAG.set).map((pair) => {
      const [type, value] = childrenOf(pair);
      const { tag, body } = expect(value);
      const decoded =
        tag === TAG.bmp
          ? Buffer.from(body).swap16().toString("utf16le")
          : body.toString(tag === TAG.teletex ? "latin1" : "utf8");
      return [oidOf(type), decoded];
    }),
  );
}

/** Writes a name as RFC 4514 does. Two names are the same if these texts are, whichever string types they use. */
export function nameText(name: Buffer): string {
  const shown = ([id, value]: [string, string]): string => {
    const word = wordFor(id) ?? id;
    return `${RFC_4514_WORDS.has(word) ? word : id}=${value.replace(/[\\"+,;<>]|^[# ]| $/g, "\\$&")}`;
  };
  return levelsOf(name)
    .map((attributes) => attributes.map(shown).join("+"))
    .toReversed()
    .join(",");
}

export function nameParts(name: Buffer): Dict {
  const attributes = levelsOf(name).flat();
  const entries = Object.entries(NAME_PARTS).map(([word, id]) => [word, attributes.find(([its]) => its === id)?.[1]]);
  return Dict.of(Object.fromEntries(entries));
}

const isAscii = (written: string): boolean => /^[!-~]+$/.test(written);

function asciiDomain(written: string): string {
  const [, lead = "", domain = ""] = /^(\*?\.)?(.*)$/s.exec(written) ?? [];
  const ascii = isAscii(domain) ? domain : domainToASCII(domain);
  return /^[\w-]+(?:\.[\w-]+)*\.?$/.test(ascii) ? lead + ascii : fail(`"${written}" is not a domain name.`);
}

/** Encodes an address, or a network as its address and its mask. */
function addressBytes(written: string): Buffer {
  const [address = "", length] = written.split("/");
  const isValid = isIP(address) !== 0 && (length === undefined || ipaddr.isValidCIDR(written));
  const parsed = isValid ? ipaddr.parse(address) : fail(`"${written}" is not an IP address or a network.`);
  const family = parsed.kind() === "ipv4" ? ipaddr.IPv4 : ipaddr.IPv6;
  const mask = length === undefined ? [] : family.subnetMaskFromPrefixLength(Number(length)).toByteArray();
  return Buffer.from([...parsed.toByteArray(), ...mask]);
}

/** Encodes one alternative name, such as the pair of `DNS:example.com`. */
export function generalName([type, value]: readonly [string, Value]): Buffer {
  const written = str(value);
  switch (type.toLowerCase()) {
    case "email":
      return encoded(field(1), Buffer.from(written.replace(/[^@]*$/, asciiDomain)));
    case "dns":
      return encoded(field(2), Buffer.from(asciiDomain(written)));
    case "dirname":
      return encoded(nested(4), distinguishedName(value));
    case "uri":
      return encoded(
        field(6),
        Buffer.from(isAscii(written) ? written : fail(`The URI "${written}" must be in ASCII.`)),
      );
    case "ip":
      return encoded(field(7), addressBytes(written));
    case "rid":
      return oid(written, field(8));
    default:
      return fail(
        `"${type}" is not a type of name.`,
        "Use DNS, IP, email, URI, dirName or RID, as in DNS:example.com.",
      );
  }
}

function addressText(bytes: Buffer): string {
  if (bytes.length === 4) return bytes.join(".");
  if (bytes.length === 16) return bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:");
  const half = bytes.length / 2;
  const length = ipaddr.fromByteArray([...bytes.subarray(half)]).prefixLengthFromSubnetMask();
  return `${addressText(bytes.subarray(0, half))}/${length}`;
}

export function generalNameText(name: Element): string {
  const { tag, body } = name;
  const prefix = { [field(1)]: "mail", [field(2)]: "DNS", [field(6)]: "URI" }[tag];
  if (prefix) return `${prefix}:${body.toString()}`;
  if (tag === nested(4)) return `dirName:${nameText(body)}`;
  if (tag === field(7)) return `IP:${addressText(body)}`;
  return tag === field(8) ? `RID:${oidOf(name, tag)}` : `other:${body.toString("hex")}`;
}
