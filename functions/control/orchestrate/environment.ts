import type { Revision } from "../../engine/context.ts";
import { mentions } from "../../language/sls/tree.ts";
import { Dict } from "../../language/values/value.ts";

const TEMPLATE = /\.(sls|jinja2?|j2)$/;
const ASKED_NAME = /environ\.get\b["'\]\s]*\(\s*(?:key\s*=\s*)?["'](\w+)["']/g;

/**
 * Picks the variables that the tree's templates ask `environ.get` for. The file may be rendered by another process,
 * and the rest of a command's environment is none of the store's business.
 */
export async function askedVariables({ states, pillar }: Revision, variables: NodeJS.ProcessEnv): Promise<Dict> {
  const asked = new Dict();
  for (const files of [states, pillar]) {
    for (const environment of (await mentions(files, "environ.get")) ? files.environments : []) {
      for (const path of files.paths(environment).filter((one) => TEMPLATE.test(one))) {
        const source = Buffer.from(await files.file(environment, path)!.read()).toString();
        for (const [, name] of source.matchAll(ASKED_NAME)) asked.set(name!, variables[name!] ?? null);
      }
    }
  }
  return asked;
}
