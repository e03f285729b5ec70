import { expect, test } from "vitest";
import { dictFromPlain, fromPlain } from "../../functions/language/values/plain.ts";
import { CERTIFICATE, documentsIn } from "../../functions/modules/x509/format/documents.ts";
import { ENTRY_EXTENSIONS, EXTENSIONS, extensionsOf } from "../../functions/modules/x509/format/extensions.ts";
import { distinguishedName } from "../../functions/modules/x509/format/names.ts";
import recorded from "./recorded/x509.json" with { type: "json" };

const encode = (name, value) =>
  extensionsOf(dictFromPlain({ [name]: value }), { ...EXTENSIONS, ...ENTRY_EXTENSIONS }, {})[0];

// A byte that differed from Salt's would have every certificate issued again after a move.
test.each(recorded.extensions)("%s of %j is encoded as Salt does", (name, value, isCritical, hex) => {
  expect(encode(name, value)).toMatchObject({ isCritical, value: Buffer.from(hex, "hex") });
});

test.each(recorded.names)("the name %j is encoded as Salt does", (name, hex) => {
  expect(distinguishedName(fromPlain(name)).toString("hex")).toBe(hex);
});

test.each([
  ["keyUsage", "digitalSignatur", '"digitalSignatur" is not one of'],
  ["basicConstraints", "CA:yes", '"yes" is not one of false, true'],
  ["basicConstraints", "CA:false, pathlen:1", "Only a CA"],
  ["subjectAltName", ["example.com"], "is not a type of name"],
  ["subjectAltName", "IP:10.0.1", "is not an IP address"],
  ["subjectAltName", "DNS:", "is not a domain name"],
  ["subjectAltName", "", "It is empty"],
  ["extendedKeyUsage", "webServer", "neither a known name"],
  ["crlDistributionPoints", [{ reasons: ["superseded"] }], "is not supported"],
  ["freshestCRL", "URI:http://example.com", "is not supported"],
])("%s of %j is refused", (name, value, message) => {
  expect(() => encode(name, value)).toThrow(message);
});

test.each(["", "3080", "3084ffffffff", "30033001", "3003020101"])("the bytes %j hold no certificate", (hex) => {
  expect(documentsIn(CERTIFICATE, Buffer.from(hex, "hex")).all).toEqual([]);
});
