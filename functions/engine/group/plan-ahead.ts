import type { CallContext } from "../context.ts";
import type { FactKind, FactReader } from "../fact.ts";
import { hasGuard, type LookAhead } from "../look-ahead.ts";
import type { Plan } from "../plan.ts";
import type { State } from "../validate.ts";
import type { Ground } from "./checks.ts";
import { EarlyData } from "./early-data.ts";
import { Reach } from "./reach.ts";
import type { Upcoming } from "./upcoming.ts";

/** A state's plan, made before its turn. It counts only if the host finds at that turn that its facts still hold. */
export interface EarlyPlan {
  state: State;
  plan: Plan;
  grounds: Ground[];
}

type Decide = (state: State, host: FactReader, context: CallContext) => Promise<Plan>;

/** Thrown at whatever must wait for its state's turn. */
class TooEarly extends Error {}

const SUCCESS = { code: 0, stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };

const plansAhead = (state: State): boolean => Boolean(state.main.definition.plansAhead) && !state.onWatch;

/** An earlier member may outdate any fact, so it must be one that the host checks again. */
const mayBeReadEarly = ({ waitsForTurn, skipsRecheck, isNeverOutdated }: FactKind<unknown>): boolean =>
  !waitsForTurn && (!skipsRecheck || Boolean(isNeverOutdated));

/** Plans the states that follow one which is about to act, so that their actions can be sent with its own. */
export class PlanAhead {
  readonly reach = new Reach({ least: 16, first: 256, most: 2048 });
  #templatesChangeData = false;

  constructor(
    private readonly upcoming: Upcoming,
    private readonly facts: LookAhead,
    private readonly context: CallContext,
    private readonly decide: Decide,
  ) {}

  /** Tells whether a state is over, and has succeeded, as soon as this plan's actions have. */
  async endsWithActions(state: State, plan: Plan): Promise<boolean> {
    return plansAhead(state) && willSucceed(plan);
  }

  /** Gives the plans of the states after `current`, up to the first that could not be made early or would fail. */
  async after(current: State, plan: Plan): Promise<{ plans: EarlyPlan[]; taken: number }> {
    const fits = (state: State): boolean => plansAhead(state) && !hasGuard(state);
    const mayLead = plansAhead(current) && !this.#templatesChangeData;
    const states = mayLead ? this.upcoming.after(current, this.reach.states, fits) : [];
    if (states.length === 0 || !(await willSucceed(plan)) || !(await this.facts.mayReadAhead()))
      return { plans: [], taken: 0 };

    const data = new EarlyData(this.context);
    const made = await Promise.all(states.map((state) => this.#plan(state, data)));
    this.#templatesChangeData = await data.isChanged();
    const end = this.#templatesChangeData || data.lacksGrain ? 0 : made.indexOf(undefined);
    return { plans: (end < 0 ? made : made.slice(0, end)) as EarlyPlan[], taken: states.length };
  }

  async #plan(state: State, { pillar, grains }: EarlyData): Promise<EarlyPlan | undefined> {
    let isTooEarly = false;
    // A module or a template may catch the error, so it is also noted.
    const refuse = (): never => {
      isTooEarly = true;
      throw new TooEarly();
    };
    const context = this.context.restricted(
      {
        pillar,
        grains,
        shell: async () => refuse(),
        draw: refuse,
        emit: refuse,
        forget: refuse,
        withOverrides: refuse,
      },
      async (name) => (await this.context.catalog.functions.load(name))?.effect === "reads" || refuse(),
    );
    const grounds: Ground[] = [];
    const host: FactReader = {
      read: async (fact) =>
        !mayBeReadEarly(fact.kind)
          ? refuse()
          : this.facts.readAhead(fact, (batch, answer) => grounds.push({ fact, answer, batch })),
    };
    try {
      const plan = await this.decide(state, host, context);
      return !isTooEarly && (await willSucceed(plan)) ? { state, plan, grounds } : undefined;
    } catch {
      // The failure is met again, and reported, at the state's own turn.
      return undefined;
    }
  }
}

/** Tells whether a state's result is True as long as its actions succeed. */
async function willSucceed(plan: Plan): Promise<boolean> {
  if (plan.next || !plan.actions.every(({ touches }) => touches)) return false;
  const replies = plan.actions.map(() => SUCCESS);
  return (await plan.conclude(replies, { read: () => Promise.reject(new TooEarly()) })).result === true;
}
