import type { Outside } from "../../engine/context.ts";
import { type Diagnostic, hasCode } from "../../errors/diagnostic.ts";
import { diagnosticsOf } from "../../language/sls/problems.ts";
import { type CallContext, DiagnosticError } from "../api.ts";

/** The code of the error for pillar that reaches outside the revision, in a place where only the revision may be read. */
export const NEEDS_OUTSIDE = "outside-pillar";

export const needsOutside = (error: unknown): boolean => hasCode(error, NEEDS_OUTSIDE);

/** What is asked. It starts with the asker's name for messages, such as `http.query`, and the rest must survive JSON. */
export type Question = readonly [asker: string, ...details: unknown[]];

type Reply<Answer> = { answer: Answer } | { mistakes: Diagnostic[] };

/**
 * Is the one way by which a pillar render reaches outside the revision. A resumed run is given the answer, or the
 * `DiagnosticError`, that the first attempt got. With `isShared`, the hosts of a slice that ask the same get one answer.
 *
 * The answer must survive `structuredClone`, so it holds no `Dict`. `ask` must not itself use the journal, since a resume
 * does not call it.
 */
export async function askOutside<Answer>(
  context: CallContext,
  question: Question,
  ask: (outside: Outside) => Promise<Answer>,
  { isShared = false } = {},
): Promise<Answer> {
  const outside = requireOutside(context, question[0]);
  const { journal } = context.session;
  const text = JSON.stringify(["outside", ...question]);
  const askNow = (): Promise<Reply<Answer>> =>
    ask(outside).then(
      (answer) => ({ answer }),
      (error: unknown) => ({ mistakes: diagnosticsOf(error) }),
    );
  const obtain = isShared ? () => shared(outside, text, askNow) : askNow;
  // The journal and the other hosts keep the reply, so the caller gets a copy that it may change.
  const reply = structuredClone(await (journal?.recall(text, obtain) ?? obtain()));
  if ("mistakes" in reply) throw new DiagnosticError(reply.mistakes);
  return reply.answer;
}

export function requirePillar({ isPillar }: CallContext, asker: string): void {
  if (isPillar) return;
  throw new DiagnosticError({
    code: "only-in-pillar",
    cause: `${asker} works only while pillar is rendered, so that no host can ask for another's secrets.`,
    fix: "Use it in a pillar file, and read the value from pillar.",
  });
}

/** Throws unless this context may reach outside the revision. */
function requireOutside(context: CallContext, asker: string): Outside {
  requirePillar(context, asker);
  if (context.session.outside) return context.session.outside;
  throw new DiagnosticError({
    code: NEEDS_OUTSIDE,
    cause: `${asker} reaches outside the tree, so this pillar is rendered only when a job runs.`,
  });
}

/** A failure is shared only with those who are already waiting, so that one bad moment does not fail a whole job. */
async function shared<Answer>(
  { answers }: Outside,
  question: string,
  ask: () => Promise<Reply<Answer>>,
): Promise<Reply<Answer>> {
  const known = answers.get(question) as Promise<Reply<Answer>> | undefined;
  if (known) return known;
  const asking = ask();
  answers.set(question, asking);
  let isAnswered = false;
  try {
    isAnswered = "answer" in (await asking);
    return await asking;
  } finally {
    if (!isAnswered) answers.delete(question);
  }
}
