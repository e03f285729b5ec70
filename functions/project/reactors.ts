import { globSync } from "tinyglobby";
import { DiagnosticError, type Position } from "../errors/diagnostic.ts";
import { notAvailable } from "../errors/missing-function.ts";
import { didYouMean } from "../errors/suggest.ts";
import { collectMistakes } from "../errors/validate.ts";
import { parseSaltUrl } from "../language/sls/tree.ts";
import { loadYaml } from "../language/sls/yaml/load.ts";
import { isTruthy } from "../language/values/compare.ts";
import { Dict, type Value } from "../language/values/value.ts";
import { key } from "../ports/store.ts";
import { type Mapping, readLocalText, resolvePath, shownPath } from "./config-files.ts";
import type { ScannedFile } from "./revision/scan-roots.ts";

/** One entry of the `reactor` setting. */
export interface ReactorRule {
  /** A glob that matches the tags of events. */
  tag: string;
  files: string[];
  at?: Position;
}

/** A reactor file and the tags that it is rendered for. */
export interface Reactor {
  tag: string;
  origin: string;
  text: string;
}

export type ServedFile = Pick<ScannedFile, "path" | "origin" | "location">;

/** Lists the state files of an environment. Of two with one path, the first wins. */
type StateFiles = (environment: string) => ServedFile[];

/** Holds the tags of the reactors in force, so that an event can be matched without opening a revision. */
export const REACTOR_LISTENER = key("listeners", "reactor");

const SHAPE = `Write it as a list, with entries such as "- 'myco/deploy/*': [salt://reactor/deploy.sls]".`;

/** Reads the `reactor` setting. As in Salt, it is the list itself, or the name of a YAML file that holds it. */
export function readReactorRules(master: Mapping, folder: string): ReactorRule[] {
  const [setting = null, at] = [master.entries.get("reactor"), master.positionOf("reactor")];
  const path = typeof setting === "string" && setting !== "" ? resolvePath(setting, folder) : undefined;
  const entries = path === undefined ? setting : loadYaml(readLocalText(path), { file: shownPath(path) }).value;
  if (!isTruthy(entries)) return [];
  const wrong = (cause: string): DiagnosticError => new DiagnosticError({ code: "bad-reactor", at, cause, fix: SHAPE });
  if (!Array.isArray(entries)) throw wrong('The setting "reactor" must be a list.');
  return collectMistakes(entries.entries(), ([index, entry]) => {
    const [[tag, listed] = [], ...others] = entry instanceof Dict ? entry : [];
    const files = [listed ?? null].flat() as Value[];
    if (typeof tag === "string" && others.length === 0 && files.every((file) => typeof file === "string"))
      return { tag, files, at };
    throw wrong(`Entry ${index + 1} of "reactor" must map one tag to its files.`);
  });
}

/**
 * Reads the reactor files, wherever they lie. Their text goes into the revision, since a function cannot see our disk.
 */
export function readReactors(rules: readonly ReactorRule[], folder: string, states: StateFiles): Reactor[] {
  const named = rules.flatMap(({ files, ...rule }) => files.map((written) => ({ ...rule, written })));
  return collectMistakes(named, ({ tag, at, written }) => {
    const found = filesNamed(written, folder, states);
    if (found.length > 0) return found.map(({ origin, location }) => ({ tag, origin, text: readLocalText(location) }));
    const urls = states("base").map(({ path }) => `salt://${path}`);
    const cause = `The reactor for "${tag}" names ${written}, and there is no such file.`;
    throw new DiagnosticError({ code: "bad-reactor", at, cause, fix: didYouMean(written, urls) });
  }).flat();
}

function filesNamed(written: string, folder: string, states: StateFiles): Pick<ScannedFile, "origin" | "location">[] {
  const url = parseSaltUrl(written, "base");
  if (url)
    return states(url.environment)
      .filter(({ path }) => path === url.path)
      .slice(0, 1);
  const locations = globSync(resolvePath(written, folder), { absolute: true, expandDirectories: false });
  return locations.toSorted().map((location) => ({ origin: shownPath(location), location }));
}

/** Gives the runner that a reaction such as `runner.state.orchestrate` calls, if it is of that kind. */
export function runnerOfReaction(written: string): string | undefined {
  return /^runner\.(.+\..+)$/.exec(written)?.[1];
}

/**
 * Gives the execution function that a reaction such as `local.state.apply` calls. `cmd` is Salt's old word for `local`.
 */
export function functionOfReaction(written: string, known: readonly string[], at: Position | undefined): string {
  const name = /^(?:local|cmd)\.(.+\..+)$/.exec(written)?.[1];
  if (name === undefined) {
    const cause = `The reaction "${written}" is not supported: only local.FUNCTION and runner.FUNCTION are.`;
    throw new DiagnosticError({ code: "unsupported-reaction", at, cause, fix: "Run a function on hosts, with a tgt." });
  }
  if (known.includes(name)) return name;
  throw new DiagnosticError({ ...notAvailable(name, known), at });
}
