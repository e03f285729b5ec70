import { signed } from "../../values/arithmetic.ts";
import { spend } from "../../values/budget.ts";
import { isTruthy } from "../../values/compare.ts";
import { PyError } from "../../values/error.ts";
import { LazyDict, mayWait } from "../../values/lazy-dict.ts";
import { FETCH, isRemote } from "../../values/remote.ts";
import { typeName } from "../../values/repr.ts";
import { slice, toList } from "../../values/sequence.ts";
import { Dict, Tuple, type Value } from "../../values/value.ts";
import { getAttribute, getItem, orUndefined } from "../access.ts";
import { CallableObject } from "../callable.ts";
import type { Rendered } from "../environment.ts";
import { keepSafety, plain } from "../markup.ts";
import { applyOperator, comparisonHolds, concatenate } from "../operators.ts";
import type { Application, Arguments, Compound, Expression, ExpressionOf, Need } from "../syntax/nodes.ts";
import { isSettled, loading, type Outcome, settle, type Task, wait } from "../task.ts";
import { defined, Undefined } from "../undefined.ts";
import { withPosition } from "./locate.ts";
import { Loop } from "./loop-state.ts";
import { type Scope, Site } from "./scope.ts";
import { withPlainArguments } from "./session.ts";

/** These methods and tests read one key of a mapping, or none, so a lazy mapping need not be loaded whole for them. */
const NARROW_METHODS = new Set<Value>(["get", "update"]);
const NARROW_TESTS = new Set(["defined", "undefined", "none", "mapping"]);

/**
 * Evaluates an expression. A lazy mapping is loaded whole before anything else can get hold of it, unless the caller
 * reads it key by key and says so with `mayStayLazy`.
 */
export function* evaluate(node: Expression, scope: Scope, mayStayLazy = false): Task<Value> {
  const { tracer } = scope.session;
  if (tracer.standIns) return tracer.standIns.shift() ?? null;
  try {
    spend(1);
    if (node.kind === "constant") return tracer.push(node.value);
    const base = tracer.top;
    const value = node.kind === "name" ? scope.lookup(node.name) : yield* evaluateCompound(node, scope);
    if (value instanceof LazyDict && !mayStayLazy) yield* loading(() => value.requireWhole());
    return tracer.record(base, value, node, scope);
  } catch (error) {
    throw withPosition(error, node.at);
  }
}

export function evaluateCompound(node: Compound, scope: Scope): Task<Value> {
  spend(1);
  switch (node.kind) {
    case "attribute":
    case "item":
      return evaluateAccess(node, scope);
    case "slice":
      return evaluateSlice(node, scope);
    case "list":
    case "tuple":
    case "concat":
      return evaluateSequence(node, scope);
    case "dict":
      return evaluateDict(node, scope);
    case "call":
      return evaluateCall(node, scope);
    case "filter":
    case "test":
      return evaluateApplication(node, scope);
    case "not":
    case "-":
    case "+":
      return evaluateUnary(node, scope);
    case "and":
    case "or":
      return evaluateLogical(node, scope);
    case "binary":
      return evaluateBinary(node, scope);
    case "compare":
      return evaluateComparison(node, scope);
    case "conditional":
      return evaluateConditional(node, scope);
  }
}

function* evaluateAll(nodes: readonly Expression[], scope: Scope): Task<Value[]> {
  const values: Value[] = [];
  for (const node of nodes) values.push(yield* evaluate(node, scope));
  return values;
}

function* evaluateAccess(node: ExpressionOf<"attribute" | "item">, scope: Scope): Task<Value> {
  const object = yield* evaluate(node.object, scope, true);
  const key = node.kind === "item" ? yield* evaluate(node.key, scope) : node.name;
  if (object instanceof Loop) yield* object.lookAheadFor(key);
  if (isRemote(object))
    return orUndefined(yield* wait(object[FETCH](plain(key), node.kind)), object, key, scope.environment);
  if (!mayWait(object)) return access(node, object, key, scope);
  const found = yield* loading(() => access(node, object, key, scope));
  if (object instanceof LazyDict && found instanceof CallableObject && !NARROW_METHODS.has(key))
    yield* loading(() => object.requireWhole());
  return found;
}

function access(node: ExpressionOf<"attribute" | "item">, object: Value, key: Value, { environment }: Scope): Value {
  return node.kind === "item" ? getItem(object, key, environment) : getAttribute(object, node.name, environment);
}

function* evaluateSlice(node: ExpressionOf<"slice">, scope: Scope): Task<Value> {
  const object = defined(yield* evaluate(node.object, scope));
  const [start = null, stop = null, step = null] = (yield* evaluateAll(node.bounds, scope)).map(defined);
  return keepSafety(object, slice(plain(object), start, stop, step));
}

function* evaluateSequence(node: ExpressionOf<"list" | "tuple" | "concat">, scope: Scope): Task<Value> {
  const values = yield* evaluateAll(node.items, scope);
  const items = scope.autoescape ? values : values.map(plain);
  if (node.kind === "concat") return concatenate(items);
  return node.kind === "list" ? items : new Tuple(items);
}

function* evaluateDict(node: ExpressionOf<"dict">, scope: Scope): Task<Value> {
  const dict = new Dict();
  for (const entry of node.entries) {
    const [key = null, value = null] = yield* evaluateAll(entry, scope);
    dict.set(plain(key), scope.autoescape ? value : plain(value));
  }
  return dict;
}

