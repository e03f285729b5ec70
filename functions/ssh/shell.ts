import type { Command } from "./command.ts";

export interface CommandResult {
  code: number;
  stdout: Buffer;
  stderr: Buffer;
}

export interface RunOptions {
  /** Secrets and file contents travel here, never in the command. Without it the command reads `/dev/null`. */
  stdin?: Uint8Array | { size: number; chunks: AsyncIterable<Uint8Array> };
}

/** One long-lived POSIX `sh` on a host. Requests made together are pipelined, and answered in order. */
export interface Shell {
  /** Rejects with a `HostError` when the link is lost or the shell is closed; a failed command is a result. */
  run(command: Command, options?: RunOptions): Promise<CommandResult>;
  close(): Promise<void>;
}

export type HostErrorKind =
  "unreachable" | "unknown-host-key" | "changed-host-key" | "login-refused" | "sudo" | "link-lost";

/** The host could not be reached or talked to. */
export class HostError extends Error {
  constructor(
    readonly kind: HostErrorKind,
    message: string,
  ) {
    super(message);
  }
}
