import { accessSync, constants, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";
import { attempt } from "es-toolkit";

/**
 * Runs the bundle, which is one function, from the bytecode that an earlier process left, if there is any. Without it, a run of 50 states
 * takes half as much CPU again. `module.enableCompileCache()` can replace this file once we no longer support Node 20.
 *
 * The cache lies beside the bundle, so whoever can change it could change the code anyway. V8 refuses the bytecode of
 * another version of itself, but does not notice changed source, so `path` must be named after its contents.
 */
export function requireCompiled(path: string, use: string): { exports: unknown; savesBytecode: boolean } {
  const cacheFile = `${path}.${use}.cache`;
  const cachedData = attempt(() => readFileSync(cacheFile))[1] ?? undefined;
  const script = new Script(readFileSync(path, "utf8"), { filename: path, cachedData });
  const savesBytecode = (!cachedData || script.cachedDataRejected === true) && isWritable(dirname(path));
  // The bytecode is saved at the exit, because V8 compiles each function when it is first called.
  if (savesBytecode) process.once("exit", (code) => code === 0 && attempt(() => save(script, cacheFile)));
  const module = { exports: {} };
  script.runInThisContext()(module, createRequire(path), dirname(path), path, pathToFileURL(path).href);
  return { exports: module.exports, savesBytecode };
}

const isWritable = (folder: string): boolean => attempt(() => accessSync(folder, constants.W_OK))[0] === null;

function save(script: Script, cacheFile: string): void {
  const draft = `${cacheFile}.${process.pid}`;
  writeFileSync(draft, script.createCachedData(), { flush: true });
  renameSync(draft, cacheFile);
}
