import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { once } from "es-toolkit";

/**
 * The program that `python3 -c` is given. It reads one line of input, which has the runner and the tree's files. It first
 * takes the working folder off the path, since another user may be able to write there.
 */
export const FIRST_PROGRAM = `import sys
sys.path[:] = filter(None, sys.path)
if sys.version_info < (3, 6): sys.exit("It is older than 3.6.")
import json
setup = json.loads(sys.stdin.buffer.readline().decode())
exec(compile(setup["runner"]["start.py"], "<seaspray>/start.py", "exec"))
start(setup)`;

/** Reads the runner's source, by path. The build copies its folder to beside each bundle. */
export const runnerFiles = once(async (): Promise<Record<string, string>> => {
  const folder = fileURLToPath(new URL("runner", import.meta.url));
  const paths = (await readdir(folder, { recursive: true })).filter((path) => path.endsWith(".py")).toSorted();
  const read = async (path: string): Promise<[string, string]> => [path, await readFile(join(folder, path), "utf8")];
  return Object.fromEntries(await Promise.all(paths.map(read)));
});
