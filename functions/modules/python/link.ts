import { type CallContext, DiagnosticError } from "../api.ts";

/** A way to a runner, which it starts when it is first needed. */
export interface Link {
  /**
   * Sends one line and gives what came back: a line of JSON, or else the last words of a runner that has ended. Only a
   * message that `opensCall` may go to a new runner.
   */
  send(line: string, opensCall: boolean, context: CallContext): Promise<string>;
  /** Gives the later commands of the run what Python has changed in `os.environ`. */
  setEnvironment(variables: Record<string, string | null>): Promise<void>;
  close(): Promise<void>;
}

/** The most that one message may hold, which is all that a command on a host may print. */
export const MOST_MESSAGE_BYTES = 16 * 1024 * 1024;

export const messageTooLarge = (): DiagnosticError =>
  new DiagnosticError({
    code: "limit-exceeded",
    cause: `A value that goes to or from Python may take at most ${MOST_MESSAGE_BYTES / 2 ** 20} MiB.`,
  });

export const PYTHON_MISSING = "python-missing";

export const machineOf = (isOnHost: boolean): string => (isOnHost ? "the host" : "the machine that renders pillar");

/** `reason` is what Python said. Without it there is no `python3` at all. */
export function cannotStart(machine: string, reason?: string): DiagnosticError {
  const lastLine = reason?.trim().split("\n").at(-1);
  return new DiagnosticError({
    code: PYTHON_MISSING,
    cause:
      reason === undefined
        ? `This is Python, and ${machine} has no python3.`
        : `This is Python, and python3 did not start on ${machine}: ${lastLine}`,
    fix: "Install Python 3.6 or later there, with its whole standard library.",
  });
}
