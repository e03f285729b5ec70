/** Everything that needs a private key. It is all done by the host's openssl, so a key that is there stays there. */
import { verify } from "node:crypto";
import { CONFIRM_ABSENCE } from "../../engine/absence.ts";
import { type Action, askWithinLimit, type CallContext, type Command, fail, reasonOf, sh } from "../api.ts";
import type { Content } from "../shared/file/content.ts";
import { encoded, sequence, TAG } from "./format/der.ts";
import {
  type Algorithm,
  algorithmField,
  algorithmFor,
  type Encoding,
  keyObjectOf,
  pemBlocks,
} from "./format/documents.ts";
import { inlineBytes, isPath } from "./inputs.ts";

export interface PrivateKey {
  /** A path on the host, or the key itself. */
  written: string;
  passphrase?: string | null;
}

export type KeyState =
  { kind: "missing" | "invalid" | "locked" } | { kind: "plain" | "encrypted"; encoding: Encoding; publicKey: Buffer };

/** The passphrase arrives on stdin and reaches openssl in its environment, so it shows on no command line. */
export const READ_PASSPHRASE = sh`command -v openssl >/dev/null ||
    { echo 'The host has no openssl. Install it first, with pkg.installed.' >&2; exit 127; }
  IFS= read -r PASSPHRASE; export PASSPHRASE`;

/** Builds a script that has the key, decrypted, in `$key`, and its `KeyState` in `$kind` and `$form`. */
export function withKey(
  { written, passphrase }: PrivateKey,
  script: Command,
  input?: Buffer,
): Action & { stdin: Buffer } {
  const isOnHost = isPath(written);
  const run = sh`(${READ_PASSPHRASE}; read -r inline; key= kind=
    stored() { ${isOnHost ? sh`cat -- ${written}` : sh`printf %s "$inline" | base64 -d`}; }
    unlock() { key=$(stored | openssl $1 -inform $form -passin $2 2>/dev/null) && [ -n "$key" ]; }
    ${isOnHost ? sh`path=${written}; [ -e "$path" ] || { ${CONFIRM_ABSENCE}; kind=missing; }` : []}
    [ -n "$kind" ] || stored >/dev/null || exit
    form=der; ! stored 2>/dev/null | grep -q -e -----BEGIN || form=pem
    if [ -n "$kind" ]; then :
    elif unlock pkey pass:; then kind=plain
    elif unlock pkey env:PASSPHRASE || unlock pkcs8 env:PASSPHRASE; then kind=encrypted
    elif stored | grep -q ENCRYPTED || stored | openssl asn1parse -inform der 2>/dev/null | grep -q PBE; then kind=locked
    else kind=invalid; fi
    ${script})`;
  const inline = isOnHost ? "" : inlineBytes(written).toString("base64");
  return { run, stdin: Buffer.concat([Buffer.from(`${passphrase ?? ""}\n${inline}\n`), input ?? Buffer.alloc(0)]) };
}

export async function ask(action: Action, purpose: string, context: CallContext): Promise<Buffer> {
  const reply = await askWithinLimit(context, action, purpose);
  return reply.code === 0 ? reply.stdout : fail(`Could not ${purpose}: ${reasonOf(reply)}`);
}

const nameOf = ({ written }: PrivateKey): string =>
  isPath(written) ? `the private key ${written}` : "the private key";

export async function inspectKey(key: PrivateKey, context: CallContext): Promise<KeyState> {
  const script = sh`echo $kind $form; [ -z "$key" ] || printf '%s\n' "$key" | openssl pkey -pubout`;
  const output = (await ask(withKey(key, script), `read ${nameOf(key)}`, context)).toString();
  const [kind, form] = output.split(/\s/);
  if (kind === "missing" || kind === "invalid" || kind === "locked") return { kind };
  const publicKey = pemBlocks(output)[0]?.bytes ?? fail(`Could not read ${nameOf(key)}: openssl gave no public key.`);
  return { kind: kind === "plain" ? kind : "encrypted", encoding: form === "pem" ? form : "der", publicKey };
}

const OBSTACLES = {
  missing: "it does not exist",
  invalid: "it is not a private key in PEM or DER",
  locked: "it is encrypted, and the passphrase is missing or wrong",
};

export async function publicKeyOf(key: PrivateKey, context: CallContext): Promise<Buffer> {
  const state = await inspectKey(key, context);
  return "publicKey" in state ? state.publicKey : fail(`Could not read ${nameOf(key)}: ${OBSTACLES[state.kind]}.`);
}

export interface Signer {
  publicKey: Buffer;
  algorithm: Algorithm;
  /** Signs the body of a document, and gives the whole document. */
  sign(body: Buffer): Promise<Buffer>;
}

export async function signerOf(key: PrivateKey, digest: string, context: CallContext): Promise<Signer> {
  const publicKey = await publicKeyOf(key, context);
  const algorithm = algorithmFor(publicKey, digest);
  const signing = algorithm.digest
    ? sh`openssl dgst ${`-${algorithm.digest}`} -sign /dev/stdin "$body"`
    : sh`openssl pkeyutl -sign -rawin -inkey /dev/stdin -in "$body"`;
  const script = sh`body=$(mktemp) || exit; trap 'rm -f -- "$body"' EXIT
    cat >"$body" && printf '%s\n' "$key" | ${signing}`;
  return {
    publicKey,
    algorithm,
    async sign(body) {
      const signature = await ask(withKey(key, script, body), `sign with ${nameOf(key)}`, context);
      if (!verify(algorithm.digest ?? null, body, keyObjectOf(publicKey), signature))
        fail(`Could not sign with ${nameOf(key)}: the signature does not match it. It may have just been replaced.`);
      return sequence(body, algorithmField(algorithm), encoded(TAG.bits, Buffer.of(0), signature));
    },
  };
}

/** How a key is stored. */
export interface KeyForm {
  encoding: Encoding;
  passphrase?: string | null;
}

const storing = ({ encoding, passphrase }: KeyForm): Command =>
  sh`[ -n "$key" ] && printf '%s\n' "$key" |
    openssl pkcs8 -topk8 -outform ${encoding} ${passphrase ? ["-v2", "aes-256-cbc", "-passout", "env:PASSPHRASE"] : "-nocrypt"}`;

export const producedBy = ({ run, stdin }: Action): Content => ({
  producer: run,
  body: () => stdin,
  head: () => fail("A private key is never shown."),
});

/** The content of a file with a new key, which the host makes as it writes the file. */
export function newKey(algo: string, size: number | undefined, form: KeyForm): Content {
  const option = { rsa: `rsa_keygen_bits:${size}`, ec: `ec_paramgen_curve:P-${size}` }[algo];
  // openssl prints its progress where it would print an error.
  const run = sh`(${READ_PASSPHRASE}
    key=$(openssl genpkey -algorithm ${algo.toUpperCase()} ${option ? ["-pkeyopt", option] : []} 2>/dev/null) ||
      { echo ${`The host's openssl could not make such an ${algo} key.`} >&2; exit 1; }
    ${storing(form)})`;
  return producedBy({ run, stdin: Buffer.from(`${form.passphrase ?? ""}\n`) });
}

/** The content of a file with the key that is at `path`, in another form. */
export const restatedKey = (path: string, form: KeyForm): Content =>
  producedBy(withKey({ written: path, passphrase: form.passphrase }, storing(form)));
