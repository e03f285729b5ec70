/**
 * This folder sets Jinja up as Salt does. Start at `renderJinja`.
 *
 * A template gets the `salt` object (`salt-object.ts`), variables such as `grains` and `tpldir` (`variables.ts`),
 * Salt's filters (`filters.ts`) and functions (`globals.ts`), and imports from the tree (`loader.ts`).
 */
import { AsyncLocalStorage } from "node:async_hooks";
import { DiagnosticError } from "../../../errors/diagnostic.ts";
import type { Callable } from "../../jinja/callable.ts";
import type { Environment, Rendered, TemplateSource } from "../../jinja/environment.ts";
import { render } from "../../jinja/render.ts";
import { Budget } from "../../values/budget.ts";
import { Dict } from "../../values/value.ts";
import type { RenderInputs } from "../inputs.ts";
import { flagOption } from "../options.ts";
import { diagnosticsOf } from "../problems.ts";
import { requireNoJinja } from "../request/no-jinja.ts";
import { SALT_TESTS, saltFilters } from "./filters.ts";
import { saltGlobals } from "./globals.ts";
import { TreeLoader } from "./loader.ts";
import { SaltObject } from "./salt-object.ts";
import { prepareTemplate } from "./syntax.ts";
import { folderOf, hostVariables } from "./variables.ts";

const MAX_NESTED_RENDERS = 20;
const STEPS_PER_SALT_CALL = 100;

/**
 * A template can start another render through `salt['slsutil.renderer']`. That render is charged to the same budget.
 */
const outerRender = new AsyncLocalStorage<{ budget: Budget; depth: number }>();

export interface TemplateContext {
  environment: string;
  sls?: string;
  variables: Dict;
}

/** Renders a file with Jinja as Salt sets it up. */
export async function renderJinja(
  inputs: RenderInputs,
  file: TemplateSource,
  context: TemplateContext,
): Promise<Omit<Rendered, "spans">> {
  const loader = new TreeLoader(inputs.files, context.environment, folderOf(file.name));
  try {
    const { syntax, source } = prepareTemplate(file.source, inputs.options, Boolean(context.sls));
    const { request } = inputs;
    // The source may be a text that an earlier render made.
    if (request) requireNoJinja(file, request.spansOf(file.source), syntax);
    const environment = { ...environmentFor(inputs, context), syntax, loader: loader.load.bind(loader) };
    const rendered = await render({ ...file, source }, environment.globals, environment);
    // Jinja drops the final newline, and Salt puts it back.
    const text = rendered.text + (file.source.endsWith("\n") ? "\n" : "");
    request?.note(text, rendered.spans);
    request?.noteCopy(text, file.source);
    return { text, positionOf: (line) => rendered.positionOf(line) };
  } catch (error) {
    throw new DiagnosticError(diagnosticsOf(error, { file: file.origin }).map((found) => loader.explain(found)));
  }
}

function environmentFor(
  inputs: RenderInputs,
  { environment, sls, variables }: TemplateContext,
): Environment & { globals: Dict } {
  const { budget, depth } = outerRender.getStore() ?? { budget: new Budget(), depth: 0 };
  if (depth > MAX_NESTED_RENDERS) {
    const cause = `Templates render one another more than ${MAX_NESTED_RENDERS} deep.`;
    throw new DiagnosticError({ code: "limit-exceeded", cause, fix: "Look for a file that renders itself." });
  }
  const callableFor =
    (name: string): Callable =>
    (args, kwargs) => {
      budget.spend(STEPS_PER_SALT_CALL);
      return outerRender.run({ budget, depth: depth + 1 }, () =>
        inputs.salt.call(name, args, kwargs, { environment, sls }),
      );
    };
  const isLenient = flagOption(inputs.options, "allow_undefined");
  const salt = new SaltObject(inputs.salt, callableFor, !isLenient);
  return {
    globals: new Dict([...saltGlobals(inputs), ["salt", salt], ...hostVariables(inputs, environment), ...variables]),
    filters: saltFilters(inputs),
    request: inputs.request,
    tests: SALT_TESTS,
    undefined: isLenient ? "lenient" : "strict",
    random: inputs.random,
    budget,
  };
}
