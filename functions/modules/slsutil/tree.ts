import { posix } from "node:path";
import { requireWholeListing } from "../../language/sls/left-out.ts";
import { renderFile, renderText } from "../../language/sls/render.ts";
import { blameCaller } from "../../language/sls/request/keep-data.ts";
import { folderOf } from "../../language/sls/templates/variables.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import { defineFunction, DiagnosticError, oneOrMany, READS_PILLAR, text, z } from "../api.ts";
import { requireSaltUrl } from "../cp/tree-functions.ts";

const saltenv = text.default("base").describe("The environment to look in.");
const place = z.object({ path: text, saltenv });

const hasFile = (files: FileTree, environment: string, path: string): boolean =>
  files.file(environment, path) !== undefined;

function hasFolder(files: FileTree, environment: string, path: string): boolean {
  if (files.paths(environment).some((file) => file.startsWith(`${path}/`))) return true;
  requireWholeListing(files, environment, `${path}/`);
  return false;
}

const hasPath: typeof hasFile = (...at) => hasFile(...at) || hasFolder(...at);

function findUp(files: FileTree, environment: string, start: string, names: readonly string[]): string {
  if (start && !hasPath(files, environment, start)) {
    throw new DiagnosticError({ code: "missing-file", cause: `Starting path not found in the state tree: ${start}` });
  }
  for (let folder = start; ; folder = folderOf(folder)) {
    const found = names.map((name) => posix.join(folder, name)).find((path) => hasPath(files, environment, path));
    if (found !== undefined) return found;
    if (!folder)
      throw new DiagnosticError({ code: "missing-file", cause: "File pattern(s) not found in path ancestry" });
  }
}

export const slsutilTreeFunctions = [
  defineFunction("slsutil.renderer", {
    ...READS_PILLAR,
    summary: "Renders a salt:// file or a text. Other keyword arguments become its variables.",
    args: z.object({
      path: text.nullish().describe("A salt:// path."),
      string: text.nullish().describe("A text to render instead."),
      default_renderer: text.default("jinja|yaml").describe("The renderers for a text with no #! line."),
      saltenv,
      sls: text.default("").describe("The SLS name that the template sees."),
    }),
    takesExtra: { kwargs: true },
    async run({ path, string, default_renderer: defaultRenderer, saltenv: environment, sls }, context, { kwargs }) {
      const inputs = await context.renderInputs();
      const options = { environment, sls, defaultRenderer, variables: kwargs };
      const origin = "the text given to slsutil.renderer";
      if (string && !path)
        return renderText(inputs, string, { ...options, origin }).catch((error: unknown) => blameCaller(error, origin));
      if (path && !string) return renderFile(inputs, { ...options, ...requireSaltUrl(path, environment) });
      throw new DiagnosticError({ code: "bad-arguments", cause: "slsutil.renderer takes either path or string." });
    },
  }),
  ...Object.entries({ file: hasFile, dir: hasFolder, path: hasPath }).map(([kind, has]) =>
    defineFunction(`slsutil.${kind}_exists`, {
      ...READS_PILLAR,
      summary: `Whether the state tree has a ${kind}.`,
      args: place,
      run: (args, { session }) => has(session.revision.states, args.saltenv, args.path),
    }),
  ),
  defineFunction("slsutil.findup", {
    ...READS_PILLAR,
    summary: "The first of some files in a folder of the state tree, or in the nearest folder above it.",
    args: z.object({ startpath: text.nullable(), filenames: oneOrMany(text), saltenv }),
    run({ startpath, filenames, saltenv: environment }, { session }) {
      const start = startpath ? posix.normalize(startpath).replace(/\/$|^\.$/, "") : "";
      return findUp(session.revision.states, environment, start, filenames);
    },
  }),
];
