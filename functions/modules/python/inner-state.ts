import { globalArguments, REQUISITE_KINDS, SPENT_KEYS } from "../../engine/global-arguments.ts";
import { runStates } from "../../engine/run.ts";
import { whyMissing } from "../../errors/missing-function.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { type CallContext, DiagnosticError, Dict, equals, fail, type FunctionCall, str, type Value } from "../api.ts";
import { admitStates } from "../loader/admit.ts";

const MOST_NESTED = 20;

/** In Salt these are the engine's, so a state function that is called directly does nothing with them. */
const OF_THE_ENGINE = new Set<Value>([
  ...REQUISITE_KINDS,
  ...SPENT_KEYS,
  "listen",
  "listen_in",
  "parallel",
  "fire_event",
]);

/** Applies a state function that Python calls through `__states__`, and gives its result. `outer` is the caller. */
export async function applyInnerState(
  { function: full, args, kwargs }: FunctionCall,
  isDryRun: boolean,
  outer: LowState | undefined,
  context: CallContext,
): Promise<Dict> {
  if (!outer) fail("Only a state may use __states__.");
  if (!context.catalog.states.has(full)) {
    const why = whyMissing("states", full, context.catalog.states.names);
    throw new DiagnosticError({ code: "unknown-function", cause: `The state ${full} is not available.`, ...why });
  }
  if (args.length > 1) fail(`Only the name may be given to ${full} by position.`, "Name its other arguments.");
  if (context.depth > MOST_NESTED) fail(`States call one another more than ${MOST_NESTED} deep.`);
  const name = args[0] ?? kwargs.get("name") ?? fail(`${full} needs a name.`);
  // A state often passes on all its arguments, and its guards have been run already.
  const isPassedOn = (key: Value, value: Value): boolean =>
    key !== "runas" && str(key) in globalArguments.shape && equals(outer.data.get(key) ?? null, value);
  const given = [...kwargs].filter(([key, value]) => !OF_THE_ENGINE.has(key) && !isPassedOn(key, value));
  const data = new Dict([...Dict.of({ runas: outer.data.get("runas") }), ...given, ["name", name]]);
  const [module = "", ...rest] = full.split(".");
  const inner = { ...outer, module, function: rest.join("."), name, data, position: () => undefined };

  const own = context.withOverrides({ test: isDryRun });
  await admitStates([inner], own);
  const [result] = (await runStates([inner], own, { isDryRun })).results.values() as [Dict];
  return new Dict([...result].filter(([key]) => !/^(__.*|start_time|duration)$/.test(str(key))));
}
