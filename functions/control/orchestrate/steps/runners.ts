/** The steps that call runners: `salt.runner` and `salt.parallel_runners`. */

import { z } from "zod";
import { anyValue, dict, listOf, text } from "../../../engine/arguments.ts";
import type { FunctionCall } from "../../../engine/context.ts";
import type { Report } from "../../../engine/plan.ts";
import { splitKeywords } from "../../../language/sls/command-line.ts";
import { str } from "../../../language/values/repr.ts";
import { Dict, type Value } from "../../../language/values/value.ts";
import { answering, defineStep } from "../task.ts";
import { runnerTask } from "./runner-tasks.ts";

/** Gives what a runner's task returned. One that could not be called has only its comment. */
const returnOf = ({ changes, comment }: Report): Value => (changes?.has("return") ? changes.get("return")! : comment);

const runnerArguments = z.object({
  name: text.describe("The runner."),
  arg: listOf(anyValue).default([]),
  kwarg: dict.default(() => new Dict()),
  saltenv: text.optional(),
});

function callOf({ name, arg, kwarg, saltenv }: z.output<typeof runnerArguments>, extras: Dict): FunctionCall {
  const { args, kwargs } = splitKeywords(arg);
  return { function: name, args, kwargs: new Dict([...kwargs, ...kwarg, ...extras, ...Dict.of({ saltenv })]) };
}

const runner = defineStep("salt.runner", {
  summary: "Calls a runner. Other arguments are passed on to it.",
  args: runnerArguments,
  takesAnything: true,
  work(args, { isDryRun, extras, environment, inert }) {
    const { name } = args;
    if (isDryRun)
      return { tasks: [answering({ result: null, comment: `Runner function '${name}' would be executed.` })] };
    const inertCall = inert && callOf(inert.args, inert.extras);
    return {
      tasks: [runnerTask(callOf(args, extras), { environment, inertCall })],
      conclude: ([report]) => ({
        result: report!.result,
        comment: `Runner function '${name}' ${report!.result ? "executed" : "failed"}.`,
        changes: Dict.of({ return: returnOf(report!) }),
      }),
    };
  },
});

/** Reads `runners`: for each ID, a list of `name` and `kwarg`. The name is the ID unless it is given. */
const runnerCalls = z
  .union([text.transform((name) => new Dict([[name, null]])), dict], "must be text or a mapping")
  .transform((runners, check) => {
    return Array.from(runners, ([id, listed]): FunctionCall & { id: string } => {
      const items = [listed ?? []].flat();
      const options = new Dict(items.flatMap((item) => (item instanceof Dict ? [...item] : [[item, null] as const])));
      const kwargs = options.get("kwarg") ?? new Dict();
      const other = options.keys().find((name) => name !== "name" && name !== "kwarg");
      if (other !== undefined) check.addIssue(`has "${str(other)}" for ${str(id)}, which is not supported`);
      if (!(kwargs instanceof Dict)) check.addIssue(`must have a mapping as the "kwarg" of ${str(id)}`);
      return { id: str(id), function: str(options.get("name") ?? id), args: [], kwargs: kwargs as Dict };
    });
  });

const parallelRunners = defineStep("salt.parallel_runners", {
  summary: "Calls several runners side by side.",
  args: z.object({ runners: runnerCalls }),
  work({ runners }, { isDryRun, environment, inert }) {
    // Salt calls them even in a dry run, which would change what the caller asked to leave alone.
    if (isDryRun) return { tasks: [answering({ result: null, comment: "The runner functions would be executed." })] };
    return {
      tasks: runners.map((call, index) => runnerTask(call, { environment, inertCall: inert?.args.runners[index] })),
      conclude: (reports) => together(new Map(runners.map(({ id }, index) => [id, reports[index]!]))),
    };
  },
});

function together(reports: Map<string, Report>): Report {
  const failed = [...reports].filter(([, { result }]) => !result).map(([id]) => id);
  const comment =
    failed.length === 0
      ? "All runner functions executed successfully."
      : `Runner${failed.length > 1 ? "s" : ""} ${failed.join(", ")} failed.`;
  const returns = Array.from(reports, ([id, report]) => [id, returnOf(report)] as const);
  const areOrchestrations = returns.every(
    ([, value]) => value instanceof Dict && value.get("outputter") === "highstate",
  );
  const changes =
    areOrchestrations && failed.length === 0
      ? changesIn(new Dict(returns.map(([id, value]) => [id, (value as Dict).get("data")!])))
      : Dict.of({ ret: new Dict(returns) });
  return { result: failed.length === 0, comment, changes };
}

/** Keeps only the changes of nested results, under the keys that lead to them. */
function changesIn(value: Value): Dict {
  if (!(value instanceof Dict)) return new Dict();
  const own = value.get("changes");
  if (own instanceof Dict) return own.get("out") === "highstate" ? (own.get("ret") as Dict) : own;
  const inner = Array.from(value, ([name, item]) => [name, changesIn(item)] as const);
  return new Dict(inner.filter(([, changes]) => changes.size > 0));
}

export const runnerSteps = [runner, parallelRunners];
