import type { Revision } from "../../engine/context.ts";
import { didYouMean } from "../../errors/suggest.ts";
import { type CallContext, DiagnosticError, Dict, type Value } from "../api.ts";
import { TreePython } from "../python/tree-python.ts";

/**
 * Gives what one entry of `ext_pillar` adds to a host's pillar. `given` is what follows the source's name, as written,
 * and `pillar` is a copy of the pillar so far. `context.renderInputs()` has the host's ID and grains, and the pillar tree.
 */
export interface PillarSource {
  (given: Value, pillar: Dict, context: CallContext): Promise<Dict>;
  /** The source gets the pillar itself and not a copy, because in Salt what it changes there stays changed. */
  changesPillar?: true;
}

/** The built-in sources. Each is loaded only by a project that names it. */
const SOURCES = new Map<string, () => Promise<PillarSource>>([
  ["cmd_json", async () => (await import("./commands.ts")).cmdJson],
  ["cmd_yaml", async () => (await import("./commands.ts")).cmdYaml],
  ["file_tree", async () => (await import("./file-tree.ts")).fileTree],
  ["git", async () => (await import("./git.ts")).gitPillar],
  ["stack", async () => (await import("./stack.ts")).stack],
  ["vault", async () => (await import("./vault.ts")).vault],
]);

/** Finds the source that an entry of `ext_pillar` names, and runs none of it. */
export async function findSource(name: string, revision: Revision): Promise<PillarSource> {
  // As in Salt, the user's own module is used in place of a built-in one.
  const [own] = (await TreePython.ofMaster(revision)).ofKind("pillar", name);
  if (own) return (await import("../python/pillar-source.ts")).pythonSource(name, own.origin);
  const load = SOURCES.get(name);
  if (load) return load();
  const names = [...SOURCES.keys()];
  throw new DiagnosticError({
    code: "unsupported-setting",
    cause: `The ext_pillar "${name}" is not supported.`,
    fix: didYouMean(name, names) ?? `Use one of ${names.join(", ")}, or put a Python module of that name in _pillar/.`,
    lacks: `the ext_pillar ${name}`,
  });
}

/** Spreads what follows a source's name as Salt does: a mapping into keywords, and a list into positional arguments. */
export function argumentsOf(given: Value): { args: Value[]; kwargs: Dict } {
  if (given instanceof Dict) return { args: [], kwargs: given };
  return { args: Array.isArray(given) ? given : [given], kwargs: new Dict() };
}
