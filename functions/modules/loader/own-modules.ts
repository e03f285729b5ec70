import { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path/posix";
import { compileFunction } from "node:vm";
import { DiagnosticError, messageOf } from "../../errors/diagnostic.ts";
import type { FileTree, TreeFile } from "../../ports/file-tree.ts";
import { type Definitions, definitionsIn } from "./definitions.ts";
import { blame } from "./own-faults.ts";
import { guardedDefineFact, guardedFunction, guardedState } from "./own-hooks.ts";

type Exports = Record<string, unknown>;

const OWN_MODULE = /^_(modules|states)\/.*(?<!\.d)\.ts$/;

/**
 * Loads the TypeScript under `_modules/` and `_states/` of every environment of a tree. It runs in this process with this
 * process's rights: unlike a template, it is trusted code.
 */
export async function loadOwnModules(tree: FileTree): Promise<Definitions> {
  const own: Definitions = { states: [], functions: [] };
  // The order is reversed so that, where two environments define one name, the first in the configuration wins.
  for (const environment of tree.environments.toReversed()) {
    const paths = tree.paths(environment).filter((path) => OWN_MODULE.test(path));
    if (paths.length === 0) continue;
    const sources = new Map(
      await Promise.all(paths.map(async (path) => [path, await compile(tree.file(environment, path)!)] as const)),
    );
    const load = moduleLoader(sources, await import("../api.ts"));
    for (const [path, { origin }] of sources) {
      const { states, functions } = definitionsIn(load(path));
      own.states.push(...states.map((state) => guardedState(state, origin)));
      own.functions.push(...functions.map((definition) => guardedFunction(definition, origin)));
    }
  }
  return own;
}

interface Source {
  origin: string;
  code: string;
}

async function compile(file: TreeFile): Promise<Source> {
  const { stripTypes } = await import("./strip-types.ts");
  const { origin } = file;
  try {
    return { origin, code: stripTypes(new TextDecoder().decode(await file.read())) };
  } catch (error) {
    const { line } = (error as { loc?: { line: number } }).loc ?? {};
    throw new DiagnosticError({ code: "own-module", at: { file: origin, line }, cause: messageOf(error) });
  }
}

function moduleLoader(sources: ReadonlyMap<string, Source>, api: Exports): (path: string) => Exports {
  const loaded = new Map<string, Exports>();
  const resolve = (name: string, from: string): unknown => {
    if (name === "seaspray") return { ...api, defineFact: guardedDefineFact(sources.get(from)!.origin) };
    if (isBuiltin(name)) return createRequire(import.meta.url)(name);
    const path = join(dirname(from), name.replace(/(\.[jt]s)?$/, ".ts"));
    if (name.startsWith(".") && sources.has(path)) return load(path);
    throw new Error(
      `"${name}" cannot be imported. A module may import "seaspray", Node's own modules, and the files beside it.`,
    );
  };
  const load = (path: string): Exports => {
    const known = loaded.get(path);
    if (known) return known;
    const [{ origin, code }, exports] = [sources.get(path)!, {}];
    loaded.set(path, exports);
    try {
      compileFunction(code, ["exports", "require"], { filename: origin })(exports, (name: string) =>
        resolve(name, path),
      );
    } catch (error) {
      throw blame(error, origin);
    }
    return exports;
  };
  return load;
}
