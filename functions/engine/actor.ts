import { isDeepStrictEqual } from "node:util";
import { Dict } from "../language/values/value.ts";
import { type Command, sh } from "../ssh/command.ts";
import type { CommandResult } from "../ssh/shell.ts";
import type { CallContext } from "./context.ts";
import type { FactReader } from "./fact.ts";
import type { Ground } from "./group/checks.ts";
import { type Followers, GroupSender, type Head } from "./group/sender.ts";
import type { ActionOwner } from "./journal/journal.ts";
import type { LookAhead } from "./look-ahead.ts";
import type { Pause } from "./parallel.ts";
import { type Action, failureAmong, type Plan, type Report } from "./plan.ts";
import { ifStillTrue, isOutdated } from "./preconditions.ts";
import type { State } from "./validate.ts";

/** What all the actions of one state share. Only the state's last action clears the pending triggers in `clears`. */
export interface ActionContext extends ActionOwner {
  umask?: string;
  beforeActing?(): void;
  /** Plans the states that follow, if their actions may be sent with this state's. */
  planAhead?(plan: Plan): Promise<Followers>;
  /** Asks for the facts that are needed after the state's last action, or after that of a later state in its group. */
  probeBehind?: (last?: State) => () => void;
  /** Set for a parallel state. Its actions are left running, and it waits for them after this has returned. */
  pause?: Pause;
}

const MOST_PLANS = 10;
const NEVER_SETTLED = `The host changed between the plan and the action ${MOST_PLANS} times in a row, so the action was left undone. Another program keeps changing what this state manages.`;

/** What is carried from one plan of a state to the next. */
interface Progress {
  actionContext: ActionContext;
  host: FactReader;
  /** The facts that were read since the last action. */
  grounds: Ground[];
  /** The action that the host last turned down, and how many plans in a row have come to it. */
  refused?: { action: Action; times: number };
  /** How many plans have been given up. */
  plans: number;
  /** What was done by plans that were then given up. */
  changes: Dict;
}

