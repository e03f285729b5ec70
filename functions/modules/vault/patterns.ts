import { whenLoaded } from "../../language/values/lazy-dict.ts";
import { Dict, fail, str, type Value } from "../api.ts";

const FIELD = /\{(\w+)((?:\[[^\]]+\])*)\}/;

/**
 * Fills in a path or a policy such as `roles/{pillar[roles]}`. A list gives one result for each item, and a key that
 * is missing gives none.
 */
export async function expandPattern(pattern: string, names: Dict): Promise<string[]> {
  const match = FIELD.exec(pattern);
  const before = pattern.slice(0, match?.index);
  if (/[{}]/.test(before)) fail(`${pattern} has a field that is not supported.`, "Write {minion} or {pillar[KEY]}.");
  if (!match) return [pattern];
  const [field, name, keys] = match;
  const start = names.get(name!) ?? fail(`${field} is not known here.`, `Use ${names.keys().map(str).join(" or ")}.`);
  const value = await whenLoaded(() =>
    Array.from(keys!.matchAll(/\[([^\]]+)\]/g), ([, key]) => key!).reduce<Value | undefined>(itemOf, start),
  );
  const rests = await expandPattern(pattern.slice(match.index + field.length), names);
  return (value === undefined ? [] : [value].flat()).flatMap((item) => rests.map((rest) => before + str(item) + rest));
}

function itemOf(holder: Value | undefined, key: string): Value | undefined {
  if (Array.isArray(holder)) return /^\d+$/.test(key) ? holder[Number(key)] : undefined;
  return holder instanceof Dict ? holder.get(key) : undefined;
}
