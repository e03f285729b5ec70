import { union } from "es-toolkit";
import type { State } from "../../engine/validate.ts";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { didYouMean } from "../../errors/suggest.ts";
import { traverse } from "../../language/match/traverse.ts";
import type { RenderInputs } from "../../language/sls/inputs.ts";
import { mappingAt, textAt } from "../../language/sls/options.ts";
import { Problems } from "../../language/sls/problems.ts";
import { renderTemplate } from "../../language/sls/render.ts";
import { parseSaltUrl } from "../../language/sls/tree.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { str } from "../../language/values/repr.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { scriptUrlOf } from "../../modules/cmd/states.ts";
import { isBinary, listingArguments, requireWholeSource } from "../../modules/file/recurse-listing.ts";

/** Arguments that hold one source, or a list of which the first that exists is used. */
const ONE_OF = ["source", "source_hash", "source_hash_sig", "signature", "key_url", "requirements"];

/** The states whose name is their source. */
const NAMED_BY_SOURCE = ["cron.file", "file.cached"];

/** With these arguments, only the state itself knows which files of a folder it renders. */
const FOLDER_FILTERS = ["include_pat", "exclude_pat", "maxdepth"];

interface Source {
  url: string;
  environment: string;
  /** The file, or all the files of a folder. */
  paths: string[];
  /** For a folder, what all of its paths start with. */
  folder?: string;
  near(): string | undefined;
}

/** Looks for all that a state fetches at its turn: files of the tree, templates and pillar keys. */
export async function checkSources(
  state: State,
  inputs: RenderInputs,
  states: readonly State[],
): Promise<Diagnostic[]> {
  const { low } = state;
  const problems = new Problems();
  const report = (code: string, argument: string, predicate: string, fix?: string): void =>
    problems.add({ code, cause: `"${low.id}" ${predicate}.`, at: low.position(argument), fix });

  for (const [argument, choices] of sourceArguments(state)) {
    const sources = choices.map((url) => locate(url, state, inputs));
    const chosen = sources.findIndex((source) => source?.paths.length !== 0);
    const [source, [first]] = [sources[chosen], sources];
    if (chosen < 0 && first) {
      report(
        "missing-source",
        argument,
        `needs ${choices.join(" or ")}, which is not in the environment "${first.environment}"`,
        first.near(),
      );
    } else if (source && argument.match(/^(sources?|name)$/) && isRendered(state)) {
      for (const path of source.paths) {
        const from = { environment: source.environment, path };
        if (source.folder !== undefined && (await isBinary(inputs.files.file(from.environment, path)!))) continue;
        await problems.attempt(() => renderTemplate(inputs, from, variablesOf(state, source.url, states), "jinja"));
      }
    }
  }

  const contents = low.data.get("contents");
  if (typeof contents === "string" && isRendered(state)) {
    const from = { environment: low.environment, text: contents, origin: `'contents' of ${str(low.name)}` };
    await problems.attempt(() => renderTemplate(inputs, from, variablesOf(state, null), "jinja"));
  }
  for (const key of [low.data.get("contents_pillar") ?? []].flat()) {
    if (traverse(inputs.pillar, key, textAt(low.data, "contents_delimiter")) !== undefined) continue;
    report("missing-pillar-key", "contents_pillar", `needs the pillar key "${str(key)}", which does not exist`);
  }
  return problems.found;
}

export function sourceArguments({ low }: State): [argument: string, choices: string[]][] {
  const { data } = low;
  const isNamedScript = low.module === "cmd" && low.function.endsWith("script") && !data.get("source");
  const isNamedSource = NAMED_BY_SOURCE.includes(`${low.module}.${low.function}`);
  // A source may come with its hash, as {URL: HASH}, and a package with its source, as {NAME: URL}.
  const choicesIn = (value: Value): string[] =>
    [value].flat().map((item) => str(item instanceof Dict ? (item.keys()[0] ?? null) : item));
  const each = [data.get("sources") ?? []].flat().flatMap((item) => (item instanceof Dict ? item.values() : [item]));
  return [
    ...ONE_OF.map((argument): [string, string[]] => [argument, choicesIn(data.get(argument) ?? [])]),
    ...each.map((url): [string, string[]] => ["sources", [str(url)]]),
    ["name", isNamedScript ? [scriptUrlOf(str(low.name))] : choicesIn(isNamedSource ? low.name : [])],
  ];
}

/** Finds a source in the tree. Gives nothing for a source outside it, which only the host can look for. */
export function locate(url: string, { low, globals }: State, { files }: RenderInputs): Source | undefined {
  const place = parseSaltUrl(url, globals.saltenv ?? low.environment);
  if (!place) return undefined;
  const { environment, path } = place;
  const folder = path === "." ? "" : path.replace(/\/?$/, "/");
  const given = Object.fromEntries([...low.data].filter(([, value]) => value !== null));
  const listing = low.function === "recurse" ? listingArguments.safeParse(given).data : undefined;
  if (listing) requireWholeSource(listing, files, environment, folder);
  const paths =
    low.function === "recurse"
      ? files.paths(environment).filter((file) => file.startsWith(folder))
      : [path].filter((file) => files.file(environment, file));
  const near = (): string | undefined => didYouMean(path, files.paths(environment));
  return { url, environment, paths, folder: low.function === "recurse" ? folder : undefined, near };
}

export function isRendered({ low, main }: State): boolean {
  return main.args.template === "jinja" && !FOLDER_FILTERS.some((argument) => low.data.has(argument));
}

export function variablesOf(
  { low: { data, name }, main, extras }: State,
  source: Value,
  states: readonly State[] = [],
): Dict {
  const shown = new Dict(["user", "group", "mode", "attrs"].map((key) => [key, data.get(key) ?? null]));
  if (main.definition.name === "cron.file") shown.set("user", main.args.user as string);
  const given = [...mappingAt(data, "defaults"), ...mappingAt(data, "context")];
  return deepCopy(
    new Dict([...extras, ...Dict.of({ name, source, accumulator: accumulatorsFor(name, states) }), ...shown, ...given]),
  );
}

/** Gathers what a file's accumulators would hold if no guard held any of them back. */
function accumulatorsFor(file: Value, states: readonly State[]): Dict | undefined {
  const lists = new Map<Value, Value[]>();
  for (const { low, main } of states) {
    if (main.definition.name !== "file.accumulated" || low.data.get("filename") !== file) continue;
    lists.set(low.name, union(lists.get(low.name) ?? [], main.args.text as Value[]));
  }
  return lists.size > 0 ? new Dict(lists) : undefined;
}
