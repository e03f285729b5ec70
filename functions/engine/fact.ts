import type { Command } from "../ssh/command.ts";
import type { CommandResult } from "../ssh/shell.ts";

export interface TimeLimits {
  /** Seconds for a request about several subjects, after which each is asked alone at its state's turn. */
  together: number;
  /** Seconds for that second request, after which the state fails. */
  alone: number;
}

/** One question that a host can answer for many subjects at once, such as "what is at this path?". */
export interface FactKind<Answer> {
  /** Completes "Could not ...", given a subject. */
  describe(subject: string): string;
  /**
   * Builds the command that asks. It must change nothing on the host, since it may run for a state that never gets its
   * turn.
   */
  ask(subjects: readonly string[]): Command;
  /** Returns one answer for each subject, in order. Any other number means that the output cannot be trusted. */
  parse(output: Buffer, subjects: readonly string[]): Answer[];
  /**
   * A tame command has small output, and leaves no process running behind it. Setting this promises both. The request
   * is then quicker, because its output comes straight back and not through a file on the host.
   */
  isTame?: true;
  /** The tame command may print a few megabytes all the same. */
  isLarge?: true;
  timeLimits?: TimeLimits;
  /** The fact is not checked again before an action, because it cannot change, is slow, or is covered by another. */
  skipsRecheck?: true;
  /** The fact skips its recheck only because it cannot change or is covered, so a plan may be made on it early. */
  isNeverOutdated?: true;
  /** The fact is too costly to read ahead, for a state that may not get its turn. */
  waitsForTurn?: true;
  /**
   * Builds a test that these answers are still right, for the members of a group. Without one, or if it gives none, the
   * host repeats each whole request that the answers came in, which costs more, and fails if any subject has changed.
   */
  holds?(found: readonly (readonly [subject: string, answer: Answer])[]): Command | undefined;
  /**
   * The names of the files that the answers come from. A group checks such a fact once, and again only after a member
   * has touched a file of one of these names.
   */
  storedIn?: readonly string[];
}

export interface Fact<Answer> {
  readonly kind: FactKind<Answer>;
  readonly subject: string;
  /** For a plan that rests on only a part of the answer: tests that part, in place of the kind's `holds`. */
  holds?(answer: Answer): Command;
}

export interface FactReader {
  read<Answer>(fact: Fact<Answer>): Promise<Answer>;
}

/** One request's answer about several subjects. */
export interface FactBatch {
  subjects: readonly string[];
  reply: CommandResult;
  /** An earlier request about the subject had run out of time. */
  wasSlow?: boolean;
}

export const USUAL_LIMITS: TimeLimits = { together: 15, alone: 60 };
/** The limits for a look at a path, which is slow only on a mount that has died. */
export const PATH_LIMITS: TimeLimits = { together: 5, alone: 30 };
/** The limits for reading a file or a tree, which may also be slow because it is large. */
export const CONTENT_LIMITS: TimeLimits = { together: 5, alone: 900 };
