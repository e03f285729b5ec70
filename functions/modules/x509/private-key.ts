import {
  ACTS_WITHOUT_COMMANDS,
  anyValue,
  defineFunction,
  defineState,
  Dict,
  fail,
  integer,
  octalMode,
  text,
  truthy,
  z,
} from "../api.ts";
import { keyFacts } from "./format/documents.ts";
import { encoding, passphrase } from "./inputs.ts";
import { inspectKey, type KeyState, newKey, restatedKey } from "./keys.ts";
import {
  documentFile,
  handOver,
  planDocument,
  probeDocument,
  UNSUPPORTED_FOR_FILE,
  type Verdict,
} from "./managed-document.ts";

const unused = anyValue.optional().describe("Accepted. It changes nothing in Salt either.");

const keyArguments = z.object({
  algo: z
    .enum(["rsa", "ec", "ed25519", "ed448"], "must be rsa, ec, ed25519 or ed448")
    .default("rsa")
    .describe("rsa, ec, ed25519 or ed448."),
  keysize: integer.nullish().describe("Its bits: 2048 for rsa when omitted, and for ec 256, or else 384 or 521."),
  passphrase: passphrase.describe("Encrypt the file with this."),
  encoding,
  bits: integer.optional().describe("An older name for keysize."),
  cipher: unused,
  verbose: unused,
});
type KeyArguments = z.output<typeof keyArguments>;

function sizeOf({ algo, keysize, bits }: KeyArguments): number | undefined {
  const size = bits ?? keysize ?? undefined;
  if (algo === "rsa") return size ?? 2048;
  if (algo !== "ec") return size ? fail(`keysize is an invalid parameter for ${algo}`) : undefined;
  return [256, 384, 521].includes(size ?? 256)
    ? (size ?? 256)
    : fail("The keysize of an ec key must be 256, 384 or 521.");
}

const args = documentFile.extend({
  ...keyArguments.shape,
  mode: octalMode.default("0400").describe("Its permissions."),
  new: truthy.default(false).describe("Make a new key whenever the state runs, as under a prereq on its certificate."),
  overwrite: truthy.default(false).describe("Replace a file that is no key, or that the passphrase does not open."),
  text: unused,
});

export const privateKeyManaged = defineState("x509.private_key_managed", {
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a private key in a file. The host makes the key, which never leaves it.",
  args,
  unsupported: ["pkcs12_encryption_compat", ...UNSUPPORTED_FOR_FILE],
  probe: (given, host) =>
    probeDocument(given, host, async (path, absence, { context }) => {
      const key = newKey(given.algo, sizeOf(given), given);
      const fresh = (changes: Dict): Verdict => ({ changes, make: () => key });
      if (absence || given.new) return fresh(absence ?? Dict.of({ replaced: path }));
      const state = await inspectKey({ written: path, passphrase: given.passphrase }, context);
      const changes = differences(given, path, state);
      const isSameKey = "publicKey" in state && !changes.has("algo") && !changes.has("keysize");
      return isSameKey ? { changes, make: () => restatedKey(path, given) } : fresh(changes);
    }),
  plan: (given, found) => planDocument("private key", given, found),
});

function differences(given: z.output<typeof args>, path: string, state: KeyState): Dict {
  if (!("publicKey" in state)) {
    const isLocked = state.kind === "locked";
    if (given.overwrite) return Dict.of(isLocked ? { passphrase: true, created: path } : { created: path });
    const cause = isLocked
      ? `${path} is encrypted, and the passphrase is missing or wrong.`
      : `${path} does not seem to be a private key in PEM or DER.`;
    return fail(cause, "Pass overwrite: true to force regeneration.");
  }
  const [{ type, size }, wantedSize] = [keyFacts(state.publicKey), sizeOf(given)];
  return Dict.of({
    passphrase: (state.kind === "plain" && Boolean(given.passphrase)) || undefined,
    algo: type === given.algo ? undefined : given.algo,
    keysize: type === given.algo && wantedSize && size !== wantedSize ? BigInt(wantedSize) : undefined,
    encoding: state.encoding === given.encoding ? undefined : given.encoding,
  });
}

export const createPrivateKey = defineFunction("x509.create_private_key", {
  ...ACTS_WITHOUT_COMMANDS,
  secretArgs: ["passphrase"],
  summary: "Has the host make a private key, in a file.",
  args: keyArguments.extend({
    path: text.describe("The file. It is required, since a private key is never returned."),
  }),
  run: (given, context) =>
    handOver(given.encoding.toUpperCase(), newKey(given.algo, sizeOf(given), given), given.path, context, "0600"),
});