function* evaluateUnary(node: ExpressionOf<"not" | "-" | "+">, scope: Scope): Task<Value> {
  const operand = yield* evaluate(node.operand, scope);
  return node.kind === "not" ? !isTruthy(operand) : signed(node.kind, defined(operand));
}

function* evaluateLogical(node: ExpressionOf<"and" | "or">, scope: Scope): Task<Value> {
  const left = yield* evaluate(node.left, scope);
  return isTruthy(left) === (node.kind === "or") ? left : yield* evaluate(node.right, scope);
}

function* evaluateBinary(node: ExpressionOf<"binary">, scope: Scope): Task<Value> {
  return applyOperator(node.operator, yield* evaluate(node.left, scope), yield* evaluate(node.right, scope));
}

function* evaluateComparison(node: ExpressionOf<"compare">, scope: Scope): Task<Value> {
  let left = yield* evaluate(node.first, scope);
  for (const [comparison, operand] of node.rest) {
    const right = yield* evaluate(operand, scope, true);
    const isLazy = mayWait(left) || mayWait(right);
    if (
      !(isLazy
        ? yield* loading(() => comparisonHolds(comparison, left, right))
        : comparisonHolds(comparison, left, right))
    )
      return false;
    left = right;
  }
  return true;
}

function* evaluateConditional(node: ExpressionOf<"conditional">, scope: Scope): Task<Value> {
  const chosen = isTruthy(yield* evaluate(node.test, scope)) ? node.ifTrue : node.ifFalse;
  if (chosen) return yield* evaluate(chosen, scope);
  // This Undefined is lenient even in a strict environment, so that `{{ "x" if flag }}` prints nothing.
  return new Undefined(false, () => ({ cause: "The inline if-expression was false and has no else section." }));
}

export function* evaluateCall(node: ExpressionOf<"call">, scope: Scope, caller?: Value): Task<Value> {
  const callee = defined(yield* evaluate(node.callee, scope));
  if (!(callee instanceof CallableObject)) throw new PyError(`'${typeName(callee)}' object is not callable`);
  const args: Value[] = [];
  const kwargs = yield* evaluateArguments(node.args, scope, args);
  if (caller !== undefined) kwargs.set("caller", caller);
  const call = callee.call.bind(callee);
  const invoke = callee.keepsMarkup ? call : withPlainArguments(call);
  const outcome = yield* loading(() => invoke(args, kwargs, new Site(scope, node.at)));
  return isSettled(outcome) ? outcome : yield* finish(outcome, scope);
}

function* evaluateApplication(node: ExpressionOf<Need["kind"]>, scope: Scope): Task<Value> {
  const mayStayLazy = node.kind === "test" && NARROW_TESTS.has(node.application.name);
  return yield* apply(node.kind, node.application, yield* evaluate(node.subject, scope, mayStayLazy), scope);
}

/** Applies a filter of a tag to the text that was computed last. */
export function* applyFilter(application: Application, subject: Value, scope: Scope, rendered?: Rendered): Task<Value> {
  const { tracer } = scope.session;
  const { at } = application;
  const base = tracer.top - 1;
  const value = yield* apply("filter", application, subject, scope, rendered);
  const node: Compound = { kind: "filter", subject: { kind: "constant", value: subject, at }, application, at };
  return tracer.record(base, value, node, scope);
}

function* apply(
  kind: Need["kind"],
  application: Application,
  subject: Value,
  scope: Scope,
  rendered?: Rendered,
): Task<Value> {
  const callable = scope.session.find(kind, application.name);
  const args = [subject];
  const kwargs = yield* evaluateArguments(application.args, scope, args);
  const outcome = callable(args, kwargs, new Site(scope, application.at, rendered));
  return isSettled(outcome) ? outcome : yield* finish(outcome, scope);
}

function* finish(outcome: Outcome, scope: Scope): Task<Value> {
  const value = yield* settle(outcome);
  // A pause unwinds every open call, and resuming enters them all again.
  if (outcome instanceof Promise) spend(scope.session.depth * 5);
  return value;
}

/** Appends the positional arguments to `args`, and returns the keyword arguments. */
function* evaluateArguments(node: Arguments, scope: Scope, args: Value[]): Task<Dict> {
  spend(2);
  for (const argument of node.positional) args.push(yield* evaluate(argument, scope));
  if (node.spread) {
    const items = yield* evaluate(node.spread, scope);
    scope.session.tracer.request.noteItems(items);
    for (const item of toList(items)) args.push(item);
  }
  const kwargs = new Dict();
  for (const [name, argument] of node.keywords) addKeyword(kwargs, name, yield* evaluate(argument, scope));
  if (!node.keywordSpread) return kwargs;
  const extra = defined(yield* evaluate(node.keywordSpread, scope));
  if (!(extra instanceof Dict)) throw new PyError(`argument after ** must be a mapping, not ${typeName(extra)}`);
  for (const [name, value] of extra) addKeyword(kwargs, name, value);
  return kwargs;
}

function addKeyword(kwargs: Dict, name: Value, value: Value): void {
  spend(1);
  if (typeof name !== "string") throw new PyError("keywords must be strings");
  if (kwargs.has(name)) throw new PyError(`got multiple values for keyword argument '${name}'`);
  kwargs.set(name, value);
}
