import { runStates } from "../../engine/run.ts";
import { formatDiagnostic } from "../../errors/diagnostic.ts";
import { didYouMean } from "../../errors/suggest.ts";
import { compileHigh, type HighState } from "../../language/sls/high.ts";
import type { LowState } from "../../language/sls/inputs.ts";
import { compileLow } from "../../language/sls/low.ts";
import { matchTop } from "../../language/sls/top.ts";
import { matchingSls, slsPath } from "../../language/sls/tree.ts";
import {
  anyValue,
  type CallContext,
  defineFunction,
  DiagnosticError,
  Dict,
  dictFromPlain,
  type ExecutionFunction,
  type Extras,
  isTruthy,
  oneOrMany,
  READS_PILLAR,
  str,
  text,
  type Traits,
  type Value,
  WithRetcode,
  z,
} from "../api.ts";
import { admitStates } from "../loader/admit.ts";
import { PillarError } from "../loader/host-pillar.ts";
import { overrides } from "../pillar/functions.ts";
import { decideDryRun } from "./dry-run.ts";

const MAX_NESTED_RUNS = 5;

export const APPLIES = { effect: "applies", secretReturn: false, secretArgs: ["pillar"] } as const;
/** `state.single` passes these on, and a state takes the contents of a file in them. */
const CONTENTS = "content text dataset sections key_values value pattern repl match data context defaults".split(" ");
const SHOWS = { ...READS_PILLAR, secretArgs: ["pillar"] } as const;

const mods = oneOrMany(text)
  .transform((lists) => lists.flatMap((list) => list.split(",").map((name) => name.trim())).filter(Boolean))
  .describe("SLS names, as a list or with commas.");

const settings = {
  test: anyValue
    .default(null)
    .describe("Change nothing, and report what would change. By default, pillar's test or the setting decides."),
  exclude: anyValue.default(null).describe("SLS names with commas, or a list of {id: ...} and {sls: ...}."),
  ...overrides.shape,
};
type Given = z.output<z.ZodObject<typeof settings>>;
export type Settings = Given & { isDryRun: boolean };

export async function run(
  states: LowState[],
  { isDryRun }: Settings,
  context: CallContext,
  onlyId?: string,
): Promise<WithRetcode> {
  await refuseIfDisabled(context);
  await admitStates(states, context);
  const { results, succeeded } = await runStates(states, context, { isDryRun, onlyId });
  return new WithRetcode(results, succeeded ? 0 : 2);
}

async function apply(args: Settings & { mods?: string[] }, context: CallContext): Promise<WithRetcode> {
  const high = await compile(args.mods, context);
  if (!high.matched)
    return noStates("No Top file or master_tops data matches found. Please see master log for details.");
  if (!args.mods && high.data.size === 0) return noStates("No states found for this minion");
  return run(compileLow(high, args), args, context);
}

const anyMods = { mods: mods.nullish().transform((names) => (names?.length ? names : undefined)) };

export const stateApply = define(
  APPLIES,
  "state.apply",
  "Applies the named SLS files, or else those that the top file gives.",
  anyMods,
  apply,
);

export const applyFunctions = [
  define(APPLIES, "state.highstate", "Applies the SLS files that the top file gives.", {}, apply),
  define(APPLIES, "state.sls", "Applies the named SLS files.", { mods }, apply),
  define(APPLIES, "state.test", "As state.apply with test=True.", anyMods, apply),
  define(
    APPLIES,
    "state.sls_id",
    "Applies one ID, and what it requires.",
    { id_: text, mods },
    async (args, context) => {
      const states = compileLow(await compile(args.mods, context), args);
      requireId(args.id_, states, args.mods);
      return run(states, args, context, args.id_);
    },
  ),
  define(
    { ...APPLIES, secretArgs: [...APPLIES.secretArgs, ...CONTENTS] },
    "state.single",
    "Applies one state function, with the given arguments.",
    { fun: text, name: text },
    (args, context, { kwargs }) => run([singleState(args, kwargs)], args, context),
    { kwargs: true },
  ),
];

