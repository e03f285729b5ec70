import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { matchesGlob } from "../../language/match/glob.ts";
import { compileTarget } from "../../language/match/target.ts";
import type { RenderInputs } from "../../language/sls/inputs.ts";
import { isBehind, requireWholeListing } from "../../language/sls/left-out.ts";
import { update } from "../../language/sls/merge.ts";
import { mappingOption, textOption } from "../../language/sls/options.ts";
import { renderText } from "../../language/sls/render.ts";
import { whenLoaded } from "../../language/values/lazy-dict.ts";
import type { FileTree, TreeFile } from "../../ports/file-tree.ts";
import { bindArguments, Dict, fail, listOf, str, text, truthy, type Value, z } from "../api.ts";
import { fileTreeName } from "./folders.ts";
import { argumentsOf, type PillarSource } from "./sources.ts";

const args = z.object({
  root_dir: text,
  follow_dir_links: truthy.default(false),
  debug: truthy.default(false),
  keep_newline: z.union([z.boolean(), listOf(text)], "must be True, False or a list of globs").default(false),
  render_default: text.nullish(),
  renderer_blacklist: listOf(text).nullish(),
  renderer_whitelist: listOf(text).nullish(),
  template: truthy.default(false),
});
type Settings = z.output<typeof args>;

export const fileTree: PillarSource = async (given, pillar, context) => {
  const spread = argumentsOf(given);
  const settings = bindArguments("file_tree", { args }, spread.args, spread.kwargs).bound;
  const inputs = await context.renderInputs();
  const { sources } = context.session.revision;
  const data = new Dict();
  for (const root of rootsOf(settings.root_dir, inputs.options, sources)) {
    const folders = [...(await groupFolders(sources, root, { ...inputs, pillar })), `hosts/${inputs.id}`];
    for (const folder of folders) update(data, await readFolder({ sources, root, folder }, settings, inputs));
  }
  return data;
};

function rootsOf(rootDir: string, options: Dict, sources: FileTree): string[] {
  const environment = textOption(options, "pillarenv");
  const isAbsolute = posix.isAbsolute(rootDir);
  if (!isAbsolute && !environment)
    fail(`The root_dir ${rootDir} is relative to the roots of pillarenv, which is not set.`, "Set pillarenv.");
  const start = isAbsolute ? undefined : fileTreeName(rootDir, { environment: environment!, index: 0 }).slice(0, -1);
  const roots = sources.environments.filter((name) =>
    start ? name.startsWith(start) : name === fileTreeName(rootDir),
  );
  return roots.length > 0 ? roots : fail(`There is no folder ${rootDir}.`);
}

/** Lists the folders of the nodegroups that the host is in. Salt takes them in the disk's order, and we by name. */
async function groupFolders(sources: FileTree, root: string, inputs: RenderInputs): Promise<string[]> {
  const nodegroups = mappingOption(inputs.options, "nodegroups");
  const entries = [...sources.paths(root), ...sources.emptyFolders(root)];
  entries.push(...(sources.leftOut?.(root) ?? []).map(({ path }) => path));
  const folders: string[] = [];
  for (const name of nodegroups.keys().map(str).toSorted()) {
    const folder = `nodegroups/${name}`;
    if (!entries.some((path) => isBehind(`${path}/`, folder) || isBehind(folder, path))) continue;
    const { matches } = compileTarget(name, "nodegroup", { nodegroups });
    if (await whenLoaded(() => matches(inputs))) folders.push(folder);
  }
  return folders;
}

async function readFolder(
  { sources, root, folder }: { sources: FileTree; root: string; folder: string },
  settings: Settings,
  inputs: RenderInputs,
): Promise<Dict> {
  const inside = (paths: Iterable<string>): string[] =>
    [...paths].filter((path) => isBehind(path, folder)).map((path) => path.slice(folder.length + 1));
  const files = inside(sources.paths(root));
  const linked = inside(sources.links(root).keys()).filter((link) => files.some((path) => isBehind(path, link)));
  linked.push(...inside((sources.leftOut?.(root) ?? []).flatMap(({ path, isFolder }) => (isFolder ? [path] : []))));
  const unfollowed = settings.follow_dir_links ? [] : linked;
  const isRead = (path: string): boolean => !unfollowed.some((link) => isBehind(path, link));
  requireWholeListing(sources, root, `${folder}/`, (path) => isRead(`${path}/`));

  const data = new Dict();
  const place = (path: string, value: Value): void =>
    void update(data, path.split("/").reduceRight<Value>((inner, key) => new Dict([[key, inner]]), value) as Dict);
  for (const path of [...inside(sources.emptyFolders(root)), ...unfollowed].filter(isRead)) place(path, new Dict());
  for (const path of files.filter(isRead))
    place(path, await valueOf(sources.file(root, `${folder}/${path}`)!, path, settings, inputs));
  return data;
}

async function valueOf(file: TreeFile, path: string, settings: Settings, inputs: RenderInputs): Promise<Value> {
  const { keep_newline: keeps, render_default: renderer } = settings;
  // Salt tries the globs on a file at the top as "./NAME".
  const tried = path.includes("/") ? path : `./${path}`;
  const keepsNewline = Array.isArray(keeps) ? keeps.some((glob) => matchesGlob(glob, tried)) : keeps;
  const whole = Buffer.from(await file.read());
  const bytes = !keepsNewline && whole.at(-1) === 0x0a ? whole.subarray(0, -1) : whole;
  if (!isUtf8(bytes)) return settings.template ? fail(`${file.origin} is no template: it is not UTF-8 text.`) : bytes;
  if (!settings.template) return bytes.toString();
  const options = new Dict(inputs.options)
    .set("renderer_blacklist", settings.renderer_blacklist ?? null)
    .set("renderer_whitelist", settings.renderer_whitelist ?? null);
  const source = bytes.toString();
  if (!renderer && !/^#!(?!\/)/.test(source) && source.trim() !== "")
    fail(`${file.origin} names no renderer.`, "Set render_default, or start the file with a line such as #!jinja.");
  return renderText({ ...inputs, options }, source, {
    origin: file.origin,
    path,
    defaultRenderer: renderer ?? undefined,
  });
}
