/**
 * This folder sends many actions, or many guards, in one round trip. The results are those of taking them one at a time.
 *
 * Start at `GroupSender`. `group.ts` gathers actions for the host's script (`script.ts`), each with a test of its facts
 * (`checks.ts`). `upcoming.ts` tells which states come next, `plan-ahead.ts` plans them, and `guard-chain.ts` sends
 * their guards. To the journal, a group is one action.
 */
import type { Command } from "../../ssh/command.ts";
import type { CommandResult } from "../../ssh/shell.ts";
import { leftNoResult, NoRoomForGroup } from "../journal/error.ts";
import type { ActionOwner } from "../journal/journal.ts";
import { type Action, failureAmong, type Plan } from "../plan.ts";
import { DECLINED, isOutdated } from "../preconditions.ts";
import type { State } from "../validate.ts";
import type { Ground } from "./checks.ts";
import { Group, mayJoin, type Share } from "./group.ts";
import type { EarlyPlan } from "./plan-ahead.ts";
import { type GroupReplies, groupRequest, repliesIn } from "./script.ts";

/** The states that may join a group. `note` is told how many of them the group came to. */
export interface Followers {
  shares: (EarlyPlan & Omit<Share, "actions">)[];
  note(used: number): void;
  /** The guard that comes next, if the leader's actions and all of theirs succeed. */
  nextGuard?: ActionOwner["nextGuard"];
}

/** The replies of some members of a group. With an `error`, nobody knows what came after them. */
interface Outcome {
  replies: CommandResult[];
  error?: unknown;
}

/** How far a state has come in an earlier state's group. */
export interface Head extends Outcome {
  plan: Plan;
}

/** The members of a group that are one state's actions. */
interface Span extends EarlyPlan {
  start: number;
  end: number;
}

type Owner = ActionOwner & { umask?: string; probeBehind?: (last?: State) => () => void };

/** Sends a run's groups, and keeps their replies for the states whose turn has not come yet. */
export class GroupSender {
  readonly heads = new Map<State, Head>();
  /** The functions of the quick forms that the host has declined. */
  readonly #declined = new Set<Command>();
  #hasRoom = true;

  constructor(private readonly perform: (request: Action, owner: Owner) => Promise<CommandResult>) {}

  /**
   * Sends as many of a state's actions as it can, and then those of its followers. It gives the replies to the state's
   * own, or nothing if there is only one action to send.
   */
  async send(
    actions: readonly Action[],
    grounds: readonly Ground[],
    followers: Followers | undefined,
    owner: Owner,
  ): Promise<CommandResult[] | undefined> {
    const shares = followers?.shares ?? [];
    const group = new Group(this.#declined);
    const hasSeveral = actions.length > 1 || shares.some(({ plan }) => plan.actions.length > 0);
    let isWhole = this.#hasRoom && hasSeveral && mayJoin(actions[0]!);
    isWhole &&= await group.add({ actions, grounds, triggers: [], umask: owner.umask });
    const own = group.members.length;
    const spans: Span[] = [];
    for (const share of shares) {
      if (!isWhole) break;
      const start = group.members.length;
      isWhole = await group.add({ ...share, actions: share.plan.actions });
      spans.push({ ...share, start, end: group.members.length });
    }
    if (group.members.length < 2) {
      followers?.note(0);
      return undefined;
    }

    const { probeBehind } = owner;
    const onSent = isWhole && probeBehind ? () => probeBehind(spans.at(-1)?.state) : undefined;
    const nextGuard = isWhole ? followers?.nextGuard : undefined;
    const outcome = await this.#run(group, { ...owner, onSent, nextGuard });
    followers?.note(this.#shareOut(spans, outcome));
    if (outcome.error && outcome.replies.length < own) throw outcome.error;
    return outcome.replies.slice(0, own);
  }

  async #run({ members }: Group, owner: Owner): Promise<Outcome> {
    let ending: GroupReplies;
    try {
      // What the state clears is cleared with the next action, which is soon enough for work that can be repeated.
      ending = repliesIn(await this.perform(groupRequest(members), { ...owner, clears: [], isGroup: true }));
    } catch (error) {
      if (!(error instanceof NoRoomForGroup)) return { replies: [], error };
      this.#hasRoom = false;
      return { replies: [] };
    }
    const { replies, hasEnded } = ending;
    const error = hasEnded || failureAmong(replies) ? undefined : leftNoResult();
    const quick = replies.at(-1)?.code === DECLINED ? members[replies.length - 1]!.quick : undefined;
    if (quick) {
      this.#declined.add(quick.functions);
      replies.pop();
    }
    return { replies, error };
  }

  /** Keeps each state's replies for its turn, and counts the states that the group came to. */
  #shareOut(spans: readonly Span[], { replies, error }: Outcome): number {
    let used = 0;
    for (const { state, plan, start, end } of spans) {
      const isUnknown = error !== undefined && end > Math.max(start, replies.length);
      // A state with nothing to do has had its facts checked if the next member has.
      const isReached = start < replies.length && !isOutdated(replies[start]!);
      if (!isUnknown && !isReached) continue;
      this.heads.set(state, { plan, replies: replies.slice(start, end), error: isUnknown ? error : undefined });
      used++;
    }
    return used;
  }
}
