import { DiagnosticError } from "../errors/diagnostic.ts";
import type { CommandResult } from "../ssh/shell.ts";
import { ranOutOfTime } from "../ssh/time-limit.ts";
import type { CallContext } from "./context.ts";
import { type Fact, type FactBatch, type FactKind, type FactReader, USUAL_LIMITS } from "./fact.ts";

export function defineFact<Answer>(kind: FactKind<Answer>): (subject?: string) => Fact<Answer> {
  return (subject = "") => ({ kind, subject });
}

/** Keeps a request's words well inside the kernel's limit on arguments. The requests of a batch are pipelined. */
export const SUBJECTS_PER_REQUEST = 200;

/** A batch with its parsed answers. There are none if its request failed. */
export interface AnsweredBatch extends FactBatch {
  kind: FactKind<unknown>;
  answers?: unknown[];
  parseError?: unknown;
}

export type OnAnswer = (batch: AnsweredBatch, answer: unknown) => void;

interface Question {
  subject: string;
  settle(batch: Promise<AnsweredBatch>): void;
}

/**
 * What is known of a host at one moment. Each fact is asked once, and all that is asked in one turn of the event loop
 * shares one round trip. Whoever may have changed the host, or has waited for it, starts a new `Facts`.
 */
export class Facts implements FactReader {
  /**
   * Whether some request has run out of time. A resumed run cannot tell, so nothing that it decides may depend on it.
   */
  hasTimedOut = false;
  /** Whether some answer came only at the second, longer try. */
  hasWaited = false;
  readonly #known = new Map<FactKind<unknown>, Map<string, Promise<AnsweredBatch>>>();
  readonly #secondTries = new WeakMap<Promise<AnsweredBatch>, Promise<AnsweredBatch>>();
  readonly #recalled = new WeakMap<FactBatch, AnsweredBatch>();
  readonly #generation: number;
  #unsent = new Map<FactKind<unknown>, Question[]>();
  #lastSecondTry?: Promise<AnsweredBatch>;

  constructor(private readonly context: CallContext) {
    this.#generation = context.session.journal?.nextGeneration() ?? 0;
  }

  has({ kind, subject }: Fact<unknown>): boolean {
    return this.#known.get(kind)?.has(subject) ?? false;
  }

  clear(): void {
    this.#known.clear();
  }

