import { randomBytes } from "node:crypto";
import type { Catalog } from "../../engine/catalog.ts";
import type {
  CallContext,
  CallEvent,
  CallOutcome,
  FunctionCall,
  HostSession,
  Overrides,
} from "../../engine/context.ts";
import { type ExecutionFunction, WithRetcode } from "../../engine/define-function.ts";
import { fail } from "../../engine/fail.ts";
import { type Diagnostic, DiagnosticError, formatDiagnostic } from "../../errors/diagnostic.ts";
import { notAvailable } from "../../errors/missing-function.ts";
import type { Matcher } from "../../language/match/target.ts";
import type { RenderInputs, SaltFunctions } from "../../language/sls/inputs.ts";
import { mergeInto } from "../../language/sls/merge.ts";
import { flagOption, textOption } from "../../language/sls/options.ts";
import { compilePillar } from "../../language/sls/pillar.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { LazyDict, whenLoaded } from "../../language/values/lazy-dict.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import type { Shell } from "../../ssh/shell.ts";
import { masterFunction, runsOnMaster } from "../ext-pillar/master/table.ts";
import { isDispute, type Question, undisputed, type Viewpoint } from "../grains/dispute.ts";
import { HostGrains } from "../grains/host-grains.ts";
import { confine } from "../python/confine.ts";
import { absenceOf } from "../python/definitions.ts";
import { Interpreter, pythonOf } from "../python/interpreter.ts";
import { requireBuiltIn, requireUnchangedFunction } from "../python/not-run.ts";
import { pythonRenderer } from "../python/render.ts";
import { TreePython } from "../python/tree-python.ts";
import { admitFunction, isOwn } from "./admit.ts";
import { callOptions } from "./call-options.ts";
import { catalog as builtIn, pillarCatalogOf, replacedIn } from "./registry.ts";
import { callFromTemplate, requestValuesOf } from "./request-values.ts";

export class PillarError extends DiagnosticError {}

/** What all the contexts of one call share. */
export class HostCall {
  readonly events: CallEvent[] = [];
  readonly commandListeners = new Set<() => void>();
  /** Set once the host has been asked for its grains. */
  detected?: HostGrains;
  isDisputed?: true;
  isDryRun?: boolean;
  /** The IDs of the states that Python on the host has declared. */
  readonly confined = new Set<string>();
  readonly #interpreters = new Map<string | undefined, Interpreter>();
  #grains?: Promise<HostGrains>;

  constructor(
    readonly session: HostSession,
    readonly catalog: Catalog,
  ) {}

  readonly now = (): Date => this.session.journal?.now() ?? new Date();
  readonly draw = (): Buffer => this.session.journal?.draw() ?? randomBytes(32);

