import { sh } from "../ssh/command.ts";
import type { CommandResult } from "../ssh/shell.ts";
import type { CallContext, FunctionCall } from "./context.ts";
import type { FactReader } from "./facts.ts";
import { type Action, failureAmong, type Plan, type Report } from "./plan.ts";

/** The one door through which a state run changes its host. */
export class Actor {
  readonly #marks = new Set<string>();
  #hasActed = false;

  constructor(
    private readonly context: CallContext,
    private readonly beforeEach: () => void,
  ) {}

  get hasActed(): boolean {
    return this.#hasActed;
  }

  hasDone(mark: string): boolean {
    return this.#marks.has(mark);
  }

  /** An execution function as an action. */
  call(call: FunctionCall, from: NonNullable<CallContext["from"]>): ReturnType<CallContext["call"]> {
    this.context.session.signal.throwIfAborted();
    this.beforeEach();
    this.#hasActed = true;
    return this.context.call(call, from);
  }

  async carryOut(plan: Plan, host: FactReader, umask?: string): Promise<Report> {
    const replies = await this.perform(plan.actions, umask);
    if (!plan.next || failureAmong(replies)) return plan.conclude(replies, host);
    return this.carryOut(await plan.next(replies, host), host, umask);
  }

  /** Runs the actions in order, up to the first that fails, and gives the replies of those that ran. */
  async perform(actions: readonly Action[], umask: string | undefined): Promise<CommandResult[]> {
    const replies: CommandResult[] = [];
    for (const { run, stdin, marks } of actions) {
      const shell = await this.context.shell();
      this.context.session.signal.throwIfAborted();
      this.beforeEach();
      this.#hasActed = true;
      const reply = await shell.run(umask === undefined ? run : sh`umask ${umask}; ${run}`, { stdin });
      replies.push(reply);
      if (reply.code !== 0) break;
      if (marks !== undefined) this.#marks.add(marks);
    }
    return replies;
  }
}
