import { requireWholeListing } from "../../language/sls/left-out.ts";
import { textOption } from "../../language/sls/options.ts";
import { foldersOf, parseSaltUrl, slsNames } from "../../language/sls/tree.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import { type CallContext, defineFunction, DiagnosticError, type ExecutionFunction, READS, text, z } from "../api.ts";

export const saltenv = text
  .nullish()
  .describe("The environment to look in. The saltenv setting, or base, when omitted.");

export async function chosenEnvironment(given: string | null | undefined, context: CallContext): Promise<string> {
  return given || (textOption((await context.renderInputs()).options, "saltenv") ?? "base");
}

export function requireSaltUrl(url: string, environment: string): { environment: string; path: string } {
  const place = parseSaltUrl(url, environment);
  if (place) return place;
  throw new DiagnosticError({
    code: "unsupported",
    cause: `Only a salt:// path is supported here, and "${url}" is not one.`,
  });
}

function defineListing(
  name: string,
  summary: string,
  list: (files: FileTree, environment: string) => readonly string[],
): ExecutionFunction {
  return defineFunction(name, {
    ...READS,
    summary,
    args: z.object({ saltenv, prefix: text.default("").describe("Give only those that start with this.") }),
    async run(args, context) {
      const { states } = context.session.revision;
      const [environment, prefix] = [
        await chosenEnvironment(args.saltenv, context),
        args.prefix.replace(/^\/+|\/+$/g, ""),
      ];
      requireWholeListing(states, environment, list === slsNames ? prefix.replaceAll(".", "/") : prefix);
      return list(states, environment).filter((entry) => entry.startsWith(prefix));
    },
  });
}

/** The part of `cp` that reads the state tree, and needs no host. */
export const treeFunctions = [
  defineListing("cp.list_states", "The SLS names of the state tree.", slsNames),
  defineListing("cp.list_master", "The files of the state tree.", (files, environment) => files.paths(environment)),
  defineListing("cp.list_master_dirs", "The folders of the state tree.", foldersOf),
];
