import { posix } from "node:path";
import { attempt } from "es-toolkit";
import { define, PyFunction } from "../../language/jinja/callable.ts";
import { compileGlob } from "../../language/match/glob.ts";
import { traverse } from "../../language/match/traverse.ts";
import type { RenderInputs } from "../../language/sls/inputs.ts";
import { requireWholeListing } from "../../language/sls/left-out.ts";
import { textOption } from "../../language/sls/options.ts";
import { requireData } from "../../language/sls/request/keep-data.ts";
import { fillSecrets } from "../../language/sls/secret-addresses.ts";
import { renderJinja } from "../../language/sls/templates/jinja.ts";
import { SaltObject } from "../../language/sls/templates/salt-object.ts";
import { optsOf } from "../../language/sls/templates/variables.ts";
import { readText } from "../../language/sls/tree.ts";
import { loadYaml, type YamlSource } from "../../language/sls/yaml/load.ts";
import { whenLoaded } from "../../language/values/lazy-dict.ts";
import { EMPTY_TREE, type FileTree, type TreeFile } from "../../ports/file-tree.ts";
import { Dict, fail, str, type Value } from "../api.ts";
import { ANY_ENVIRONMENT, splitStackConfig } from "./folders.ts";
import { argumentsOf, type PillarSource } from "./sources.ts";
import { mergeStack } from "./stack-merge.ts";

/** A stack has a Jinja of its own, which none of the settings reach, and in which an undefined name is empty. */
const JINJA_OPTIONS = Dict.of({ allow_undefined: true });

const TRAVERSE = new PyFunction(
  "traverse",
  define("traverse", ["data", "key", ["default", null], ["delimiter", ":"]], (data, key, fallback, delimiter) => {
    const found = traverse(data, key, str(delimiter));
    return found === undefined ? fallback : found;
  }),
);

export const stack: PillarSource = async (given, pillar, context) => {
  const inputs = { ...(await context.renderInputs()), pillar };
  const { sources } = context.session.revision;
  const environment = textOption(inputs.options, "pillarenv") ?? textOption(inputs.options, "saltenv") ?? "base";
  let data = new Dict();
  for (const config of await chosenConfigs(given, inputs, environment)) {
    const { name, rest } = splitStackConfig(config);
    const path = rest.replaceAll(ANY_ENVIRONMENT, environment);
    if (sources.file(name, path)) {
      const files = folderOf(sources, name, posix.dirname(path));
      data = await new StackConfig(inputs, files, config.replaceAll(ANY_ENVIRONMENT, environment)).addTo(data);
    } else if (path === rest || !sources.environments.includes(name)) fail(`There is no file ${config}.`);
  }
  return data;
};

/** Lists the configuration files for one host. A mapping chooses them by a value of its pillar, grains or settings. */
async function chosenConfigs(given: Value, inputs: RenderInputs, environment: string): Promise<string[]> {
  const { args, kwargs } = argumentsOf(given);
  const layers = Dict.of({ pillar: inputs.pillar, grains: inputs.grains, opts: optsOf(inputs) });
  const chosen = [...args];
  for (const [matcher, choices] of kwargs) {
    const [kind = "", ...key] = str(matcher).split(":");
    const layer = layers.get(kind);
    if (!layer || key.length === 0 || !(choices instanceof Dict))
      fail(`"${str(matcher)}" must be pillar:KEY, grains:KEY or opts:KEY, with a mapping of values to files.`);
    const value = (await whenLoaded(() => traverse(layer, key.join(":")))) ?? null;
    const byValue = new Dict(
      Array.from(choices, ([one, files]) => [one === ANY_ENVIRONMENT ? environment : one, files]),
    );
    chosen.push(...[byValue.get(value) ?? []].flat());
  }
  return chosen.map(str);
}

