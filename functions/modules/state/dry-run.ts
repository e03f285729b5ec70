import { configValue, flagOption } from "../../language/sls/options.ts";
import { type CallContext, type FunctionCall, isTruthy, str } from "../api.ts";
import { PillarError } from "../loader/host-pillar.ts";

/** Whether a call itself asks for a dry run. Returns undefined if it leaves that to the host's pillar and settings. */
export function askedDryRun({
  function: name,
  kwargs,
}: Pick<FunctionCall, "function" | "kwargs">): boolean | undefined {
  if (name === "state.test" || name === "state.request") return true;
  const test = kwargs.get("test") ?? null;
  if (test !== null) return isTruthy(test);
  // Salt takes `Test=True` too.
  return [...kwargs].some(([key, value]) => str(key).toLowerCase() === "test" && isTruthy(value)) || undefined;
}

/**
 * Whether a state run changes nothing. This is the one place that decides it: all else reads `opts['test']` or the
 * call's outcome. `caller` is the context that the run was called from, and `own` has the run's `pillar=` and the like.
 */
export async function decideDryRun(
  call: Pick<FunctionCall, "function" | "kwargs">,
  caller: CallContext,
  own: CallContext,
): Promise<boolean> {
  const asked = askedDryRun(call);
  if (asked !== undefined) return asked;
  // As in Salt, the host's usual pillar decides, so `pillar=` cannot turn off a dry run that it sets. The run's own
  // pillar is the fallback, since pillar may render only with the values of `pillar=`.
  const { grains, pillar, options } = await caller.renderInputs().catch((error: unknown) => {
    if (error instanceof PillarError) return own.renderInputs();
    throw error;
  });
  // Only True itself counts, since many trees keep other data under this key.
  return configValue("test", grains, pillar) === true || flagOption(options, "test");
}
