/** Reads the forms in which Salt takes an extension's value: OpenSSL's one-line syntax, a list or a mapping. */
import { Dict, fail, isTruthy, str, type Value } from "../../api.ts";

/** One item, such as `DNS:example.com`. An item that is a bare word has None as its value. */
export type Item = readonly [key: string, value: Value];

export interface Setting {
  isCritical: boolean;
  items: Item[];
}

export function itemOf(written: string): Item {
  const [, key = "", value = null] = /^\s*([^:;]*?)\s*(?:[:;]\s*(.*?)\s*)?$/s.exec(written) ?? [];
  return [key, value];
}

export function itemsOf(given: Value): Item[] {
  if (given instanceof Dict) return Array.from(given, ([key, value]) => [str(key), value]);
  return Array.isArray(given) ? given.flatMap(itemsOf) : [itemOf(str(given))];
}

export function settingOf(given: Value): Setting {
  const parts = typeof given === "string" ? given.replace(/^critical\s+(?!,)/, "critical,").split(",") : undefined;
  const all = itemsOf(parts?.filter((part) => part.trim()) ?? given);
  return {
    isCritical: all.some(([key, value]) => key === "critical" && (value === null || isTruthy(value))),
    items: all.filter(([key]) => key !== "critical"),
  };
}

/** Gives the items by key, in lower case, and refuses any key that is not among `known`. */
export function optionsOf(items: readonly Item[], known: readonly string[]): Map<string, Value> {
  for (const [key] of items)
    choice(
      key.toLowerCase(),
      known.map((it) => it.toLowerCase()),
    );
  return new Map(items.map(([key, value]) => [key.toLowerCase(), value]));
}

/** Gives the position of a word among those that are allowed. */
export function choice(word: string, known: readonly string[]): number {
  const index = known.indexOf(word);
  return word && index >= 0 ? index : fail(`"${word}" is not one of ${known.filter(Boolean).join(", ")}.`);
}

export const countOf = (given: Value): bigint =>
  /^\d+$/.test(str(given)) ? BigInt(str(given)) : fail(`"${str(given)}" is not a whole number.`);

/** Reads a time in UTC, which Salt writes as `2030-01-31 12:00:00`. */
export function dateOf(written: string): Date | undefined {
  const date = new Date(`${written.replace(" ", "T")}Z`);
  return !Number.isNaN(date.getTime()) && dateText(date) === written ? date : undefined;
}

export const dateText = (date: Date): string => date.toISOString().slice(0, 19).replace("T", " ");
