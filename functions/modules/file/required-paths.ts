import { isAbsolute } from "node:path/posix";
import { globalArguments, type Reference, REQUISITE_KINDS } from "../../engine/global-arguments.ts";
import { StateIndex } from "../../engine/state-index.ts";
import { validateStates } from "../../engine/validate.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { type Claim, DiagnosticError, Dict, isTruthy, type Prober, type StateContext, str } from "../api.ts";
import { expandHome } from "../shared/file/facts.ts";
import { normalPath } from "./path-functions.ts";
import { withoutFinalSlash } from "./removal.ts";

const REVERSE_KINDS = ["require_in", "watch_in", "prereq_in", "onfail_in", "onchanges_in", "listen_in"];
const KINDS = [...REQUISITE_KINDS, "listen", ...REVERSE_KINDS, "use", "use_in"];

export function referencesOf({ data }: LowState, kinds: readonly string[] = KINDS): Reference[] {
  return kinds.flatMap((kind) => {
    const written = data.get(kind) ?? [];
    // A reverse requisite may be a mapping in place of a list.
    const entries = written instanceof Dict ? Array.from(written, (entry) => new Dict([entry])) : [written].flat();
    return entries.flatMap((entry) => globalArguments.shape.require.safeParse([entry]).data ?? []);
  });
}

/**
 * Collects what is managed by the states that a requisite ties to the state that cleans `name`. A state that only asks
 * to come after the cleaning, such as an archive, may count on a fresh start. Its paths are therefore not kept, unless
 * its definition has `needsNoFreshStart`.
 */
export async function claimsOn(name: string, host: Prober): Promise<Claim[]> {
  const turn = await host.turn();
  const index = new StateIndex(turn.states.map((low) => ({ low })));
  const namedBy = (state: LowState, references = referencesOf(state)): LowState[] =>
    references.flatMap((reference) => index.matching(reference).map(({ low }) => low));
  const cleaners = new Set(
    turn.states.filter(
      (state) => state.module === "file" && str(state.name) === name && isTruthy(state.data.get("clean") ?? null),
    ),
  );
  const required = new Set([...cleaners].flatMap((state) => namedBy(state)));
  // Salt lets a directory that is required in the one form `require: - file: NAME` keep all that is in it.
  const plainly = new Set(
    [...cleaners].flatMap((state) =>
      referencesOf(state, ["require"]).flatMap((it) =>
        it.scope === "file" ? index.named(it).map(({ low }) => low) : [],
      ),
    ),
  );
  const claims = turn.states.map(async (state): Promise<Claim[]> => {
    if (cleaners.has(state) && (!required.has(state) || state.function !== "recurse")) return [];
    if (required.has(state))
      return claimsOf(state, plainly.has(state) && normalPath(str(state.name)) === normalPath(name), turn, host);
    const namesCleaner = (kinds: readonly string[]): boolean =>
      namedBy(state, referencesOf(state, kinds)).some((it) => cleaners.has(it));
    if (!namesCleaner(KINDS)) return [];
    const definition = await turn.context.catalog.states.load(`${state.module}.${state.function}`);
    // Of a function that we lack, we cannot tell whether it needs its paths kept.
    return !definition || definition.needsNoFreshStart || namesCleaner(REVERSE_KINDS)
      ? claimsOf(state, false, turn, host)
      : [];
  });
  return (await Promise.all(claims)).flat();
}

async function claimsOf(low: LowState, coversRoot: boolean, turn: StateContext, host: Prober): Promise<Claim[]> {
  const { states, errors } = await validateStates([low], turn.context.catalog);
  if (!states[0]) throw new DiagnosticError(errors);
  const { main, globals, extras } = states[0];
  const ownTurn = { ...turn, environment: globals.saltenv ?? low.environment, extras };
  const prober: Prober = { read: (fact) => host.read(fact), grains: () => host.grains(), turn: async () => ownTurn };
  const managed = (await main.definition.manages?.(main.args, prober)) ?? [str(low.name)];
  const claims = await Promise.all(
    [...managed, ...[globals.creates ?? []].flat()].map(async (given) => {
      const claim = typeof given === "string" ? { path: given, coversRoot } : given;
      return { ...claim, path: withoutFinalSlash(await expandHome(claim.path, host)) };
    }),
  );
  return claims.filter(({ path }) => isAbsolute(path));
}
