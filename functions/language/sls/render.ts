import { once } from "es-toolkit";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { didYouMean } from "../../errors/suggest.ts";
import { EMPTY_TREE } from "../../ports/file-tree.ts";
import type { TemplateSource } from "../jinja/environment.ts";
import { isTruthy } from "../values/compare.ts";
import { Dict, type Value } from "../values/value.ts";
import { decryptDocument } from "./gpg.ts";
import type { RenderInputs, TemplateEngine } from "./inputs.ts";
import { readJson } from "./json.ts";
import { listOption, textOption } from "./options.ts";
import { diagnosticsOf } from "./problems.ts";
import { confineDeclared, renderPythonTemplate, requirePythonFirst, runPythonFile } from "./python.ts";
import { type DataText, readAsData, requireData } from "./request/keep-data.ts";
import { renderJinja } from "./templates/jinja.ts";
import { slsVariables } from "./templates/variables.ts";
import { readText, requireFile, withoutBom } from "./tree.ts";
import { type LoadedYaml, loadYaml, type YamlSource } from "./yaml/load.ts";

interface RenderOptions {
  environment?: string;
  sls?: string;
  variables?: Dict;
  /** The renderers of a file with no `#!` line. The default is the `renderer` setting, and then `jinja|yaml`. */
  defaultRenderer?: string;
}

type FileOptions = RenderOptions & { environment: string; path: string };

/** What one renderer hands to the next: text with the lines it came from, or data with the places of its keys. */
type Stage = LoadedYaml & { source: YamlSource };

const RENDERERS = ["jinja", "yaml", "json", "gpg", "py"];

/** Renders a file of the tree through the renderers that its first line names. */
export async function renderFile(inputs: RenderInputs, options: FileOptions): Promise<Value> {
  return (await renderDocument(inputs, options)).value;
}

/** Renders as `renderFile` does, and also gives the place where each key and item was written. */
export async function renderDocument(inputs: RenderInputs, options: FileOptions): Promise<LoadedYaml> {
  return runRenderers(inputs, await readSource(inputs, options), options);
}

export async function renderText(
  inputs: RenderInputs,
  text: string,
  options: RenderOptions & { origin: string; path?: string },
): Promise<Value> {
  return (await renderTextDocument(inputs, text, options)).value;
}

export function renderTextDocument(
  inputs: RenderInputs,
  text: string,
  options: RenderOptions & { origin: string; path?: string },
): Promise<LoadedYaml> {
  return runRenderers(inputs, { name: options.path ?? "", origin: options.origin, source: text }, options);
}

/** Gives the variables that a state's `context` makes. Jinja gets one for each key, and Python gets the mapping itself. */
export const variablesFrom = (context: Dict, engine?: TemplateEngine | ""): Dict =>
  engine === "py" ? new Dict([["context", context]]) : context;

/** Renders the file of a `template` argument. As in Salt, it has no `sls` or `tpldir`, and `variables` hide the usual names. */
export async function renderTemplate(
  inputs: RenderInputs,
  from: { environment: string; path: string } | { environment?: string; text: string; origin: string },
  variables: Dict,
  engine: TemplateEngine,
): Promise<string> {
  const source = "path" in from ? await readSource(inputs, from) : { name: "", origin: from.origin, source: from.text };
  const environment = from.environment ?? "base";
  if (engine === "jinja") return (await renderJinja(inputs, source, { environment, variables })).text;
  const file = { ...source, source: withoutBom(source.source) };
  inputs.request?.noteCopy(file.source, source.source);
  return renderPythonTemplate(inputs, file, new Dict([["saltenv", environment], ...variables]));
}

/** Renders a roster. There is no host yet, so it has no grains, pillar, files or `salt` functions. */
export function renderRoster(text: string, origin: string, options: Dict): Promise<LoadedYaml> {
  const inputs: RenderInputs = {
    id: "",
    grains: new Dict(),
    trustedGrains: new Dict(),
    pillar: new Dict(),
    options,
    files: EMPTY_TREE,
    salt: { names: () => [], has: () => false, call: () => null },
    gpgKey: () => Promise.resolve(undefined),
  };
  return runRenderers(inputs, { name: "", origin, source: text }, {});
}

