/**
 * This file gathers the filters and tests that Salt adds to Jinja. Start at `saltFilters`.
 *
 * The filters themselves are in `filters/`, a file for each subject. Jinja's own are in `jinja/builtins/`.
 */
import { mapValues } from "es-toolkit";
import { type Callable, type CallableObject, defineAll, type Definition } from "../../jinja/callable.ts";
import { defined } from "../../jinja/undefined.ts";
import { equals } from "../../values/compare.ts";
import { PyError } from "../../values/error.ts";
import type { Value } from "../../values/value.ts";
import type { RenderInputs } from "../inputs.ts";
import { COLLECTION_FILTERS } from "./filters/collections.ts";
import { COMBINATION_FILTERS } from "./filters/combinations.ts";
import { CONVERSION_FILTERS } from "./filters/conversions.ts";
import { dateFilters } from "./filters/dates.ts";
import { HASH_FILTERS } from "./filters/hashes.ts";
import { MAPPING_FILTERS } from "./filters/mappings.ts";
import { NETWORK_FILTERS } from "./filters/network.ts";
import { RANDOM_FILTERS } from "./filters/random.ts";
import { REGEX_FILTERS, matchTest } from "./filters/regex.ts";
import { SERIALIZER_FILTERS } from "./filters/serializers.ts";
import { TEXT_FILTERS } from "./filters/text.ts";

/** These filters are refused only when they are reached, so that one in a branch for another system does no harm. */
const UNSUPPORTED = ["dns_check", "http_query", "json_query", "xml"];

/** The filters that look at the host, each with the execution function that does its work. */
const ON_HOST = {
  file_hashsum: "filter.file_hashsum",
  get_uid: "filter.get_uid",
  is_bin_file: "filter.is_bin_file",
  is_empty: "filter.is_empty",
  is_text_file: "filter.is_text_file",
  list_files: "filter.list_files",
  which: "cmd.which",
};

/** Salt's `min`, `max`, `unique` and `tojson` hide Jinja's. Its `indent` does not. */
const FILTERS = defineAll({
  ...Object.fromEntries(UNSUPPORTED.map((name) => [name, refusal(name)])),
  ...mapValues(ON_HOST, callOnHost),
  ...COLLECTION_FILTERS,
  ...COMBINATION_FILTERS,
  ...CONVERSION_FILTERS,
  ...HASH_FILTERS,
  ...MAPPING_FILTERS,
  ...NETWORK_FILTERS,
  ...RANDOM_FILTERS,
  ...REGEX_FILTERS,
  ...SERIALIZER_FILTERS,
  ...TEXT_FILTERS,
});

export const SALT_TESTS = defineAll({
  match: matchTest,
  equalto: [["value", "other"], equals],
  list: [["value"], Array.isArray],
});

const filtersAt = (now: () => Date): ReadonlyMap<string, Callable> =>
  new Map([...FILTERS, ...defineAll(dateFilters(now))]);
const filtersByClock = new WeakMap<() => Date, ReadonlyMap<string, Callable>>();
const realTime = (): Date => new Date();

export function saltFilters({ now = realTime }: RenderInputs): ReadonlyMap<string, Callable> {
  if (!filtersByClock.has(now)) filtersByClock.set(now, filtersAt(now));
  return filtersByClock.get(now)!;
}

function callOnHost(name: string): Definition {
  return (args, kwargs, site) => {
    const salt = site.environment.globals!.get("salt")!;
    const outcome = Promise.resolve((site.getItem(salt, name) as CallableObject).call(args.map(defined), kwargs, site));
    // To follow a request's values a filter is called a second time, and nobody waits for that call.
    outcome.catch(() => {});
    return outcome as Promise<Value>;
  };
}

function refusal(name: string): Definition {
  return () => {
    throw new PyError(`Salt's filter '${name}' is not supported.`, undefined, "unsupported");
  };
}
