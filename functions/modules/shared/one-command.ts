import {
  allOf,
  type Command,
  defineFact,
  type Dict,
  type Fact,
  type FactKind,
  type FactReader,
  failureAmong,
  partsOf,
  type Plan,
  reasonOf,
  type Report,
  sh,
} from "../api.ts";

interface Query<Subject, Answer> extends Pick<FactKind<Answer>, "timeLimits" | "skipsRecheck"> {
  describe(subject: Subject): string;
  /** The command must print no NUL. If it fails, so does the state that asked. */
  ask(subject: Subject): Command;
  parse(output: string, subject: Subject): Answer;
}

/** Defines a fact that takes one command for each subject. A subject may be any data that JSON can hold. */
export function defineQuery<Subject, Answer>(query: Query<Subject, Answer>): (subject: Subject) => Fact<Answer> {
  const subjectOf = (written: string): Subject => JSON.parse(written) as Subject;
  const fact = defineFact<Answer>({
    ...query,
    describe: (subject) => query.describe(subjectOf(subject)),
    ask: (subjects) => allOf(subjects.map((subject) => sh`(${query.ask(subjectOf(subject))}) && printf '\0'`)),
    parse: (output, subjects) => partsOf(output).map((part, index) => query.parse(part, subjectOf(subjects[index]!))),
  });
  return (subject) => fact(JSON.stringify(subject));
}

export interface Outcomes {
  preview: string;
  done: string;
  /** The start of the comment on a failure. The program's own reason follows it. */
  failed: string;
  changes?: Dict;
  /** The dry run reports the changes too. */
  previewsChanges?: true;
  /** Looks at the host after a success, and gives the parts of the report that depend on what it finds. */
  check?(host: FactReader): Promise<Partial<Report>>;
}

/** Makes the plan of a state whose work is one command. */
export function planCommand(run: Command, outcomes: Outcomes): Plan {
  const { preview, done, failed, changes, previewsChanges } = outcomes;
  return {
    actions: [{ run }],
    preview: () => ({ result: null, comment: preview, changes: previewsChanges && changes }),
    async conclude(replies, host) {
      const failure = failureAmong(replies);
      if (failure) return { result: false, comment: `${failed}: ${reasonOf(failure)}` };
      return { result: true, comment: done, changes, ...(await outcomes.check?.(host)) };
    },
  };
}
