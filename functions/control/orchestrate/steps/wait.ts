import { z } from "zod";
import { anyValue, listOf, numeric, text } from "../../../engine/arguments.ts";
import { DiagnosticError } from "../../../errors/diagnostic.ts";
import { matchesGlob } from "../../../language/match/glob.ts";
import { equals } from "../../../language/values/compare.ts";
import { str } from "../../../language/values/repr.ts";
import { Dict } from "../../../language/values/value.ts";
import { secondsAfter } from "../../../ports/clock.ts";
import { answering, defineStep, STOPPED_STEP, type Task } from "../task.ts";

const LONGEST_WAIT_SECONDS = 366 * 86_400;

/** Only Salt's own daemons send these. */
const NEVER_SENT = /^(salt\/(minion|presence|auth|key|beacon)(\/|$)|minion_start$)/;

export const waitSeconds = numeric.pipe(
  z.number().min(0, "must not be negative").max(LONGEST_WAIT_SECONDS, "must be at most a year"),
);

const waitArguments = z.object({
  name: text.describe("A glob that matches the events' tags."),
  id_list: listOf(anyValue).describe("The values that must each be seen in an event."),
  event_id: text.default("id").describe("The key of an event's data that holds the value."),
  timeout: waitSeconds.default(300).describe("Seconds after which the step fails."),
  node: z.literal("master", "is not supported, unless it is master").optional().describe("Only master."),
});

export type Wait = z.output<typeof waitArguments>;

/** Lists the indexes in `id_list` that an event answers. */
export function idsIn({ tag, data }: { tag: string; data: Dict }, { name, id_list, event_id }: Wait): number[] {
  if (!matchesGlob(name, tag)) return [];
  const inner = data.get("data");
  const value = data.get(event_id) ?? (inner instanceof Dict ? inner.get(event_id) : undefined) ?? [];
  const values = Array.isArray(value) ? value : [value];
  return id_list.flatMap((id, index) => (values.some((one) => equals(one, id)) ? [index] : []));
}

export const waitForEvent = defineStep("salt.wait_for_event", {
  summary: "Waits until an event has come for each of a list of IDs.",
  args: waitArguments,
  work(wait, { isDryRun }) {
    if (NEVER_SENT.test(wait.name))
      throw new DiagnosticError({
        code: "unsupported-argument",
        cause: `No event has the tag ${wait.name}, because no host runs a minion.`,
        fix: "To wait for a host, use salt.function with test.ping and retry.",
        lacks: "the events of minions",
      });
    const preview = { result: null, comment: `Orchestration would wait for event '${wait.name}'` };
    return { tasks: [isDryRun ? answering(preview) : waitTask(wait)] };
  },
});

function waitTask({ id_list: ids, timeout }: Wait): Task {
  return {
    async next({ until }, { entry: { seen = [], startedAt }, isStopped, services }) {
      const now = services.clock.now();
      if (!until) return { progress: { until: secondsAfter(now, timeout) } };
      const changes = seen.length > 0 ? Dict.of({ minions_seen: seen.map((index) => ids[index]!) }) : undefined;
      const ending = (result: boolean, comment: string) => ({ report: { result, comment, changes } });
      if (seen.length === ids.length)
        return ending(true, `All events seen in ${str((+now - +startedAt) / 1000)} seconds.`);
      if (isStopped) return ending(false, STOPPED_STEP);
      return now < until ? "waiting" : ending(false, "Timeout value reached.");
    },
  };
}
