import { spend } from "../../values/budget.ts";
import { PyError } from "../../values/error.ts";
import { repr, str } from "../../values/repr.ts";
import { toList } from "../../values/sequence.ts";
import { Dict, Tuple, type Value } from "../../values/value.ts";
import type { StatementOf } from "../syntax/nodes.ts";
import type { Task } from "../task.ts";
import { defined, Undefined, suggest, undefinedIn } from "../undefined.ts";
import { TemplateReference } from "./blocks.ts";
import { applyFilter, evaluate } from "./evaluate.ts";
import { TemplateModule } from "./module.ts";
import { Output } from "./output.ts";
import { type Context, type Execute, Scope } from "./scope.ts";
import type { Session, Template } from "./session.ts";

/** Runs a template and those that it extends, and returns what it exports. */
export function* runTemplate(
  template: Template,
  session: Session,
  inherited: Dict,
  output: Output,
  execute: Execute,
): Task<Map<string, Value>> {
  const context: Context = { session, inherited, assigned: new Map(), exported: new Map(), blocks: new Map() };
  addBlocks(context, template);
  yield* session.nested(runWithLayouts(template, context, output, execute));
  return context.exported;
}

function* runWithLayouts(template: Template, context: Context, output: Output, execute: Execute): Task<void> {
  const { statements, symbols } = template.body;
  const scope = new Scope(context, template, symbols);
  if (symbols.reads("self")) scope.bind("self", new TemplateReference(context, execute));
  yield* execute(statements, scope, output);
  if (!scope.layout) return;
  output.muted = false;
  yield* context.session.nested(runWithLayouts(scope.layout, context, output, execute));
}

function addBlocks({ blocks }: Context, template: Template): void {
  spend(template.blocks.size * 4);
  for (const [name, node] of template.blocks) blocks.set(name, [...(blocks.get(name) ?? []), { node, template }]);
}

export function* executeExtends(node: StatementOf<"extends">, scope: Scope, output: Output): Task<void> {
  if (scope.layout) throw new PyError("extended multiple times");
  const name = yield* evaluate(node.template, scope);
  scope.layout = (yield* select(name, scope)) ?? notFound(name);
  addBlocks(scope.context, scope.layout);
  output.muted = true;
}

export function* executeInclude(
  node: StatementOf<"include">,
  scope: Scope,
  output: Output,
  execute: Execute,
): Task<void> {
  const name = yield* evaluate(node.template, scope);
  const template = (yield* select(name, scope)) ?? (node.ignoreMissing ? undefined : notFound(name));
  if (!template) return;
  const module = yield* moduleOf(template, node.withContext, scope, execute);
  output.write(module.output.text, node, module.output, module.output.spans);
}

export function* executeImport(node: StatementOf<"import" | "from">, scope: Scope, execute: Execute): Task<void> {
  const name = yield* evaluate(node.template, scope);
  const module = yield* moduleOf((yield* select(name, scope)) ?? notFound(name), node.withContext, scope, execute);
  if (node.kind === "from") {
    for (const [exported, alias] of node.names) scope.assign(alias, exportOf(module, exported, scope), false);
  } else if (node.filter) {
    const text = scope.session.tracer.pushOutput(module.output);
    scope.assign(node.name, yield* applyFilter(node.filter, text, scope, module.output));
  } else scope.assign(node.name, module, false);
}

function exportOf(module: TemplateModule, name: string, scope: Scope): Value {
  const value = module.getAttribute(name);
  if (value !== undefined) return value;
  return undefinedIn(scope.environment, () => ({
    cause: `the template '${module.name}' does not export the requested name '${name}'`,
    fix: suggest(name, module.attributeNames()),
  }));
}

function* moduleOf(template: Template, withContext: boolean, scope: Scope, execute: Execute): Task<TemplateModule> {
  const { session } = scope;
  const { name, origin } = template.source;
  const known = withContext ? undefined : session.modules.get(name);
  if (known) return known;
  spend(20);
  const output = new Output({ file: origin, line: 1 });
  const exported = yield* runTemplate(template, session, withContext ? scope.snapshot() : new Dict(), output, execute);
  session.tracer.request.note(output.text, output.spans);
  const module = new TemplateModule(name, output, exported);
  if (!withContext) session.modules.set(name, module);
  return module;
}

/** Loads the template with this name, or the first of a list that exists. */
function* select(names: Value, scope: Scope): Task<Template | undefined> {
  for (const name of Array.isArray(names) || names instanceof Tuple ? toList(names) : [defined(names)]) {
    const template =
      name instanceof Undefined ? undefined : yield* scope.session.load(str(name), scope.template.source);
    if (template) return template;
  }
  return undefined;
}

function notFound(name: Value): never {
  throw new PyError(`Template not found: ${repr(name)}`, "Check its path and spelling.", "template-not-found");
}
