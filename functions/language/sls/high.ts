/**
 * `language/` is Salt's language, with no I/O to hosts: `values/` has Python's values, `jinja/` the template engine,
 * `match/` targets, and `sls/` turns a tree's files into pillar and states.
 *
 * Start at `compileHigh`, which renders the SLS files (`render.ts`) that the top file picks (`top.ts`) into Salt's high
 * state. `low.ts` turns that into the ordered calls that the engine runs, and `pillar.ts` compiles pillar.
 */
import type { Position } from "../../errors/diagnostic.ts";
import { repr, str } from "../values/repr.ts";
import { Dict, type Value } from "../values/value.ts";
import type { RenderInputs } from "./inputs.ts";
import { flagOption, textOption } from "./options.ts";
import { Problems } from "./problems.ts";
import { renderDocument } from "./render.ts";
import { callsOf, declarationsOf, firstEntry, listAt, Places, slsOf } from "./states/declarations.ts";
import { normalizeDeclarations, type SlsFile } from "./states/normalize.ts";
import { verifyHigh } from "./states/verify.ts";
import type { SlsRequest } from "./top-file.ts";
import { requestsOfTop } from "./top.ts";
import { matchingSls, missingSls, slsPath } from "./tree.ts";
import type { LoadedYaml } from "./yaml/load.ts";

const FIRST_ORDER = 10_000n;

export type Selection =
  { kind: "highstate"; environment?: string } | { kind: "sls"; names: readonly string[]; environment?: string };

export interface HighState {
  /** What `state.show_sls` and `state.show_highstate` show. */
  readonly data: Dict;
  /** False when no top file matches the host, which Salt counts as a failure. */
  readonly matched: boolean;
  readonly places: Places;
}

export interface PartialHighState extends HighState {
  /** Every SLS that was read, as `environment:name`. */
  readonly read: ReadonlySet<string>;
  /** Those of them that did not render, so that their states are missing. */
  readonly unrendered: readonly string[];
}

/** Renders the chosen SLS files and all that they include. Throws every mistake in any of them at once. */
export async function compileHigh(inputs: RenderInputs, selection: Selection): Promise<HighState> {
  const problems = new Problems();
  const high = await gatherHigh(inputs, selection, problems);
  problems.throwIfAny();
  return high;
}

/**
 * Returns the high state of the files that do render, and adds the mistakes to `problems`. Only a broken top file
 * throws.
 */
export async function gatherHigh(
  inputs: RenderInputs,
  selection: Selection,
  problems: Problems,
): Promise<PartialHighState> {
  const environment = selection.environment ?? textOption(inputs.options, "saltenv") ?? "base";
  const requests: Map<string, SlsRequest[]> =
    selection.kind === "highstate"
      ? await requestsOfTop(inputs, selection)
      : new Map([[environment, selection.names.map((name) => ({ name }))]]);
  const compiler = new HighCompiler(inputs, problems);
  for (const [source, list] of requests) for (const request of list) await compiler.add(source, request, []);
  return { ...compiler.finish(), matched: requests.size > 0 };
}

/** Compiles states that are in no file of the tree, with the files that they include. Throws every mistake at once. */
export async function compileDocument(inputs: RenderInputs, document: LoadedYaml, origin: string): Promise<HighState> {
  const problems = new Problems();
  const compiler = new HighCompiler(inputs, problems);
  await compiler.addDocument(
    document,
    { environment: textOption(inputs.options, "saltenv") ?? "base", sls: origin, path: origin },
    [],
  );
  const high = compiler.finish();
  problems.throwIfAny();
  return { ...high, matched: true };
}

class HighCompiler {
  readonly #data = new Dict();
  readonly #places = new Places();
  readonly #seen = new Set<string>();
  readonly #unrendered: string[] = [];
  #nextOrder = FIRST_ORDER;

  constructor(
    private readonly inputs: RenderInputs,
    private readonly problems: Problems,
  ) {}

