import type { Adjacent } from "../define-state.ts";
import { hasGuard } from "../look-ahead.ts";
import { reporting } from "../plan.ts";
import type { State } from "../validate.ts";
import type { WatchTriggers } from "../watch-triggers.ts";
import type { Head } from "./sender.ts";
import type { Upcoming } from "./upcoming.ts";

const MOST_ADJACENT = 200;

/** Lets one state's action do the work of the states after it, as one transaction installs many states' packages. */
export class AdjacentStates {
  readonly #sharers = new Map<State, State[]>();
  readonly #shared = new Set<State>();

  constructor(
    private readonly upcoming: Upcoming,
    private readonly heads: Map<State, Head>,
    private readonly triggers: WatchTriggers,
    private readonly failsHard: (state: State) => boolean,
  ) {}

  of(current: State): Adjacent[] {
    const isPlain = (state: State): boolean =>
      !this.failsHard(state) && !state.globals.parallel && state.globals.umask === undefined;
    const fits = (state: State): boolean =>
      state.main.definition === current.main.definition &&
      isPlain(state) &&
      !hasGuard(state) &&
      state.globals.creates === undefined &&
      !this.heads.has(state);
    const sharers: State[] = [];
    this.#sharers.set(current, sharers);
    return (isPlain(current) ? this.upcoming.afterAnyResult(current, MOST_ADJACENT, fits) : []).map((state) => ({
      args: state.main.args,
      share: () => (sharers.push(state), this.#shared.add(state), this.triggers.mayChange(state)),
      settle: (report) => void this.heads.set(state, { plan: reporting(report), replies: [] }),
    }));
  }

  /** Tells whether an earlier state's action may have done this one's work. */
  isShared(state: State): boolean {
    return this.#shared.has(state);
  }

  /** Lists the states whose work an action of this one may have done. */
  sharersOf(state: State): readonly State[] {
    return this.#sharers.get(state) ?? [];
  }
}
