/**
 * This folder is a Jinja interpreter over Python's values. It is sandboxed, and a template can pause for a call to the
 * host. Salt's own filters and variables are not here, but in `sls/templates/`.
 *
 * Start at `render`. `syntax/` parses a template, `runtime/` runs it, `builtins/` has Jinja's filters, tests and
 * globals, and `methods/` has the methods of Python's types. `request/` follows the values of a VM's request.
 */
import { Budget, spend } from "../values/budget.ts";
import type { Dict } from "../values/value.ts";
import type { Environment, Rendered, TemplateSource } from "./environment.ts";
import { evaluateCompound } from "./runtime/evaluate.ts";
import { execute } from "./runtime/execute.ts";
import { withPosition } from "./runtime/locate.ts";
import { Output } from "./runtime/output.ts";
import { Session } from "./runtime/session.ts";
import { runTemplate } from "./runtime/templates.ts";
import { runTask, type Task } from "./task.ts";

const STEPS_PER_RENDER = 500;

/**
 * Renders a template. Rejects with a DiagnosticError for any mistake in it. `variables` reach imports only
 * `with context`.
 */
export function render(template: TemplateSource, variables: Dict, environment: Environment = {}): Promise<Rendered> {
  return runTask(
    renderTask(template, variables, new Session(environment, evaluateCompound)),
    environment.budget ?? new Budget(),
  );
}

function* renderTask(template: TemplateSource, variables: Dict, session: Session): Task<Rendered> {
  const output = new Output({ file: template.origin, line: 1 });
  try {
    spend(STEPS_PER_RENDER);
    yield* runTemplate(session.compile(template), session, variables, output, execute);
  } catch (error) {
    throw withPosition(error, { file: template.origin });
  }
  return { text: output.text, spans: output.spans, positionOf: (outputLine) => output.positionOf(outputLine) };
}
