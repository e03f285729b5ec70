import { PyError } from "../../values/error.ts";
import { unpack } from "../../values/sequence.ts";
import type { Value } from "../../values/value.ts";
import { Namespace } from "../builtins/globals.ts";
import type { AssignmentTarget } from "../syntax/nodes.ts";
import type { Scope } from "./scope.ts";

export function assign(target: AssignmentTarget, value: Value, scope: Scope): void {
  if (target.kind === "name") scope.assign(target.name, value);
  else if (target.kind === "tuple") {
    scope.session.tracer.request.noteItems(value);
    const items = unpack(value, target.items.length);
    for (const [index, item] of target.items.entries()) assign(item, items[index] ?? null, scope);
  } else {
    const namespace = scope.lookup(target.name);
    if (!(namespace instanceof Namespace)) {
      const fix = `Make it with namespace(), or for a dict write: do ${target.name}.update({"${target.attribute}": value})`;
      throw new PyError("cannot assign attribute on non-namespace object", fix);
    }
    namespace.fields.set(target.attribute, value);
  }
}
