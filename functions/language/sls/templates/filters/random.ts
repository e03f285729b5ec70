import { createHash } from "node:crypto";
import type { CallSite, Definition } from "../../../jinja/callable.ts";
import { defined } from "../../../jinja/undefined.ts";
import { reserveText, spend } from "../../../values/budget.ts";
import { PyError } from "../../../values/error.ts";
import { PyRandom } from "../../../values/random.ts";
import { repr, str } from "../../../values/repr.ts";
import { toList } from "../../../values/sequence.ts";
import type { Value } from "../../../values/value.ts";
import { bytesOf } from "./hashes.ts";

const HASH_NAMES = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"] as const;

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".split("");

const sourceOf = (site: CallSite): PyRandom => PyRandom.from(site.environment.random);

function wholeNumber(value: Value): bigint {
  if (typeof defined(value) === "bigint") return value as bigint;
  throw new PyError(`${repr(value)} is not a whole number.`);
}

export function randomHash(size: bigint, type: string, random: PyRandom): string {
  if (!(HASH_NAMES as readonly string[]).includes(type)) throw new PyError(`There is no hash called ${type}.`);
  return createHash(type)
    .update(String(random.below(size + 1n)))
    .digest("hex");
}

/** Salt's `sample`, which seeds Python's generator with a hash of the seed. */
export function sampleOf(items: Value, size: number | undefined, seed: Value, random: PyRandom): Value[] {
  const list = toList(defined(items));
  const source = seed === null ? random : PyRandom.seeded(createHash("sha512").update(bytesOf(seed)).digest("hex"));
  return source.sample(list, size ?? list.length);
}

const hashFilter: Definition = [
  ["size", ["hash_type", null]],
  function (this: CallSite, size, type) {
    return randomHash(wholeNumber(size), str(type ?? "md5"), sourceOf(this));
  },
];

export const RANDOM_FILTERS: Record<string, Definition> = {
  random_hash: hashFilter,
  rand_str: hashFilter,
  random_str: [
    ["size"],
    function (this: CallSite, size) {
      const [length, random] = [Number(wholeNumber(size)), sourceOf(this)];
      reserveText(length);
      spend(length * 10);
      return Array.from({ length }, () => random.pick(BASE64)).join("");
    },
  ],
  gen_mac: [
    ["prefix"],
    function (this: CallSite, prefix) {
      const octet = (): string => sourceOf(this).below(256n).toString(16).toUpperCase().padStart(2, "0");
      return [str(defined(prefix)), octet(), octet(), octet()].join(":");
    },
  ],
  random_sample: [
    ["value", "size", ["seed", null]],
    function (this: CallSite, items, size, seed) {
      return sampleOf(items, Number(wholeNumber(size)), seed, sourceOf(this));
    },
  ],
  random_shuffle: [
    ["value", ["seed", null]],
    function (this: CallSite, items, seed) {
      return sampleOf(items, undefined, seed, sourceOf(this));
    },
  ],
};