/** Gives one folder of a tree as a tree of its own, in the environment `base`. */
function folderOf(tree: FileTree, environment: string, folder: string): FileTree {
  const prefix = folder === "." ? "" : `${folder}/`;
  const inside = <Entry extends { path: string }>(entries: readonly Entry[]): Entry[] =>
    entries
      .filter(({ path }) => path.startsWith(prefix))
      .map((entry) => ({ ...entry, path: entry.path.slice(prefix.length) }));
  const paths = inside(tree.paths(environment).map((path) => ({ path }))).map(({ path }) => path);
  return {
    ...EMPTY_TREE,
    environments: ["base"],
    paths: () => paths,
    leftOut: () => inside(tree.leftOut?.(environment) ?? []),
    file: (_base, path) => tree.file(environment, prefix + path),
  };
}

/** One configuration file, which lists the files of its folder that are merged. */
class StackConfig {
  readonly #variables: Dict;
  readonly #folder: string;

  constructor(
    private readonly inputs: RenderInputs,
    private readonly files: FileTree,
    private readonly path: string,
  ) {
    const { id, salt, grains, options } = inputs;
    const from = { environment: "base" };
    this.#folder = posix.dirname(path);
    this.#variables = Dict.of({
      __opts__: optsOf(inputs),
      __salt__: new SaltObject(salt, (name) => (args, kwargs) => salt.call(name, args, kwargs, from), true),
      __grains__: grains,
      __stack__: Dict.of({ traverse: TRAVERSE, cfg_path: path }),
      minion_id: id,
      pillarenv: textOption(options, "pillarenv") ?? null,
    });
  }

  async addTo(data: Dict): Promise<Dict> {
    const { text: listing } = await this.#render(posix.basename(this.path), Dict.of({ stack: data }));
    const [, parsed] = attempt(() => loadYaml(listing).value);
    const items = Array.isArray(parsed) ? parsed.map(str) : listing.split(/\r?\n/);
    for (const path of items.filter((item) => item.trim() !== "").flatMap((item) => this.#matching(item))) {
      const ymlpath = posix.join(this.#folder, path);
      const { text, source, file } = await this.#render(path, Dict.of({ stack: data, ymlpath }));
      requireData(this.inputs.request, { text, format: "yaml", source });
      // An SLS file gets its last newline back after Jinja, and a file of a stack does not.
      const document = loadYaml((await readText(file)).endsWith("\n") ? text.slice(0, -1) : text, source);
      await fillSecrets(this.inputs, document, file);
      if (document.value instanceof Dict) data = mergeStack(data, document.value);
    }
    return data;
  }

  async #render(name: string, variables: Dict): Promise<{ text: string; source: YamlSource; file: TreeFile }> {
    const file = this.files.file("base", name)!;
    const rendered = await renderJinja(
      { ...this.inputs, files: this.files, options: JINJA_OPTIONS },
      { name, origin: file.origin, source: await readText(file) },
      { environment: "base", variables: new Dict([...this.#variables, ...variables]) },
    );
    return {
      text: rendered.text,
      file,
      source: { file: file.origin, positionOf: (line) => rendered.positionOf(line) },
    };
  }

  /** Lists the files that a line names, as Python's `glob` does: a wildcard matches no `/`, and no leading dot. */
  #matching(item: string): string[] {
    const pattern = posix.isAbsolute(item) ? posix.relative(this.#folder, item) : posix.normalize(item);
    if (pattern.startsWith("../")) fail(`${this.path} names ${item}, which is outside its folder.`);
    const tests = pattern.split("/").map((part) => {
      const matches = compileGlob(part);
      return (name: string) => matches(name) && (part.startsWith(".") || !name.startsWith("."));
    });
    const fits = (path: string, isFolder = false): boolean => {
      const names = path.split("/");
      const isDeepEnough = isFolder ? names.length < tests.length : names.length === tests.length;
      return isDeepEnough && names.every((name, index) => tests[index]!(name));
    };
    requireWholeListing(this.files, "base", "", fits);
    return this.files.paths("base").filter((path) => fits(path));
  }
}
