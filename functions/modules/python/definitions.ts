/** Makes execution functions and states of a tree's Python, from its text. Whether one exists is settled when it is used. */
import type { Catalog } from "../../engine/catalog.ts";
import { notAvailable } from "../../errors/missing-function.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { NotLoaded } from "../../language/values/lazy-dict.ts";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import {
  anyValue,
  type CallContext,
  defineState,
  DiagnosticError,
  Dict,
  type ExecutionFunction,
  fail,
  isTruthy,
  type Report,
  type StateContext,
  type StateFunction,
  str,
  text,
  type Value,
  WithRetcode,
  z,
} from "../api.ts";
import type { Definitions } from "../loader/definitions.ts";
import { type Listing, pythonOf } from "./interpreter.ts";
import type { PythonFunction, TreePython } from "./tree-python.ts";

/** Marks a definition as Python's. It is a field, so that a copy of the definition has it too. */
const IN_PYTHON = Symbol("in Python");

export const isPython = (definition: unknown): boolean => IN_PYTHON in Object(definition);

const marked = <Definition extends object>(definition: Definition): Definition => ({
  ...definition,
  [IN_PYTHON]: true,
});

const absences = z.array(z.tuple([z.string(), z.string()])).catch([]);

/** Says why a function is not there. */
export function whyAbsent(name: string, absent: Listing["absent"], origin?: string): Diagnostic {
  const [file = origin, reason] = absent[0] ?? [];
  const cause = `'${name}' is not available${reason === undefined ? "." : `: ${reason}`}`;
  return { code: "python-absent", cause, at: file === undefined ? undefined : { file } };
}

/** Reads a reply that has a function's `value`, or else says why it is `absent`. */
export function outcomeOf(reply: Value): { value?: Value; retcode: number; absent: Listing["absent"] } {
  const fields = reply instanceof Dict ? reply : new Dict();
  const retcode = fields.get("retcode") ?? 0n;
  return {
    value: fields.get("value"),
    retcode: typeof retcode === "bigint" ? Number(BigInt.asIntN(32, retcode)) : Number(isTruthy(retcode)),
    absent: absences.parse(fields.get("absent")),
  };
}

/** `ours` is the built-in function of the same name, which is called wherever the Python turns out not to define it. */
function pythonFunction(
  { name, origin }: PythonFunction,
  ours: () => Promise<ExecutionFunction | undefined>,
): ExecutionFunction {
  return marked({
    name,
    summary: `Is defined in ${origin}.`,
    args: z.object({}),
    async call(args, kwargs, context) {
      const python = pythonOf(context);
      const mayTakeLong = !context.from || context.session.journal?.isActing;
      const request = { do: "function", details: { name, args, kwargs }, origin, mayTakeLong } as const;
      const isHere = (await python.tree()).fileOf("modules", name) !== undefined;
      const { value, retcode, absent } = outcomeOf(isHere ? await python.ask(request, context) : null);
      if (value !== undefined) return new WithRetcode(value, retcode);
      const builtIn = await ours();
      if (!builtIn) throw new DiagnosticError(whyAbsent(name, absent, origin));
      return builtIn.call(args, kwargs, context);
    },
  });
}

/**
 * Says why a function that some Python of the tree defines is not there for this call, if it is not. A module with a
 * `__virtual__` must be asked first, for which this throws `NotLoaded`.
 */
export function absenceOf(name: string, tree: TreePython, context: CallContext): Diagnostic | undefined {
  const python = pythonOf(context);
  const file = tree.fileOf("modules", name);
  if (!file) return notAvailable(name, []);
  // Where the host is not reached, as in `check`, the text is all that is known.
  if (!file.outline.hasVirtual || (context.session.knownGrains && python.side.isOnHost)) return undefined;
  const [module = "", short = ""] = name.split(".");
  const { origin } = file;
  const listing = python.listings.get(module);
  if (listing) return listing.names.includes(short) ? undefined : whyAbsent(name, listing.absent, origin);
  throw new NotLoaded(async () => {
    const reply = await python.ask({ do: "names", details: { kind: "modules", module }, origin }, context);
    const names = z.array(z.string()).safeParse(reply instanceof Dict && reply.get("names")).data ?? [];
    python.listings.set(module, { names, absent: outcomeOf(reply).absent });
  });
}

