/**
 * Grains: how they are detected, which are trusted, and the `grains.*` functions (`functions.ts`, `filter-by.ts`). This
 * file layers one host's grains, and `table.ts` lists their names. `detect.ts` finds the quick ones, which every run
 * gets. `slow.ts` finds the others when they are first read, with `machine.ts`, `network.ts` and `probe.ts`.
 * `dispute.ts` refuses a result that the host's own grains file would have changed. `states.ts` and `write-functions.ts`
 * set grains, through `change.ts`.
 */
import type { HostSession } from "../../engine/context.ts";
import { update } from "../../language/sls/merge.ts";
import { flagOption } from "../../language/sls/options.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { LazyDict, NotLoaded } from "../../language/values/lazy-dict.ts";
import { DiagnosticError, Dict, equals, fail, type Shell, type Value } from "../api.ts";
import { detectGrains, type Detection } from "./detect.ts";
import { GRAIN_GROUPS, type GrainGroup, SLOW_GRAINS } from "./table.ts";

/** The code of the error for a slow grain that a host's record does not hold. */
export const GRAIN_NOT_STORED = "grain-not-stored";

const GROUP_OF = new Map<Value, GrainGroup>(
  GRAIN_GROUPS.flatMap((group) => SLOW_GRAINS[group].map((name) => [name, group])),
);

/** What the tree's `_grains` give. They count as detected grains. */
export interface PythonGrains {
  found: Dict;
  toStore?: Dict;
  /** Throws if a file that has not run could have set this grain, or any grain if no key is given. */
  requireKnown?: (key?: Value) => void;
}

/** `detected` gives the other grains, with the slow ones if it is asked for the whole. */
type FindPythonGrains = (detected: (isWhole: boolean) => Promise<Dict>) => Promise<PythonGrains>;

/** One host's grains. Those assigned to it override those in its `/etc/salt/grains`, which override those detected. */
export class HostGrains {
  /** All the grains, for states and their templates. */
  readonly all: LazyDict;
  /**
   * The grains for targets, pillar and top files. A host may be hostile, and must not get another's secrets by
   * declaring grains.
   */
  readonly trusted: LazyDict;
  /** The keys at which `all` and `trusted` differ. */
  readonly disputed: Set<Value>;
  readonly #requests = new Map<GrainGroup, Promise<void>>();
  readonly #merges: boolean;

  private constructor(
    private readonly session: HostSession,
    private readonly python: PythonGrains,
    private readonly detection: Detection,
  ) {
    this.#merges = flagOption(session.revision.options, "grains_deep_merge");
    this.all = this.view("all");
    this.trusted = this.view("trusted");
    const differs = (key: Value): boolean => {
      const trusted = this.trusted.peek(key);
      return trusted === undefined || !equals(trusted, this.all.peek(key)!);
    };
    this.disputed = new Set(detection.declared.keys().filter(differs));
  }

  static async of(session: HostSession, findPython?: FindPythonGrains): Promise<HostGrains> {
    const { id, knownGrains, stored, revision, trustHostGrains } = session;
    const isRead = trustHostGrains !== false;
    const detection = knownGrains
      ? { detected: new Dict(knownGrains), declared: (isRead && stored?.ownGrains) || new Dict() }
      : await detectGrains(await readerOf(session), id, revision.options, isRead);
    const withoutPython = new HostGrains(session, { found: new Dict() }, detection);
    if (!findPython) return withoutPython;
    const python = await findPython(async (isWhole) => {
      if (isWhole) await withoutPython.#load(GRAIN_GROUPS);
      return deepCopy(detection.detected);
    });
    return new HostGrains(session, python, detection);
  }

  /** The grains that the host's record keeps, so that targets can be matched without reaching the host. */
  get toStore(): { detectedGrains: Dict; ownGrains?: Dict; pythonGrains?: Dict } {
    const { detected, declared } = this.detection;
    const pythonGrains = this.python.toStore;
    const ownGrains = declared.size > 0 ? declared : undefined;
    if (!this.session.trustHostGrains) return { detectedGrains: detected, ownGrains, pythonGrains };
    const detectedGrains = new Dict([...detected, ...declared, ["id", this.session.id]]);
    // The host's file overrides Python's grains, so with those it is kept apart as well.
    return { detectedGrains, ownGrains: pythonGrains && ownGrains, pythonGrains };
  }

