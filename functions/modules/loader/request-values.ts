import { memoize } from "es-toolkit";
import type { CallContext, FunctionCall, HostSession } from "../../engine/context.ts";
import { RequestValues } from "../../language/jinja/request/request-values.ts";
import { leavesOf } from "../../language/values/leaves.ts";
import type { Dict, Value } from "../../language/values/value.ts";
import { catalog as builtIn } from "./registry.ts";

/** Gives what a session's renders must keep data. It starts as a VM's assigned values, and `mine.get` adds its peers'. */
export const requestValuesOf = memoize(
  ({ isRequested, assignedGrains, assignedPillar }: HostSession): RequestValues => {
    const request = new RequestValues();
    if (isRequested) request.add([assignedGrains, assignedPillar]);
    return request;
  },
  // A session is copied to change a field, and the copy is of the same run.
  { cache: new WeakMap() as Map<HostSession, RequestValues>, getCacheKey: ({ assignedGrains }) => assignedGrains },
);

/**
 * Calls a function for a template. Nothing follows values through the tree's own code, so if that reads grains or
 * pillar, what is new in its answer counts as the request's.
 */
export async function callFromTemplate(
  call: FunctionCall,
  from: Parameters<CallContext["call"]>[1],
  context: CallContext,
): Promise<Value> {
  const request = requestValuesOf(context.session);
  const [own, ours] = request.isEmpty
    ? []
    : await Promise.all([context.catalog, builtIn].map(({ functions }) => functions.load(call.function)));
  if (own === ours) return (await context.call(call, from)).value;
  const read: Dict[] = [];
  const watched = context.restricted({
    async pillar() {
      const pillar = await context.pillar();
      read.push(pillar);
      return pillar;
    },
    grains() {
      read.push(context.session.assignedGrains);
      return context.grains();
    },
  });
  const { value } = await watched.call(call, from);
  const old = new Set(leavesOf(read));
  if (read.length > 0) request.add(leavesOf(value).filter((leaf) => !old.has(leaf)));
  return value;
}