  grains(): Promise<HostGrains> {
    return (this.#grains ??= this.#gatherGrains());
  }

  async shell(): Promise<Shell> {
    const shell = await this.session.shell();
    const run: Shell["run"] = (command, options) => {
      const reply = shell.run(command, options);
      for (const listener of this.commandListeners) listener();
      return reply;
    };
    return { run, close: () => shell.close() };
  }

  /** Gives the host's Python for a `saltenv`. */
  python(options: Dict): Interpreter {
    const { session } = this;
    const { states } = session.revision;
    const saltenv = states.environments.length > 1 ? textOption(options, "saltenv") : undefined;
    const side = { isOnHost: !session.isMaster, session, draw: this.draw };
    const tree = (): Promise<TreePython> =>
      session.isMaster ? TreePython.ofMaster(session.revision) : TreePython.of(states, saltenv);
    const python = this.#interpreters.get(saltenv) ?? new Interpreter(tree, side);
    this.#interpreters.set(saltenv, python);
    return python;
  }

  get hasPythonChangedData(): boolean {
    return [...this.#interpreters.values()].some(({ hasChangedData }) => hasChangedData);
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#interpreters.values(), (python) => python.close()));
  }

  forgetModules(): void {
    for (const python of this.#interpreters.values()) python.forgetModules();
  }

  forgetGrains(): void {
    this.#grains = undefined;
  }

  async invoke(call: FunctionCall, context: CallContext): Promise<Pick<CallOutcome, "value" | "retcode">> {
    await admitFunction(call.function, context);
    const found = await findFunction(call.function, context);
    if (!found) throw new DiagnosticError(notAvailable(call.function, context.catalog.functions.names));
    const returned = await found.call(call.args, call.kwargs, context);
    if (returned instanceof LazyDict) await whenLoaded(() => returned.requireWhole());
    return returned instanceof WithRetcode ? returned : { value: returned, retcode: 0 };
  }

  /** Does some work with the trusted grains, and throws if the host's own would have changed its result. */
  async undisputed<Result>(question: Question<Result>): Promise<Result> {
    return undisputed(question, await this.grains(), this).catch((error: unknown) => {
      if (isDispute(error)) this.isDisputed = true;
      throw error;
    });
  }

  async #gatherGrains(): Promise<HostGrains> {
    const context = createContext(this);
    const tree = await pythonOf(context).tree();
    const grains = await HostGrains.of(
      this.session,
      tree.ofKind("grains").length === 0
        ? undefined
        : async (detected) => (await import("../python/grains.ts")).pythonGrains(tree, detected, context),
    );
    if (!this.session.knownGrains) this.detected = grains;
    return grains;
  }
}

/** In pillar, a function that stands for Salt's master comes before the built-in one, but after the tree's own. */
async function findFunction(name: string, { catalog, isPillar }: CallContext): Promise<ExecutionFunction | undefined> {
  const isOfMaster = isPillar && runsOnMaster(name) && !(await isOwn("functions", name, catalog));
  return isOfMaster ? masterFunction(name) : catalog.functions.load(name);
}

/** Creates the context of a function that was called from outside, and of the states that it applies. */
export function createContext(
  call: HostCall,
  overrides: Overrides = {},
  outer?: { depth: number; pillar?: () => Promise<Dict> },
): CallContext {
  const { session } = call;
  const { saltenv, pillarenv, test } = overrides;
  const options = callOptions(session.revision.options, overrides);
  let pillar: Promise<Dict> | undefined;
  const render = (): Promise<Dict> =>
    call.undisputed({
      subject: "its pillar",
      work: (viewpoint) => renderPillarFrom(viewpoint, call, context, options, overrides.pillar),
      gistOf: (rendered) => rendered,
    });
  let source = outer?.pillar ?? render;
  const context: CallContext = {
    session,
    catalog: call.catalog,
    options,
    python: call.python(options),
    forState: (state, usual) => (call.confined.has(state.id) ? confine(usual) : usual),
    depth: (outer?.depth ?? -1) + 1,
    now: call.now,
    draw: call.draw,
    grains: async () => (await call.grains()).all,
    trustedGrains: async () => (await call.grains()).trusted,
    setGrain: async (name, value) => (await call.grains()).assign(name, value),
    pillar: () => (pillar ??= source()),
    shell: () => call.shell(),
    onCommand(listener) {
      call.commandListeners.add(listener);
      return () => call.commandListeners.delete(listener);
    },
    async renderInputs() {
      const { all, trusted, disputed } = await call.grains();
      const data = { pillar: await context.pillar(), options, files: session.revision.states };
      const inputs = { ...(await commonInputs(context, call)), ...data, grains: all, trustedGrains: trusted };
      if (disputed.size === 0) return inputs;
      return {
        ...inputs,
        undisputed: (work, gistOf) =>
          call.undisputed({
            subject: "what the top file gives it",
            work: async (viewpoint) => work(await (await contextFrom(viewpoint, call, context, data)).renderInputs()),
            gistOf,
          }),
      };
    },
    call: (inner, from) => call.invoke(inner, { ...context, from }),
    restricted: (changes, admit) => restrict(context, call, changes, admit),
    withOverrides: (further) =>
      createContext(
        call,
        {
          pillar: further.pillar ?? overrides.pillar,
          saltenv: further.saltenv ?? saltenv,
          pillarenv: further.pillarenv ?? pillarenv,
          test: further.test ?? test,
        },
        {
          depth: context.depth,
          pillar: (further.pillar ?? further.saltenv ?? further.pillarenv) ? undefined : () => context.pillar(),
        },
      ),
    forget(what) {
      if (what === "grains") call.forgetGrains();
      else if (what === "modules") call.forgetModules();
      else [pillar, source] = [undefined, render];
    },
    emit: (event) => call.events.push(event),
    noteDryRun: (isDryRun) => void (call.isDryRun = isDryRun),
  };
  return context;
}

function restrict(
  outer: CallContext,
  call: HostCall,
  changes: Partial<CallContext>,
  admit?: (name: string) => Promise<unknown>,
): CallContext {
  const context: CallContext = {
    ...outer,
    ...changes,
    async call(inner, from) {
      await admit?.(inner.function);
      return call.invoke(inner, { ...context, from });
    },
    restricted: (further, admitFurther) =>
      restrict(context, call, further, async (name) => [await admit?.(name), await admitFurther?.(name)]),
    renderInputs: async () => ({
      ...(await outer.renderInputs()),
      options: context.options,
      ...(await commonInputs(context, call)),
      pillar: await context.pillar(),
      grains: await context.grains(),
    }),
  };
  return context;
}

export function matchTarget(target: Matcher, call: HostCall, context: CallContext): Promise<boolean> {
  const { id, revision } = call.session;
  return call.undisputed({
    subject: "whether it matches the target",
    async work(viewpoint) {
      const pillar = target.needs.pillar
        ? await renderPillarFrom(viewpoint, call, context, callOptions(revision.options, {}))
        : new Dict();
      return whenLoaded(() => target.matches({ id, grains: viewpoint.grains, pillar }));
    },
    gistOf: (matches) => matches,
  });
}

async function renderPillarFrom(
  viewpoint: Viewpoint,
  call: HostCall,
  outer: CallContext,
  options: Dict,
  given = new Dict(),
): Promise<Dict> {
  const { revision, assignedPillar } = call.session;
  const mergeLists = flagOption(options, "pillar_merge_lists");
  const withData = (pillar: Dict): Dict =>
    [assignedPillar, given].reduce((merged, data) => mergeInto(merged, deepCopy(data), { mergeLists }), pillar);
  const data = { pillar: withData(new Dict()), options, files: revision.pillar };
  const catalog = await pillarCatalogOf(revision, call.catalog);
  const side = { isOnHost: false, session: call.session, draw: viewpoint.draw };
  const python = new Interpreter(() => TreePython.ofMaster(revision), side);
  const context = await contextFrom(
    viewpoint,
    call,
    { ...outer, catalog, python, shell: refuseHost, isPillar: true },
    data,
  );
  try {
    const pillar = withData(
      flagOption(options, "ext_pillar")
        ? await (await import("../ext-pillar/compile.ts")).compileWithSources(context, withData)
        : await compilePillar(await context.renderInputs()),
    );
    call.session.secrets?.addPillar(pillar);
    return pillar;
  } catch (error) {
    throw error instanceof DiagnosticError ? new PillarError(error.diagnostics) : error;
  } finally {
    await python.close();
  }
}

/** Makes a context whose templates see only the viewpoint's grains, even in the functions that they call. */
async function contextFrom(
  viewpoint: Viewpoint,
  call: HostCall,
  outer: CallContext,
  data: Pick<RenderInputs, "pillar" | "options" | "files">,
): Promise<CallContext> {
  const { grains, now, draw } = viewpoint;
  const context: CallContext = {
    ...outer,
    now,
    draw,
    grains: async () => grains,
    trustedGrains: async () => grains,
    setGrain: async () => fail("A pillar template or a top file cannot set a grain.", "Set it in a state."),
    pillar: async () => data.pillar,
    renderInputs: async () => inputs,
    call: (inner, from) => call.invoke(inner, { ...context, from }),
    options: data.options,
    restricted: (changes, admit) => restrict(context, call, changes, admit),
    withOverrides: () => context,
    withPillarTree: (files, options) => contextFrom(viewpoint, call, outer, { ...data, files, options }),
  };
  const inputs: RenderInputs = { ...(await commonInputs(context, call)), ...data, grains, trustedGrains: grains };
  return context;
}

async function refuseHost(): Promise<Shell> {
  throw new DiagnosticError({
    code: "host-call-in-pillar",
    cause: "A pillar template cannot call the host.",
    fix: "Make the call in a state file, or assign the host a grain.",
  });
}

async function commonInputs(
  context: CallContext,
  call: HostCall,
): Promise<Omit<RenderInputs, "grains" | "trustedGrains" | "pillar" | "options" | "files">> {
  const { session, catalog } = context;
  const python = await pythonOf(context).tree();
  // `check` goes on with the built-in catalog when the tree's TypeScript does not load.
  const typeScript = catalog === builtIn ? [] : (await replacedIn(session.revision.states)).modules;
  const whyNot = (name: string): Diagnostic | undefined =>
    !catalog.functions.has(name) ||
    builtIn.functions.has(name) ||
    typeScript.includes(name) ||
    catalog.added?.includes(name)
      ? undefined
      : absenceOf(name, python, context);
  const salt: SaltFunctions = {
    names: () => catalog.functions.names,
    has(name) {
      if (catalog.functions.has(name)) return !whyNot(name);
      if (context.isPillar && runsOnMaster(name)) return true;
      // A template that asks must not be told no where Salt would say yes.
      requireUnchangedFunction(python, name);
      return false;
    },
    whyNot,
    call(name, args, kwargs, from): Promise<Value> {
      // In Salt's templates cmd.run, alone of its module, goes through a shell. On the master it does not.
      const usesShell = name === "cmd.run" && !context.isPillar;
      return callFromTemplate({ function: usesShell ? "cmd.shell" : name, args, kwargs }, from, context);
    },
  };
  return {
    id: session.id,
    salt,
    request: requestValuesOf(session),
    requireBuiltIn: (kind, name) => requireBuiltIn(python, kind, name),
    python: pythonRenderer(context, call.confined),
    now: context.now,
    random: () => context.draw().readUInt32BE() / 2 ** 32,
    gpgKey: () => session.gpgKey(),
    onDecrypted: (secret) => session.secrets?.addSecret(secret),
    warn: (diagnostic) => session.log("warning", formatDiagnostic(diagnostic, "warning")),
  };
}
