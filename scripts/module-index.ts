import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { globSync } from "tinyglobby";
import { definitionsIn } from "../functions/modules/definitions.ts";
import { ROOT } from "./paths.ts";

const MODULES = join(ROOT, "functions/modules");

/** The list from which the product knows every built-in name without loading a module. */
export async function moduleIndex(): Promise<[path: string, text: string]> {
  const lines = await Promise.all(globSync("*/*.ts", { cwd: MODULES }).toSorted().map(lineFor));
  const text = `// Written by \`npm run generate\`, from what the modules' files export.
import type { ModuleFile } from "./definitions.ts";

// prettier-ignore
export const BUILT_IN: readonly ModuleFile[] = [
${lines.join("")}];
`;
  return ["functions/modules/built-in.generated.ts", text];
}

async function lineFor(path: string): Promise<string> {
  const definitions = definitionsIn((await import(pathToFileURL(join(MODULES, path)).href)) as object);
  const lists = (["states", "functions"] as const)
    .map((kind) => ({ kind, names: definitions[kind].map(({ name }) => `"${name}"`).toSorted() }))
    .filter(({ names }) => names.length > 0)
    .map(({ kind, names }) => `${kind}: [${names.join(", ")}]`);
  return lists.length > 0 ? `  { load: () => import("./${path}"), ${lists.join(", ")} },\n` : "";
}
