import {
  ACTS,
  askWithinLimit,
  type CallContext,
  type Command,
  defineFunction,
  Dict,
  type ExecutionFunction,
  fail,
  oneOrMany,
  READS,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import {
  deleting,
  gpgScript,
  type Key,
  type Keychain,
  keychainArguments,
  keyId,
  keyNamed,
  listKeys,
  MAKE_HOME,
  receiving,
  trusting,
  trustLevel,
} from "./keychain.ts";

const ASKS = { ...READS, runsNoCommand: false } as const;
const { user, gnupghome, keyring } = keychainArguments;
const keyArguments = {
  keyid: keyId.nullish().describe("The key's ID."),
  fingerprint: keyId.nullish().describe("Or else its fingerprint."),
};

const TRUST_NAMES: Record<string, string> = {
  e: "Expired",
  n: "Not Trusted",
  f: "Fully Trusted",
  m: "Marginally Trusted",
  u: "Ultimately Trusted",
  r: "Revoked",
};

function described({ id, fingerprint, uids, expires, created, length, ownerTrust, validity }: Key): Dict {
  const dayOf = (seconds: string): string | undefined =>
    seconds ? new Date(Number(seconds) * 1000).toISOString().slice(0, 10) : undefined;
  return Dict.of({
    keyid: id,
    fingerprint,
    uids,
    expires: dayOf(expires),
    created: dayOf(created),
    keyLength: length,
    ownerTrust: TRUST_NAMES[ownerTrust] ?? "Unknown",
    trust: TRUST_NAMES[validity] ?? "Unknown",
  });
}

async function chosenKey(
  given: Keychain & z.output<z.ZodObject<typeof keyArguments>>,
  context: CallContext,
  option?: string,
): Promise<Key | undefined> {
  const id = given.fingerprint ?? given.keyid ?? fail("Give keyid or fingerprint.");
  return keyNamed(id, await listKeys(given, context, option));
}

const outcome = (res: boolean, message: string | string[]): Dict => Dict.of({ res, message });

async function runScript(run: Command, keychain: Keychain, context: CallContext, stdin?: string): Promise<string> {
  const script = gpgScript(run, keychain, stdin);
  const output = script.read(await askWithinLimit(context, script.action, "run gpg"));
  return output instanceof Error ? fail(output.message) : output;
}

/** Reads gpg's status lines for the fingerprint of each key that it took, and whether that changed the keychain. */
function importsIn(status: string): { fingerprint: string; isNew: boolean }[] {
  const imports = Array.from(
    status.matchAll(/^\[GNUPG:\] IMPORT_OK (\d+) (\w+)/gm),
    ([, reason, fingerprint = ""]) => ({
      fingerprint,
      isNew: (Number(reason) & 0b1111) !== 0,
    }),
  );
  return imports.length > 0 ? imports : fail("gpg imported no key.");
}

function readers(kind: "" | "secret_"): ExecutionFunction[] {
  const [option, noun] = kind ? ["--list-secret-keys", "secret"] : ["--list-keys", "public"];
  return [
    defineFunction(`gpg.list_${kind}keys`, {
      ...ASKS,
      summary: `Describes the ${noun} keys of a keychain.`,
      args: z.object(keychainArguments),
      run: async (given, context) => (await listKeys(given, context, option)).map(described),
    }),
    defineFunction(`gpg.get_${kind}key`, {
      ...ASKS,
      summary: `Describes one ${noun} key, or gives False if the keychain lacks it.`,
      args: z.object({ ...keyArguments, ...keychainArguments }),
      async run(given, context) {
        const key = await chosenKey(given, context, option);
        return key ? described(key) : false;
      },
    }),
  ];
}

export const gpgFunctions = [
  ...readers(""),
  ...readers("secret_"),
  defineFunction("gpg.import_key", {
    ...ACTS,
    secretArgs: ["text"],
    summary: "Imports keys from a text, or from a file on the host.",
    args: z.object({
      text: text.nullish().describe("The keys, in ASCII armour."),
      filename: text.nullish().describe("Or else the file that holds them, which the user must be able to read."),
      ...keychainArguments,
    }),
    async run(given, context) {
      if (Boolean(given.text) === Boolean(given.filename)) fail("Give exactly one of text and filename.");
      const run = sh`${MAKE_HOME} && keys --status-fd 1 --import -- ${given.filename ?? []}`;
      const isNew = importsIn(await runScript(run, given, context, given.text ?? undefined)).some((it) => it.isNew);
      return outcome(true, isNew ? "Successfully imported key(s)." : "Key(s) already exist in keychain.");
    },
  }),
  defineFunction("gpg.receive_keys", {
    ...ACTS,
    summary: "Has the host fetch keys from a keyserver.",
    args: z.object({
      keyserver: text.nullish().describe("The keyserver. keys.openpgp.org when omitted."),
      keys: z
        .preprocess((given) => (typeof given === "string" ? given.split(",") : given), oneOrMany(keyId))
        .describe("Their IDs or fingerprints."),
      ...keychainArguments,
    }),
    async run(given, context) {
      const imports = importsIn(await runScript(receiving(given.keys, given.keyserver), given, context));
      const lines = imports.map(
        ({ fingerprint, isNew }) => `Key ${fingerprint} ${isNew ? "added to" : "already exists in"} keychain`,
      );
      return outcome(true, lines);
    },
  }),
  defineFunction("gpg.trust_key", {
    ...ACTS,
    summary: "Sets how far a key's owner is trusted.",
    args: z.object({ ...keyArguments, trust_level: trustLevel.describe("The level."), ...keychainArguments }),
    async run(given, context) {
      const key = (await chosenKey(given, context)) ?? fail("The keychain has no such key.");
      await runScript(trusting(key, given.trust_level), given, context);
      return outcome(true, `Set the trust to ${given.trust_level}.`).set("fingerprint", key.fingerprint);
    },
  }),
  defineFunction("gpg.delete_key", {
    ...ACTS,
    summary: "Removes a key from a keychain.",
    args: z.object({
      ...keyArguments,
      delete_secret: truthy.default(false).describe("Also remove its secret key, without which that is an error."),
      user,
      gnupghome,
      use_passphrase: truthy.optional().describe("Accepted. A key is removed without its passphrase."),
      keyring,
    }),
    async run(given, context) {
      const key = await chosenKey(given, context);
      if (!key) return outcome(false, "Key not available in keychain.");
      await runScript(deleting(key, given.delete_secret), given, context);
      return outcome(true, `Public key for ${key.fingerprint} deleted`);
    },
  }),
];
