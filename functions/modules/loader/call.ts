/**
 * The loader finds an execution function or a state by name, and calls a function for one host. Start at
 * `callFunction`.
 *
 * `registry.ts` lists the built-in modules and loads each on first use, and `own-modules.ts` adds those of a tree's
 * `_modules/` and `_states/`. `host-context.ts` makes the context that a function gets, with its grains and pillar.
 */
import type { CallContext, CallOutcome, FunctionCall, HostSession } from "../../engine/context.ts";
import { DiagnosticError, formatDiagnostic, messageOf } from "../../errors/diagnostic.ts";
import type { Matcher } from "../../language/match/target.ts";
import { flagOption, textAt, textOption } from "../../language/sls/options.ts";
import { PyError } from "../../language/values/error.ts";
import { str } from "../../language/values/repr.ts";
import type { Dict } from "../../language/values/value.ts";
import { isDispute } from "../grains/dispute.ts";
import { collectMine } from "../mine/functions.ts";
import { adoptPillarSchedules } from "../schedule/functions.ts";
import { createContext, HostCall } from "./host-context.ts";
import { matchTarget, PillarError } from "./host-pillar.ts";
import { catalogOf } from "./registry.ts";

/** Heads the list that is returned when pillar does not render. */
export const PILLAR_FAILED = "Pillar failed to render with the following messages:";

/**
 * Calls one execution function for one host. Mistakes come back in Salt's shapes.
 * A `HostError` is thrown, unless a state run already has results to report.
 */
export function callFunction(call: FunctionCall, session: HostSession): Promise<CallOutcome> {
  const work = async (hostCall: HostCall, context: CallContext): Promise<CallOutcome> => {
    const { value, retcode } = await hostCall.invoke(call, context);
    // The host must not choose its own mine functions or schedules, by changing its pillar.
    if (hostCall.hasPythonChangedData) context.forget("pillar");
    const isDisputed = retcode === 0 ? undefined : hostCall.isDisputed;
    // The call's own result stands even if the host is gone by now.
    const mine = session.collectsMine && (await collectMine(session.collectsMine, context).catch(() => undefined));
    const isApplied =
      (await hostCall.catalog.functions.load(call.function))?.effect === "applies" && hostCall.isDryRun === false;
    if (session.schedules && isApplied && hostCall.detected && !isDisputed) await followPillar(context);
    return { value, retcode, mine, isDisputed };
  };
  // To read a file of a branch is not to ask for its code.
  return outcomeOf(session, work, call.function.startsWith("state.") ? textAt(call.kwargs, "saltenv") : undefined);
}

async function newHostCall(session: HostSession, saltenv?: string): Promise<HostCall> {
  const { states, options } = session.revision;
  const asked = flagOption(options, "lock_saltenv") ? undefined : saltenv;
  return new HostCall(session, await catalogOf(states, asked ?? textOption(options, "saltenv")));
}

/** Checks whether the host matches a target, and returns the answer as the value of a call. */
export function confirmTarget(target: Matcher, session: HostSession): Promise<CallOutcome> {
  return outcomeOf(session, async (hostCall, context) => ({
    value: await matchTarget(target, hostCall, context),
    retcode: 0,
  }));
}

/** Says whether the host matches a target. Throws a `DiagnosticError` if that cannot be told. */
export async function matchesTarget(target: Matcher, session: HostSession): Promise<boolean> {
  const hostCall = await newHostCall(session);
  return matchTarget(target, hostCall, createContext(hostCall));
}

async function outcomeOf(
  session: HostSession,
  work: (hostCall: HostCall, context: CallContext) => Promise<CallOutcome>,
  saltenv?: string,
): Promise<CallOutcome> {
  let hostCall: HostCall | undefined;
  const attempt = async (): Promise<CallOutcome> => {
    hostCall = await newHostCall(session, saltenv);
    return work(hostCall, createContext(hostCall));
  };
  const outcome = await attempt()
    .catch((error: unknown) => outcomeOfError(error, session.signal))
    .finally(() => hostCall?.close());
  return { ...outcome, ...hostCall?.detected?.toStore, isDryRun: hostCall?.isDryRun, events: hostCall?.events };
}

export async function contextOf(session: HostSession): Promise<CallContext> {
  return createContext(await newHostCall(session));
}

/** Renders the host's pillar. Throws a `DiagnosticError` if the pillar tree has mistakes. */
export async function renderPillar(session: HostSession): Promise<Dict> {
  const context = await contextOf(session);
  return context.pillar().finally(() => context.python.close());
}

/**
 * Takes the host's schedules from its pillar. A failure here does not change the run's result, and the tick reads
 * pillar too.
 */
async function followPillar(context: CallContext): Promise<void> {
  const mistakes = await adoptPillarSchedules(context).catch((error: unknown) =>
    error instanceof PillarError ? [] : [`Pillar schedules stay as they are: ${messageOf(error)}`],
  );
  for (const mistake of mistakes) context.session.log("warning", str(mistake));
}

function outcomeOfError(error: unknown, signal: AbortSignal): CallOutcome {
  if (error instanceof PillarError) {
    const messages = error.diagnostics.map((diagnostic) => formatDiagnostic(diagnostic));
    return { value: [PILLAR_FAILED, ...messages], retcode: 5 };
  }
  if (isDispute(error)) return { value: messageOf(error), retcode: 1, isDisputed: true };
  if (error instanceof DiagnosticError || error instanceof PyError) return { value: error.message, retcode: 1 };
  if (signal.aborted && error === signal.reason) return { value: "The call was stopped before it ran.", retcode: 1 };
  throw error;
}
