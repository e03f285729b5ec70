import { posix } from "node:path";
import type { Loader, TemplateSource } from "../../jinja/environment.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import { Dict } from "../../values/value.ts";
import { readText, treePath, withoutBom } from "../tree.ts";
import { folderOf, pathVariables } from "./variables.ts";

/**
 * Finds the imports and includes of one render. Salt resolves `./x` against the folder of the last file that it loaded
 * by full path, whoever is asking. That comes first here too; the asking file's own folder is the second choice.
 */
export function treeLoader(files: FileTree, environment: string, startFolder: string): Loader {
  const loaded = new Map<string, TemplateSource>();
  let lastFolder = startFolder;

  async function load(name: string, from: TemplateSource): Promise<TemplateSource | undefined> {
    const relative = /^\.\.?\//.test(name);
    for (const base of relative ? [lastFolder, folderOf(from.name)] : [""]) {
      const path = relative ? posix.join(base, name) : treePath(name);
      const file = files.file(environment, path);
      if (!file) continue;
      lastFolder = relative ? base : folderOf(path);
      const variables = Dict.of(pathVariables(relative ? name : path, lastFolder));
      const source = { name: path, origin: file.origin, source: withoutBom(await readText(file)), variables };
      loaded.set(requestKey(name, from), source);
      return source;
    }
    return undefined;
  }

  return (name, from) => loaded.get(requestKey(name, from)) ?? load(name, from);
}

function requestKey(name: string, from: TemplateSource): string {
  return name.startsWith(".") ? `${from.name}\0${name}` : name;
}
