import { setTimeout as sleep } from "node:timers/promises";
import pTimeout from "p-timeout";
import { DiagnosticError, formatDiagnostic } from "../errors/diagnostic.ts";
import type { LowState } from "../language/sls/inputs.ts";
import { str } from "../language/values/repr.ts";
import { sh } from "../ssh/command.ts";
import { HostError } from "../ssh/shell.ts";
import { type ActionContext, Actor } from "./actor.ts";
import type { CallContext } from "./context.ts";
import type { Prober, StateContext } from "./define-state.ts";
import type { FactReader } from "./fact.ts";
import { AdjacentStates } from "./group/adjacent.ts";
import { GuardChain } from "./group/guard-chain.ts";
import { PlanAhead } from "./group/plan-ahead.ts";
import type { Followers } from "./group/sender.ts";
import type { Upcoming } from "./group/upcoming.ts";
import { checkOutcome, type GuardResult, heldBack } from "./guards.ts";
import { ACTION_INTERRUPTED } from "./journal/error.ts";
import type { LookAhead } from "./look-ahead.ts";
import type { Pause } from "./parallel.ts";
import { type Plan, type Report, reporting } from "./plan.ts";
import { hasChanges, INTERRUPTED_STATE, NOT_RETRIED, type StateResult, type Timing } from "./results.ts";
import { describeAttempt, withRetryPreview } from "./retry.ts";
import { tagOf } from "./tag.ts";
import type { BoundFunction, State } from "./validate.ts";
import type { TriggerKind, WatchTriggers } from "./watch-triggers.ts";

/** A firing `watch`: the function to call in place of the state's own, and why. */
export interface Trigger {
  onWatch: BoundFunction;
  triggers: readonly LowState[];
}

const STOPPED = "The run was stopped before it had finished.";

/** Applies single states, with their global arguments, and numbers the results. It knows nothing of requisites. */
export class Applier {
  readonly #declarations: readonly LowState[];
  readonly #actor: Actor;
  readonly #guards: GuardChain;
  readonly #planAhead: PlanAhead;
  readonly #adjacent: AdjacentStates;
  readonly #startNumbers = new Map<State, number>();
  #nextRunNumber = 0;
  #lostLink?: HostError;

