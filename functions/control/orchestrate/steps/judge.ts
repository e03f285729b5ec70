/** Turns the hosts' results into a step's report, as Salt's `salt.state` and `salt.function` do. */

import type { Report } from "../../../engine/plan.ts";
import { isTruthy } from "../../../language/values/compare.ts";
import { Dict, type Value } from "../../../language/values/value.ts";
import type { HostResult } from "./child-job.ts";

interface Tolerance {
  expect_minions: boolean;
  fail_minions: readonly string[];
}

const MOST_REASONS = 20;
const LONGEST_REASON = 500;

const isDown = ({ status }: HostResult): boolean => status === "unreachable" || status === "missing";
/** Whether the function ran to its end. A host that was skipped, as in a pause, has not done what the step is for. */
const hasReturned = ({ status }: HostResult): boolean => status === "succeeded" || status === "failed";
/** Salt does not list the hosts that a failed batch left out. */
const wasLeftOut = ({ status }: HostResult): boolean => status === "halted";
const names = (results: readonly HostResult[]): string => results.map(({ host }) => host).join(", ");

function counted(results: readonly HostResult[], { expect_minions }: Tolerance): HostResult[] {
  return results.filter((result) => !wasLeftOut(result) && (expect_minions || !isDown(result)));
}

function returnsOf(results: readonly HostResult[]): Dict {
  return new Dict(results.map((result) => [result.host, isDown(result) ? false : result.value]));
}

/** Says why hosts have no return, in lines that follow Salt's own comment. */
function reasons(results: readonly HostResult[]): string {
  const silent = results.filter((result) => !hasReturned(result));
  const lines = silent.slice(0, MOST_REASONS).map(({ host, status, value }) => {
    const why = typeof value === "string" ? value.slice(0, LONGEST_REASON) : `The run was ${status}.`;
    return `\n${host}: ${why}`;
  });
  return lines.join("") + (silent.length > MOST_REASONS ? `\n${silent.length - MOST_REASONS} more did not run.` : "");
}

export function judgeStates(
  all: readonly HostResult[],
  args: Tolerance & { allow_fail: number },
  isDry: boolean,
): Report {
  const results = counted(all, args);
  if (all.length === 0 && args.expect_minions) return { result: false, comment: "No minions returned" };
  const hasFailed = ({ status, states }: HostResult): boolean => status !== "succeeded" || !states || states.failed > 0;
  const hasChanged = ({ states, value }: HostResult): boolean =>
    Boolean(states?.changed) ||
    (value instanceof Dict
      ? value.values().some((state) => state instanceof Dict && isTruthy(state.get("changes") ?? null))
      : Boolean(states?.pending));
  const shown = results.filter((result) => hasFailed(result) || hasChanged(result));
  const changes = shown.length > 0 ? Dict.of({ out: "highstate", ret: returnsOf(shown) }) : undefined;
  const failed = results.filter((result) => hasFailed(result) && !args.fail_minions.includes(result.host));
  // No allowance covers hosts that were never tried.
  if (failed.length > args.allow_fail || all.some(wasLeftOut)) {
    const culprits = failed.length > 0 ? failed : all.filter(wasLeftOut);
    return { result: false, comment: `Run failed on minions: ${names(culprits)}${reasons(all)}`, changes };
  }
  const unchanged = results.filter((result) => !hasFailed(result) && !hasChanged(result));
  const comment = [
    "States ran successfully.",
    shown.length > 0 ? ` Updating ${names(shown)}.` : "",
    unchanged.length > 0 ? ` No changes made to ${names(unchanged)}.` : "",
    reasons(all),
  ];
  return { result: isDry && changes ? null : true, comment: comment.join(""), changes };
}

export async function judgeFunction(
  all: readonly HostResult[],
  args: Tolerance & { name: string },
  isGood: (value: Value) => Promise<boolean>,
): Promise<Report> {
  const results = counted(all, args);
  if (results.length === 0) return { result: false, comment: `No minions responded${reasons(all)}` };
  const failed: HostResult[] = [];
  for (const result of results) {
    const isBad = !hasReturned(result) || result.value === false || !(await isGood(result.value));
    // As in Salt, `fail_minions` does not excuse a return code.
    if (result.status === "failed" || (isBad && !args.fail_minions.includes(result.host))) failed.push(result);
  }
  if (failed.length === 0) failed.push(...all.filter(wasLeftOut));
  const verdict =
    failed.length > 0
      ? `Running function ${args.name} failed on minions: ${names(failed)}`
      : "Function ran successfully.";
  return {
    result: failed.length === 0,
    comment: `${verdict} Function ${args.name} ran on ${names(results)}.${reasons(all)}`,
    changes: Dict.of({ ret: returnsOf(results) }),
  };
}
