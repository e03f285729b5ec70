import type { PythonRenderer } from "../../language/sls/inputs.ts";
import { leavesOf } from "../../language/values/leaves.ts";
import { type CallContext, DiagnosticError, Dict, type Value } from "../api.ts";
import { requestValuesOf } from "../loader/request-values.ts";
import { pythonOf, type PythonRequest } from "./interpreter.ts";

/** Runs `#!py` files and `template: py`. `confined` collects the IDs of the states that a host's Python declares. */
export function pythonRenderer(context: CallContext, confined: Set<string>): PythonRenderer {
  return {
    isOnHost: pythonOf(context).side.isOnHost,
    run({ origin, source }, variables, isTemplate) {
      if (requestValuesOf(context.session).spansOf(source).length > 0) {
        throw new DiagnosticError({
          code: "request-injection",
          at: { file: origin },
          cause: "This text is run as Python, and has a value from a VM's request in it.",
          fix: `Give the value to the template under "context".`,
        });
      }
      return askFollowingRequest({ do: "render", details: { origin, source, variables, isTemplate }, origin }, context);
    },
    confine: (id) => void confined.add(id),
  };
}

/** Nothing follows a request's values through Python, so on a VM that has any, what is new in the reply counts as one. */
export async function askFollowingRequest(request: PythonRequest, context: CallContext): Promise<Value> {
  const value = await pythonOf(context).ask(request, context);
  const values = requestValuesOf(context.session);
  if (values.isEmpty) return value;
  const old = new Set(leavesOf([await context.pillar(), Dict.of(request.details)]));
  const code = [request.details["source"] ?? [], ...(await pythonOf(context).tree()).files.map(({ source }) => source)];
  const written = code.map(String).join("\n");
  values.add(leavesOf(value).filter((leaf) => typeof leaf === "string" && !old.has(leaf) && !written.includes(leaf)));
  return value;
}
