import { DiagnosticError } from "../errors/diagnostic.ts";
import type { Command } from "./command.ts";

export interface CommandResult {
  code: number;
  stdout: Buffer;
  stderr: Buffer;
  /** Set when either output went past `MAX_OUTPUT_BYTES`, and was cut there. */
  truncated?: true;
}

export const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;
/** The most that a tame command may print, which leaves room for both outputs of a journalled command. */
export const MAX_TAME_BYTES = 2 * MAX_OUTPUT_BYTES + 1024;

export const outputTooLarge = (): DiagnosticError =>
  new DiagnosticError({
    code: "limit-exceeded",
    cause: `The command's output is over ${MAX_OUTPUT_BYTES / 2 ** 20} MiB, and a part of it would be a wrong answer.`,
    fix: "Have the command print less, or write to a file.",
  });

export const outputLost = (): DiagnosticError =>
  new DiagnosticError({
    code: "output-lost",
    cause: "The command's output could not be stored whole: a disk of the host is full. The command may have run.",
    fix: "Make room in /tmp and in Seaspray's state folder.",
  });

export interface RunOptions {
  /** Secrets and file contents travel here, never in the command. Without it the command reads `/dev/null`. */
  stdin?: Uint8Array | { size: number; chunks: AsyncIterable<Uint8Array> };
  /**
   * A tame command keeps its output within `MAX_TAME_BYTES`, and leaves no process running that holds that output open.
   * Setting this promises both. The output can then skip the host's disk, which saves starting a process and works when
   * that disk is full.
   */
  isTame?: boolean;
  /**
   * A time limit, for a command that changes nothing. The host kills it after this long, which `ranOutOfTime` detects.
   * If one tame command is slow, the limited ones that were sent with it may run again, after later requests.
   */
  limitSeconds?: number;
  /** The tame command may print megabytes, so it must not share a reply with others. */
  isLarge?: boolean;
}

/** One long-lived POSIX `sh` on a host. Requests made together are pipelined, and answered in order. */
export interface Shell {
  /**
   * Runs a command. Rejects with a `HostError` when the link is lost or the shell is closed, and with `outputLost` when
   * a full disk may have cut the output short. A failed command is a result.
   */
  run(command: Command, options?: RunOptions): Promise<CommandResult>;
  /** Sends tame requests that `run` is about to be given, unless they are on their way already. */
  sendAhead?(expected: readonly Command[]): void;
  close(): Promise<void>;
}

export type HostErrorKind =
  "unreachable" | "unknown-host-key" | "changed-host-key" | "login-refused" | "sudo" | "link-lost" | "journal";

/** The host could not be reached or talked to. */
export class HostError extends Error {
  constructor(
    readonly kind: HostErrorKind,
    message: string,
    /** For the two host key errors: the key that the host showed, as `TYPE BASE64`. */
    readonly offeredKey?: string,
  ) {
    super(message);
  }
}

/** Nothing came back from the host, not even a refusal, so the fault may be in the network on our side. */
export class NoAnswer extends HostError {
  constructor(message: string) {
    super("unreachable", message);
  }
}

export function withinLimit({ code, stdout, stderr }: CommandResult): CommandResult {
  return {
    code,
    stdout: stdout.subarray(0, MAX_OUTPUT_BYTES),
    stderr: stderr.subarray(0, MAX_OUTPUT_BYTES),
    ...(Math.max(stdout.length, stderr.length) > MAX_OUTPUT_BYTES && { truncated: true }),
  };
}
