import { createHash } from "node:crypto";
import { encrypt } from "unixcrypt";
import { bytesOf } from "../../language/sls/templates/filters/hashes.ts";
import { randomHash, sampleOf } from "../../language/sls/templates/filters/random.ts";
import { PyRandom } from "../../language/values/random.ts";
import { anyValue, type CallContext, defineFunction, fail, integer, READS, text, truthy, z } from "../api.ts";
import { hashType } from "../shared/file/content-facts.ts";

const LOWERCASE = "abcdefghijklmnopqrstuvwxyz";
const CLASSES = {
  lowercase: LOWERCASE,
  uppercase: LOWERCASE.toUpperCase(),
  digits: "0123456789",
  punctuation: "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
  whitespace: " \t\n\r\v\f",
};
const SALT_CHARACTERS = `${CLASSES.lowercase}${CLASSES.uppercase}${CLASSES.digits}./`;
const MOST_CHARACTERS = 100_000;

/** Draws from the run, so that a resumed run gets the same values. */
const sourceOf = (context: CallContext): PyRandom => new PyRandom(() => context.draw().readUInt32BE());

function randomText(length: number, characters: string, context: CallContext): string {
  const [random, choices] = [sourceOf(context), [...new Set(characters)]];
  if (choices.length === 0) fail("There are no characters to choose from.");
  return Array.from({ length }, () => random.pick(choices)).join("");
}

const whole = z.bigint("must be a whole number");
const seed = anyValue.default(null).describe("With the same seed, the result is the same, and the same as Salt's.");
const uses = (what: string, isUsed: boolean): z.ZodType<boolean> => truthy.default(isUsed).describe(`Use ${what}.`);

export const randomFunctions = [
  defineFunction("random.get_str", {
    ...READS,
    secretReturn: true,
    summary: "Random text, fit for a password. It is new in every run.",
    args: z.object({
      length: text.transform(Number).pipe(z.int().min(0).max(MOST_CHARACTERS)).default(20),
      chars: text.nullish().describe("The characters to choose from."),
      lowercase: uses("small letters", true),
      uppercase: uses("capitals", true),
      digits: uses("digits", true),
      punctuation: uses("punctuation", true),
      whitespace: uses("white space", false),
      printable: uses("all of these", false),
    }),
    run({ length, chars, printable, ...wanted }, context) {
      const classes = Object.entries(CLASSES).filter(([name]) => printable || wanted[name as keyof typeof CLASSES]);
      const made = randomText(length, (!printable && chars) || classes.map(([, all]) => all).join(""), context);
      // Short text is more likely the end of a name than a password, and masking it would garble the results.
      if (length >= 8) context.session.secrets?.addSecret(made);
      return made;
    },
  }),
  defineFunction("random.rand_int", {
    ...READS,
    summary: "A random whole number from start to end.",
    args: z.object({ start: whole.default(1n), end: whole.default(10n), seed }),
    run: (given, context) =>
      given.start +
      (given.seed === null ? sourceOf(context) : PyRandom.seeded(given.seed)).below(given.end - given.start + 1n),
  }),
  defineFunction("random.seed", {
    ...READS,
    summary: "A number below range that is always the same for a host, and the same as Salt's.",
    args: z.object({
      range: whole.default(10n),
      hash: anyValue.default(null).describe("The seed. The host's ID when omitted."),
    }),
    run: ({ range, hash }, { session }) => PyRandom.seeded(hash ?? session.id).below(range),
  }),
  defineFunction("random.sample", {
    ...READS,
    summary: "Some items of a list, chosen at random.",
    args: z.object({ value: anyValue, size: integer, seed }),
    run: (given, context) => sampleOf(given.value, given.size, given.seed, sourceOf(context)),
  }),
  defineFunction("random.shuffle", {
    ...READS,
    summary: "A list in a random order.",
    args: z.object({ value: anyValue, seed }),
    run: (given, context) => sampleOf(given.value, undefined, given.seed, sourceOf(context)),
  }),
  defineFunction("random.hash", {
    ...READS,
    secretArgs: ["value"],
    summary: "The hash of some text, in hexadecimal.",
    args: z.object({ value: anyValue, algorithm: hashType.default("sha512") }),
    run: ({ value, algorithm }) => createHash(algorithm).update(bytesOf(value)).digest("hex"),
  }),
  defineFunction("random.str_encode", {
    ...READS,
    secretArgs: ["value"],
    secretReturn: true,
    summary: "Some text in base64.",
    args: z.object({ value: anyValue, encoder: z.literal("base64", "must be base64").default("base64") }),
    run: ({ value }) => bytesOf(value).toString("base64"),
  }),
  defineFunction("random.shadow_hash", {
    ...READS,
    secretArgs: ["password"],
    secretReturn: true,
    summary: "A password's hash, as /etc/shadow holds it.",
    args: z.object({
      crypt_salt: text
        .pipe(z.string().regex(/^[./\dA-Za-z]*$/, "must be letters and digits"))
        .nullish()
        .describe("Random when omitted."),
      password: text.nullish().describe("Random when omitted."),
      algorithm: z.enum(["sha256", "sha512"], "must be sha256 or sha512").default("sha512"),
    }),
    run({ crypt_salt: salt, password, algorithm }, context) {
      const prefix = `$${algorithm === "sha256" ? 5 : 6}$${salt || randomText(16, SALT_CHARACTERS, context)}`;
      return encrypt(password ?? randomText(20, SALT_CHARACTERS, context), prefix);
    },
  }),
  defineFunction("test.random_hash", {
    ...READS,
    summary: "The hash of a random number up to size.",
    args: z.object({ size: whole.default(9_999_999_999n), hash_type: hashType.default("sha256") }),
    run: ({ size, hash_type: type }, context) => randomHash(size, type, sourceOf(context)),
  }),
];
