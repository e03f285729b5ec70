/** A certificate in a PKCS #12 file. That holds its private key too, so only the host opens it and makes it. */
import { type CallContext, Dict, sh, text, truthy, z } from "../api.ts";
import type { Content } from "../shared/file/content.ts";
import { CERTIFICATE, type Certificate, documentsIn } from "./format/documents.ts";
import { passphrase } from "./inputs.ts";
import { ask, type PrivateKey, producedBy, READ_PASSPHRASE, withKey } from "./keys.ts";
import { fileBytes, type Stored } from "./managed-document.ts";

export const pkcs12Arguments = z.object({
  pkcs12_passphrase: passphrase.describe("Encrypt a pkcs12 file with this."),
  pkcs12_encryption_compat: truthy.default(false).describe("Use the old ciphers that some programs need."),
  pkcs12_friendlyname: text
    .refine((given) => /^[ -~]*$/.test(given), "must be in ASCII")
    .optional()
    .describe("The certificate's name in that file."),
});
type Settings = z.output<typeof pkcs12Arguments>;

/** Reads the certificates of a file. Gives undefined if it is not in this format. */
export async function openPkcs12(
  path: string,
  given: Settings,
  context: CallContext,
): Promise<Stored<Certificate> | undefined> {
  const run = sh`${READ_PASSPHRASE}
    openssl pkcs12 -in ${path} -nokeys -passin env:PASSPHRASE 2>&1 || :`;
  const output = await ask({ run, stdin: Buffer.from(`${given.pkcs12_passphrase ?? ""}\n`) }, `read ${path}`, context);
  const { all } = documentsIn(CERTIFICATE, output);
  if (/Mac verify error/i.test(output.toString()))
    return { all, encoding: "pkcs12", changes: Dict.of({ pkcs12_passphrase: true }) };
  if (all.length === 0) return undefined;
  const name = /^ +friendlyName: (.*)$/m.exec(output.toString().split("-----BEGIN")[0]!)?.[1] ?? "";
  const wanted = given.pkcs12_friendlyname ?? "";
  return {
    all,
    encoding: "pkcs12",
    changes: Dict.of({ pkcs12_friendlyname: name === wanted ? undefined : wanted || null }),
  };
}

/** The content of a file with these certificates, and with the first one's key if that is given. */
export function pkcs12Of(certificates: readonly Buffer[], key: PrivateKey | undefined, given: Settings): Content {
  const { pkcs12_passphrase: phrase, pkcs12_friendlyname: name, pkcs12_encryption_compat: isOld } = given;
  const cipher = !phrase ? "NONE" : isOld ? "PBE-SHA1-3DES" : "AES-256-CBC";
  const options = ["-keypbe", cipher, "-certpbe", cipher, "-macalg", isOld ? "sha1" : "sha256"];
  const naming = name ? [key ? "-name" : "-caname", name] : [];
  const script = sh`${READ_PASSPHRASE}; list=$(mktemp) || exit; trap 'rm -f -- "$list"' EXIT
    cat >"$list" && printf '%s\n' "$key" |
      openssl pkcs12 -export -in "$list" ${key ? ["-inkey", "/dev/stdin"] : "-nokeys"} ${options} ${naming} -passout env:PASSPHRASE`;
  const stdin = Buffer.concat([Buffer.from(`${phrase ?? ""}\n`), fileBytes(CERTIFICATE, certificates, "pem")]);
  return producedBy(key ? withKey(key, script, stdin) : { run: sh`(key=; ${script})`, stdin });
}
