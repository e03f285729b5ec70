import { equals } from "../../language/values/compare.ts";
import { dictFromPlain } from "../../language/values/plain.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { type Reaction, RUNNER } from "./reactions.ts";

/**
 * A template makes text that is then read as YAML, so an event could write reactions of its own. To tell whether it
 * has, the file is rendered a second time with an inert copy of the event, and the two results must agree.
 */

/** This character means nothing in YAML or in a target, and every serialiser gives it back as it was. */
const BLANK = "\u2423";

const NOT_PLAIN = /[^\p{L}\p{M}\p{N}_./ :@-]/u;
const YAML_SYNTAX = /:(?= |$)|^[ @]| $|^-(?= |$)/u;
const COMPOUND_SYNTAX = /(?<=\b[A-Z].?)@| (?=(?:and|or|not)\b)|(?<=\b(?:and|or|not)) /u;
const SYNTAX = new RegExp([NOT_PLAIN, YAML_SYNTAX, COMPOUND_SYNTAX].map(({ source }) => source).join("|"), "gu");

export function inert(value: Value): Value {
  if (typeof value === "string") return value.replace(SYNTAX, BLANK);
  if (Array.isArray(value)) return value.map(inert);
  return value instanceof Dict ? new Dict(Array.from(value, ([key, item]) => [inert(key), inert(item)])) : value;
}

/** The arguments that carry data. All others say what is to be done, so a reactor's event may not put syntax in them. */
const CARRY_DATA = new Set<unknown>(["pillar", "data"]);

/** Leaves out of a runner's keywords those that only carry data. */
export function withoutData(kwargs: Dict): Dict {
  return new Dict([...kwargs].filter(([name]) => !CARRY_DATA.has(name)));
}

/**
 * Tells whether both renders have the same targets and functions, and arguments that differ only in blanked
 * punctuation.
 */
export function agree(real: readonly Reaction[], blanked: readonly Reaction[]): boolean {
  const aimOf = ({ target, targetType, call }: Reaction): Value =>
    // A runner's arguments are what name its hosts, its files and its VMs.
    targetType === RUNNER ? [call.function, call.args, withoutData(call.kwargs)] : [target, targetType, call.function];
  return equals(real.map(aimOf), blanked.map(aimOf)) && sameShape(real.map(dictFromPlain), blanked.map(dictFromPlain));
}

export function sameShape(real: Value, blanked: Value): boolean {
  if (typeof blanked === "string" && blanked.includes(BLANK))
    return typeof real === "string" && wordsOf(real) === wordsOf(blanked);
  if (blanked instanceof Dict)
    return real instanceof Dict && sameShape([real.keys(), real.values()], [blanked.keys(), blanked.values()]);
  if (!Array.isArray(blanked)) return equals(real, blanked);
  return (
    Array.isArray(real) &&
    real.length === blanked.length &&
    blanked.every((item, index) => sameShape(real[index]!, item))
  );
}

const wordsOf = (text: string): string => text.replace(/[^\p{L}\p{N}]/gu, "");