/**
 * A Python state acts as it goes, so it has no plan of actions: its preview calls it with `test` set, and its conclusion
 * calls it for real.
 */
function pythonState({ name, origin }: PythonFunction, onWatch?: StateFunction): StateFunction {
  const call = async (turn: StateContext, test: boolean): Promise<Report> => {
    const { context, declaration: state, environment, extras } = turn;
    const low = deepCopy(state.data);
    if (name.endsWith(".mod_watch")) {
      const watched = turn.triggers.map(({ data }) => deepCopy(data));
      low
        .set("sfun", state.data.get("fun") ?? state.function)
        .set("fun", "mod_watch")
        .set("__reqs__", Dict.of({ watch: watched }));
    }
    const own = [...extras.keys(), ...["sfun", "__reqs__"].filter((key) => low.has(key))];
    const details = { name, low, environment, extras: own };
    const request = { do: "state", details, origin, mayTakeLong: true, state, test } as const;
    const { value, absent } = outcomeOf(await pythonOf(context).ask(request, context));
    if (value === undefined) throw new DiagnosticError(whyAbsent(name, absent, origin));
    return reportOf(value, origin);
  };
  return marked(
    defineState(name, {
      summary: `Is defined in ${origin}.`,
      args: z.object({ name: anyValue, runas: text.optional() }),
      takesAnything: true,
      unsupported: ["umask"],
      secretChanges: true,
      onWatch,
      probe: (_args, host) => host.turn(),
      plan: (_args, turn) => ({
        actions: [],
        preview: () => call(turn, true),
        conclude: () => turn.acting(() => call(turn, false)),
      }),
    }) as StateFunction,
  );
}

/** Checks what a state returned, as Salt does, and tidies its result and its comment. */
function reportOf(returned: Value, origin: string): Report {
  const refuse = (cause: string): never => {
    throw new DiagnosticError({ code: "python-error", cause, at: { file: origin } });
  };
  if (!(returned instanceof Dict)) return refuse("The state must return a dictionary.");
  const missing = ["name", "result", "changes", "comment"].filter((key) => !returned.has(key));
  if (missing.length > 0) return refuse(`The state's return lacks ${missing.join(", ")}.`);
  const [result, changes, comment] = ["result", "changes", "comment"].map((key) => returned.get(key)!);
  if (!(changes instanceof Dict)) return refuse("The state's changes must be a dictionary.");
  if (isTruthy(returned.get("sub_state_run") ?? null)) fail("sub_state_run is not supported.", "The state has run.");
  return {
    name: returned.get("name"),
    result: result === null ? null : isTruthy(result!),
    changes,
    comment: Array.isArray(comment) ? comment.map((line) => str(line)).join("\n") : comment!,
    warnings: [returned.get("warnings") ?? []].flat(),
    skipWatch: isTruthy(returned.get("skip_watch") ?? null) || undefined,
  };
}

/** Lists what a tree's Python defines. `ours` is the catalog that it adds to, and in part replaces. */
export function definitionsOf(tree: TreePython, ours: Catalog): Definitions {
  const states = tree.functions("states", ours.states.names).filter(({ name }) => !/\.mod_\w+$/.test(name));
  const watchOf = ({ name }: PythonFunction): StateFunction | undefined => {
    const watch = name.replace(/\..*/s, ".mod_watch");
    const file = tree.fileOf("states", watch);
    return file && pythonState({ name: watch, origin: file.origin });
  };
  return {
    states: states.map((state) => pythonState(state, watchOf(state))),
    functions: tree
      .functions("modules", ours.functions.names)
      .map((found) => pythonFunction(found, () => ours.functions.load(found.name))),
  };
}
