import { mapValues } from "es-toolkit";
import { anyValue, Dict, isTruthy, text, type Value, z } from "../api.ts";
import { EXTENSIONS } from "./format/extensions.ts";
import { distinguishedName, NAME_PARTS } from "./format/names.ts";
import { digest } from "./inputs.ts";

const LONG_NAMES = {
  commonName: "CN",
  localityName: "L",
  stateOrProvinceName: "ST",
  organizationName: "O",
  organizationUnitName: "OU",
  givenName: "GN",
  surname: "SN",
  Email: "MAIL",
  emailAddress: "MAIL",
  serialNumber: "SERIALNUMBER",
};

/** The arguments that certificates and requests share: the subject, the digest and the extensions. */
export const subjectArguments = z.object({
  digest: digest.default("sha256").describe("The digest of the signature."),
  algorithm: digest.optional().describe("An older name for digest."),
  subject: anyValue
    .optional()
    .describe("The whole subject, as a mapping, a list such as [C=US, CN=web], or in RFC 4514's form."),
  ...mapValues(NAME_PARTS, () => text.optional().describe("A part of the subject, unless subject is given.")),
  ...mapValues(LONG_NAMES, (short) => text.optional().describe(`An older name for ${short}.`)),
  ...mapValues(EXTENSIONS, () => anyValue.optional().describe("An extension, in any form that Salt takes.")),
});
export type SubjectArguments = z.output<typeof subjectArguments>;

/** The names that Salt's first x509 module had for extensions, and the extensions that its second cannot write either. */
export const UNSUPPORTED_EXTENSIONS = [
  ..."Basic Constraints,Key Usage,Extended Key Usage,Subject Key Identifier,Authority Key Identifier,Issuer Alternative Name,Subject Alternative Name,CRL Distribution Points,Certificate Policies,Policy Constraints,Inhibit Any Policy,Name Constraints"
    .split(",")
    .map((name) => `X509v3 ${name}`),
  ..."Authority Information Access,OCSP No Check,TLS Feature,issuserAltName,nsComment,nsCertType".split(","),
];

/** Picks the arguments that were given among `names`. */
function among(given: Partial<SubjectArguments>, names: object): [string, Value][] {
  return Object.keys(names).flatMap((name) => {
    const value = given[name as keyof SubjectArguments];
    return value === undefined || value === null ? [] : [[name, value]];
  });
}

/** Gives the parts of the subject that are arguments of their own, by their short names. */
export function partsOfSubject(given: Partial<SubjectArguments>): Dict {
  const long = among(given, LONG_NAMES).map(([name, value]): [string, Value] => [
    LONG_NAMES[name as keyof typeof LONG_NAMES],
    value,
  ]);
  return new Dict([...among(given, NAME_PARTS), ...long]);
}

export function subjectOf(given: Partial<SubjectArguments>): Buffer {
  const { subject = null } = given;
  return distinguishedName(isTruthy(subject) ? subject : partsOfSubject(given));
}

export const askedExtensions = (given: Partial<SubjectArguments>): Dict => new Dict(among(given, EXTENSIONS));