export const showFunctions = [
  define(SHOWS, "state.show_top", "The SLS files that the top file gives.", {}, async (_args, context) => {
    return new Dict(await matchTop(await context.renderInputs()));
  }),
  define(SHOWS, "state.show_highstate", "What the top file's SLS files render to.", {}, async (_args, context) => {
    return (await compile(undefined, context)).data;
  }),
  define(SHOWS, "state.show_states", "The SLS files that give a highstate its states.", {}, async (args, context) => {
    return [...new Set(compileLow(await compile(undefined, context), args).map(({ sls }) => sls))];
  }),
  define(
    SHOWS,
    "state.sls_exists",
    "Whether the tree has all of the named SLS files.",
    { mods },
    async (args, context) => {
      const [{ files }, environment] = [
        await context.renderInputs(),
        args.saltenv ?? context.from?.environment ?? "base",
      ];
      return args.mods.every(
        (name) => slsPath(files, environment, name) || matchingSls(files, environment, name).length > 0,
      );
    },
  ),
  define(
    SHOWS,
    "state.id_exists",
    "Whether the named SLS files have all of these IDs.",
    { ids: mods, mods },
    async (args, context) => {
      const states = compileLow(await compile(args.mods, context), args);
      return args.ids.every((wanted) => states.some(({ id }) => id === wanted));
    },
  ),
  define(SHOWS, "state.show_sls", "What the named SLS files render to.", { mods }, async (args, context) => {
    return (await compile(args.mods, context)).data;
  }),
  define(SHOWS, "state.show_lowstate", "The calls of a highstate, in order.", {}, async (args, context) => {
    return compileLow(await compile(undefined, context), args).map(({ data }) => data);
  }),
  define(
    SHOWS,
    "state.show_low_sls",
    "The calls of the named SLS files, in order.",
    { mods },
    async (args, context) => {
      return compileLow(await compile(args.mods, context), args).map(({ data }) => data);
    },
  ),
];

/** Adds the settings that all of these functions take, and reports mistakes in the tree as Salt does: in a list. */
export function define<Shape extends z.ZodRawShape>(
  traits: Partial<Traits>,
  name: string,
  summary: string,
  shape: Shape,
  run: (
    args: z.output<z.ZodObject<Shape>> & Settings,
    context: CallContext,
    extras: Extras,
  ) => Promise<Value | WithRetcode>,
  takesExtra?: { kwargs: true },
): ExecutionFunction {
  return defineFunction(name, {
    ...traits,
    summary,
    args: z.object({ ...shape, ...settings }),
    takesExtra,
    async run(bound, context, extras) {
      const args = bound as z.output<z.ZodObject<Shape>> & Given;
      try {
        const call = { function: name, kwargs: new Dict(extras.kwargs).set("test", args.test) };
        const overridden = (test?: boolean): CallContext => context.withOverrides({ ...args, test });
        const isDryRun = await decideDryRun(call, context, overridden());
        if (!context.from && traits.effect === "applies") context.noteDryRun(isDryRun);
        return await run(Object.assign(args, { isDryRun }), overridden(isDryRun), extras);
      } catch (error) {
        if (!(error instanceof DiagnosticError) || error instanceof PillarError || context.from) throw error;
        return new WithRetcode(
          error.diagnostics.map((diagnostic) => formatDiagnostic(diagnostic)),
          1,
        );
      }
    },
  });
}

async function compile(names: string[] | undefined, context: CallContext): Promise<HighState> {
  const inputs = await context.renderInputs();
  if (!names) return compileHigh(inputs, { kind: "highstate" });
  // Named files come from one environment, which they can read in opts.saltenv.
  const options = new Dict(inputs.options).set("saltenv", inputs.options.get("saltenv") ?? "base");
  return compileHigh({ ...inputs, options }, { kind: "sls", names });
}

function noStates(comment: string): WithRetcode {
  const result = { result: false, comment, name: "No States", changes: {}, __run_num__: 0 };
  return new WithRetcode(dictFromPlain({ "no_|-states_|-states_|-None": result }), 2);
}

function requireId(id: string, states: readonly LowState[], names: readonly string[]): void {
  const ids = states.map((state) => state.id);
  if (ids.includes(id)) return;
  const cause = `No matches for ID '${id}' found in SLS '${names.join(",")}'.`;
  throw new DiagnosticError({ code: "unknown-id", cause, fix: didYouMean(id, ids) });
}

function singleState({ fun, name, saltenv }: Settings & { fun: string; name: string }, kwargs: Dict): LowState {
  const [module = "", ...rest] = fun.split(".");
  const environment = str(kwargs.get("__env__") ?? saltenv ?? "base");
  const identity = { module, function: rest.join("."), id: name, name, sls: "", environment };
  return { ...identity, data: new Dict(kwargs).set("name", name), position: () => undefined };
}

async function refuseIfDisabled(context: CallContext): Promise<void> {
  if (context.depth > MAX_NESTED_RUNS) {
    const cause = `State runs start one another more than ${MAX_NESTED_RUNS} deep.`;
    throw new DiagnosticError({
      code: "limit-exceeded",
      cause,
      fix: "Look for a module.run that applies its own file.",
    });
  }
  const disabled = (await context.grains()).peek("state_runs_disabled") ?? null;
  if (!isTruthy(disabled)) return;
  throw new DiagnosticError({
    code: "states-disabled",
    cause: `The grain state_runs_disabled holds ${str(disabled)}, and Seaspray cannot disable only some states.`,
    fix: "Remove the grain, and leave states out with exclude=.",
  });
}
