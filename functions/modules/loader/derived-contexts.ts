/** The contexts that are made from a call's own, and the inputs that any of them gives a render. */
import type { CallContext } from "../../engine/context.ts";
import { fail } from "../../engine/fail.ts";
import { type Diagnostic, formatDiagnostic } from "../../errors/diagnostic.ts";
import type { RenderInputs, SaltFunctions } from "../../language/sls/inputs.ts";
import type { Value } from "../../language/values/value.ts";
import { runsOnMaster } from "../ext-pillar/master/table.ts";
import type { Viewpoint } from "../grains/dispute.ts";
import { absenceOf } from "../python/definitions.ts";
import { pythonOf } from "../python/interpreter.ts";
import { requireBuiltIn, requireUnchangedFunction } from "../python/not-run.ts";
import { pythonRenderer } from "../python/render.ts";
import { callFromTemplate, requestValuesOf } from "./request-values.ts";
import type { HostCall } from "./host-context.ts";

export function restrict(
  outer: CallContext,
  call: HostCall,
  changes: Partial<CallContext>,
  admit?: (name: string) => Promise<unknown>,
): CallContext {
  const context: CallContext = {
    ...outer,
    ...changes,
    async call(inner, from) {
      await admit?.(inner.function);
      return call.invoke(inner, { ...context, from });
    },
    restricted: (further, admitFurther) =>
      restrict(context, call, further, async (name) => [await admit?.(name), await admitFurther?.(name)]),
    renderInputs: async () => ({
      ...(await outer.renderInputs()),
      options: context.options,
      ...(await commonInputs(context, call)),
      pillar: await context.pillar(),
      grains: await context.grains(),
    }),
  };
  return context;
}

/** Makes a context whose templates see only the viewpoint's grains, even in the functions that they call. */
export async function contextFrom(
  viewpoint: Viewpoint,
  call: HostCall,
  outer: CallContext,
  data: Pick<RenderInputs, "pillar" | "options" | "files">,
): Promise<CallContext> {
  const { grains, now, draw } = viewpoint;
  const context: CallContext = {
    ...outer,
    now,
    draw,
    grains: async () => grains,
    trustedGrains: async () => grains,
    setGrain: async () => fail("A pillar template or a top file cannot set a grain.", "Set it in a state."),
    pillar: async () => data.pillar,
    renderInputs: async () => inputs,
    call: (inner, from) => call.invoke(inner, { ...context, from }),
    options: data.options,
    restricted: (changes, admit) => restrict(context, call, changes, admit),
    withOverrides: () => context,
    withPillarTree: (files, options) => contextFrom(viewpoint, call, outer, { ...data, files, options }),
  };
  const inputs: RenderInputs = { ...(await commonInputs(context, call)), ...data, grains, trustedGrains: grains };
  return context;
}

export async function commonInputs(
  context: CallContext,
  call: HostCall,
): Promise<Omit<RenderInputs, "grains" | "trustedGrains" | "pillar" | "options" | "files">> {
  const { session, catalog } = context;
  const python = await pythonOf(context).tree();
  const whyNot = (name: string): Diagnostic | undefined =>
    catalog.onlyInPython?.has(name) ? absenceOf(name, python, context) : undefined;
  const salt: SaltFunctions = {
    names: () => catalog.functions.names,
    has(name) {
      if (catalog.functions.has(name)) return !whyNot(name);
      if (context.isPillar && runsOnMaster(name)) return true;
      // A template that asks must not be told no where Salt would say yes.
      requireUnchangedFunction(python, name);
      return false;
    },
    whyNot,
    call(name, args, kwargs, from): Promise<Value> {
      // In Salt's templates cmd.run, alone of its module, goes through a shell. On the master it does not.
      const usesShell = name === "cmd.run" && !context.isPillar;
      return callFromTemplate({ function: usesShell ? "cmd.shell" : name, args, kwargs }, from, context);
    },
  };
  return {
    id: session.id,
    salt,
    request: requestValuesOf(session),
    requireBuiltIn: (kind, name) => requireBuiltIn(python, kind, name),
    python: pythonRenderer(context, call.confined),
    now: context.now,
    random: () => context.draw().readUInt32BE() / 2 ** 32,
    gpgKey: () => session.gpgKey(),
    onDecrypted: (secret) => session.secrets?.addSecret(secret),
    warn: (diagnostic) => session.log("warning", formatDiagnostic(diagnostic, "warning")),
  };
}
