import { memoize } from "es-toolkit";
import type { Diagnostic } from "./diagnostic.ts";
// This file lists, for each module of Salt 3007.1, the names of its functions.
import salt from "./salt-functions.json" with { type: "json" };
import { didYouMean } from "./suggest.ts";

type FunctionKind = keyof typeof salt;

/** A template can make a name of any length, and comparing a long one is slow. */
const LONGEST_NAME = 200;

const namesInSalt = memoize((kind: FunctionKind): readonly string[] =>
  Object.entries(salt[kind]).flatMap(([module, names]) => names.split(" ").map((name) => `${module}.${name}`)),
);

/** Tells a typo from a function that Salt has and we lack. `known` has the names of ours. */
export function whyMissing(
  kind: FunctionKind,
  name: string,
  known: readonly string[],
): Pick<Diagnostic, "fix" | "lacks" | "unknown"> {
  const inSalt = namesInSalt(kind);
  if (!inSalt.includes(name)) {
    const near = didYouMean(name, known) ?? didYouMean(name, inSalt);
    return { unknown: name, fix: near ?? "Salt has no such function either. Check its spelling." };
  }
  return {
    lacks: name,
    fix: "Salt has this function, and Seaspray does not. Do its work with cmd.run, or in a module of your own.",
  };
}

/** Describes the call of an execution function that does not exist. */
export function notAvailable(written: string, known: readonly string[]): Diagnostic {
  const name = written.slice(0, LONGEST_NAME);
  return { code: "unknown-function", cause: `'${name}' is not available.`, ...whyMissing("functions", name, known) };
}
