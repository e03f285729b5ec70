import type { Position } from "../../../errors/diagnostic.ts";
import type { BinaryOperator } from "../../values/arithmetic.ts";
import type { Value } from "../../values/value.ts";
import type { Symbols } from "./symbols.ts";

export type Comparison = "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" | "not in";

export interface Arguments {
  positional: Expression[];
  keywords: [string, Expression][];
  spread?: Expression;
  keywordSpread?: Expression;
}

/** A filter or a test, with its arguments but not its subject. */
export interface Application {
  name: string;
  args: Arguments;
  at: Position;
}

export type Expression = { at: Position } & (
  | { kind: "constant"; value: Value }
  | { kind: "name"; name: string }
  | { kind: "list" | "tuple" | "concat"; items: Expression[] }
  | { kind: "dict"; entries: [Expression, Expression][] }
  | { kind: "attribute"; object: Expression; name: string }
  | { kind: "item"; object: Expression; key: Expression }
  | { kind: "slice"; object: Expression; bounds: Expression[] }
  | { kind: "call"; callee: Expression; args: Arguments }
  | { kind: "filter" | "test"; subject: Expression; application: Application }
  | { kind: "not" | "-" | "+"; operand: Expression }
  | { kind: "and" | "or"; left: Expression; right: Expression }
  | { kind: "binary"; operator: BinaryOperator; left: Expression; right: Expression }
  | { kind: "compare"; first: Expression; rest: [Comparison, Expression][] }
  | { kind: "conditional"; test: Expression; ifTrue: Expression; ifFalse?: Expression }
);

export type AssignmentTarget =
  | { kind: "name"; name: string }
  | { kind: "tuple"; items: AssignmentTarget[] }
  | { kind: "namespace"; name: string; attribute: string };

/** Statements with a scope of their own. */
export interface Body {
  statements: Statement[];
  symbols: Symbols;
}

export interface MacroDefinition {
  name: string;
  parameters: { name: string; fallback?: Expression }[];
  body: Body;
}

interface Reference {
  template: Expression;
  withContext: boolean;
}

export type Statement = { at: Position } & (
  | { kind: "text"; text: string }
  | { kind: "print"; value: Expression }
  | { kind: "do"; value: Expression }
  | { kind: "break" | "continue" }
  | { kind: "group"; statements: Statement[] }
  | { kind: "if"; branches: { test?: Expression; statements: Statement[] }[] }
  | {
      kind: "for";
      target: AssignmentTarget;
      items: Expression;
      test?: Expression;
      recursive: boolean;
      body: Body;
      otherwise?: Body;
    }
  | { kind: "set"; target: AssignmentTarget; value: Expression }
  /** A `set` block, a `load_X` block or, with no target, a `filter` block. */
  | { kind: "capture"; target?: AssignmentTarget; filters: Application[]; body: Body }
  | { kind: "with"; bindings: [AssignmentTarget, Expression][]; body: Body }
  | { kind: "autoescape"; enabled: Expression; body: Body }
  | { kind: "macro"; macro: MacroDefinition }
  | { kind: "call"; call: ExpressionOf<"call">; caller: MacroDefinition }
  | ({ kind: "include"; ignoreMissing: boolean } & Reference)
  | ({ kind: "import"; name: string; filter?: Application } & Reference)
  | ({ kind: "from"; names: [name: string, alias: string][] } & Reference)
  | { kind: "extends"; template: Expression }
  | { kind: "block"; name: string; scoped: boolean; required: boolean; body: Body }
);

export type ExpressionOf<Kind> = Expression & { kind: Kind };
/** An expression that has operands. */
export type Compound = Exclude<Expression, { kind: "constant" | "name" }>;
export type StatementOf<Kind> = Statement & { kind: Kind };

export interface ParsedTemplate {
  body: Body;
  blocks: ReadonlyMap<string, StatementOf<"block">>;
  /** Filters and tests that must exist even if they are never reached: those outside any condition. */
  needs: readonly Need[];
}

export interface Need {
  kind: "filter" | "test";
  application: Application;
}
