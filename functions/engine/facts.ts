import { DiagnosticError } from "../errors/diagnostic.ts";
import type { Command } from "../ssh/command.ts";
import type { Shell } from "../ssh/shell.ts";

/** One question that a host can answer for many subjects at once, such as "what is at this path?". */
export interface FactKind<Answer> {
  /** Completes "Could not ...", given a subject. */
  describe(subject: string): string;
  /** Changes nothing on the host, since it may run for a state that never gets its turn. */
  ask(subjects: readonly string[]): Command;
  /** One answer a subject, in order. Any other number means that the output cannot be trusted. */
  parse(output: Buffer, subjects: readonly string[]): Answer[];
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

  constructor(private readonly shell: () => Promise<Shell>) {}

  has({ kind, subject }: Fact<unknown>): boolean {
    return this.#known.get(kind)?.has(subject) ?? false;
  }

  read<Answer>({ kind, subject }: Fact<Answer>): Promise<Answer> {
    const answers = this.#known.get(kind) ?? new Map<string, Promise<unknown>>();
    this.#known.set(kind, answers);
    if (!answers.has(subject)) answers.set(subject, new Promise((settle) => this.#enqueue(kind, { subject, settle })));
    return answers.get(subject) as Promise<Answer>;
  }

  forget(): void {
    this.#known.clear();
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
    const { code, stdout, stderr, truncated } = await (await this.shell()).run(kind.ask(subjects));
    const answers = code === 0 && !truncated ? kind.parse(stdout, subjects) : [];
    if (answers.length === subjects.length) return answers;
    const reason = stderr.toString().trim() || "the host's answer was incomplete";
    const cause = `Could not ${kind.describe(subjects.join(", "))}: ${reason}`;
    throw new DiagnosticError({ code: "probe-failed", cause });
  }
}

/** The parts of a command's output, each of which ended in `terminator`. A NUL lets them hold any path. */
export function partsOf(output: Buffer | string, terminator = "\0"): string[] {
  return output.toString().split(terminator).slice(0, -1);
}

/** The lines of a command's output, each of which ended in a newline. */
export function linesOf(output: Buffer | string): string[] {
  return partsOf(output, "\n");
}