  /** Adds the SLS files that a request names. `includers` is the chain of SLS names that led here, nearest first. */
  async add(environment: string, { name, at }: SlsRequest, includers: readonly string[]): Promise<void> {
    const found = matchingSls(this.inputs.files, environment, name);
    for (const sls of found.length > 0 ? found : [name]) {
      const path = slsPath(this.inputs.files, environment, sls);
      if (!path) this.problems.add(missingSls(this.inputs.files, environment, sls, at));
      else if (!this.#seen.has(`${environment}:${sls}`)) await this.#addFile(environment, sls, path, includers);
    }
  }

  finish(): Omit<PartialHighState, "matched"> {
    for (const diagnostic of verifyHigh(this.#data, this.#places)) this.problems.add(diagnostic);
    return { data: this.#data, places: this.#places, read: this.#seen, unrendered: this.#unrendered };
  }

  async #addFile(environment: string, sls: string, path: string, includers: readonly string[]): Promise<void> {
    this.#seen.add(`${environment}:${sls}`);
    const document = await this.problems.attempt(() => renderDocument(this.inputs, { environment, path, sls }));
    if (!(document?.value instanceof Dict)) this.#unrendered.push(`${environment}:${sls}`);
    if (document) await this.addDocument(document, { environment, sls, path }, includers);
  }

  async addDocument(
    { value: declarations, positionOf }: LoadedYaml,
    { environment, sls, path }: { environment: string; sls: string; path: string },
    includers: readonly string[],
  ): Promise<void> {
    if (!(declarations instanceof Dict)) {
      const file = this.inputs.files.file(environment, path)?.origin ?? path;
      return this.#report(
        `SLS ${sls} does not render to a dictionary.`,
        { file },
        `Look for a missing ":" after an ID.`,
      );
    }
    const file = { sls, environment, positionOf };
    const includes = this.#takeList(declarations, "include", file);
    this.#takeExtensions(declarations, file);
    if (declarations.has("exclude")) this.#append("__exclude__", this.#takeList(declarations, "exclude", file));
    normalizeDeclarations(declarations, file, this.#places, this.problems);
    for (const [id, body] of declarationsOf(declarations)) this.#declare(id, body, includers);
    for (const [index, include] of includes.entries()) {
      await this.#include(include, file, path, positionOf(includes, index), [sls, ...includers]);
    }
    if (flagOption(this.inputs.options, "state_auto_order", true)) this.#number(declarations);
  }

  async #include(
    include: Value,
    file: SlsFile,
    path: string,
    at: Position | undefined,
    includers: string[],
  ): Promise<void> {
    const [environment, written] = include instanceof Dict ? firstEntry(include) : [file.environment, include];
    if (typeof environment !== "string" || typeof written !== "string") {
      return this.#report(`${repr(include)} in the includes of SLS ${file.sls} is not an SLS name.`, at);
    }
    const levels = written.search(/[^.]|$/);
    const parents = [...file.sls.split("."), ...(path.endsWith("/init.sls") ? ["init"] : [])];
    if (levels > parents.length) {
      return this.#report(`The relative include '${written}' in SLS '${file.sls}' goes beyond top level package.`, at);
    }
    const name = levels === 0 ? written : [...parents.slice(0, -levels), written.slice(levels)].join(".");
    return this.add(environment, { name, at }, includers);
  }

  #takeList(declarations: Dict, key: string, { sls, positionOf }: SlsFile): Value[] {
    const list = declarations.has(key) ? declarations.get(key) : [];
    declarations.delete(key);
    if (Array.isArray(list)) return list;
    const fix = `Start each entry with "- ". With no entries, write "${key}: []".`;
    this.#report(`The ${key} declaration in SLS ${sls} is not formed as a list.`, positionOf(declarations, key), fix);
    return [];
  }

  #takeExtensions(declarations: Dict, file: SlsFile): void {
    const extensions = declarations.get("extend");
    if (!declarations.delete("extend")) return;
    if (!(extensions instanceof Dict)) {
      return this.#report(
        `Extension value in SLS '${file.sls}' is not a dictionary.`,
        file.positionOf(declarations, "extend"),
      );
    }
    normalizeDeclarations(extensions, file, this.#places, this.problems);
    this.#append(
      "__extend__",
      Array.from(extensions, (extension) => new Dict([extension])),
    );
  }

  #append(key: string, items: Value[]): void {
    const list = listAt(this.#data, key);
    for (const item of items) list.push(item);
    this.#data.set(key, list);
  }

  #declare(id: Value, body: Dict, includers: readonly string[]): void {
    if (includers.length > 0) body.set("__sls_included_from__", [...includers]);
    const earlier = this.#data.get(id);
    if (earlier instanceof Dict) {
      const [first, second] = [earlier, body].map((it) => `SLS '${str(it.get("__env__") ?? null)}:${slsOf(it)}'`);
      this.problems.add({
        code: "duplicate-id",
        cause: `Detected conflicting IDs: '${str(id)}' is found in ${first} and ${second}.`,
        at: this.#places.of(body),
        fix: `IDs are unique across a run. Rename one, or change the first with "extend".`,
      });
    } else this.#data.set(id, body);
  }

  /** Gives an `order` to each state that has none. A file's includes are numbered before it, so that they run first. */
  #number(declarations: Dict): void {
    for (const [, args] of declarationsOf(declarations).flatMap(([, body]) => callsOf(body))) {
      if (!args.some((argument) => firstEntry(argument)[0] === "order"))
        args.push(Dict.of({ order: this.#nextOrder++ }));
    }
  }

  #report(cause: string, at?: Position, fix?: string): void {
    this.problems.add({ code: "bad-sls", cause, at, fix });
  }
}