async function readSource(inputs: RenderInputs, { environment, path }: FileOptions): Promise<TemplateSource> {
  const file = requireFile(inputs.files, environment, path);
  return { name: path, origin: file.origin, source: await readText(file) };
}

async function runRenderers(inputs: RenderInputs, file: TemplateSource, options: RenderOptions): Promise<LoadedYaml> {
  const text = withoutBom(file.source);
  let stage: Stage = { value: text, source: { file: file.origin }, positionOf: () => undefined };
  if (text.trim() === "") return { ...stage, value: new Dict() };
  try {
    const fallback = options.defaultRenderer ?? textOption(inputs.options, "renderer") ?? "jinja|yaml";
    inputs.request?.noteCopy(text, file.source);
    const renderers = renderersOf(text, fallback);
    if (renderers.includes("py")) requirePythonFirst(renderers, inputs);
    for (const renderer of renderers) {
      requireAllowed(renderer, inputs.options);
      inputs.requireBuiltIn?.("renderers", renderer);
      stage = await runRenderer(renderer, stage, inputs, file, options);
    }
    if (renderers.includes("py")) confineDeclared(inputs, stage.value);
    return stage;
  } catch (error) {
    throw new DiagnosticError(diagnosticsOf(error, { file: file.origin }));
  }
}

function renderersOf(text: string, fallback: string): string[] {
  const line = /^#!(?!\/)(.*)/.exec(text)?.[1] ?? fallback;
  const names = line
    .trim()
    .replace(/^(yaml|json)_(\w+)$/, "$2|$1")
    .split("|")
    .map((name) => name.trim());
  const unknown = names.find((name) => !RENDERERS.includes(name));
  if (unknown === undefined) return names;
  throw new DiagnosticError({
    code: "unsupported-renderer",
    cause: `The "${unknown}" renderer is not supported.`,
    fix: didYouMean(unknown, RENDERERS) ?? `Rewrite the file for these renderers: ${RENDERERS.join(", ")}.`,
  });
}

function requireAllowed(renderer: string, options: Dict): void {
  const allowed = listOption(options, "renderer_whitelist");
  const isBarred = listOption(options, "renderer_blacklist").includes(renderer);
  if (!isBarred && (allowed.length === 0 || allowed.includes(renderer))) return;
  const cause = `The setting renderer_${isBarred ? "blacklist" : "whitelist"} does not allow the "${renderer}" renderer.`;
  throw new DiagnosticError({ code: "barred-renderer", cause });
}

async function runRenderer(
  renderer: string,
  stage: Stage,
  inputs: RenderInputs,
  file: TemplateSource,
  { environment = "base", sls = "", variables = new Dict() }: RenderOptions,
): Promise<Stage> {
  if (renderer === "gpg") return { ...stage, value: await decryptDocument(inputs, stage, file.origin) };
  const { value: text, source } = stage;
  if (typeof text !== "string") {
    const cause = `The ${renderer} renderer needs text, but the one before it gives data.`;
    throw new DiagnosticError({ code: "renderer-order", cause, fix: "Name them in order, as in #!jinja|yaml|gpg." });
  }
  if (renderer === "json" || renderer === "yaml") {
    const given = { text, format: renderer, source } as const;
    const read = once(() => readData(given));
    // A text with no name was handed over by a template. A file's output is never meant to be the request's alone.
    if (file.name === "") readAsData(inputs.request, given, () => read().value);
    else requireData(inputs.request, given);
    return { ...stage, ...read() };
  }
  const context = { environment, sls, variables: new Dict([...variables, ...slsVariables(file, sls)]) };
  if (renderer === "py") {
    const given = new Dict([["saltenv", environment], ...context.variables]);
    return { ...stage, value: await runPythonFile(inputs, { ...file, source: text }, given) };
  }
  const rendered = await renderJinja(inputs, { ...file, source: text }, context);
  return {
    ...stage,
    value: rendered.text,
    source: { file: file.origin, positionOf: (line) => rendered.positionOf(line) },
  };
}

function readData({ text, format, source }: DataText): Pick<Stage, "value"> & Partial<Stage> {
  if (format === "json") {
    const json = text.replace(/^#!.*/, "");
    return { value: json.trim() === "" ? new Dict() : readJson(json, source) };
  }
  const { value, positionOf } = loadYaml(text, source, { ordered: true });
  return { positionOf, value: isTruthy(value) ? value : new Dict() };
}
