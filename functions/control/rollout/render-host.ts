import { createHash } from "node:crypto";
import type { HostSession } from "../../engine/context.ts";
import { type State, validateStates } from "../../engine/validate.ts";
import { gatherHigh } from "../../language/sls/high.ts";
import type { RenderInputs } from "../../language/sls/inputs.ts";
import { gatherLow } from "../../language/sls/low.ts";
import { Problems } from "../../language/sls/problems.ts";
import { renderTemplate } from "../../language/sls/render.ts";
import { textsIn } from "../../language/values/leaves.ts";
import { repr, str } from "../../language/values/repr.ts";
import { NEEDS_OUTSIDE } from "../../modules/ext-pillar/outside.ts";
import { createContext, HostCall } from "../../modules/loader/host-context.ts";
import { TreePython } from "../../modules/python/tree-python.ts";
import { catalog, catalogOf } from "../../modules/loader/registry.ts";
import { isRendered, locate, sourceArguments, variablesOf } from "../check/sources.ts";

/** Digests of what a host would be given. They can be compared, and show nothing. */
export interface Rendering {
  /** It is absent if pillar does not render. */
  pillar?: string;
  /** Whether the host is given any pillar. Pillar from outside the revision is not rendered here, and counts as some. */
  hasPillar: boolean;
  /** The states of the highstate, with the files and the rendered templates that they fetch from the tree. */
  states: string;
  /** False if some of it could not be rendered, as when a template asks the host. */
  isWhole: boolean;
}

const UNRENDERED: Rendering = { hasPillar: false, states: "", isWhole: false };

const digestOf = (parts: unknown): string => createHash("sha256").update(JSON.stringify(parts)).digest("hex");

/** Renders a host's pillar and highstate without the host. Given the same `now`, the same tree comes out the same. */
export function renderHost(session: HostSession, now: Date): Promise<Rendering> {
  // A tree's own module may throw anything, and a fault in the current revision must not stop the push that mends it.
  return render(session, now).catch(() => UNRENDERED);
}

async function render(session: HostSession, now: Date): Promise<Rendering> {
  const problems = new Problems();
  const modules = (await problems.attempt(() => catalogOf(session.revision.states))) ?? catalog;
  let draws = 0;
  const draw = (): Buffer => createHash("sha256").update(String(draws++)).digest();
  const call = Object.assign(new HostCall(session, modules), { now: () => now, draw });
  const inputs = await problems.attempt(() => createContext(call).renderInputs());
  if (!inputs) return { ...UNRENDERED, hasPillar: problems.found.some(({ code }) => code === NEEDS_OUTSIDE) };
  const pillar = repr(inputs.pillar);

  const high = await problems.attempt(() => gatherHigh(inputs, { kind: "highstate" }, problems));
  const declared = high ? gatherLow(high, problems) : [];
  const parts: unknown[] = declared.map(({ data }) => repr(data));
  const python = await problems.attempt(() => TreePython.of(session.revision.states));
  // What Python does cannot be told without running it, so a change to any of it counts as a change to every host.
  for (const { source } of python?.files ?? []) parts.push(source.toString("base64"));
  const { states, errors } = await validateStates(declared, modules);
  for (const state of states) parts.push(await problems.attempt(() => fetchedBy(state, states, inputs, problems)));
  return {
    pillar: digestOf(pillar),
    hasPillar: pillar !== repr(session.assignedPillar),
    states: digestOf(parts),
    isWhole: problems.found.length + errors.length === 0 && !states.some(hasUnseenTemplates),
  };
}

/** With some arguments, only the state itself knows which files it renders. */
const hasUnseenTemplates = (state: State): boolean => Boolean(state.main.args.template) && !isRendered(state);

/** Describes all that a state takes from the tree, so that a change to any of it changes the description. */
async function fetchedBy(
  state: State,
  states: readonly State[],
  inputs: RenderInputs,
  problems: Problems,
): Promise<unknown[]> {
  const { data, environment, name } = state.low;
  const named = sourceArguments(state).filter(([argument]) => /^(sources?|name)$/.test(argument));
  const templates = new Set(isRendered(state) ? named.flatMap(([, urls]) => urls) : []);
  // Modes differ between checkouts with the umask, and matter only to a state that keeps them.
  const keepsModes = [data.get("mode"), data.get("file_mode")].includes("keep") || data.get("keep_mode") === true;
  const parts: unknown[] = [];
  for (const url of new Set([...named.flatMap(([, urls]) => urls), ...textsIn(data)])) {
    const source = locate(url, state, inputs);
    for (const path of source?.paths ?? []) {
      const from = { environment: source!.environment, path };
      const { sha256, mode } = inputs.files.file(from.environment, path)!;
      const text = templates.has(url)
        ? await problems.attempt(() => renderTemplate(inputs, from, variablesOf(state, url, states), "jinja"))
        : undefined;
      parts.push([path, text ?? sha256, keepsModes && mode]);
    }
    if (source?.folder !== undefined) {
      const { environment, folder } = source;
      const links = [...inputs.files.links(environment)].filter(([path]) => path.startsWith(folder));
      parts.push(
        links,
        inputs.files.emptyFolders(environment).filter((path) => path.startsWith(folder)),
      );
    }
  }
  const contents = data.get("contents");
  if (typeof contents === "string" && isRendered(state)) {
    const from = { environment, text: contents, origin: str(name) };
    parts.push(await renderTemplate(inputs, from, variablesOf(state, null), "jinja"));
  }
  return parts;
}
