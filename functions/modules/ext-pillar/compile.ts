/**
 * Pillar that comes from beyond the pillar tree. Start at `compileWithSources`, which merges the entries of
 * `ext_pillar` with the tree's own pillar. `sources.ts` finds each source by its name. Whatever reaches outside the
 * revision does so through `outside.ts`. `master/` has the functions that pillar calls on Salt's master.
 */
import { mergeInto } from "../../language/sls/merge.ts";
import { flagOption, textOption, textsOf } from "../../language/sls/options.ts";
import { compilePillar } from "../../language/sls/pillar.ts";
import { diagnosticsOf, Problems } from "../../language/sls/problems.ts";
import { requireNoSecretAddress } from "../../language/sls/secret-addresses.ts";
import { extPillarEntries } from "../../language/sls/settings/ext-pillar.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { type CallContext, DiagnosticError, Dict } from "../api.ts";
import { findSource } from "./sources.ts";

/**
 * Compiles a host's pillar from the tree and from `ext_pillar`, in Salt's order. `withData` lays the assigned pillar and
 * the call's own over a mapping. Salt goes on without a source that fails, and this throws.
 */
export async function compileWithSources(context: CallContext, withData: (pillar: Dict) => Dict): Promise<Dict> {
  const inputs = await context.renderInputs();
  const { options } = inputs;
  const merged = (pillar: Dict, layer: Dict): Dict =>
    mergeInto(pillar, deepCopy(layer), {
      strategy: textOption(options, "pillar_source_merging_strategy"),
      mergeLists: flagOption(options, "pillar_merge_lists"),
    });
  const entries = extPillarEntries(options);
  const unknown = new Problems();
  const sources = await Promise.all(
    entries.map(({ name }) => unknown.attempt(() => findSource(name, context.session.revision))),
  );
  unknown.throwIfAny();

  const addSources = async (pillar: Dict): Promise<Dict> => {
    for (const [index, { name, given }] of entries.entries()) {
      const source = sources[index]!;
      const layer = await source(deepCopy(given), source.changesPillar ? pillar : deepCopy(pillar), context).catch(
        blaming(name),
      );
      const errors = textsOf(layer.get("_errors")).map((cause) => ({ code: "pillar-errors", cause }));
      if (errors.length > 0) throw new DiagnosticError(errors);
      requireNoSecretAddress(layer);
      merged(pillar, layer);
    }
    return pillar;
  };
  if (!flagOption(options, "ext_pillar_first")) return addSources(withData(await compilePillar(inputs)));

  const external = withData(new Dict());
  // As in Salt, the top file's targets and the variable `pillar` of an SLS file have the sources' data. The top file's
  // own Jinja and functions such as `pillar.get` do not.
  const seen = withData(new Dict());
  const afterTopFiles = async (): Promise<void> => {
    for (const [key, value] of deepCopy(await addSources(external))) seen.set(key, value);
  };
  return merged(external, await compilePillar({ ...inputs, pillar: seen }, { afterTopFiles }));
}

/** Names the source in each of its mistakes that names no file. */
function blaming(name: string): (error: unknown) => never {
  return (error) => {
    throw new DiagnosticError(diagnosticsOf(error, { file: `ext_pillar ${name}` }));
  };
}
