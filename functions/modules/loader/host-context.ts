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
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { notAvailable } from "../../errors/missing-function.ts";
import { textOption } from "../../language/sls/options.ts";
import { LazyDict, whenLoaded } from "../../language/values/lazy-dict.ts";
import { Dict } from "../../language/values/value.ts";
import type { Shell } from "../../ssh/shell.ts";
import { masterFunction, runsOnMaster } from "../ext-pillar/master/table.ts";
import { isDispute, type Question, undisputed } from "../grains/dispute.ts";
import { HostGrains } from "../grains/host-grains.ts";
import { confine } from "../python/confine.ts";
import { Interpreter, pythonOf } from "../python/interpreter.ts";
import { TreePython } from "../python/tree-python.ts";
import { admitFunction, isOwn } from "./admit.ts";
import { callOptions } from "./call-options.ts";
import { commonInputs, contextFrom, restrict } from "./derived-contexts.ts";
import { renderPillarFrom } from "./host-pillar.ts";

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