  constructor(
    states: readonly State[],
    private readonly lookAhead: LookAhead,
    upcoming: Upcoming,
    private readonly context: CallContext,
    private readonly isDryRun: boolean,
    readonly watchTriggers: WatchTriggers,
    failsHard: (state: State) => boolean,
  ) {
    this.#declarations = states.map(({ low }) => low);
    this.#actor = new Actor(context, lookAhead);
    this.#adjacent = new AdjacentStates(upcoming, this.#actor.groups.heads, watchTriggers, failsHard);
    this.#guards = new GuardChain(upcoming, context);
    this.#planAhead = new PlanAhead(upcoming, lookAhead, context, (state, host, early) =>
      this.#decide(state, [], host, early),
    );
  }

  /** Why no further state can be applied, if none can. */
  get interruption(): string | undefined {
    return this.#lostLink?.message ?? (this.context.session.signal.aborted ? STOPPED : undefined);
  }

  /** Says why a state cannot be applied, if it cannot. An earlier state's action may have done all or part of its work. */
  obstacleTo(state: State): string | undefined {
    const { interruption } = this;
    if (!interruption) return undefined;
    const head = this.#actor.groups.heads.get(state);
    if (head && !head.error) return undefined;
    return `${head || this.#adjacent.isShared(state) ? INTERRUPTED_STATE : "State was not run"}: ${interruption}`;
  }

  get nextRunNumber(): number {
    return this.#nextRunNumber;
  }

  takeRunNumber(): number {
    return this.#nextRunNumber++;
  }

  /** Makes a dry run of one state, whose result decides a `prereq` on that state. */
  async rehearse(state: State): Promise<StateResult> {
    return { name: state.low.name, ...(await this.#report(state, undefined)) };
  }

  /** Applies one state, with its retries. `answers` are the kinds of pending trigger that applying it clears. */
  async apply(state: State, answers: readonly TriggerKind[], trigger?: Trigger, pause?: Pause): Promise<StateResult> {
    // A listener runs last, so nothing is left to react to it.
    const isSource = !answers.includes("listen");
    const actionContext: ActionContext = {
      owner: `${state.low.module}.${state.low.function} of "${state.low.id}"`,
      umask: state.globals.umask,
      clears: this.watchTriggers.triggerNames(state, answers),
      beforeActing: () => isSource && this.watchTriggers.mayChange(state),
      planAhead: trigger || !isSource ? undefined : (plan) => this.#followersOf(state, plan),
      probeBehind: (last = state) => this.lookAhead.probeBehind(last),
      pause: pause && (() => this.#pauseState(state, pause)),
    };
    const result = await this.#retrying(state, () => this.#attempt(state, actionContext, trigger));
    this.settle(state, answers);
    this.#startNumbers.delete(state);
    if (isSource && this.#tracksTriggers) this.watchTriggers.concluded(state, result);
    return result;
  }

  /** As in Salt, a parallel state is numbered when it starts. */
  async #pauseState(state: State, pause: Pause): Promise<void> {
    if (!this.#startNumbers.has(state)) this.#startNumbers.set(state, this.takeRunNumber());
    this.lookAhead.finish(state);
    await pause();
  }

  async #followersOf(state: State, plan: Plan): Promise<Followers> {
    const { plans, taken } = await this.#planAhead.after(state, plan);
    const shares = plans.map((early) => ({
      ...early,
      triggers: this.watchTriggers.newlyDueBy(early.state),
      umask: early.state.globals.umask,
    }));
    const note = (used: number): void => {
      this.#planAhead.reach.note(taken, used);
      // A state may be kept from its turn by another's interruption, and still have changed something.
      for (const { state: follower } of plans)
        if (this.#actor.groups.heads.get(follower)?.error) this.watchTriggers.wasInterrupted(follower);
    };
    // A follower with nothing to do is planned again at its turn, unless an action after it has checked its facts.
    const last = plans.at(-1);
    const isLastSure = last ? last.plan.actions.length > 0 : await this.#planAhead.endsWithActions(state, plan);
    const following = plans.map((early) => early.state);
    return { shares, note, nextGuard: isLastSure ? await this.#guards.after(state, following) : undefined };
  }

  /** Clears the state's pending triggers of these kinds, unless the run is a dry run or was interrupted. */
  settle(state: State, kinds: readonly TriggerKind[]): void {
    if (this.#tracksTriggers) this.watchTriggers.clear(state, kinds);
  }

  get #tracksTriggers(): boolean {
    return !this.isDryRun && !this.interruption;
  }

  async #retrying(state: State, attempt: () => Promise<StateResult & { timing: Timing }>): Promise<StateResult> {
    const { retry } = state.globals;
    const first = await attempt();
    if (!retry) return first;
    if (this.isDryRun) return { ...first, comment: withRetryPreview(first, retry) };

    const history: string[] = [];
    let last = first;
    while (last.result !== retry.until && history.length + 1 < retry.attempts) {
      const splay = this.context.draw().readUInt32BE() % (Math.max(retry.splay, 0) + 1);
      if (!(await this.#pause(Math.max(retry.interval + splay, 0)))) {
        const comment = str(last.comment);
        // A state that was itself cut off has already said why.
        if (!comment.startsWith(INTERRUPTED_STATE))
          last = { ...last, comment: `${comment}\n${NOT_RETRIED}: ${this.interruption}` };
        break;
      }
      // What the state is waiting for may have happened meanwhile.
      this.lookAhead.forget();
      history.push(describeAttempt(history.length + 1, last));
      last = await attempt();
    }
    if (last === first) return first;
    const timing = { start: first.timing.start, milliseconds: this.#now() - first.timing.start.getTime() };
    return { ...last, comment: [...history, str(last.comment)].join("\n"), timing };
  }

  /**
   * Waits before a retry, and says whether the run may go on. The wait is journalled, or one that is longer than a
   * worker's life would never end.
   */
  async #pause(seconds: number): Promise<boolean> {
    if (this.interruption) return false;
    const { journal, signal } = this.context.session;
    if (!journal) return sleep(seconds * 1000, true, { signal }).catch(() => false);
    // A reboot only shortens the wait, and the journal keeps any other failure.
    await journal.act(sh`sleep ${String(seconds)}`, {}, { owner: "the wait before a retry" }).catch(() => {});
    this.#lostLink = journal.failure;
    return !this.interruption;
  }

  /** Returns the time in milliseconds. In a replay, that is about when this point was first reached. */
  #now(): number {
    const { journal } = this.context.session;
    return journal?.isReplaying ? journal.now().getTime() : performance.timeOrigin + performance.now();
  }

  async #attempt(
    state: State,
    actionContext: ActionContext,
    trigger?: Trigger,
  ): Promise<StateResult & { timing: Timing }> {
    const began = this.#now();
    const start = this.context.session.journal?.isReplaying ? new Date(began) : new Date();
    const report = await this.#report(state, this.isDryRun ? undefined : actionContext, trigger);
    this.lookAhead.finish(state);
    if (report.secretChanges ?? (trigger?.onWatch ?? state.main).definition.secretChanges)
      this.context.session.secrets?.hideChanges(tagOf(state.low));
    const mayInstall = state.globals.reload_modules || ["pkg", "pip"].includes(state.low.module);
    if (state.globals.force_reload_modules || (mayInstall && hasChanges(report))) this.context.forget("modules");
    if (state.globals.reload_grains) this.context.forget("grains");
    if (state.globals.reload_pillar) this.context.forget("pillar");
    return {
      name: state.low.name,
      ...report,
      warnings: [...(report.warnings ?? []), ...state.warnings.map((warning) => formatDiagnostic(warning, "warning"))],
      declaration: state.low,
      runNumber: this.#startNumbers.get(state) ?? this.takeRunNumber(),
      timing: { start, milliseconds: Math.max(this.#now() - began, 0) },
    };
  }

  /** Runs a state's guards, its plan and its `check_cmd`. With no action context, the plan is only previewed. */
  async #report(state: State, actionContext: ActionContext | undefined, trigger?: Trigger): Promise<Report> {
    const { check_cmd: checks } = state.globals;
    let report: Report | undefined;
    this.lookAhead.begin(state);
    try {
      const findings = await this.lookAhead.whileGuarding(state, () => this.#guards.run(state));
      const decide = (host: FactReader): Promise<Plan> =>
        this.#decide(state, findings, host, this.context, actionContext, trigger);
      const head = this.#actor.groups.heads.get(state);
      this.#actor.groups.heads.delete(state);
      report = actionContext
        ? await this.#actor.converge(decide, actionContext, head)
        : await (await decide(this.lookAhead)).preview(this.lookAhead);
      return checks ? { ...report, ...(await checkOutcome(checks, state, this.context)) } : report;
    } catch (error) {
      return { ...report, result: false, comment: this.#explain(error, state) };
    }
  }

  /** Reads the state's facts and makes its plan. `creates` is among those facts, so the host checks it with them. */
  async #decide(
    state: State,
    findings: readonly GuardResult[],
    facts: FactReader,
    context: CallContext,
    actionContext?: ActionContext,
    trigger?: Trigger,
  ): Promise<Plan> {
    const held = await heldBack(state, findings, facts);
    if (held) return reporting(held);
    const { definition, args } = trigger?.onWatch ?? state.main;
    const { umask, saltenv } = state.globals;
    const own = context.forState(state.low, context);
    const turn: StateContext = {
      context: own,
      declaration: state.low,
      environment: saltenv ?? state.low.environment,
      extras: state.extras,
      umask,
      states: this.#declarations,
      triggers: trigger?.triggers ?? [],
      adjacent: () => (actionContext && !trigger ? this.#adjacent.of(state) : []),
      hasDone: (mark) => this.#actor.hasDone(mark),
      act: (call) => turn.acting(() => own.call(call, state.low)),
      acting: (work) => this.#actor.acting(work, actionContext ?? {}),
    };
    const host: Prober = {
      read: (fact) => facts.read(fact),
      grains: () => this.context.grains(),
      turn: async () => turn,
    };
    const probing = definition.probe(args, host);
    // Only built-in states are planned early, and their probes always settle.
    const isEarly = context !== this.context;
    return definition.plan(args, await (isEarly ? probing : untilAborted(probing, context.session.signal)));
  }

  #explain(error: unknown, state: State): string {
    const { signal } = this.context.session;
    if (error instanceof DiagnosticError && error.diagnostics[0]?.code === ACTION_INTERRUPTED) {
      for (const cutOff of [state, ...this.#adjacent.sharersOf(state)]) this.watchTriggers.wasInterrupted(cutOff);
      return `${INTERRUPTED_STATE}: ${error.diagnostics[0].cause}`;
    }
    if (error instanceof DiagnosticError) return error.message;
    if (signal.aborted && error === signal.reason) return `State was interrupted: ${STOPPED}`;
    // Until there is a result to report, an unreachable host is thrown to the caller, and not shown as a page of failed
    // states.
    if (!(error instanceof HostError) || (this.#nextRunNumber === 0 && !this.#actor.hasActed)) throw error;
    this.#lostLink = error;
    return `${INTERRUPTED_STATE}: ${error.message}`;
  }
}

/** Waits for a probe until the run is stopped, because a probe in a tree's own module may never settle. */
function untilAborted<Found>(probe: Found | Promise<Found>, signal: AbortSignal): Promise<Found> {
  return pTimeout(Promise.resolve(probe), { milliseconds: Infinity, signal });
}
