import type { Catalog } from "../../engine/catalog.ts";
import { type State, validateStates } from "../../engine/validate.ts";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { gatherHigh, type Selection } from "../../language/sls/high.ts";
import type { RenderInputs } from "../../language/sls/inputs.ts";
import { gatherLow } from "../../language/sls/low.ts";
import { configValue } from "../../language/sls/options.ts";
import { diagnosticsOf, Problems } from "../../language/sls/problems.ts";
import { refusedFor } from "../../language/sls/settings/refusals.ts";
import { countHeldUp } from "./blockers.ts";
import { checkCalls } from "./calls.ts";
import { asMistake, asWarning, type Remark } from "./findings.ts";
import { minionStates } from "./minion-states.ts";
import { checkRequisites } from "./requisites.ts";
import { checkSources } from "./sources.ts";

export interface Examination {
  remarks: Remark[];
  /** False when no top file gives the host anything. */
  matched: boolean;
  /** Every SLS that was read, as `environment:name`. */
  read: ReadonlySet<string>;
  /** Those of them that did not render. It has the top file, if that is the one. */
  unrendered: readonly string[];
  states: number;
  ready: number;
  /** How many states each blocker holds up, for those that do not stop the whole run. */
  heldUp: ReadonlyMap<string, number>;
}

/** Mistakes that name a state that seems not to exist. */
const ABSENCES = ["unknown-requisite", "unknown-state"];

const NO_TOP = { matched: true, read: new Set<string>(), unrendered: ["top"], states: 0, ready: 0, heldUp: new Map() };

/** Goes through all that applying a selection would do before it needs the host, past every mistake. */
export async function examineStates(
  inputs: RenderInputs,
  selection: Selection,
  catalog: Catalog,
): Promise<Examination> {
  const problems = new Problems();
  const high = await problems.attempt(() => gatherHigh(inputs, selection, problems));
  if (!high) return { ...NO_TOP, remarks: problems.found.map(asMistake) };

  const isPartial = problems.found.some(({ code }) => code !== "bad-state" && code !== "duplicate-id");
  const judge = (found: Diagnostic): Remark =>
    isPartial && ABSENCES.includes(found.code)
      ? { ...found, cause: `${found.cause} It may be in a file that did not render.`, severity: "unchecked" }
      : asMistake(found);

  const declared = gatherLow(high, problems);
  const { states, refused, errors } = await validateStates(declared, catalog);
  const unmet = checkRequisites(states, declared);
  const modules = new Set(declared.map(({ module }) => module));
  const settings = refusedFor(modules, (key) => configValue(key, inputs.options, inputs.grains, inputs.pillar));
  const remarks = [...problems.found, ...errors, ...settings].map(judge);
  const failing = new Map<State, readonly Diagnostic[]>(refused.map((state) => [state, state.refusals!]));
  let ready = 0;
  for (const state of states) {
    const lacking = await checkSources(state, inputs, states).catch((error: unknown) => diagnosticsOf(error));
    const own = [...(unmet.get(state.low) ?? []), ...lacking, ...(await checkCalls(state, inputs))].map(judge);
    if (own.length === 0) ready++;
    failing.set(state, own);
    remarks.push(...own, ...state.warnings.map(asWarning));
  }
  remarks.push(...minionStates(declared).map(asWarning));
  const { matched, read, unrendered } = high;
  return { remarks, matched, read, unrendered, states: declared.length, ready, heldUp: countHeldUp(failing) };
}