  /**
   * Makes a new copy of the grains, because templates may change what they are given. `onRead` is told each key that is
   * read, and is given no key for a read of the whole.
   */
  view(kind: "all" | "trusted", onRead?: (key?: Value) => void): LazyDict {
    const { id, assignedGrains, trustHostGrains } = this.session;
    const { detected, declared } = this.detection;
    const { found, requireKnown } = this.python;
    const overrides = [found, ...(kind === "all" || trustHostGrains ? [declared] : []), assignedGrains];
    const isOverridden = (key: Value): boolean =>
      overrides.some((layer) => layer.has(key) && !(this.#merges && layer.get(key) instanceof Dict));
    const lacking = new Set(GRAIN_GROUPS.filter((group) => !this.#holds(group)));
    const view: LazyDict = new LazyDict(
      this.#layered(detected, ...overrides).set("id", id),
      (key) => {
        onRead?.(key);
        this.session.onGrainRead?.(key);
        const needed = [...lacking].filter(
          (group) => key === undefined || (GROUP_OF.get(key) === group && !isOverridden(key)),
        );
        if (needed.some((group) => !this.#holds(group))) throw new NotLoaded(() => this.#load(needed));
        for (const group of needed) if (lacking.delete(group)) this.#fill(view, group);
        requireKnown?.(key);
      },
      Boolean(onRead ?? this.session.onGrainRead ?? requireKnown),
    );
    return view;
  }

  /** Assigns a grain, or with `undefined` removes it, and has the session keep the change. */
  async assign(name: string, value: Value | undefined): Promise<void> {
    const { keeper, assignedGrains } = this.session;
    const { detected, declared } = this.detection;
    if (!keeper) fail("Grains cannot be set here.");
    if (name === "id") fail("The grain id is the host's ID, and cannot be changed.");
    if (value === undefined && declared.has(name) && !keeper.writesOwnGrains)
      fail(`The grain ${name} is in the host's /etc/salt/grains.`, "Remove it from that file.");
    if (
      value === undefined &&
      (detected.has(name) || this.python.found.has(name)) &&
      !assignedGrains.has(name) &&
      !declared.has(name)
    )
      fail(`The grain ${name} is detected at every run, so it cannot be deleted.`);
    await keeper.setGrain(name, value);
    if (value === undefined) for (const layer of [assignedGrains, declared]) layer.delete(name);
    else assignedGrains.set(name, deepCopy(value));
    this.disputed.delete(name);
    for (const kind of ["all", "trusted"] as const) {
      const now = this.view(kind).peek(name);
      if (now === undefined) this[kind].delete(name);
      else this[kind].set(name, now);
    }
  }

  #layered(...layers: Dict[]): Dict {
    const copies = layers.map((layer) => deepCopy(layer));
    return this.#merges
      ? copies.reduce((below, layer) => update(below, layer))
      : new Dict(copies.flatMap((layer) => [...layer]));
  }

  #fill(view: LazyDict, group: GrainGroup): void {
    for (const name of SLOW_GRAINS[group]) {
      const layers = [this.detection.detected, view].map((layer) => Dict.of({ [name]: layer.peek(name) }));
      for (const [key, value] of this.#layered(...layers)) view.set(key, value);
    }
  }

  #holds(group: GrainGroup): boolean {
    const { knownGrains, stored } = this.session;
    return (knownGrains !== undefined && !stored) || this.detection.detected.has(SLOW_GRAINS[group][0]!);
  }

  async #load(groups: readonly GrainGroup[]): Promise<void> {
    const lacking = groups.filter((group) => !this.#holds(group));
    for (const group of lacking) if (!this.#requests.has(group)) this.#requests.set(group, this.#detect(group));
    await Promise.all(lacking.map((group) => this.#requests.get(group)!));
  }

  async #detect(group: GrainGroup): Promise<void> {
    const { session, detection } = this;
    if (session.knownGrains) {
      const cause = `The grains ${SLOW_GRAINS[group].join(", ")} were not read in the host's last run.`;
      throw new DiagnosticError({ code: GRAIN_NOT_STORED, cause, fix: "Run grains.items on it." });
    }
    const { detectGroup } = await import("./slow.ts");
    const found = await detectGroup(group, detection.detected, session.revision.options, await readerOf(session));
    for (const [name, value] of found) detection.detected.set(name, value);
  }
}

/** Picks the shell to detect grains with: the journal's if there is one, so that a resumed run gets the same grains. */
async function readerOf(session: HostSession): Promise<Shell> {
  return session.journal?.reader ?? session.shell();
}
