import { LRUCache } from "lru-cache";
import pMemoize from "p-memoize";
import { catalog } from "../../modules/loader/registry.ts";
import type { FileTree } from "../../ports/file-tree.ts";

/** The files that states are written in. What a state merely ships may be large, and is not read for this. */
const WRITTEN = /\.(sls|jinja2?|j2|ya?ml|json|tmpl)$/;
const LARGEST_FILE_BYTES = 256 * 1024;

type Search = (text: string) => boolean;

/** Gives a test of whether the state tree spells a text out: in its states, as a path, or as the name of an SLS or a function. */
export const spelledOutIn: (tree: FileTree) => Promise<Search> = pMemoize(searchOf, { cache: new WeakMap() });

async function searchOf(tree: FileTree): Promise<Search> {
  const texts = [...catalog.functions.names, ...catalog.states.names];
  // The branches of a git remote share most of their paths and files.
  const [paths, contents] = [new Set<string>(), new Set<string>()];
  for (const environment of tree.environments) {
    for (const path of tree.paths(environment)) {
      if (!paths.has(path)) texts.push(`salt://${path}`, path.replaceAll("/", "."));
      paths.add(path);
      const file = WRITTEN.test(path) ? tree.file(environment, path) : undefined;
      if (!file || file.size > LARGEST_FILE_BYTES || contents.has(file.sha256)) continue;
      contents.add(file.sha256);
      texts.push(Buffer.from(await file.read()).toString());
    }
  }
  const whole = texts.join("\0");
  // The hosts of a fleet ask about much the same texts.
  const answers = new LRUCache<string, boolean>({ max: 10_000, memoMethod: (text) => whole.includes(text) });
  return (text) => answers.memo(text);
}
