import { spend } from "../../values/budget.ts";
import { isTruthy } from "../../values/compare.ts";
import { iterate } from "../../values/sequence.ts";
import type { Value } from "../../values/value.ts";
import { safeIf } from "../markup.ts";
import type { Expression, StatementOf } from "../syntax/nodes.ts";
import { Symbols } from "../syntax/symbols.ts";
import type { Task } from "../task.ts";
import { assign } from "./assign.ts";
import { evaluate } from "./evaluate.ts";
import { Loop } from "./loop-state.ts";
import { Output } from "./output.ts";
import type { Execute, Jump, Scope } from "./scope.ts";

const STEPS_PER_ITERATION = 4;
const NO_SYMBOLS = new Symbols();

export function* executeFor(node: StatementOf<"for">, scope: Scope, output: Output, execute: Execute): Task<Jump> {
  const { target, test, body, otherwise } = node;

  function* passes(condition: Expression, item: Value): Task<boolean> {
    spend(STEPS_PER_ITERATION);
    const inner = scope.inner(NO_SYMBOLS);
    assign(target, item, inner);
    return isTruthy(yield* evaluate(condition, inner));
  }

  function* recurse(items: Value, depth: number): Task<Value> {
    const captured = new Output(node.at);
    yield* scope.session.nested(run(items, depth, captured));
    scope.session.lastCapture = captured;
    return safeIf(scope.autoescape, captured.text);
  }

  function* run(items: Value, depth: number, into: Output): Task<Jump> {
    scope.session.tracer.request.noteItems(items);
    const loop = new Loop(iterate(items)[Symbol.iterator](), {
      depth,
      environment: scope.environment,
      accepts: test && ((item) => passes(test, item)),
      recurse: node.recursive ? (children) => recurse(children, depth + 1) : undefined,
    });
    // As in Jinja, an included file sees `loop` only if the body names it, and `else` runs unless the body reached its
    // end.
    const showsLoop = node.recursive || body.symbols.reads("loop");
    let completed = false;
    for (let item; (item = yield* loop.advance()) !== undefined;) {
      spend(STEPS_PER_ITERATION);
      const inner = scope.inner(body.symbols);
      if (showsLoop) inner.bind("loop", loop);
      assign(target, item, inner);
      const jump = yield* execute(body.statements, inner, into);
      if (jump === "break") break;
      completed ||= jump === undefined;
    }
    return otherwise && !completed
      ? yield* execute(otherwise.statements, scope.inner(otherwise.symbols), into)
      : undefined;
  }

  spend(STEPS_PER_ITERATION * 3);
  return yield* run(yield* evaluate(node.items, scope), 0, output);
}
