import { renderFile } from "../../../functions/language/sls/render.ts";
import { dictFromPlain, toPlain } from "../../../functions/language/values/plain.ts";
import { createContext, HostCall } from "../../../functions/modules/loader/host-context.ts";
import { catalogOf } from "../../../functions/modules/loader/registry.ts";
import { sessionOf } from "../../modules/session.ts";

/** Renders an SLS file for a VM whose request gave `x` as pillar. */
export async function render(sls, x, { states, ...settings } = {}) {
  const assignedPillar = dictFromPlain({ x });
  const session = sessionOf({ states: { "a.sls": sls, ...states }, assignedPillar, isRequested: true, ...settings });
  const context = createContext(new HostCall(session, await catalogOf(session.revision.states)));
  return toPlain(await renderFile(await context.renderInputs(), { environment: "base", path: "a.sls", sls: "a" }));
}
