import { checkTextLength } from "../../values/budget.ts";
import type { Syntax, TemplateSource } from "../environment.ts";
import type { ParsedTemplate } from "./nodes.ts";
import { parseTemplate } from "./statements.ts";

const MAX_CACHED_CHARACTERS = 2_000_000;
/** What an entry weighs beyond its source, so that tiny templates cannot pile up. */
const ENTRY_OVERHEAD = 500;

/** The least recently used comes first. */
const cache = new Map<string, { parsed: ParsedTemplate; weight: number }>();
let cachedWeight = 0;

export function parseCached({ source, origin, cacheKey }: TemplateSource, syntax: Syntax): ParsedTemplate {
  checkTextLength(source.length);
  const key = JSON.stringify([origin, syntax]) + (cacheKey ?? source);
  const entry = cache.get(key) ?? {
    parsed: parseTemplate(source, origin, syntax),
    weight: source.length + ENTRY_OVERHEAD,
  };
  if (!cache.delete(key)) cachedWeight += entry.weight;
  cache.set(key, entry);
  for (const [oldest, { weight }] of cache) {
    if (cachedWeight <= MAX_CACHED_CHARACTERS) break;
    cache.delete(oldest);
    cachedWeight -= weight;
  }
  return entry.parsed;
}
