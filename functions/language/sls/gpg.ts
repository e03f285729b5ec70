import { isUtf8 } from "node:buffer";
import { LRUCache } from "lru-cache";
import { DiagnosticError, messageOf, type Position } from "../../errors/diagnostic.ts";
import { Dict, type Value } from "../values/value.ts";
import type { RenderInputs } from "./inputs.ts";
import { Problems } from "./problems.ts";
import type { LoadedYaml } from "./yaml/load.ts";

const MESSAGE = /(-----BEGIN PGP MESSAGE-----(?:(?!-----)[^])*-----END PGP MESSAGE-----)/;

/** The hosts of a fleet share most of their secrets, and each takes milliseconds to decrypt. The key is part of the name. */
const decrypted = new LRUCache<string, Uint8Array>({
  maxSize: 32 * 2 ** 20,
  sizeCalculation: (secret, name) => secret.length + name.length,
  ignoreFetchAbort: true,
  fetchMethod: (name) => decryptMessage(name.slice(name.indexOf("\0") + 1), name.slice(0, name.indexOf("\0"))),
});

/** Replaces each PGP message, in any text of the document, with what it says. This is Salt's `gpg` renderer. */
export async function decryptDocument(inputs: RenderInputs, document: LoadedYaml, file: string): Promise<Value> {
  const problems = new Problems();

  async function decrypt(value: Value, locate: () => Position | undefined): Promise<Value> {
    if (typeof value === "string" && MESSAGE.test(value)) {
      const secret = (await problems.attempt(() => decryptText(inputs, value), locate() ?? { file })) ?? null;
      // Anybody who has the public key can write a message.
      if (inputs.request?.has(value)) inputs.request.add(secret);
      return secret;
    }
    if (value instanceof Dict) {
      for (const [key, item] of value) value.set(key, await decrypt(item, () => document.positionOf(value, key)));
    } else if (Array.isArray(value)) {
      for (const [at, item] of value.entries()) value[at] = await decrypt(item, () => document.positionOf(value, at));
    }
    return value;
  }

  const plain = await decrypt(document.value, () => undefined);
  problems.throwIfAny();
  return plain;
}

async function decryptText(inputs: RenderInputs, text: string): Promise<string | Uint8Array> {
  const armoredKeys = await inputs.gpgKey();
  if (!armoredKeys) {
    const fix = "Pipe gpg --export-secret-keys --armor to: seaspray run secrets.set seaspray-gpg-key";
    throw new DiagnosticError({ code: "gpg-key", cause: "This value is encrypted, and there is no GPG key.", fix });
  }
  const parts = text.split(MESSAGE).map(async (part, index) => {
    if (index % 2 === 0) return Buffer.from(part);
    const secret = await decrypted.forceFetch(`${armoredKeys}\0${part}`);
    inputs.onDecrypted?.(secret);
    return secret;
  });
  const bytes = Buffer.concat(await Promise.all(parts));
  const trimmed = bytes.subarray(0, bytes.findLastIndex((byte) => byte !== 0x0a) + 1);
  return isUtf8(trimmed) ? trimmed.toString() : trimmed;
}

async function decryptMessage(armored: string, armoredKeys: string): Promise<Uint8Array> {
  const openpgp = await import("openpgp");
  try {
    const { data } = await openpgp.decrypt({
      message: await openpgp.readMessage({ armoredMessage: armored.replaceAll("\\n", "\n") }),
      decryptionKeys: await openpgp.readPrivateKeys({ armoredKeys }),
      format: "binary",
    });
    return data as Uint8Array;
  } catch (error) {
    const fix = "Encrypt it for the configured key, which must have no passphrase.";
    throw new DiagnosticError({
      code: "gpg-decrypt",
      cause: `This value cannot be decrypted: ${messageOf(error)}`,
      fix,
    });
  }
}
