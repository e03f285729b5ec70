import { createHash } from "node:crypto";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { RenderInputs } from "../../language/sls/inputs.ts";
import { renderText } from "../../language/sls/render.ts";
import { equals } from "../../language/values/compare.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { Dict } from "../../language/values/value.ts";
import { catalogOf } from "../../modules/loader/registry.ts";
import type { Reactor } from "../../project/reactors.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import { agree, inert } from "./inert.ts";
import { type Reaction, readReactions, RUNNER } from "./reactions.ts";

export interface ReactorEvent {
  id: string;
  tag: string;
  data: Dict;
  at: Date;
}

/**
 * Renders a reactor file for an event. The same event and revision always give the same reactions, even from a template
 * that asks for the time or for random numbers.
 */
export async function renderReactions(
  { origin, text }: Reactor,
  event: ReactorEvent,
  revision: ProjectRevision,
): Promise<Reaction[]> {
  const functions = (await catalogOf(revision.states)).functions.names;
  const render = async (variables: Dict): Promise<Reaction[]> => {
    const rendered = await renderText(inputsFor(event, revision), text, { origin, variables: deepCopy(variables) });
    return readReactions(rendered, { file: origin }, functions);
  };
  const variables = Dict.of({ tag: event.tag, data: event.data });
  const reactions = await render(variables);
  const blanked = inert(variables) as Dict;
  if (reactions.length === 0 || equals(blanked, variables)) return reactions;
  const control = await render(blanked).catch((error: unknown) => {
    if (!(error instanceof DiagnosticError)) throw error;
    return [];
  });
  if (agree(reactions, control)) return reactions.map((reaction, index) => withInertCall(reaction, control[index]!));
  throw new DiagnosticError({
    code: "event-injection",
    at: { file: origin },
    cause: "Punctuation in the event changes which reactions this file gives, their targets or their arguments' shape.",
    fix: "Write each value as {{ value | json }}, take only plain names for a target, and have lists sent as lists.",
  });
}

/** An orchestration is rendered from the event's values too, so it needs their inert copy for the same test. */
function withInertCall(reaction: Reaction, { call }: Reaction): Reaction {
  const differs = reaction.targetType === RUNNER && !equals(reaction.call.kwargs, call.kwargs);
  return differs ? { ...reaction, inertCall: call } : reaction;
}

/**
 * Makes a render's inputs. With no host there are no grains, pillar or `salt` functions. Imports come from the states.
 */
function inputsFor({ id, at }: ReactorEvent, { states, options }: ProjectRevision): RenderInputs {
  let draws = 0;
  return {
    id: "",
    grains: new Dict(),
    trustedGrains: new Dict(),
    pillar: new Dict(),
    options,
    files: states,
    salt: { names: () => [], has: () => false, call: () => null },
    gpgKey: () => Promise.resolve(undefined),
    now: () => at,
    random: () => createHash("sha256").update(`${id}:${draws++}`).digest().readUInt32BE() / 2 ** 32,
  };
}
