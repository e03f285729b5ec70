import { attempt } from "es-toolkit";
import type { Diagnostic, Position } from "../../errors/diagnostic.ts";
import { DiagnosticError, type Value, z } from "../api.ts";
import { machineOf } from "./link.ts";
import { unreadable } from "./shared-values.ts";

const position = z
  .object({ file: z.string().max(4096), line: z.int() })
  .nullish()
  .transform((at) => at ?? undefined);

const remark = z.object({ cause: z.string().max(8192), at: position });

const raised = remark.extend({ isImport: z.boolean() });

const reply = z.object({
  changes: z.array(z.tuple([z.int(), z.array(z.unknown())])).default([]),
  notes: z.array(remark).max(100).default([]),
  value: z.unknown().optional(),
  error: raised.optional(),
  question: z.unknown().optional(),
  /** The line that asks the question. */
  at: position,
  /** The variables that Python has set, or with null removed. */
  environment: z.record(z.string(), z.string().nullable()).default({}),
  isLost: z.literal(true).optional(),
});

export type Reply = z.output<typeof reply>;

/** How long Python may take over one step, and the setting that says so. */
export interface TimeLimit {
  seconds: number;
  setting: string;
}

/** Reads an exception that is a part of a call's value, where it is JSON text. */
export function raisedIn(json: Value | undefined): z.output<typeof raised> | undefined {
  if (json === undefined) return undefined;
  const { data } = raised.safeParse(attempt(() => JSON.parse(json as string) as unknown)[1]);
  if (!data) throw unreadable();
  return data;
}

export function describeRaised({ cause, at, isImport }: z.output<typeof raised>, isOnHost: boolean): Diagnostic {
  const machine = machineOf(isOnHost);
  const fix = cause.includes("Salt's salt.")
    ? "Do that work with Python's own library, or through __salt__."
    : `Install it for the python3 of ${machine}. The libraries that come with Salt are not there.`;
  return { code: "python-error", cause, at, fix: isImport ? fix : undefined };
}

/** Reads what a runner sent back, and throws if it has ended. `origins` are the files that the tree's authors wrote. */
export function readReply(text: string, limit: TimeLimit, origins: readonly string[]): Reply {
  if (text.startsWith("{")) {
    const parsed = reply.safeParse(attempt(() => JSON.parse(text) as unknown)[1]);
    if (!parsed.success) throw unreadable();
    if (!parsed.data.isLost) return parsed.data;
  }
  const at = whereItWas(text, origins);
  if (text.startsWith("Timeout")) {
    throw new DiagnosticError({
      code: "python-timeout",
      at,
      cause: `Python was stopped here after ${limit.seconds} seconds, and may have done a part of its work.`,
      fix: `If it needs longer, raise "${limit.setting}" under "seaspray" in master.`,
    });
  }
  const how = /^Fatal Python error: (.{1,200})/.exec(text)?.[1] ?? "It exited or was killed, or the machine restarted";
  const cause = `Python ended without an answer, and may have done a part of its work. ${how}.`;
  throw new DiagnosticError({ code: "python-failed", at, cause });
}

/** Finds the author's line in the tracebacks of all threads, leaving out the calls that were waiting for us. */
function whereItWas(tracebacks: string, origins: readonly string[]): Position | undefined {
  const running = tracebacks.split("\n\n").filter((thread) => !thread.includes(" in ask_engine\n"));
  const frames = running.flatMap((thread) => Array.from(thread.matchAll(/^ {2}File "(.*)", line (\d+) in /gm)));
  const [, file, line] = frames.find(([, name]) => origins.includes(name!)) ?? [];
  return file === undefined ? undefined : { file, line: Number(line) };
}
