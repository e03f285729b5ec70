import { createPublicKey } from "node:crypto";
import { type FactReader, fail, text, z } from "../api.ts";
import { readFile } from "../shared/file/content-facts.ts";
import { CERTIFICATE, documentsIn, type Kind, pemBlocks, pemText, REQUEST } from "./format/documents.ts";
import { dateOf } from "./format/extension-values.ts";

/** The schema of a certificate, a key or the like. Errors must never quote one, since it may be a private key. */
export const material = (what: string): z.ZodType<string> =>
  text.describe(`${what}, as a path on the host, or in PEM or base64.`);

export const passphrase = text.refine((given) => !given.includes("\n"), "must be one line").nullish();

export const encoding = z
  .enum(["pem", "der"], "must be pem or der, since others are not supported here")
  .default("pem")
  .describe("pem or der.");

export const digest = z
  .string()
  .toLowerCase()
  .pipe(z.enum(["sha224", "sha256", "sha384", "sha512"], "must be sha224, sha256, sha384 or sha512"));

export const moment = text.transform(dateOf).pipe(z.date("must be a time in UTC, as in 2030-01-31 12:00:00"));

export const serialNumber = z
  .union(
    [
      z.bigint(),
      z
        .string()
        .regex(/^[\da-f]+(?::[\da-f]+)*$/i)
        .transform((given) => BigInt(`0x${given.replaceAll(":", "")}`)),
    ],
    "must be a number, or hexadecimal digits",
  )
  .refine((serial) => serial > 0n && serial < 2n ** 159n, "must be positive, and fit in 20 bytes");

export const daysAfter = (date: Date, days: number): Date => new Date(date.getTime() + days * 86_400_000);

/** No DER document starts with a slash in base64, so this cannot take one for a path. */
export const isPath = (written: string): boolean => /^\/[^\n]*$/.test(written);

export function inlineBytes(written: string): Buffer {
  const blocks = pemBlocks(written);
  return blocks.length > 0 ? Buffer.from(blocks.map(pemText).join("")) : Buffer.from(written, "base64");
}

export async function bytesOf(written: string, host: FactReader): Promise<Buffer> {
  return isPath(written)
    ? ((await readFile(written, host)) ?? fail(`File not found: ${written}`))
    : inlineBytes(written);
}

export const originOf = (written: string): string => (isPath(written) ? written : "The text that was given");

export async function loadAll<Document>(kind: Kind<Document>, written: string, host: FactReader): Promise<Document[]> {
  const { all } = documentsIn(kind, await bytesOf(written, host));
  return all.length > 0 ? all : fail(`${originOf(written)} holds no ${kind.noun} in PEM or DER.`);
}

export const load = async <Document>(kind: Kind<Document>, written: string, host: FactReader): Promise<Document> =>
  (await loadAll(kind, written, host))[0]!;

/** Finds the public key in a file that is one, or that is a certificate or a request. */
export function publicKeyIn(bytes: Buffer): Buffer | undefined {
  const holder = documentsIn(CERTIFICATE, bytes).all[0] ?? documentsIn(REQUEST, bytes).all[0];
  if (holder) return holder.publicKey;
  const block = pemBlocks(bytes.toString("latin1")).find(({ label }) => label.endsWith("PUBLIC KEY"));
  try {
    const type = block?.label === "RSA PUBLIC KEY" ? "pkcs1" : "spki";
    return createPublicKey({ key: block?.bytes ?? bytes, format: "der", type }).export({ format: "der", type: "spki" });
  } catch {
    return undefined;
  }
}
