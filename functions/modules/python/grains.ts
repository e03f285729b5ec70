import type { HostSession } from "../../engine/context.ts";
import { type Diagnostic, formatDiagnostic } from "../../errors/diagnostic.ts";
import { update } from "../../language/sls/merge.ts";
import { flagOption } from "../../language/sls/options.ts";
import { asJsonData } from "../../language/values/stored-json.ts";
import { type CallContext, DiagnosticError, Dict, dict, fail, str, type Value, z } from "../api.ts";
import { GRAIN_NOT_STORED, type PythonGrains } from "../grains/host-grains.ts";
import { pythonOf } from "./interpreter.ts";
import { describeRaised, raisedIn } from "./reply.ts";
import { unreadable } from "./shared-values.ts";
import type { PythonFile, TreePython } from "./tree-python.ts";

const READS_GRAINS = /^\s*def\s+[a-z]\w*\s*\([^)]*\bgrains\b|__grains__/im;

/** Finds the grains of the tree's `_grains`. `detected` gives Salt's own, with the slow ones if it is asked for the whole. */
export async function pythonGrains(
  tree: TreePython,
  detected: (isWhole: boolean) => Promise<Dict>,
  context: CallContext,
): Promise<PythonGrains> {
  const { session } = context;
  const files = tree.ofKind("grains");
  const source = tree.digestOfGrains;
  const failures = new Map<PythonFile, Diagnostic>();
  const failAll = (why: Diagnostic): void => files.forEach((file) => failures.set(file, why));
  let found = new Dict();
  if (session.knownGrains && session.stored) {
    const { pythonGrains: stored } = session.stored;
    if (stored?.get("source") === source) found = dict.parse(stored.get("grains"));
    else failAll({ code: GRAIN_NOT_STORED, cause: "The host has not run this file.", fix: "Run grains.items on it." });
  } else {
    try {
      const grains = await detected(files.some((file) => READS_GRAINS.test(file.source.toString())));
      found = await detect(files, grains, failures, context);
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      failAll(error.diagnostics[0]!);
    }
    for (const why of new Set(failures.values())) session.log("warning", formatDiagnostic(why, "warning"));
  }
  const unknown = Array.from(failures, ([{ origin, outline }, why]) => ({ ...outline.grains, origin, why }));
  return {
    found,
    toStore: failures.size === 0 ? Dict.of({ source, grains: found }) : undefined,
    requireKnown:
      failures.size === 0 ? undefined : (key) => unknown.forEach((file) => requireNotOf(file, key, session)),
  };
}

async function detect(
  files: readonly PythonFile[],
  grains: Dict,
  failures: Map<PythonFile, Diagnostic>,
  outer: CallContext,
): Promise<Dict> {
  const { session } = outer;
  const merges = flagOption(session.revision.options, "grains_deep_merge");
  // Everything else of a call waits for its grains, so only what needs none may be asked for here.
  const context = outer.restricted(
    {
      shell: async () => session.journal?.reader ?? session.shell(),
      grains: async () => grains,
      pillar: async () => fail("Grains cannot read pillar."),
    },
    async (name) => name.startsWith("network.") || fail(`Grains cannot call ${name}.`),
  );
  const request = { do: "grains", details: { grains: new Dict(grains), merges }, origin: files[0]!.origin } as const;
  const outcomes = z.array(dict).safeParse(await pythonOf(context).ask(request, context)).data ?? [];
  const found = new Dict();
  for (const [index, file] of files.entries()) {
    const layers = z.array(dict).safeParse(outcomes[index]?.get("returned")).data;
    if (!layers) throw unreadable();
    const error = raisedIn(outcomes[index]!.get("error"));
    // These grains are trusted, so a host must not be able to add one that the file could never have given.
    const { keys, isOpen } = file.outline.grains;
    const alien = layers.flatMap((layer) => layer.keys()).find((key) => !isOpen && !keys.has(str(key)));
    if (alien !== undefined) {
      const cause = "The host answered with a grain that this file does not return.";
      failures.set(file, { code: "python-failed", cause, at: { file: file.origin } });
      continue;
    }
    if (error) failures.set(file, describeRaised(error, true));
    for (const layer of layers.map((one) => asJsonData(one) as Dict)) {
      if (merges) update(found, layer);
      else for (const [key, value] of layer) found.set(key, value);
    }
  }
  return found;
}

/**
 * Throws if a file that did not run could have set the grain `key`, or any grain if no key is given. Salt would go on
 * without it, and a template would silently take its other branch.
 */
function requireNotOf(
  { origin, keys, isOpen, why }: { origin: string; keys: Set<string>; isOpen: boolean; why: Diagnostic },
  key: Value | undefined,
  { assignedGrains, knownGrains, stored }: HostSession,
): void {
  const isGiven = (name: Value): boolean =>
    name === "id" || assignedGrains.has(name) || (!stored && !!knownGrains?.has(name));
  const named = (key === undefined ? [...keys] : [str(key)]).find((name) => keys.has(name) && !isGiven(name));
  // A key with a dot is a setting, such as mysql.host, that config.get looks for everywhere.
  const mayBeAdded = isOpen && (key === undefined || (!isGiven(key) && !str(key).includes(".")));
  if (named === undefined && !mayBeAdded) return;
  const name = named ?? key;
  const what = name === undefined ? "add to the grains" : `set the grain "${str(name)}"`;
  const at = why.at?.line === undefined ? { file: origin } : why.at;
  throw new DiagnosticError({ ...why, at, cause: `${origin} could ${what}, and did not run to its end. ${why.cause}` });
}
