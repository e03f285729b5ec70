/** What Salt says of a `retry`, for a state on a host and for an orchestration's step alike. */
import { str } from "../language/values/repr.ts";
import type { GlobalArguments } from "./global-arguments.ts";
import type { Report } from "./plan.ts";

type Outcome = Pick<Report, "result" | "comment">;

/** Gives a dry run's comment, with what the `retry` would do. */
export function withRetryPreview({ comment }: Outcome, retry: NonNullable<GlobalArguments["retry"]>): string {
  const { interval, splay, attempts, until } = retry;
  const policy = `every ${interval} seconds (with a splay of up to ${splay} seconds) a maximum of ${attempts} times`;
  return `${str(comment)}  The state would be retried ${policy} or until a result of ${str(until)} is returned`;
}

export function describeAttempt(number: number, { result, comment }: Outcome): string {
  return `Attempt ${number}: Returned a result of "${str(result)}", with the following comment: "${str(comment)}"`;
}
