import { isTruthy, DiagnosticError, Dict } from "../api.ts";
import type { PillarSource } from "../ext-pillar/sources.ts";
import { outcomeOf, whyAbsent } from "./definitions.ts";
import { askFollowingRequest } from "./render.ts";

/** Makes the source for an `ext_pillar` module of the user's own. */
export function pythonSource(name: string, origin: string): PillarSource {
  const source: PillarSource = async (given, pillar, context) => {
    const request = { do: "pillar", details: { name, given, pillar }, origin } as const;
    const { value, absent } = outcomeOf(await askFollowingRequest(request, context));
    if (value === undefined) throw new DiagnosticError(whyAbsent(`${name}.ext_pillar`, absent, origin));
    if (value instanceof Dict) return value;
    if (!isTruthy(value)) return new Dict();
    throw new DiagnosticError({
      code: "python-error",
      cause: "ext_pillar must return a dictionary.",
      at: { file: origin },
    });
  };
  return Object.assign(source, { changesPillar: true as const });
}
