import { z } from "zod";
import { anyValue, dict, listOf, text } from "../../engine/arguments.ts";
import type { FunctionCall } from "../../engine/context.ts";
import { bindArguments } from "../../engine/define-function.ts";
import { DiagnosticError, type Position } from "../../errors/diagnostic.ts";
import { collectMistakes } from "../../errors/validate.ts";
import type { TargetExpression } from "../../hosts/select-hosts.ts";
import { TARGET_TYPES } from "../../language/match/target.ts";
import { splitKeywords } from "../../language/sls/command-line.ts";
import { diagnosticsOf } from "../../language/sls/problems.ts";
import { str } from "../../language/values/repr.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { functionOfReaction, runnerOfReaction } from "../../project/reactors.ts";

export interface Reaction extends TargetExpression {
  id: string;
  call: FunctionCall;
  metadata?: Dict;
  /** For a runner: the call that the inert event gave, if that differs. */
  inertCall?: FunctionCall;
}

/** The `targetType` of a reaction that calls a runner, which has no target. */
export const RUNNER = "runner";

const MOST_REACTIONS = 100;

/** Salt writes a mapping as a list of one-key mappings. */
const repacked = z.union(
  [dict, z.array(dict).transform((items) => new Dict(items.flatMap((item) => [...item])))],
  'must be a list of "- name: value"',
);

const targetType = z.enum(TARGET_TYPES, `must be one of ${TARGET_TYPES.join(", ")}`).optional();

const options = z.object({
  tgt: z.union([text, listOf(text)], "must be text, or a list of host IDs"),
  tgt_type: targetType,
  expr_form: targetType,
  args: repacked.optional(),
  arg: listOf(anyValue).optional(),
  kwarg: dict.optional(),
  metadata: dict.optional(),
});

/** Reads the reactions that a rendered reactor file asks for. */
export function readReactions(rendered: Value, at: Position, functions: readonly string[]): Reaction[] {
  const wrong = (cause: string): DiagnosticError => new DiagnosticError({ code: "bad-reaction", at, cause });
  if (!(rendered instanceof Dict)) throw wrong("A reactor file must be a mapping of IDs to reactions.");
  if (rendered.size > MOST_REACTIONS) throw wrong(`A reactor file may give at most ${MOST_REACTIONS} reactions.`);
  return collectMistakes(rendered, ([id, body]) => {
    const [[written, listed] = [], ...others] = body instanceof Dict ? body : [];
    if (typeof written !== "string" || others.length > 0)
      throw wrong(`"${str(id)}" must hold one function, such as local.state.apply, and its options.`);
    const runner = runnerOfReaction(written);
    const name = runner ?? functionOfReaction(written, functions, at);
    const given = repacked.safeParse(listed ?? []).data;
    if (!given) throw wrong(`The options of "${str(id)}" must be a list of "- name: value".`);
    try {
      return (runner ? runnerReactionOf : reactionOf)(str(id), name, given);
    } catch (error) {
      throw new DiagnosticError(diagnosticsOf(error, at));
    }
  });
}

/** As in Salt, a runner's keywords are under `args` or `kwarg`, or else beside them. */
function runnerReactionOf(id: string, name: string, given: Dict): Reaction {
  const spec = { args: options.pick({ args: true, arg: true, kwarg: true }), takesExtra: { kwargs: true } } as const;
  const { bound, extras } = bindArguments(`The reaction "${id}"`, spec, [], given);
  const listed = splitKeywords(bound.arg ?? []);
  const kwargs = new Dict([bound.args, bound.kwarg, extras.kwargs, listed.kwargs].flatMap((some) => [...(some ?? [])]));
  return { id, target: [], targetType: RUNNER, call: { function: name, args: listed.args, kwargs } };
}

function reactionOf(id: string, name: string, given: Dict): Reaction {
  const subject = `The reaction "${id}"`;
  const { tgt, tgt_type, expr_form, args, arg, kwarg, metadata } = bindArguments(
    subject,
    { args: options },
    [],
    given,
  ).bound;
  if (args && (arg ?? kwarg)) {
    const cause = `${subject} has "args" as well as "arg" or "kwarg".`;
    throw new DiagnosticError({ code: "bad-reaction", cause, fix: 'Put them all under "args".' });
  }
  const listed = splitKeywords(arg ?? []);
  const call = { function: name, args: listed.args, kwargs: new Dict([...(args ?? kwarg ?? []), ...listed.kwargs]) };
  return {
    id,
    target: tgt,
    targetType: tgt_type ?? expr_form ?? (Array.isArray(tgt) ? "list" : "glob"),
    call,
    metadata,
  };
}
