import type { CallOutcome, FunctionCall, HostSession } from "../../engine/context.ts";
import { learnPillar, learnStoredPillar } from "../../hosts/host-masks.ts";
import { callFunction } from "../../modules/loader/call.ts";
import type { Log } from "../../ports/log.ts";
import { textsIn } from "../../language/values/leaves.ts";
import { learnQuotes } from "../readable-arguments.ts";
import { describeCall, learnArguments } from "../stored-call.ts";
import { isStateRun, traitsOf } from "../traits.ts";
import type { ClaimedRun } from "./claimed-run.ts";
import type { HostConnection } from "./host-connection.ts";

/**
 * Makes a call whose secrets all reach the run's mask. What the call logs is held back until the mask knows the host's
 * pillar, except for a direct command, whose log is the terminal of somebody who holds the key.
 */
export async function maskedCall(
  call: FunctionCall,
  session: HostSession,
  connection: HostConnection,
  { job, mask, services }: ClaimedRun,
): Promise<CallOutcome> {
  const revision = await services.revisions.get(job.revision);
  mask.addPrivate(session.assignedPillar);
  mask.addNamedSecrets(session.revision.options);
  const login = services.fleet.login(connection.host);
  if (login.passwd !== undefined) {
    // A password that cannot be read fails the login, with a better message than it would get here.
    const credentials = await services.fleet.credentials(login).catch(() => undefined);
    mask.addSecret(credentials?.password ?? null);
  }
  learnArguments(mask, call, await describeCall(call, revision.states));
  learnQuotes(mask, job, await services.secretCache.vault());
  const lines: Parameters<Log>[] = [];
  const log: Log = job.direct && job.origin === "command" ? session.log : (...line) => void lines.push(line);
  let outcome: CallOutcome | undefined;
  try {
    outcome = await callFunction(call, { ...session, secrets: mask, log });
    return outcome;
  } finally {
    // A state run has rendered pillar, or else has come to nothing that could quote it.
    const mayQuote = !isStateRun(job) && !traitsOf(job).secretReturn && textsIn(outcome?.value ?? null).length > 0;
    if (!mask.hasPillar && (mayQuote || lines.length > 0)) {
      // These reads are no part of the function, so they stay out of its journal.
      const live = { ...session, secrets: mask, journal: undefined, shell: () => connection.shell() };
      const isLearnt =
        (await learnStoredPillar(mask, connection.host, revision, services)) || (await learnPillar(live));
      if (!isLearnt) mask.lackPillar();
    }
    await mask.prepare();
    for (const [level, message, fields] of lines) session.log(level, mask.text(message), fields);
  }
}