  /**
   * Reads a fact, with a second, longer try if the first runs out of time. `onAnswer` is told which request answered.
   */
  async read<Answer>(fact: Fact<Answer>, onAnswer?: OnAnswer): Promise<Answer> {
    const firstTry = this.#firstTry(fact);
    let batch = await firstTry;
    if (ranOutOfTime(batch.reply) && !batch.wasSlow) {
      if (!this.#secondTries.has(firstTry)) this.#secondTries.set(firstTry, this.#secondTry(fact));
      batch = await this.#secondTries.get(firstTry)!;
    }
    this.hasWaited ||= Boolean(batch.wasSlow);
    const answer = answerIn(batch, fact);
    onAnswer?.(batch, answer);
    return answer;
  }

  /** Reads a fact with no second try, because a state whose turn has not come is not worth a long wait. */
  async readAhead<Answer>(fact: Fact<Answer>, onAnswer?: OnAnswer): Promise<Answer> {
    const batch = await this.#firstTry(fact);
    const answer = answerIn(batch, fact);
    onAnswer?.(batch, answer);
    return answer;
  }

  #firstTry({ kind, subject }: Fact<unknown>): Promise<AnsweredBatch> {
    const batches = this.#known.get(kind) ?? new Map<string, Promise<AnsweredBatch>>();
    this.#known.set(kind, batches);
    if (!batches.has(subject)) {
      const batch = this.context.session.journal?.isReplaying
        ? this.#recall({ kind, subject })
        : new Promise<AnsweredBatch>((settle) => this.#enqueue(kind, { subject, settle }));
      batches.set(subject, batch);
    }
    return batches.get(subject)!;
  }

  /**
   * Asks about one subject again, with the longer limit. Second tries go one at a time, and once one has run out of
   * time the rest fail with it, so a dead mount costs one wait.
   */
  #secondTry({ kind, subject }: Fact<unknown>): Promise<AnsweredBatch> {
    const afterLast = async (last = this.#lastSecondTry): Promise<AnsweredBatch> => {
      const before = (await last)?.reply;
      return this.#ask(kind, [subject], { wasSlow: true, reply: before && ranOutOfTime(before) ? before : undefined });
    };
    return (this.#lastSecondTry = afterLast());
  }

  async #recall(fact: Fact<unknown>): Promise<AnsweredBatch> {
    await this.context.shell();
    const batch = this.context.session.journal!.recallFact(fact, this.#generation);
    if (this.#recalled.get(batch)?.kind !== fact.kind) this.#recalled.set(batch, answered(batch, fact.kind));
    return this.#recalled.get(batch)!;
  }

  #enqueue(kind: FactKind<unknown>, question: Question): void {
    if (this.#unsent.size === 0) setImmediate(() => this.#send());
    const questions = this.#unsent.get(kind) ?? [];
    this.#unsent.set(kind, questions);
    questions.push(question);
  }

  #send(): void {
    const unsent = this.#unsent;
    this.#unsent = new Map();
    for (const [kind, questions] of unsent) {
      for (let start = 0; start < questions.length; start += SUBJECTS_PER_REQUEST) {
        this.#answer(kind, questions.slice(start, start + SUBJECTS_PER_REQUEST));
      }
    }
  }

  #answer(kind: FactKind<unknown>, questions: readonly Question[]): void {
    const subjects = questions.map(({ subject }) => subject);
    const together = this.#ask(kind, subjects);
    for (const question of questions) {
      // One subject that cannot be read, or a file that vanished meanwhile, must not fail its neighbours' states.
      question.settle(together.then((batch) => (isSpoilt(batch) ? this.#ask(kind, [question.subject]) : batch)));
    }
  }

  async #ask(
    kind: FactKind<unknown>,
    subjects: readonly string[],
    { wasSlow, reply: given }: { wasSlow?: true; reply?: CommandResult } = {},
  ): Promise<AnsweredBatch> {
    const { session } = this.context;
    // This throws where the host may not be called. Its shell is not used, as that would count our request as a
    // command.
    await this.context.shell();
    const { together, alone } = kind.timeLimits ?? USUAL_LIMITS;
    const options = { isTame: kind.isTame, isLarge: kind.isLarge, limitSeconds: wasSlow ? alone : together };
    const keep = session.journal?.factKeeper(this.#generation);
    const command = kind.ask(subjects);
    const reply =
      given ?? (await (session.journal?.setUp(command, options) ?? (await session.shell()).run(command, options)));
    const batch = answered({ subjects, reply, wasSlow }, kind);
    this.hasTimedOut ||= ranOutOfTime(reply);
    // Only the answer that counts is kept for a resume, and not one that is about to be asked again.
    if (wasSlow || !(ranOutOfTime(reply) || isSpoilt(batch))) keep?.(kind, { subjects, reply, wasSlow });
    return batch;
  }
}

function answered(batch: FactBatch, kind: FactKind<unknown>): AnsweredBatch {
  const { subjects, reply } = batch;
  try {
    const answers = reply.code === 0 && !reply.truncated ? kind.parse(reply.stdout, subjects) : [];
    return { ...batch, kind, answers: answers.length === subjects.length ? answers : undefined };
  } catch (parseError) {
    return { ...batch, kind, parseError };
  }
}

const isSpoilt = ({ subjects, answers, reply }: AnsweredBatch): boolean =>
  subjects.length > 1 && !answers && !ranOutOfTime(reply);

function answerIn<Answer>(batch: AnsweredBatch, { kind, subject }: Fact<Answer>): Answer {
  const { subjects, answers, reply, parseError } = batch;
  if (answers) return answers[subjects.indexOf(subject)] as Answer;
  if (parseError) throw parseError;
  const reason = reply.stderr.toString().trim() || "the host's answer was incomplete";
  throw new DiagnosticError({ code: "probe-failed", cause: `Could not ${kind.describe(subject)}: ${reason}` });
}

/** Splits a command's output into parts that each ended in `terminator`. A NUL lets them hold any path. */
export function partsOf(output: Buffer | string, terminator = "\0"): string[] {
  return output.toString().split(terminator).slice(0, -1);
}

/** Splits a command's output into lines that each ended in a newline. */
export function linesOf(output: Buffer | string): string[] {
  return partsOf(output, "\n");
}
