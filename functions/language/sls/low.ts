import { compileGlob } from "../match/glob.ts";
import { repr, str } from "../values/repr.ts";
import { deepCopy } from "../values/copy.ts";
import { Dict, type Value } from "../values/value.ts";
import type { HighState } from "./high.ts";
import type { LowState } from "./inputs.ts";
import { Problems } from "./problems.ts";
import { callsOf, declarationsOf, firstEntry, listAt, type Places, slsOf } from "./states/declarations.ts";
import { applyExtensions } from "./states/extend.ts";
import { orderStates } from "./states/order.ts";
import { reverseRequisites } from "./states/reverse-requisites.ts";
import { verifyHigh } from "./states/verify.ts";

const PROVENANCE = ["__sls__", "__env__", "__sls_included_from__"];

/** Compiles a high state to its calls, in Salt's order. `exclude` is `a,b`, or a list like that of an SLS file. */
export function compileLow(high: HighState, { exclude = null }: { exclude?: Value } = {}): LowState[] {
  const problems = new Problems();
  const states = gatherLow(high, problems, exclude);
  problems.throwIfAny();
  return states;
}

/** Returns the calls that can be made out, and adds the mistakes to `problems`. */
export function gatherLow({ data, places }: HighState, problems: Problems, exclude: Value = null): LowState[] {
  const high = workingCopy(data, places);
  const excluded = typeof exclude === "string" ? exclude.split(",") : exclude;
  high.set("__exclude__", [...listAt(data, "__exclude__"), ...[excluded ?? []].flat()]);

  const written = listAt(data, "__extend__").flatMap((block) => (block instanceof Dict ? declarationsOf(block) : []));
  const extensions = written.map(([id, body]) => ({ id, body }));
  const malformed = [...applyExtensions(high, extensions, { places, mayAddModule: true }), ...verifyHigh(high, places)];
  const reversed = reverseRequisites(high, places);
  const unresolved = applyExtensions(high, reversed.extensions, { places, mayAddModule: false });
  for (const problem of [...malformed, ...reversed.problems, ...unresolved]) problems.add(problem);

  const isExcluded = exclusionTest(listAt(high, "__exclude__"));
  const kept = declarationsOf(high).filter(([id, body]) => !isExcluded(id, slsOf(body)));
  return orderStates(
    kept.flatMap(([id, body]) => callsOf(body).flatMap((call) => lowStates(str(id), body, call, places))),
  );
}

/**
 * Copies a high state two levels deep. That keeps `data` as it was, because extending replaces an ID's argument lists
 * and never changes one.
 */
function workingCopy(data: Dict, places: Places): Dict {
  const high = new Dict();
  for (const [id, body] of declarationsOf(data)) {
    const copy = new Dict(body);
    places.set(copy, () => places.of(body));
    high.set(id, copy);
  }
  return high;
}

function exclusionTest(exclusions: Value[]): (id: Value, sls: string) => boolean {
  const entries = exclusions.map((exclusion) =>
    typeof exclusion === "string" ? ["sls", exclusion] : firstEntry(exclusion),
  );
  const ids = new Set(entries.filter(([kind]) => kind === "id").map(([, id]) => id));
  const globs = entries.filter(([kind]) => kind === "sls").map(([, pattern = null]) => compileGlob(str(pattern)));
  return (id, sls) => ids.has(id) || (sls !== "" && globs.some((matches) => matches(sls)));
}

function lowStates(id: string, body: Dict, [module, args]: [string, Value[]], places: Places): LowState[] {
  const name = args.find((argument) => typeof argument === "string");
  if (name === undefined) return [];
  const mappings = args.filter((argument) => argument instanceof Dict);
  const shared = new Dict([
    ["state", module],
    ["name", id],
  ]);
  for (const key of PROVENANCE) if (body.has(key)) shared.set(key, body.get(key) ?? null);
  shared.set("__id__", id);
  for (const [key, value] of mappings.flatMap((mapping) => [...mapping])) {
    if (key === "name") shared.set(key, typeof value === "string" ? value : id);
    else if (key !== "names" && key !== "state") shared.set(key, value);
  }
  const names = new Map(mappings.flatMap((mapping) => listAt(mapping, "names")).map((entry) => [repr(entry), entry]));
  const calls = names.size === 0 ? [shared] : [...names.values()].map((entry, index) => withName(shared, entry, index));
  return calls.map((data) => ({
    module,
    function: name,
    id,
    name: data.get("name") ?? null,
    sls: slsOf(body),
    environment: str(data.get("__env__") ?? "base"),
    data: data.set("fun", name),
    position: (argument) =>
      places.of(
        mappings.findLast((mapping) => mapping.has(argument ?? null)),
        body,
      ),
  }));
}

/** Makes the call for one entry of `names`, which is a name, or a name with arguments of its own. */
function withName(shared: Dict, entry: Value, index: number): Dict {
  const [name = entry, overrides = []] = firstEntry(entry);
  const data = deepCopy(shared).set("name", name);
  for (const override of [overrides].flat()) {
    if (override instanceof Dict) for (const [key, value] of override) data.set(key, value);
  }
  return data.set("name_order", BigInt(index + 1));
}
