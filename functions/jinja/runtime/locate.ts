import { DiagnosticError, type Position } from "../../errors/diagnostic.ts";
import { PyError } from "../../values/error.ts";

/** Turns a user's mistake into a diagnostic at `at`, unless it has a place already. Faults of ours pass through. */
export function locate(error: unknown, at: Position): unknown {
  if (error instanceof PyError)
    return new DiagnosticError({ code: error.code, cause: error.message, at, fix: error.fix });
  if (error instanceof DiagnosticError && error.diagnostics.some((diagnostic) => !diagnostic.at)) {
    return new DiagnosticError(error.diagnostics.map((diagnostic) => ({ ...diagnostic, at: diagnostic.at ?? at })));
  }
  // Nesting and recursion are each limited, but together they can still fill the stack.
  if (error instanceof RangeError && error.message.includes("call stack")) {
    return new DiagnosticError({ code: "limit-exceeded", cause: "The template is nested too deeply.", at });
  }
  return error;
}
