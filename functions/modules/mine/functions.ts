import type { Catalog } from "../../engine/catalog.ts";
import { TARGET_TYPES } from "../../language/match/target.ts";
import {
  type CallContext,
  defineFunction,
  DiagnosticError,
  Dict,
  type ExecutionFunction,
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
  return mine;
}

/**
 * Builds the call for an entry of `mine_functions`. Its arguments are a mapping, or a list in which mappings are
 * keywords. `mine_function` makes the name an alias.
 */
function callOf(name: string, written: Value): FunctionCall {
  const items = written === null ? [] : Array.isArray(written) ? written : [written];
  const kwargs = new Dict(items.flatMap((item) => (item instanceof Dict ? [...item] : [])));
  if (kwargs.has("allow_tgt"))
    throw new DiagnosticError({
      code: "unsupported",
      cause: '"allow_tgt" is not supported, so this is shared with nobody.',
    });
  const target = str(kwargs.get("mine_function") ?? name);
  kwargs.delete("mine_function");
  return { function: target, args: items.filter((item) => !(item instanceof Dict)), kwargs };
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
  async run({ tgt, fun, tgt_type: type, exclude_minion: excludesSelf, expr_form: olderType }, { session }) {
    const { readMine } = session;
    if (!readMine)
      throw new DiagnosticError({
        code: "no-mine",
        cause: "mine.get needs the other hosts, which this command does not reach.",
      });
    const target = { target: tgt.length === 1 ? tgt[0]! : tgt, targetType: olderType ?? type };
    const read = async (name: string): Promise<Dict> => {
      const { values, requested } = await readMine(target, name);
      const wanted = [...values].filter(([id]) => !excludesSelf || id !== session.id);
      // Nothing records what a peer computed its answer from, so all of it counts as its request's.
      for (const [id, value] of wanted) if (requested.has(str(id))) requestValuesOf(session).add(value);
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
  // The mine is collected after the call, as it is after a state run.
  run: async (_args, context) => Boolean(await context.pillar()),
});

export const mineFunctions: ExecutionFunction[] = [get, update];
