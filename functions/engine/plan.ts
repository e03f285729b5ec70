import type { Dict, Value } from "../language/values/value.ts";
import type { Command } from "../ssh/command.ts";
import type { CommandResult, RunOptions } from "../ssh/shell.ts";
import type { FactReader } from "./fact.ts";

/** What a state says of itself, in Salt's terms. */
export interface Report {
  /** `null` means "would change". */
  result: boolean | null;
  comment: Value;
  changes?: Dict;
  /** The name to report, where it differs from the name as written, as it does once `~` is expanded. */
  name?: Value;
  warnings?: readonly Value[];
  /** Keeps a `watch` from firing. */
  skipWatch?: true;
  /** For a state that cannot say so in its definition: the values in these changes are stored only sealed. */
  secretChanges?: boolean;
}

/** One change to a host. */
export interface Action extends RunOptions {
  run: Command;
  /** A mark that is remembered for the rest of the run once the action succeeds. See `StateContext.hasDone`. */
  marks?: string;
  /**
   * The action verifies the file that it was planned on, so it can do without the engine's check if that file keeps
   * changing.
   */
  checksItself?: true;
  /** The action changes only our own shell, so a resumed run does it again. */
  lastsForConnection?: true;
  /**
   * The paths that the action changes, apart from parents that it makes. An action that lists them may be sent in a
   * group. It must be brief, start none of the user's programs, print no NUL, and do no harm if it is planned again.
   * A final slash means that the paths below it now lead elsewhere.
   */
  touches?: readonly string[];
  quick?: QuickForm;
}

/**
 * A cheaper way to do an action as a member of a group: a call of shell functions that run in the group's own shell,
 * and so can share work between members. The call returns `DECLINED`, having done no harm, if anything is unusual. The
 * action itself is then sent.
 */
export interface QuickForm {
  /** The action's `run`. A wrapper that gives the action another command thereby drops its quick form. */
  replaces: Command;
  functions: Command;
  /** Removes what the functions keep between calls. */
  tidy: Command;
  /** Makes the call, from the action's input. */
  call(input: Uint8Array): Command | undefined;
}

/** What a state decided. Only the engine runs actions, so a dry run is the same plan left unapplied. */
export interface Plan {
  /** The actions, which run in order up to the first that fails. */
  actions: readonly Action[];
  preview(host: FactReader): Report | Promise<Report>;
  /** Makes the report, from the replies of the actions that ran and the host as they left it. */
  conclude(replies: readonly CommandResult[], host: FactReader): Report | Promise<Report>;
  /**
   * Makes a further plan, for a decision that must wait for the actions, as choosing a version waits for a fresh index.
   * If the actions all succeed, that plan is carried out, and concludes in this one's place.
   */
  next?(replies: readonly CommandResult[], host: FactReader): Plan | Promise<Plan>;
}

/** Makes a plan that has no actions, and only reports. */
export function reporting(report: Report, preview = report): Plan {
  return { actions: [], preview: () => preview, conclude: () => report };
}

export const unchanged = (comment: Value): Plan => reporting({ result: true, comment });

export const refusal = (comment: string): Plan => reporting({ result: false, comment });

interface Change {
  action: Action;
  preview: Omit<Report, "result">;
  success: Omit<Report, "result">;
  failure: (reply: CommandResult) => Omit<Report, "result">;
}

/** Makes a plan of one action, whose outcome is known from its exit code. */
export function changing({ action, preview, success, failure }: Change): Plan {
  return {
    actions: [action],
    preview: () => ({ result: null, ...preview }),
    conclude(replies) {
      const failed = failureAmong(replies);
      return failed ? { result: false, ...failure(failed) } : { result: true, ...success };
    },
  };
}

/** Wraps a plan so that it reports under another name. */
export function named(name: string, plan: Plan): Plan {
  return {
    actions: plan.actions,
    preview: async (host) => ({ name, ...(await plan.preview(host)) }),
    conclude: async (replies, host) => ({ name, ...(await plan.conclude(replies, host)) }),
    next: plan.next && (async (replies, host) => named(name, (await plan.next?.(replies, host)) ?? plan)),
  };
}

/** Wraps a plan so that `amend` can change the report that it concludes with. */
export function amended(plan: Plan, amend: (report: Report) => Report): Plan {
  return {
    actions: plan.actions,
    preview: (host) => plan.preview(host),
    conclude: async (replies, host) => amend(await plan.conclude(replies, host)),
    next: plan.next && (async (replies, host) => amended((await plan.next?.(replies, host)) ?? plan, amend)),
  };
}

export function failureAmong(replies: readonly CommandResult[]): CommandResult | undefined {
  return replies.find(({ code }) => code !== 0);
}

export function reasonOf({ code, stderr }: CommandResult): string {
  return stderr.toString().trim() || `exit code ${code}`;
}

/**
 * Makes a plan fail without acting, unless `reason` is empty. A dry run still previews the plan, as an earlier state
 * may clear the way.
 */
export function refusedAtApply(reason: string, plan: Plan): Plan {
  return reason ? { ...refusal(reason), preview: (host) => plan.preview(host) } : plan;
}
