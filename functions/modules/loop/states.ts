/** The `loop` states, which call an execution function until its return passes a test. */
import { matchesData } from "../../language/match/data.ts";
import { compare } from "../../language/values/compare.ts";
import { contains } from "../../language/values/sequence.ts";
import {
  anyValue,
  defineState,
  Dict,
  dict,
  equals,
  fail,
  isTruthy,
  listOf,
  numeric,
  str,
  text,
  type Value,
  z,
} from "../api.ts";
import { pause, repeat } from "../shared/repeat.ts";
import { isMet } from "./condition.ts";

const OPERATORS = new Map<string, (returned: Value, expected: Value) => boolean>([
  ["eq", equals],
  ["ne", (one, other) => !equals(one, other)],
  ["lt", (one, other) => compare(one, other) < 0],
  ["le", (one, other) => compare(one, other) <= 0],
  ["gt", (one, other) => compare(one, other) > 0],
  ["ge", (one, other) => compare(one, other) >= 0],
  ["contains", contains],
  ["data.subdict_match", (data, expression) => data instanceof Dict && matchesData(data, str(expression), "glob")],
]);

const timing = z.object({
  name: text.describe("The execution function."),
  period: numeric.default(1).describe("Seconds between two calls."),
  timeout: numeric.default(60).describe("Seconds after which to give up."),
});
const callArgs = listOf(anyValue).default([]).describe("Its positional arguments.");
const callKwargs = dict.optional().describe("Its keyword arguments.");

const until = defineState("loop.until", {
  summary: "Calls a function until a condition on its return holds.",
  args: timing.extend({
    m_args: callArgs,
    m_kwargs: callKwargs,
    condition: text.describe("An expression about m_ret, the function's return."),
  }),
  async probe({ name, condition }, host) {
    const turn = await host.turn();
    if (!turn.context.catalog.functions.has(name)) fail(`Cannot find module ${name}`);
    await isMet(condition);
    return turn;
  },
  plan: ({ name, m_args: args, m_kwargs: kwargs = new Dict(), condition, ...times }, turn) => ({
    actions: [],
    preview: () => ({ result: null, comment: `The execution module ${name} will be run` }),
    async conclude() {
      const attempt = async (): Promise<{ result: boolean }> => ({
        result: await isMet(condition, (await turn.act({ function: name, args, kwargs })).value),
      });
      const { result } = await repeat(attempt, times, turn);
      return {
        result,
        comment: result ? `Condition ${condition} was met` : `Timed out while waiting for condition ${condition}`,
      };
    },
  }),
});

const untilNoEval = defineState("loop.until_no_eval", {
  summary: "Calls a function until its return compares as wanted with a value.",
  args: timing.extend({
    expected: anyValue.default(null).describe("The value."),
    compare_operator: text
      .default("eq")
      .describe(`${[...OPERATORS.keys()].join(", ")}, or an execution function of the return and the value.`),
    init_wait: numeric.default(0).describe("Seconds before the first call."),
    args: callArgs,
    kwargs: callKwargs,
  }),
  async probe({ name, compare_operator: operator }, host) {
    const turn = await host.turn();
    const { functions } = turn.context.catalog;
    if (!functions.has(name)) fail(`Module.function "${name}" is unavailable.`);
    return OPERATORS.has(operator) || functions.has(operator) ? turn : fail(`Invalid operator "${operator}" supplied.`);
  },
  plan: ({ name, expected, compare_operator: operator, args, kwargs = new Dict(), ...times }, turn) => ({
    actions: [],
    preview: () => ({ result: null, comment: `Would have waited for "${name}" to produce "${str(expected)}".` }),
    async conclude() {
      const attempt = async (): Promise<{ result: boolean }> => {
        const { value } = await turn.act({ function: name, args, kwargs });
        const comparison = { function: operator, args: [value, expected], kwargs: new Dict() };
        return { result: OPERATORS.get(operator)?.(value, expected) ?? isTruthy((await turn.act(comparison)).value) };
      };
      await pause(times.init_wait, turn);
      const { result, attempts } = await repeat(attempt, times, turn);
      const outcome = result ? "provided the expected results in" : "did not produce the expected result after";
      return { result, comment: `Call ${outcome} ${attempts} attempts` };
    },
  }),
});

export const loopStates = [until, untilNoEval];
