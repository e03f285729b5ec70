import { isTruthy } from "../values/compare.ts";
import { str } from "../values/repr.ts";
import { Dict } from "../values/value.ts";

export function textOption(options: Dict, name: string): string | undefined {
  const value = options.get(name) ?? null;
  return isTruthy(value) ? str(value) : undefined;
}

export function flagOption(options: Dict, name: string, fallback = false): boolean {
  return isTruthy(options.get(name) ?? fallback);
}

export function mappingOption(options: Dict, name: string): Dict {
  const value = options.get(name);
  return value instanceof Dict ? value : new Dict();
}
