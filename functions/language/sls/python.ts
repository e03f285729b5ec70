/** Renders `#!py` files and `template: py`. */
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { TemplateSource } from "../jinja/environment.ts";
import { deepCopy } from "../values/copy.ts";
import { leavesOf } from "../values/leaves.ts";
import { str } from "../values/repr.ts";
import { Dict, type Value } from "../values/value.ts";
import type { PythonRenderer, RenderInputs } from "./inputs.ts";

const unsupported = (cause: string, fix?: string): DiagnosticError =>
  new DiagnosticError({ code: "unsupported-renderer", cause, fix });

function pythonOf({ python }: RenderInputs): PythonRenderer {
  if (python) return python;
  throw unsupported('The "py" renderer is not supported in this kind of file.', "Rewrite the file in Jinja and YAML.");
}

export async function renderPythonTemplate(
  inputs: RenderInputs,
  file: TemplateSource,
  variables: Dict,
): Promise<string> {
  const text = await pythonOf(inputs).run(file, variables, true);
  if (typeof text === "string") return text;
  if (text instanceof Uint8Array) return new TextDecoder("utf-8", { fatal: true }).decode(text);
  throw new DiagnosticError({ code: "python-error", cause: "run() must return text.", at: { file: file.origin } });
}

/** Throws unless `py` has a place in a list of renderers that we can honour. */
export function requirePythonFirst(renderers: readonly string[], inputs: RenderInputs): void {
  if (renderers.lastIndexOf("py") > 0)
    throw unsupported('The "py" renderer must come first, because it runs the file as it is written.');
  const next = renderers.slice(1).find((name) => name === "jinja" || name === "gpg");
  // The host would choose the template that we run, or the text that we decrypt for it.
  if (next && pythonOf(inputs).isOnHost) throw unsupported(`In a state file, "${next}" after "py" is not supported.`);
}

export async function runPythonFile(inputs: RenderInputs, file: TemplateSource, variables: Dict): Promise<Value> {
  // What comes back may be the pillar's own mappings, which compiling would change.
  return deepCopy(await pythonOf(inputs).run(file, variables, false));
}

/** Marks the states in what a host's Python has rendered. */
export function confineDeclared({ python }: RenderInputs, document: Value): void {
  if (!python?.isOnHost || !(document instanceof Dict)) return;
  const leaves = leavesOf(document);
  // Either would put the host's arguments into a state that is not marked.
  const barred = ["use_in", "__extend__"].find((key) => leaves.includes(key));
  if (barred) throw unsupported(`"${barred}" is not supported in a Python SLS file.`, 'Write it with "extend".');
  const extensions = document.get("extend");
  for (const id of [...document.keys(), ...(extensions instanceof Dict ? extensions.keys() : [])])
    python.confine(str(id));
}
