import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { DiagnosticError } from "../errors/diagnostic.ts";
import { OWN_SECRETS, readOrCreate, type Secrets } from "../ports/secrets.ts";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts what may hold pillar before it is stored. Sealed bytes are the nonce, the tag, then the ciphertext. */
export class Vault {
  readonly #encryptionKey: Uint8Array;
  readonly #digestKey: Uint8Array;

  constructor(
    secret: string,
    private readonly placeOfSecret: string,
  ) {
    const derive = (purpose: string): Uint8Array => new Uint8Array(hkdfSync("sha256", secret.trim(), "", purpose, 32));
    this.#encryptionKey = derive("seaspray encryption");
    this.#digestKey = derive("seaspray digest");
  }

  static async load(secrets: Secrets): Promise<Vault> {
    const secret = await readOrCreate(secrets, OWN_SECRETS.pillarKey, () => randomBytes(32).toString("base64"));
    return new Vault(secret, secrets.placeOf(OWN_SECRETS.pillarKey));
  }

  seal(plain: string | Uint8Array): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#encryptionKey, nonce);
    const ciphertext = Buffer.concat([cipher.update(plain), cipher.final()]);
    return Buffer.concat([nonce, cipher.getAuthTag(), ciphertext]);
  }

  open(sealed: Uint8Array): Buffer {
    const decipher = createDecipheriv(CIPHER, this.#encryptionKey, sealed.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(sealed.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    try {
      return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]);
    } catch {
      throw new DiagnosticError({
        code: "wrong-pillar-key",
        cause: "Stored data was encrypted with another pillar key.",
        fix: `Restore the earlier key to ${this.placeOfSecret}.`,
      });
    }
  }

  /** Keyed, because a plain hash of a short pillar file would let a reader of the store guess its passwords. */
  digest(content: string | Uint8Array): string {
    return createHmac("sha256", this.#digestKey).update(content).digest("hex").slice(0, 32);
  }
}
