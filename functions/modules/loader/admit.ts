import type { Catalog } from "../../engine/catalog.ts";
import type { CallContext } from "../../engine/context.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { configValue } from "../../language/sls/options.ts";
import { Problems } from "../../language/sls/problems.ts";
import { refusedFor } from "../../language/sls/settings/refusals.ts";
import { whenLoaded } from "../../language/values/lazy-dict.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import { QUICK_GRAINS, SLOW_GRAINS } from "../grains/table.ts";
import { requireAllowedState } from "../python/confine.ts";
import { pythonOf } from "../python/interpreter.ts";
import { requireUnchangedFunction, requireUnchangedState } from "../python/not-run.ts";
import { catalog as builtIn } from "./registry.ts";

/* What must hold before a function or a state is used, so that nothing which Salt would honour is passed over. */

const OWN_MODULE = /^_(modules|states)\/.*\.ts$/;
const QUICK_READ = new RegExp(`grains\\(\\)\\)\\.get\\(["'](${QUICK_GRAINS.join("|")})["']\\)`, "g");

export async function admitFunction(name: string, context: CallContext): Promise<void> {
  if (await isOwn("functions", name, context.catalog)) return prepareForOwnModules(context);
  requireUnchangedFunction(await pythonOf(context).tree(), name);
}

/** Checks all the states before any is applied, so that a host is not left half done. */
export async function admitStates(states: readonly LowState[], context: CallContext): Promise<void> {
  const { options, grains, pillar } = await context.renderInputs();
  const python = await pythonOf(context).tree();
  const problems = new Problems();
  problems.add(
    ...refusedFor(new Set(states.map(({ module }) => module)), (key) => configValue(key, options, grains, pillar)),
  );
  for (const [name, state] of new Map(states.map((one) => [`${one.module}.${one.function}`, one]))) {
    if (await isOwn("states", name, context.catalog)) await prepareForOwnModules(context);
    else await problems.attempt(() => requireUnchangedState(python, state.module, state.function));
  }
  for (const state of states.filter((one) => context.forState(one, context) !== context)) {
    await problems.attempt(
      () => requireAllowedState(`${state.module}.${state.function}`, context.catalog),
      state.position(),
    );
  }
  problems.throwIfAny();
}

export async function isOwn(kind: "states" | "functions", name: string, catalog: Catalog): Promise<boolean> {
  return (await catalog[kind].load(name)) !== (await builtIn[kind].load(name));
}

/**
 * Fetches the slow grains ahead, if a user's module may read them. Such a module reads grains as a plain mapping, and
 * cannot be paused while one is fetched.
 */
async function prepareForOwnModules(context: CallContext): Promise<void> {
  if (!(await mayReadSlowGrains(context.session.revision.states))) return;
  const grains = await context.grains();
  await Promise.all(Object.values(SLOW_GRAINS).map(([first]) => whenLoaded(() => grains.has(first!))));
}

const verdicts = new WeakMap<FileTree, boolean>();

async function mayReadSlowGrains(tree: FileTree): Promise<boolean> {
  if (verdicts.has(tree)) return verdicts.get(tree)!;
  const files = tree.environments.flatMap((environment) =>
    tree.paths(environment).flatMap((path) => (OWN_MODULE.test(path) ? [tree.file(environment, path)!] : [])),
  );
  const sources = await Promise.all(files.map(async (file) => Buffer.from(await file.read()).toString()));
  const mayRead = sources.some((source) => /\bgrains\(|\brenderInputs\b/.test(source.replace(QUICK_READ, "")));
  verdicts.set(tree, mayRead);
  return mayRead;
}
