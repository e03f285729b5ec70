import type { CallContext } from "../engine/context.ts";
import { type Fact, Facts } from "../engine/facts.ts";

/** One fact, read afresh: an execution function cannot know what has changed since the last read. */
export function askHost<Answer>(context: CallContext, fact: Fact<Answer>): Promise<Answer> {
  return new Facts(() => context.shell()).read(fact);
}
