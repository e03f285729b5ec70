import type { Command } from "../../ssh/command.ts";
import type { CommandResult } from "../../ssh/shell.ts";
import type { EntryName } from "./host-entry.ts";
import type { GuardRequest } from "./host-folder.ts";
import type { HostLock } from "./host-lock.ts";

/** What may follow an action to the host before its reply has come. */
export interface Behind {
  /** Asks for facts once the action is on its way. The function that it gives drops their answers. */
  onSent?: () => () => void;
  /** The guard that comes next if the action succeeds. It runs only in that case. */
  nextGuard?: GuardRequest;
}

/**
 * The requests that were sent behind one action, to save a round trip. Their replies are recorded as those of any other
 * requests are, so a replay need not know that they were early.
 */
export class SentBehind {
  #guard?: { text: string; reply: Promise<CommandResult | undefined> };
  readonly #dropFacts?: () => void;

  constructor({ folder, name }: HostLock, entry: EntryName, { onSent, nextGuard }: Behind) {
    if (nextGuard) {
      this.#guard = { text: nextGuard.command.text, reply: folder.runIfSucceeded(name, entry, nextGuard) };
      // A failure is thrown to whoever collects the reply.
      this.#guard.reply.catch(() => {});
    }
    this.#dropFacts = onSent?.();
  }

  /** Gives the reply to a command, once, if that is the guard that was sent. It is empty if the guard did not run. */
  takeReplyTo({ text }: Command): Promise<CommandResult | undefined> | undefined {
    if (this.#guard?.text !== text) return undefined;
    const { reply } = this.#guard;
    this.#guard = undefined;
    return reply;
  }

  drop(): void {
    this.#guard = undefined;
    this.#dropFacts?.();
  }
}
