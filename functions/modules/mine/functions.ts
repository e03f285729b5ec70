import type { Catalog } from "../../engine/catalog.ts";
import type { Keeper } from "../../engine/context.ts";
import { compileTarget, TARGET_TYPES, type TargetType } from "../../language/match/target.ts";
import { mappingOption } from "../../language/sls/options.ts";
import { whenLoaded } from "../../language/values/lazy-dict.ts";
import {
  ACTS_WITHOUT_COMMANDS,
  type CallContext,
  defineFunction,
  DiagnosticError,
  Dict,
  type ExecutionFunction,
  fail,
  flag,
  type FunctionCall,
  oneOrMany,
  READS_PILLAR,
  str,
  text,
  type Value,
  z,
} from "../api.ts";
import { requestValuesOf } from "../loader/request-values.ts";

export function mineFunctionsIn(options: Dict, pillar: Dict): Dict {
  const sources = [pillar.get("mine_functions"), options.get("mine_functions")];
  return new Dict(sources.flatMap((source) => (source instanceof Dict ? [...source] : [])));
}

/**
 * Whether `mine.get` may run a function. salt-ssh runs whatever function is named. We run only those that are
 * configured, or that say that they may be shared.
 */
export async function isInMine(name: string, configured: Dict, { functions }: Catalog): Promise<boolean> {
  return configured.has(name) || Boolean((await functions.load(name))?.isInEveryMine);
}

/** Runs the host's mine functions, and `asked` as well. One that fails is logged and left out, as in Salt. */
export async function collectMine(asked: readonly string[], context: CallContext): Promise<Dict> {
  const configured = mineFunctionsIn(context.session.revision.options, await context.pillar());
  const mine = new Dict();
  for (const name of new Set([...configured.keys().map((key) => str(key)), ...asked])) {
    if (!(await isInMine(name, configured, context.catalog))) continue;
    try {
      mine.set(name, (await context.call(callOf(name, configured.get(name) ?? null), { environment: "base" })).value);
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      context.session.log("warning", `The mine function ${name} failed: ${error.message}`, {
        code: error.diagnostics[0]?.code,
      });
    }
  }
  // A mine function's fresh result takes the place of whatever was sent under its name.
  const { keeper } = context.session;
  for (const name of (await keeper?.sentMine())?.keys() ?? [])
    if (configured.has(name) && mine.has(name)) await keeper!.setMine(str(name), undefined);
  return mine;
}

/**
 * Builds the call for an entry of `mine_functions`. Its arguments are a mapping, or a list in which mappings are
 * keywords. `mine_function` makes the name an alias.
 */
export function callOf(name: string, written: Value): FunctionCall {
  const items = written === null ? [] : Array.isArray(written) ? written : [written];
  const kwargs = new Dict(items.flatMap((item) => (item instanceof Dict ? [...item] : [])));
  if (kwargs.has("allow_tgt"))
    throw new DiagnosticError({
      code: "unsupported",
      cause: '"allow_tgt" is not supported, so this is shared with nobody.',
      lacks: "allow_tgt in the mine",
    });
  const target = str(kwargs.get("mine_function") ?? name);
  kwargs.delete("mine_function");
  return { function: target, args: items.filter((item) => !(item instanceof Dict)), kwargs };
}

async function isTargeted(
  { target, targetType }: { target: string | string[]; targetType: TargetType },
  context: CallContext,
): Promise<boolean> {
  const { id, revision } = context.session;
  const matcher = compileTarget(target, targetType, { nodegroups: mappingOption(revision.options, "nodegroups") });
  const [grains, pillar] = [await context.trustedGrains(), matcher.needs.pillar ? await context.pillar() : new Dict()];
  return whenLoaded(() => matcher.matches({ id, grains, pillar }));
}

const get = defineFunction("mine.get", {
  ...READS_PILLAR,
  summary: "What a mine function last returned on each matching host. A host that has never been asked is asked now.",
  args: z.object({
    tgt: oneOrMany(text).describe("Which hosts."),
    fun: oneOrMany(text).describe("A key of their mine_functions, or several."),
    tgt_type: z.enum(TARGET_TYPES).default("glob").describe("How to read the target."),
    exclude_minion: flag.default(false).describe("Leave out the host that asks."),
    expr_form: z.enum(TARGET_TYPES).optional().describe("The older name of tgt_type."),
  }),
  async run({ tgt, fun, tgt_type: type, exclude_minion: excludesSelf, expr_form: olderType }, context) {
    const { session } = context;
    const { readMine, keeper } = session;
    if (!readMine && !keeper)
      throw new DiagnosticError({
        code: "no-mine",
        cause: "mine.get needs the other hosts, which this command does not reach.",
      });
    const target = { target: tgt.length === 1 ? tgt[0]! : tgt, targetType: olderType ?? type };
    const sent = await keeper?.sentMine();
    const read = async (name: string): Promise<Dict> => {
      const { values, requested } = (await readMine?.(target, name)) ?? {};
      const all = new Dict(values);
      // The store does not have what this very run has sent, and `seaspray call` has no store.
      if (sent?.has(name) && (await isTargeted(target, context))) all.set(session.id, sent.get(name)!);
      const wanted = [...all].filter(([id]) => !excludesSelf || id !== session.id);
      // Nothing records what a peer computed its answer from, so all of it counts as its request's.
      for (const [id, value] of wanted) if (requested?.has(str(id))) requestValuesOf(session).add(value);
      return new Dict(wanted);
    };
    const names = fun.flatMap((list) => list.split(","));
    if (names.length === 1) return read(names[0]!);
    const all = await Promise.all(names.map(async (name) => [name, await read(name)] as const));
    return new Dict(all.filter(([, values]) => values.size > 0));
  },
});

const update = defineFunction("mine.update", {
  ...READS_PILLAR,
  summary: "Runs the host's mine functions and stores what they return. Every state run does this too.",
  args: z.object({}),
  async run(_args, context) {
    const { readMine, keeper } = context.session;
    // Where there is a store, the mine is collected after the call, as it is after a state run.
    if (!readMine && keeper)
      for (const [name, value] of await collectMine([], context)) await keeper.setMine(str(name), value);
    return Boolean(await context.pillar());
  },
});

const keeperIn = ({ session }: CallContext): Keeper => session.keeper ?? fail("The mine cannot be changed here.");

const send = defineFunction("mine.send", {
  effect: "acts",
  secretReturn: false,
  secretArgs: true,
  summary: "Calls a function with the further arguments, and keeps its result in the host's mine.",
  args: z.object({ name: text.describe("The function, or with mine_function, the name to keep its result under.") }),
  takesExtra: { args: true, kwargs: true },
  async run({ name }, context, { args, kwargs }) {
    const call = callOf(name, [kwargs]);
    const { value, retcode } = await context.call({ ...call, args }, context.from ?? { environment: "base" });
    if (retcode !== 0) fail(`${call.function} failed, so nothing was sent to the mine.`);
    await keeperIn(context).setMine(name, value);
    return true;
  },
});

const remove = defineFunction("mine.delete", {
  ...ACTS_WITHOUT_COMMANDS,
  summary: "Takes what mine.send has sent out of the host's mine.",
  args: z.object({ fun: text.describe("The name that it is kept under.") }),
  run: async ({ fun }, context) => (await keeperIn(context).setMine(fun, undefined), true),
});

export const mineFunctions: ExecutionFunction[] = [get, update, send, remove];
