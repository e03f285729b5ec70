import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { DiagnosticError, formatDiagnostic } from "../errors/diagnostic.ts";
import type { LowState } from "../sls/inputs.ts";
import { HostError } from "../ssh/shell.ts";
import { str } from "../values/repr.ts";
import { Actor } from "./actor.ts";
import type { CallContext } from "./context.ts";
import type { Turn } from "./define-state.ts";
import { checkGuards, checkOutcome } from "./guards.ts";
import { LookAhead } from "./look-ahead.ts";
import type { Report } from "./plan.ts";
import type { StateResult, Timing } from "./results.ts";
import type { BoundFunction, State } from "./validate.ts";

/** A firing `watch`: the function to call in place of the state's own, and why. */
export interface Reaction {
  onWatch: BoundFunction;
  triggers: readonly LowState[];
}

const STOPPED = "The run was stopped before it had finished.";

/** Applies single states, with their global arguments, and numbers the results. It knows nothing of requisites. */
export class Applier {
  readonly #lookAhead: LookAhead;
  readonly #declarations: readonly LowState[];
  readonly #actor: Actor;
  #nextRunNumber = 0;
  #lostLink?: HostError;

  constructor(
    states: readonly State[],
    private readonly context: CallContext,
    private readonly isDryRun: boolean,
  ) {
    this.#lookAhead = new LookAhead(states, context);
    this.#declarations = states.map(({ low }) => low);
    this.#actor = new Actor(context, () => this.#lookAhead.forget());
  }

  /** Why no further state can be applied, if none can. */
  get interruption(): string | undefined {
    return this.#lostLink?.message ?? (this.context.session.signal.aborted ? STOPPED : undefined);
  }

  get nextRunNumber(): number {
    return this.#nextRunNumber;
  }

  takeRunNumber(): number {
    return this.#nextRunNumber++;
  }

  /** The dry run that a `prereq` looks at. */
  async rehearse(state: State): Promise<StateResult> {
    return { name: state.low.name, ...(await this.#report(state, true)) };
  }

  async apply(state: State, reaction?: Reaction): Promise<StateResult> {
    const { retry } = state.globals;
    const first = await this.#attempt(state, reaction);
    if (!retry) return first;
    if (this.isDryRun) {
      const { interval, splay, attempts, until } = retry;
      const policy = `every ${interval} seconds (with a splay of up to ${splay} seconds) a maximum of ${attempts} times`;
      const note = `The state would be retried ${policy} or until a result of ${str(until)} is returned`;
      return { ...first, comment: `${str(first.comment)}  ${note}` };
    }

    const history: string[] = [];
    let last = first;
    while (last.result !== retry.until && history.length + 1 < retry.attempts) {
      if (!(await this.#pause(retry.interval + randomInt(Math.max(retry.splay, 0) + 1)))) break;
      const returned = `Returned a result of "${str(last.result)}", with the following comment: "${str(last.comment)}"`;
      history.push(`Attempt ${history.length + 1}: ${returned}`);
      last = await this.#attempt(state, reaction);
    }
    if (last === first) return first;
    const timing = { start: first.timing.start, milliseconds: Date.now() - first.timing.start.getTime() };
    return { ...last, comment: [...history, str(last.comment)].join("\n"), timing };
  }

  /** Whether the run may go on afterwards. */
  async #pause(seconds: number): Promise<boolean> {
    if (this.interruption) return false;
    return sleep(seconds * 1000, true, { signal: this.context.session.signal }).catch(() => false);
  }

  async #attempt(state: State, reaction?: Reaction): Promise<StateResult & { timing: Timing }> {
    const [start, began] = [new Date(), performance.now()];
    const report = await this.#report(state, this.isDryRun, reaction);
    this.#lookAhead.finish(state);
    if (state.globals.reload_grains) this.context.forget("grains");
    if (state.globals.reload_pillar) this.context.forget("pillar");
    return {
      name: state.low.name,
      ...report,
      warnings: [...(report.warnings ?? []), ...state.warnings.map((warning) => formatDiagnostic(warning, "warning"))],
      declaration: state.low,
      runNumber: this.takeRunNumber(),
      timing: { start, milliseconds: performance.now() - began },
    };
  }

  async #report(state: State, isDryRun: boolean, reaction?: Reaction): Promise<Report> {
    const { check_cmd: checks } = state.globals;
    let report: Report | undefined;
    try {
      report = await checkGuards(state, this.context, this.#lookAhead.readerFor(state));
      report ??= await this.#converge(state, isDryRun, reaction);
      return checks ? { ...report, ...(await checkOutcome(checks, state, this.context)) } : report;
    } catch (error) {
      return { ...report, result: false, comment: this.#explain(error) };
    }
  }

  /** Probe, decide, act. */
  async #converge(state: State, isDryRun: boolean, reaction?: Reaction): Promise<Report> {
    const { definition, args } = reaction?.onWatch ?? state.main;
    const { umask, saltenv } = state.globals;
    const turn: Turn = {
      context: this.context,
      environment: saltenv ?? state.low.environment,
      extras: state.extras,
      umask,
      states: this.#declarations,
      triggers: reaction?.triggers ?? [],
      hasDone: (mark) => this.#actor.hasDone(mark),
      act: (call) => this.#actor.call(call, state.low),
    };
    const host = { ...this.#lookAhead.readerFor(state), grains: () => this.context.grains(), turn: async () => turn };
    const plan = definition.plan(args, await definition.probe(args, host));
    return isDryRun ? plan.preview(this.#lookAhead.facts) : this.#actor.carryOut(plan, this.#lookAhead.facts, umask);
  }

  #explain(error: unknown): string {
    const { signal } = this.context.session;
    if (error instanceof DiagnosticError) return error.message;
    if (signal.aborted && error === signal.reason) return `State was interrupted: ${STOPPED}`;
    // With nothing to report, an unreachable host is the caller's news, not a page of failed states.
    if (!(error instanceof HostError) || (this.#nextRunNumber === 0 && !this.#actor.hasActed)) throw error;
    this.#lostLink = error;
    return `State was interrupted, and may be partly applied: ${error.message}`;
  }
}
