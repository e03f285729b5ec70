import type { CallOutcome, FunctionCall, HostSession } from "../engine/context.ts";
import { DiagnosticError, formatDiagnostic } from "../errors/diagnostic.ts";
import { PyError } from "../values/error.ts";
import type { Dict } from "../values/value.ts";
import { createContext, HostCall, PillarError } from "./host-context.ts";
import { catalog } from "./registry.ts";

/**
 * Calls one execution function for one host. Mistakes come back in Salt's shapes.
 * A `HostError` is thrown, unless a state run already has results to report.
 */
export async function callFunction(call: FunctionCall, session: HostSession): Promise<CallOutcome> {
  const hostCall = new HostCall(session, catalog.functions);
  const { value, retcode } = await hostCall
    .invoke(call, createContext(hostCall))
    .catch((error: unknown) => outcomeOfError(error, session.signal));
  return { value, retcode, detectedGrains: hostCall.detectedGrains, events: hostCall.events };
}

/** Throws a `DiagnosticError` if the pillar tree has mistakes. */
export function renderPillar(session: HostSession): Promise<Dict> {
  return createContext(new HostCall(session, catalog.functions)).pillar();
}

function outcomeOfError(error: unknown, signal: AbortSignal): CallOutcome {
  if (error instanceof PillarError) {
    const messages = error.diagnostics.map((diagnostic) => formatDiagnostic(diagnostic));
    return { value: ["Pillar failed to render with the following messages:", ...messages], retcode: 5 };
  }
  if (error instanceof DiagnosticError || error instanceof PyError) return { value: error.message, retcode: 1 };
  if (signal.aborted && error === signal.reason) return { value: "The call was stopped before it ran.", retcode: 1 };
  throw error;
}