/** Runs the actions of a state run. Every change that the run makes to its host goes through here. */
export class Actor {
  readonly #marks = new Set<string>();
  readonly groups = new GroupSender((request, owner) => this.#perform(request, request.run, owner));
  #hasActed = false;

  constructor(
    private readonly context: CallContext,
    private readonly facts: LookAhead,
  ) {}

  get hasActed(): boolean {
    return this.#hasActed;
  }

  hasDone(mark: string): boolean {
    return this.#marks.has(mark);
  }

  /** Does work as an action, so that its requests are journalled. */
  acting<Result>(work: () => Promise<Result>, actionContext: ActionContext): Promise<Result> {
    this.#begin(actionContext);
    return this.context.session.journal?.acting(work) ?? work();
  }

  /**
   * Makes a plan and carries it out, or goes on from `head`. Whenever the host finds that a plan's facts no longer
   * hold, it makes another.
   */
  async converge(
    decide: (host: FactReader) => Promise<Plan>,
    actionContext: ActionContext = {},
    head?: Head,
  ): Promise<Report> {
    const host: FactReader = {
      read: (fact) => this.facts.read(fact, (batch, answer) => progress.grounds.push({ fact, answer, batch })),
    };
    const progress: Progress = { actionContext, host, grounds: [], plans: 0, changes: new Dict() };
    let report: Report | undefined;
    if (head) {
      if (head.plan.actions.length > 0) actionContext.beforeActing?.();
      if (head.error) throw head.error;
      report = await this.#carryOut(head.plan, progress, head.replies);
    }
    for (; progress.plans < MOST_PLANS && !report; progress.plans++) {
      progress.grounds = [];
      report = await this.#carryOut(await decide(host), progress, []);
    }
    report ??= { result: false, comment: NEVER_SETTLED };
    if (progress.changes.size === 0) return report;
    return { ...report, changes: new Dict([...progress.changes, ...(report.changes ?? [])]) };
  }

  /**
   * Runs the actions that have no reply yet, in order, up to the first that fails, and concludes. Returns undefined if
   * the plan was outdated.
   */
  async #carryOut(plan: Plan, progress: Progress, replies: CommandResult[]): Promise<Report | undefined> {
    const { host, refused } = progress;
    while (replies.length < plan.actions.length && (replies.at(-1)?.code ?? 0) === 0) {
      const index = replies.length;
      const grounds = groundsToCheck(plan.actions[index]!, progress);
      // After a first action the facts are gone. A state that has met a surprise may well meet another.
      const mayLead = index === 0 && progress.plans === 0;
      const followers = mayLead ? await progress.actionContext.planAhead?.(plan) : undefined;
      this.context.session.signal.throwIfAborted();
      const fresh = (await this.groups.send(plan.actions.slice(index), grounds, followers, progress.actionContext)) ?? [
        await this.#sendAlone(plan, index, grounds, {
          ...progress.actionContext,
          nextGuard: plan.actions.length === 1 && followers?.shares.length === 0 ? followers.nextGuard : undefined,
        }),
      ];
      if (fresh.length > 0) progress.grounds = [];
      for (const reply of fresh) replies.push(reply);
    }
    for (const [index, { code }] of replies.entries()) {
      const { marks } = plan.actions[index]!;
      if (code === 0 && marks !== undefined) this.#marks.add(marks);
    }
    if (replies.length > 0 && isOutdated(replies.at(-1)!)) {
      const action = plan.actions[replies.length - 1]!;
      progress.refused = { action, times: timesRefused(action, refused) + 1 };
      const { changes } = replies.length > 1 ? await plan.conclude(replies, host) : {};
      for (const change of changes ?? []) progress.changes.set(...change);
      return undefined;
    }
    if (!plan.next || failureAmong(replies)) return plan.conclude(replies, host);
    return this.#carryOut(await plan.next(replies, host), progress, []);
  }

  #sendAlone(
    plan: Plan,
    index: number,
    grounds: readonly Ground[],
    actionContext: ActionContext,
  ): Promise<CommandResult> {
    const action = plan.actions[index]!;
    const isLast = index === plan.actions.length - 1 && !plan.next;
    const basis = new Set(grounds.map(({ batch }) => batch));
    const command = actionContext.umask === undefined ? action.run : sh`umask ${actionContext.umask}; ${action.run}`;
    return this.#perform(
      action,
      ifStillTrue(basis, command),
      isLast ? { ...actionContext, onSent: actionContext.probeBehind } : { ...actionContext, clears: [] },
    );
  }

  async #perform(
    { stdin, lastsForConnection, touches }: Action,
    command: Command,
    actionContext: ActionContext,
  ): Promise<CommandResult> {
    // This throws where the host may not be called, as in a pillar template.
    await this.context.shell();
    const { session } = this.context;
    this.#begin(actionContext);
    if (!session.journal) return (await session.shell()).run(command, { stdin });
    if (lastsForConnection) return session.journal.setUp(command, { stdin });
    const { pause, isGroup } = actionContext;
    // An action that could join a group is over too soon to be worth the second request.
    if (!pause || isGroup || touches) return session.journal.act(command, { stdin }, actionContext);
    const awaitReply = await session.journal.start(command, { stdin }, actionContext);
    await pause();
    this.facts.forget();
    return awaitReply();
  }

  #begin(actionContext: ActionContext): void {
    this.context.session.signal.throwIfAborted();
    this.facts.forget();
    actionContext.beforeActing?.();
    this.#hasActed = true;
  }
}

/**
 * After two refusals the facts are no longer checked. Facts that keep changing while the plan stays the same, as a
 * growing log's do, have no bearing on the plan.
 */
function groundsToCheck(action: Action, { plans, refused, grounds }: Progress): readonly Ground[] {
  return (action.checksItself ? plans : timesRefused(action, refused)) < 2 ? grounds : [];
}

function timesRefused(action: Action, refused: Progress["refused"]): number {
  return refused && isSame(refused.action, action) ? refused.times : 0;
}

/**
 * Compares two actions. A streamed upload is not compared: it comes from the revision, and its digest is in the
 * command.
 */
function isSame(one: Action, other: Action): boolean {
  return (
    one.run.text === other.run.text && (!(one.stdin instanceof Uint8Array) || isDeepStrictEqual(one.stdin, other.stdin))
  );
}
