/** The steps that act on hosts: `salt.state` and `salt.function`. */

import { z } from "zod";
import { anyValue, dict, flag, integer, listOf, numeric, oneOrMany, text, truthy } from "../../../engine/arguments.ts";
import { batchArguments } from "../../../engine/batch-arguments.ts";
import { DiagnosticError } from "../../../errors/diagnostic.ts";
import { requireFunction } from "../../../jobs/job-message.ts";
import { TARGET_TYPES } from "../../../language/match/target.ts";
import { splitKeywords } from "../../../language/sls/command-line.ts";
import { flagOption } from "../../../language/sls/options.ts";
import { isTruthy } from "../../../language/values/compare.ts";
import { dictFromPlain } from "../../../language/values/plain.ts";
import { str } from "../../../language/values/repr.ts";
import { Dict } from "../../../language/values/value.ts";
import { functionsOf } from "../../../modules/loader/registry.ts";
import { answering, defineStep, type Task } from "../task.ts";
import { type Aim, jobTask } from "./child-job.ts";
import { judgeFunction, judgeStates } from "./judge.ts";

/** YAML gives a number in quotes as text, and Salt reads it all the same. */
const whole = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((given) => (typeof given === "string" && /^\d+$/.test(given) ? BigInt(given) : given), schema);

const targeting = z.object({
  tgt: z.union([text, listOf(text)], "must be text, or a list of host IDs").describe("Which hosts."),
  tgt_type: z.enum(TARGET_TYPES, `must be one of ${TARGET_TYPES.join(", ")}`).optional(),
  expect_minions: truthy.default(true).describe("Whether a host that is down fails the step."),
  fail_minions: oneOrMany(text)
    .transform((lists) => lists.flatMap((list) => list.split(",").map((name) => name.trim())))
    .default([])
    .describe("Hosts that may fail."),
  batch: whole(batchArguments.shape.batch).optional(),
  subset: whole(batchArguments.shape.subset).optional(),
  failhard: truthy.optional().describe("With batch, also start no more hosts once one has failed."),
  timeout: numeric.pipe(z.number().positive("must be above 0")).optional().describe("Seconds to wait for a login."),
  ssh: truthy.optional().describe("Accepted: every step uses SSH."),
  roster: z.literal("flat", "is not supported, unless it is flat").optional(),
});

const RETURNERS = ["ret", "ret_config", "ret_kwargs"];

/** Makes a job's task. The setting `failhard` is known only with the revision, so the job is put together then. */
function onHosts(args: z.output<typeof targeting>, call: Aim["call"], judge: Parameters<typeof jobTask>[1]): Task {
  const { tgt, tgt_type, batch, subset, failhard, timeout } = args;
  const taskFor = (options: Dict): Task => {
    const failureLimit = batch !== undefined && (failhard || flagOption(options, "failhard")) ? 1 : undefined;
    const target = { target: tgt, targetType: tgt_type ?? (Array.isArray(tgt) ? "list" : "glob") };
    const needsEveryHost = (failureLimit !== undefined && args.expect_minions) || undefined;
    return jobTask(
      { ...target, call, pace: { batch, subset, failureLimit, needsEveryHost }, connectTimeoutSeconds: timeout },
      judge,
    );
  };
  return {
    check: (revision) => taskFor(revision.options).check!(revision),
    next: (progress, context) => taskFor(context.revision.options).next(progress, context),
  };
}

const state = defineStep("salt.state", {
  summary: "Applies states to hosts.",
  args: targeting.extend({
    highstate: truthy.default(false),
    sls: oneOrMany(text).default([]),
    saltenv: text.optional(),
    pillarenv: text.optional(),
    pillar: dict.optional(),
    exclude: anyValue.optional(),
    // As in Salt, a null is no choice. Were it read as false, a dry run would apply the states.
    test: z
      .union([z.null(), truthy])
      .optional()
      .describe("Overrides the orchestration's own test, in either direction."),
    queue: flag.default(false).describe("Wait for a state run that a host is busy with."),
    allow_fail: whole(integer).default(0).describe("How many hosts may fail."),
  }),
  unsupported: [...RETURNERS, "top", "concurrent"],
  work(args, { isDryRun }) {
    const { highstate, sls, saltenv, pillarenv, pillar, exclude, queue } = args;
    if (!highstate && sls.length === 0)
      return { tasks: [answering({ result: false, comment: "No highstate or sls specified, no execution made" })] };
    const test = args.test ?? (isDryRun || undefined);
    const kwargs = dictFromPlain({ test, pillar, pillarenv, saltenv, exclude, queue });
    const call = highstate
      ? { function: "state.highstate", args: [], kwargs }
      : { function: "state.sls", args: [sls.join(",")], kwargs };
    return { tasks: [onHosts(args, call, (results) => judgeStates(results, args, Boolean(args.test) || isDryRun))] };
  },
});

const words = z.string().transform((line) => line.split(/\s+/).filter(Boolean));

const callFunction = defineStep("salt.function", {
  summary: "Calls an execution function on hosts.",
  args: targeting.extend({
    name: text.describe("The function."),
    arg: z
      .union([words, listOf(anyValue)], "must be a list")
      .default([])
      .transform(splitKeywords),
    kwarg: dict.default(() => new Dict()),
    fail_function: text.optional().describe("A function that is given each return, and says whether it is good."),
  }),
  unsupported: RETURNERS,
  work(args, { isDryRun }) {
    const { name, tgt, arg, kwarg, fail_function: tester } = args;
    if (isDryRun)
      return {
        tasks: [answering({ result: null, comment: `Function ${name} would be executed on target ${str(tgt)}` })],
      };
    const twice = kwarg.keys().find((key) => arg.kwargs.has(key));
    if (twice !== undefined)
      throw new DiagnosticError({ code: "bad-argument", cause: `${str(twice)} is in both "arg" and "kwarg".` });
    const call = { function: name, args: arg.args, kwargs: new Dict([...arg.kwargs, ...kwarg]) };
    const task = onHosts(args, call, (results, { master }) =>
      judgeFunction(results, args, async (value) => {
        if (tester === undefined) return true;
        const test = { function: tester, args: [value], kwargs: new Dict() };
        return isTruthy((await (await master()).call(test, { environment: "base" })).value);
      }),
    );
    const check: Task["check"] = async (revision) => {
      if (tester !== undefined) requireFunction(tester, await functionsOf(revision));
      await task.check!(revision);
    };
    return { tasks: [{ ...task, check }] };
  },
});

export const hostSteps = [state, callFunction];
