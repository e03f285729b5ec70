import type { FunctionCall } from "../engine/context.ts";
import { intervalOf } from "../schedule/add.ts";
import { isSubMinute } from "../schedule/slots.ts";
import { toPlain } from "../values/plain.ts";
import type { Workspace } from "./workspace.ts";

/** One vCPU with 512 MiB at list prices, for the 730 hours of a month. */
const AWAKE_DOLLARS_A_MONTH = Math.round(0.091 * 730);

/** What somebody who has just added a schedule should know. */
export function scheduleNote({ function: name, kwargs }: FunctionCall, kind: Workspace["kind"]): string | undefined {
  if (name !== "schedule.add") return undefined;
  const notes = kind === "local" ? ['Local schedules run while "seaspray serve" is running in this folder.'] : [];
  if (isSubMinute({ intervalSeconds: intervalOf(toPlain(kwargs) as object) })) {
    notes.push(
      `In the cloud, a schedule under a minute keeps a function awake, which costs up to ${AWAKE_DOLLARS_A_MONTH} USD a month.`,
    );
  }
  return notes.length > 0 ? notes.map((note) => `note: ${note}`).join("\n") : undefined;
}
