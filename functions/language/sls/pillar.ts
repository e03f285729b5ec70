import type { Position } from "../../errors/diagnostic.ts";
import { isTruthy } from "../values/compare.ts";
import { deepCopy } from "../values/copy.ts";
import { str } from "../values/repr.ts";
import { Dict, OrderedDict, type Value } from "../values/value.ts";
import type { RenderInputs } from "./inputs.ts";
import { mergeInto } from "./merge.ts";
import { flagOption, mappingAt, textAt, textOption, textsOf } from "./options.ts";
import { Problems } from "./problems.ts";
import { renderDocument } from "./render.ts";
import { fillSecrets } from "./secret-addresses.ts";
import { readTopFiles, ruleMatches, RuleTable, settingOf, type SlsRequest, type TopRule } from "./top-file.ts";
import { environmentsOf, matchingSls, missingSls, slsPath } from "./tree.ts";

/** These settings are refused when they are read, but a stored revision may be older than that check. */
const UNSUPPORTED_OPTIONS = ["decrypt_pillar", "pillar_opts"];

interface PillarOptions {
  environment?: string;
  /** Is called once the top files have been read, and before their targets are matched. */
  afterTopFiles?: () => Promise<void>;
}

/**
 * Compiles one host's pillar. `inputs.files` is the pillar tree. Where Salt would go on with part of it, this throws.
 */
export async function compilePillar(inputs: RenderInputs, selection: PillarOptions = {}): Promise<Dict> {
  const problems = new Problems();
  for (const name of UNSUPPORTED_OPTIONS.filter((option) => isTruthy(inputs.options.get(option) ?? null))) {
    problems.add({ code: "unsupported", cause: `The setting "${name}" is not supported.` });
  }
  const pillar = new Dict();
  const table = await readRules(inputs, problems, selection.environment);
  await selection.afterTopFiles?.();
  for (const [environment, byTarget] of table) {
    const rules = [...byTarget.values()].toSorted((a, b) => orderOf(a) - orderOf(b));
    const optional = rules.filter((rule) => isTruthy(settingOf(rule, "ignore_missing") ?? false)).flatMap(requestsOf);
    const reader = new PillarReader(inputs, environment, new Set(optional.map(({ name }) => name)), problems);
    const requests: SlsRequest[] = [];
    for (const rule of rules) if (await ruleMatches(inputs, rule, problems)) requests.push(...requestsOf(rule));
    for (const { name, at } of new Map(requests.map((request) => [request.name, request])).values()) {
      const found = matchingSls(inputs.files, environment, name);
      for (const sls of found.length > 0 ? found : [name]) {
        await problems.attempt(async () => reader.mergeInto(pillar, await reader.read(sls, new Dict(), at)));
      }
    }
  }
  for (const cause of textsOf(pillar.get("_errors"))) problems.add({ code: "pillar-errors", cause });
  problems.throwIfAny();
  return pillar;
}

async function readRules(inputs: RenderInputs, problems: Problems, chosen?: string): Promise<RuleTable> {
  const { options, files } = inputs;
  const only = chosen ?? textOption(options, "pillarenv");
  const merges = textOption(options, "pillar_source_merging_strategy") !== "none";
  const table = new RuleTable();
  for (const source of only ? [only] : merges ? environmentsOf(files) : [textOption(options, "saltenv") ?? "base"]) {
    for (const top of await readTopFiles(inputs, source, problems)) {
      for (const [environment, rules] of top) if (!only || environment === only) table.add(environment, rules);
    }
  }
  return table;
}

function orderOf(rule: TopRule): number {
  return Math.trunc(Number(str(settingOf(rule, "order") ?? 0n))) || 0;
}

function requestsOf({ items }: TopRule): SlsRequest[] {
  return items.flatMap(({ value, at }) => (typeof value === "string" ? [{ name: value, at }] : []));
}

/** Reads the pillar files of one environment, following their includes. */
class PillarReader {
  /** Each file's own data. Including a file again gives this, without what it includes; that is what ends a cycle. */
  readonly #rendered = new Map<string, Dict>();

  constructor(
    private readonly inputs: RenderInputs,
    private readonly environment: string,
    private readonly optional: ReadonlySet<string>,
    private readonly problems: Problems,
  ) {}

  async read(sls: string, variables: Dict, at?: Position): Promise<Dict> {
    const { inputs, environment, problems } = this;
    const path = slsPath(inputs.files, environment, sls);
    if (!path) {
      if (!this.optional.has(sls)) problems.add(missingSls(inputs.files, environment, sls, at));
      return new Dict();
    }
    const document = await problems.attempt(() => renderDocument(inputs, { environment, path, sls, variables }));
    if (document) await problems.attempt(() => fillSecrets(inputs, document, inputs.files.file(environment, path)!));
    const own = document?.value ?? new Dict();
    if (!(own instanceof Dict)) {
      const file = inputs.files.file(environment, path)?.origin ?? path;
      problems.add({ code: "bad-sls", cause: `SLS '${sls}' does not render to a dictionary.`, at: { file } });
      return new Dict();
    }
    this.#rendered.set(sls, own);
    const includes = own.get("include");
    if (includes === undefined) return own;
    own.delete("include");
    const included = await this.#readIncludes(includes, sls, path, variables, document?.positionOf(own, "include"));
    const layers = flagOption(inputs.options, "pillar_includes_override_sls") ? [own, ...included] : [...included, own];
    return layers.reduce((merged, layer) => this.mergeInto(merged, layer), new OrderedDict());
  }

  mergeInto(target: Dict, layer: Dict): Dict {
    return mergeInto(target, deepCopy(layer), {
      strategy: textOption(this.inputs.options, "pillar_source_merging_strategy"),
      mergeLists: flagOption(this.inputs.options, "pillar_merge_lists"),
    });
  }

  async #readIncludes(includes: Value, sls: string, path: string, inherited: Dict, at?: Position): Promise<Dict[]> {
    if (!Array.isArray(includes)) {
      this.problems.add({ code: "bad-sls", cause: `Include Declaration in SLS '${sls}' is not formed as a list.`, at });
      return [];
    }
    const layers: Dict[] = [];
    // In Salt, one include's `defaults` also reach the plain includes after it.
    let variables = inherited;
    for (const include of includes) {
      const [name, given] = (include instanceof Dict ? [...include][0] : undefined) ?? [include];
      const settings = given instanceof Dict ? given : new Dict();
      if (include instanceof Dict) variables = mappingAt(settings, "defaults");
      const keys = textAt(settings, "key")?.split(":") ?? [];
      for (const target of this.#namesOf(str(name), sls, path)) {
        const layer = this.#rendered.get(target) ?? (await this.read(target, variables, at));
        if (layer.size > 0) layers.push(keys.reduceRight((inner, key) => new Dict([[key, inner]]), layer));
      }
    }
    return layers;
  }

  /**
   * Finds the SLS names of an include. Salt looks for `.name` at the root of the tree as well as beside the file, and
   * takes both.
   */
  #namesOf(include: string, sls: string, path: string): string[] {
    const parents = sls.split(".").slice(0, path.endsWith("/init.sls") ? undefined : -1);
    const beside = include.startsWith(".") ? [...parents, include.slice(1)].join(".") : include.replaceAll("/", ".");
    const patterns = new Set([include.replace(/^\.+/, "").replaceAll("/", "."), beside]);
    const found = [...patterns].flatMap((pattern) => matchingSls(this.inputs.files, this.environment, pattern));
    return found.length > 0 ? found : [beside];
  }
}
