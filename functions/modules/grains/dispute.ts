import { hasCode } from "../../errors/diagnostic.ts";
import { type CallContext, DiagnosticError, type Dict, equals, repr, type Value } from "../api.ts";
import type { HostGrains } from "./host-grains.ts";

/** The code of the error for a host whose own `/etc/salt/grains` would change what it is given. */
const DISPUTED_GRAINS = "untrusted-grain";

const MOST_NAMED = 10;

/** What a piece of work is given, so that two tries at it differ in nothing but their grains. */
export interface Viewpoint extends Pick<CallContext, "now" | "draw"> {
  grains: Dict;
}

export interface Question<Result> {
  /** What the work decides, in words that complete "would change ...". */
  subject: string;
  work(viewpoint: Viewpoint): Promise<Result>;
  gistOf(result: Result): Value;
}

/**
 * Does some work with the trusted grains. Salt would believe the host's own file too, so this throws if that file would
 * have changed the result: believing the host could give it another host's secrets, and ignoring the file would
 * silently give a wrong result.
 */
export async function undisputed<Result>(
  question: Question<Result>,
  grains: HostGrains,
  { now, draw }: Pick<CallContext, "now" | "draw">,
): Promise<Result> {
  if (grains.disputed.size === 0) return question.work({ grains: grains.trusted, now, draw });
  const [read, time, draws] = [new Set<Value>(), now(), [] as Buffer[]];
  const note = (key?: Value): void => {
    for (const name of key === undefined ? grains.disputed : [key]) if (grains.disputed.has(name)) read.add(name);
  };
  const attempt = (kind: "all" | "trusted"): Promise<{ result: Result } | DiagnosticError> => {
    let drawn = 0;
    return question
      .work({ grains: grains.view(kind, note), now: () => time, draw: () => (draws[drawn++] ??= draw()) })
      .then(
        (result) => ({ result }),
        (error: unknown) => (error instanceof DiagnosticError ? error : Promise.reject(error)),
      );
  };
  const trusted = await attempt("trusted");
  const claimed = read.size > 0 ? await attempt("all") : trusted;
  if (trusted instanceof DiagnosticError)
    throw claimed instanceof DiagnosticError ? trusted : dispute(question.subject, read);
  const isSame =
    !(claimed instanceof DiagnosticError) && equals(question.gistOf(trusted.result), question.gistOf(claimed.result));
  if (isSame) return trusted.result;
  throw dispute(question.subject, read);
}

/** Builds the error for disputed grains. It never shows a value, since the file may hold secrets. */
export function dispute(subject: string, keys: ReadonlySet<Value>): DiagnosticError {
  const names = [...keys].slice(0, MOST_NAMED).map((key) => repr(key).slice(0, 100));
  return new DiagnosticError({
    code: DISPUTED_GRAINS,
    cause: `The host's own /etc/salt/grains sets ${names.join(", ")}, which would change ${subject}. A host is not believed about that.`,
    fix:
      'Assign the grain to the host, under "grains" in the roster or its profile. Or, under "seaspray" in master, set ' +
      '"trust_host_grains: True" to believe every host, or "trust_host_grains: False" to ignore the file.',
  });
}

export function isDispute(error: unknown): boolean {
  return hasCode(error, DISPUTED_GRAINS);
}
