/** Renders a host's pillar, and matches it against a target. */
import type { CallContext } from "../../engine/context.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { Matcher } from "../../language/match/target.ts";
import { mergeInto } from "../../language/sls/merge.ts";
import { flagOption } from "../../language/sls/options.ts";
import { compilePillar } from "../../language/sls/pillar.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { whenLoaded } from "../../language/values/lazy-dict.ts";
import { Dict } from "../../language/values/value.ts";
import type { Shell } from "../../ssh/shell.ts";
import type { Viewpoint } from "../grains/dispute.ts";
import { Interpreter } from "../python/interpreter.ts";
import { TreePython } from "../python/tree-python.ts";
import { callOptions } from "./call-options.ts";
import { pillarCatalogOf } from "./registry.ts";
import { contextFrom } from "./derived-contexts.ts";
import type { HostCall } from "./host-context.ts";

export class PillarError extends DiagnosticError {}

export function matchTarget(target: Matcher, call: HostCall, context: CallContext): Promise<boolean> {
  const { id, revision } = call.session;
  return call.undisputed({
    subject: "whether it matches the target",
    async work(viewpoint) {
      const pillar = target.needs.pillar
        ? await renderPillarFrom(viewpoint, call, context, callOptions(revision.options, {}))
        : new Dict();
      return whenLoaded(() => target.matches({ id, grains: viewpoint.grains, pillar }));
    },
    gistOf: (matches) => matches,
  });
}

export async function renderPillarFrom(
  viewpoint: Viewpoint,
  call: HostCall,
  outer: CallContext,
  options: Dict,
  given = new Dict(),
): Promise<Dict> {
  const { revision, assignedPillar } = call.session;
  const mergeLists = flagOption(options, "pillar_merge_lists");
  const withData = (pillar: Dict): Dict =>
    [assignedPillar, given].reduce((merged, data) => mergeInto(merged, deepCopy(data), { mergeLists }), pillar);
  const data = { pillar: withData(new Dict()), options, files: revision.pillar };
  const catalog = await pillarCatalogOf(revision, call.catalog);
  const side = { isOnHost: false, session: call.session, draw: viewpoint.draw };
  const python = new Interpreter(() => TreePython.ofMaster(revision), side);
  const context = await contextFrom(
    viewpoint,
    call,
    { ...outer, catalog, python, shell: refuseHost, isPillar: true },
    data,
  );
  try {
    const pillar = withData(
      flagOption(options, "ext_pillar")
        ? await (await import("../ext-pillar/compile.ts")).compileWithSources(context, withData)
        : await compilePillar(await context.renderInputs()),
    );
    call.session.secrets?.addPillar(pillar);
    return pillar;
  } catch (error) {
    throw error instanceof DiagnosticError ? new PillarError(error.diagnostics) : error;
  } finally {
    await python.close();
  }
}

async function refuseHost(): Promise<Shell> {
  throw new DiagnosticError({
    code: "host-call-in-pillar",
    cause: "A pillar template cannot call the host.",
    fix: "Make the call in a state file, or assign the host a grain.",
  });
}
