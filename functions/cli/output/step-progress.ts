import type { OrchestrationView } from "../../control/orchestrate/view.ts";
import { printable } from "../../errors/printable.ts";
import { stepNote, stepStatus } from "./steps.ts";

/** Makes the function that writes a line for each step of an orchestration that has moved on since its last call. */
export function stepProgress(write: (line: string) => void): (jid: string, view: OrchestrationView) => void {
  const startedAt = Date.now();
  const said = new Map<number | "whole", string>();
  const say = (subject: number | "whole", text: string): void => {
    if (said.get(subject) === text) return;
    said.set(subject, text);
    write(`${String(Math.round((Date.now() - startedAt) / 1000)).padStart(4)} s  ${printable(text)}`);
  };
  return (jid, { status, waitsFor, steps }) => {
    if (["queued", "running", "stopping"].includes(status))
      say("whole", `Orchestration ${jid}: ${status}${waitsFor ? `, waits for ${waitsFor}` : ""}`);
    // Several steps may have moved on between two looks, and the plan's order is not the one in which they ran.
    const begun = [...steps.entries()].filter(([, step]) => step.status !== "not-begun");
    const timeOf = ([, step]: (typeof begun)[number]): number => +(step.startedAt ?? Number.MAX_SAFE_INTEGER);
    for (const [index, step] of begun.toSorted((one, other) => timeOf(one) - timeOf(other)))
      say(index, `${step.id}: ${[stepStatus(step), stepNote(step)].filter(Boolean).join(", ")}`);
  };
}
