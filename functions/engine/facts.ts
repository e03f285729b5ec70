import { DiagnosticError } from "../errors/diagnostic.ts";
import type { Command } from "../ssh/command.ts";
import type { CallContext } from "./context.ts";
import type { FactBatch } from "./journal/evidence.ts";

/** One question that a host can answer for many subjects at once, such as "what is at this path?". */
export interface FactKind<Answer> {
  /** Completes "Could not ...", given a subject. */
  describe(subject: string): string;
  /** Changes nothing on the host, since it may run for a state that never gets its turn. */
  ask(subjects: readonly string[]): Command;
  /** One answer a subject, in order. Any other number means that the output cannot be trusted. */
  parse(output: Buffer, subjects: readonly string[]): Answer[];
  /** Promises that the output is small, and that the command leaves no process behind. It is then quicker. */
  isTame?: true;
}

export interface Fact<Answer> {
  readonly kind: FactKind<Answer>;
  readonly subject: string;
}

export interface FactReader {
  read<Answer>(fact: Fact<Answer>): Promise<Answer>;
}

export function defineFact<Answer>(kind: FactKind<Answer>): (subject?: string) => Fact<Answer> {
  return (subject = "") => ({ kind, subject });
}

/** Keeps a request's words well inside the kernel's limit on arguments. The requests of a batch are pipelined. */
const SUBJECTS_PER_REQUEST = 200;

interface Question {
  subject: string;
  settle(answer: Promise<unknown>): void;
}

/** What is known of a host. All that is asked in one turn of the event loop shares one round trip. */
export class Facts implements FactReader {
  readonly #known = new Map<FactKind<unknown>, Map<string, Promise<unknown>>>();
  #unsent = new Map<FactKind<unknown>, Question[]>();

  readonly #recalled = new WeakMap<FactBatch, { kind: FactKind<unknown>; answers: unknown[] }>();

  constructor(private readonly context: CallContext) {}

  has({ kind, subject }: Fact<unknown>): boolean {
    return this.#known.get(kind)?.has(subject) ?? false;
  }

  read<Answer>({ kind, subject }: Fact<Answer>): Promise<Answer> {
    const answers = this.#known.get(kind) ?? new Map<string, Promise<unknown>>();
    this.#known.set(kind, answers);
    if (!answers.has(subject)) {
      const answer = this.context.session.journal?.isReplaying
        ? this.#recall({ kind, subject })
        : new Promise((settle) => this.#enqueue(kind, { subject, settle }));
      answers.set(subject, answer);
    }
    return answers.get(subject) as Promise<Answer>;
  }

  forget(): void {
    this.#known.clear();
  }

  async #recall(fact: Fact<unknown>): Promise<unknown> {
    const { kind, subject } = fact;
    await this.context.shell();
    const batch = this.context.session.journal!.recallFact(fact);
    if (this.#recalled.get(batch)?.kind !== kind) this.#recalled.set(batch, { kind, answers: answersIn(batch, kind) });
    return this.#recalled.get(batch)!.answers[batch.subjects.indexOf(subject)];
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
    questions.forEach((question, index) => {
      // One subject that cannot be read, or a file that vanished meanwhile, must not fail its neighbours' states.
      const alone = async (error: unknown): Promise<unknown> => {
        if (!(error instanceof DiagnosticError) || questions.length === 1) throw error;
        return (await this.#ask(kind, [question.subject]))[0];
      };
      question.settle(together.then((answers) => answers[index], alone));
    });
  }

  async #ask(kind: FactKind<unknown>, subjects: readonly string[]): Promise<unknown[]> {
    const shell = await this.context.shell();
    const { journal } = this.context.session;
    const { reply, keep } = (await journal?.probe(kind, subjects)) ?? {
      reply: await shell.run(kind.ask(subjects), { isTame: kind.isTame }),
    };
    // A batch that fails is asked again a subject at a time, and it is those answers that count.
    if (subjects.length === 1) keep?.();
    const answers = answersIn({ subjects, reply }, kind);
    if (subjects.length > 1) keep?.();
    return answers;
  }
}

function answersIn({ subjects, reply }: FactBatch, kind: FactKind<unknown>): unknown[] {
  const answers = reply.code === 0 && !reply.truncated ? kind.parse(reply.stdout, subjects) : [];
  if (answers.length === subjects.length) return answers;
  const reason = reply.stderr.toString().trim() || "the host's answer was incomplete";
  const cause = `Could not ${kind.describe(subjects.join(", "))}: ${reason}`;
  throw new DiagnosticError({ code: "probe-failed", cause });
}

/** The parts of a command's output, each of which ended in `terminator`. A NUL lets them hold any path. */
export function partsOf(output: Buffer | string, terminator = "\0"): string[] {
  return output.toString().split(terminator).slice(0, -1);
}

/** The lines of a command's output, each of which ended in a newline. */
export function linesOf(output: Buffer | string): string[] {
  return partsOf(output, "\n");
}
