import { integer, oneOrMany, text, truthy, z } from "../api.ts";
import { material, moment, passphrase, serialNumber } from "./inputs.ts";
import { pkcs12Arguments } from "./pkcs12.ts";
import { subjectArguments } from "./subject.ts";

/** The arguments that describe a certificate, and who signs it. */
export const signingArguments = z.object({
  ca_server: text.optional().describe("The ID of the host that signs it, under its signing_policy."),
  signing_policy: text.optional().describe("An entry of x509_signing_policies, whose values override these."),
  encoding: z
    .enum(["pem", "der", "pkcs12"], "must be pem, der or pkcs12, since pkcs7 is not supported")
    .default("pem")
    .describe("pem, der, or pkcs12, which also holds private_key."),
  append_certs: oneOrMany(text).default([]).describe("Certificates to put after it, such as those of its CAs."),
  copypath: text
    .optional()
    .describe("A directory that gets a copy of each new certificate, named by its serial number."),
  prepend_cn: truthy.default(false).describe("Start that name with the common name."),
  signing_private_key: material("The key that signs it").optional(),
  signing_private_key_passphrase: passphrase.describe("That key's passphrase."),
  signing_cert: material("The CA's certificate, unless it is self-signed").optional(),
  public_key: material("The key that it is for").optional(),
  private_key: material("Or else that key's private half").optional(),
  private_key_passphrase: passphrase.describe("That key's passphrase."),
  csr: material("A request, which gives the key and extensions that no argument does").optional(),
  serial_number: serialNumber.optional().describe("Random when omitted."),
  not_before: moment.optional().describe("When it becomes valid, in UTC. Now when omitted."),
  not_after: moment.optional().describe("When it expires, in UTC."),
  days_valid: integer.default(365).describe("Or else for how many days it is valid."),
  ...pkcs12Arguments.shape,
  ...subjectArguments.shape,
});
export type Signing = z.output<typeof signingArguments>;
