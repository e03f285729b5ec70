/** Words for an orchestration's steps, which `seaspray status`, the dashboard and the live progress share. */

import type { StepView } from "../../control/orchestrate/view.ts";

type Step = Pick<StepView, "status" | "hasChanges" | "attempt" | "waitsFor">;

const WORDS: Record<Step["status"], string> = {
  "not-begun": "not begun",
  running: "running",
  succeeded: "ok",
  failed: "failed",
  pending: "would change",
  skipped: "skipped",
};

export function stepStatus({ status, hasChanges }: Step): string {
  return status === "succeeded" && hasChanges ? "changed" : WORDS[status];
}

/** Says which attempt a step is at, if not the first, and what it waits for. */
export function stepNote({ attempt = 1, waitsFor }: Step): string {
  return [attempt > 1 && `attempt ${attempt}`, waitsFor && `waits for ${waitsFor}`].filter(Boolean).join(", ");
}
