/**
 * This folder runs a parsed template by walking its syntax tree. Its functions are generators (see `../task.ts`), so
 * that a render can pause for a promise.
 *
 * Start at `execute` for statements, and `evaluate.ts` for expressions. `scope.ts` holds the variables, `templates.ts`
 * does includes, imports and `extends`, and `output.ts` traces each line of output to its source.
 */
import { spend } from "../../values/budget.ts";
import { isTruthy } from "../../values/compare.ts";
import { str } from "../../values/repr.ts";
import { escape } from "../markup.ts";
import type { Statement, StatementOf } from "../syntax/nodes.ts";
import type { Task } from "../task.ts";
import { assign } from "./assign.ts";
import { executeBlock } from "./blocks.ts";
import { applyFilter, evaluate, evaluateCall } from "./evaluate.ts";
import { withPosition } from "./locate.ts";
import { executeFor } from "./loop.ts";
import { Macro } from "./macro.ts";
import { Output } from "./output.ts";
import type { Jump, Scope } from "./scope.ts";
import { executeExtends, executeImport, executeInclude } from "./templates.ts";

export function* execute(statements: readonly Statement[], scope: Scope, output: Output): Task<Jump> {
  const { tracer } = scope.session;
  const base = tracer.top;
  for (const node of statements) {
    try {
      spend(1);
      const jump = node.kind === "text" ? output.write(node.text, node) : yield* executeTag(node, scope, output);
      tracer.top = base;
      if (jump) return jump;
    } catch (error) {
      throw withPosition(error, node.at);
    }
  }
  return undefined;
}

function* executeTag(node: Exclude<Statement, { kind: "text" }>, scope: Scope, output: Output): Task<Jump | void> {
  switch (node.kind) {
    case "print":
    case "call":
      return output.muted ? undefined : yield* executePrint(node, scope, output);
    case "do":
      yield* evaluate(node.value, scope);
      return undefined;
    case "set":
      return assign(node.target, yield* evaluate(node.value, scope, node.target.kind === "name"), scope);
    case "macro":
      return scope.assign(node.macro.name, new Macro(node.macro, scope, execute));
    case "break":
    case "continue":
      return node.kind;
    case "group":
      return yield* execute(node.statements, scope, output);
    case "if":
      return yield* executeIf(node, scope, output);
    case "for":
      return yield* executeFor(node, scope, output, execute);
    case "capture":
      return yield* executeCapture(node, scope, output);
    case "with":
    case "autoescape":
      return yield* executeScoped(node, scope, output);
    case "include":
      return yield* executeInclude(node, scope, output, execute);
    case "import":
    case "from":
      return yield* executeImport(node, scope, execute);
    case "extends":
      return yield* executeExtends(node, scope, output);
    case "block":
      return output.muted ? undefined : yield* executeBlock(node, scope, output, execute);
  }
}

function* executePrint(node: StatementOf<"print" | "call">, scope: Scope, output: Output): Task<void> {
  const { session } = scope;
  const { tracer } = session;
  session.lastCapture = undefined;
  const base = tracer.top;
  const value = yield* node.kind === "print"
    ? evaluate(node.value, scope)
    : evaluateCall(node.call, scope, new Macro(node.caller, scope, execute));
  if (node.kind === "call") tracer.record(base, value, node.call, scope);
  const text = str(scope.autoescape ? escape(value) : value);
  output.write(text, node, session.lastCapture, tracer.printed(value, text));
}

function* executeIf(node: StatementOf<"if">, scope: Scope, output: Output): Task<Jump> {
  for (const { test, statements } of node.branches) {
    try {
      if (test && !isTruthy(yield* evaluate(test, scope))) continue;
    } catch (error) {
      throw withPosition(error, test?.at ?? node.at);
    }
    return yield* execute(statements, scope, output);
  }
  return undefined;
}

function* executeCapture(node: StatementOf<"capture">, scope: Scope, output: Output): Task<Jump> {
  spend(5);
  const inner = scope.inner(node.body.symbols);
  const captured = new Output(node.at);
  const jump = yield* execute(node.body.statements, inner, captured);
  if (jump) return jump;
  const { tracer } = scope.session;
  let value = tracer.pushOutput(captured, scope.autoescape);
  for (const [index, filter] of node.filters.entries()) {
    value = yield* applyFilter(filter, value, inner, index === 0 ? captured : undefined);
  }
  if (node.target) assign(node.target, value, scope);
  else output.write(str(value), node, captured, tracer.printed(value, str(value)));
  return undefined;
}

function* executeScoped(node: StatementOf<"with" | "autoescape">, scope: Scope, output: Output): Task<Jump> {
  spend(2);
  const inner = scope.inner(node.body.symbols);
  if (node.kind === "autoescape") inner.autoescape = isTruthy(yield* evaluate(node.enabled, scope));
  else for (const [target, value] of node.bindings) assign(target, yield* evaluate(value, scope), inner);
  return yield* execute(node.body.statements, inner, output);
}
