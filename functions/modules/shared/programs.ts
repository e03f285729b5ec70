/** What the modules share that work by running a server's own control program. */
import {
  allOf,
  type Command,
  defineFact,
  DiagnosticError,
  type Dict,
  type FactReader,
  partsOf,
  type Plan,
  reporting,
  sh,
  text,
} from "../api.ts";
import { scriptAsUser } from "../cmd/run-as.ts";

export const runas = text.nullish().describe("The user that runs the commands.");

export const asUser = (user: string | null | undefined, command: Command): Command =>
  user ? scriptAsUser(user, command) : command;

/** Fails with a plain message if the host lacks a program. */
export const needing = (program: string): Command =>
  sh`command -v ${program} >/dev/null || { printf '%s\n' ${`The host has no ${program}.`} >&2; exit 127; }`;

const askedIn = (subject: string): [purpose: string, script: string] => JSON.parse(subject) as [string, string];

/**
 * These programs are slow to start, and print things such as uptimes that differ each time. So they are asked only at a
 * state's turn, and not again before its action.
 */
const outputFact = defineFact<string>({
  describe: (subject) => askedIn(subject)[0],
  waitsForTurn: true,
  skipsRecheck: true,
  timeLimits: { together: 60, alone: 120 },
  ask: (subjects) => allOf(subjects.map((subject) => sh`(eval ${askedIn(subject)[1]}) && printf '\0'`)),
  parse: (output) => partsOf(output),
});

/** Gives the output of a command that changes nothing, and throws if it fails. `purpose` completes "Could not ...". */
export const outputOf = (purpose: string, command: Command, host: FactReader): Promise<string> =>
  host.read(outputFact(JSON.stringify([purpose, command.text])));

/** Why a server could not be asked. */
export class Fault {
  constructor(readonly reason: string) {}

  /** Fails the state. A dry run previews a change all the same, as an earlier state may install or start the server. */
  pending(comment: string, changes?: Dict): Plan {
    return reporting(
      { result: false, comment: this.reason },
      { result: null, comment, changes, warnings: [this.reason] },
    );
  }
}

export async function orFault<Answer>(asking: Promise<Answer>): Promise<Answer | Fault> {
  try {
    return await asking;
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    return new Fault(error.diagnostics.map(({ cause }) => cause).join("\n"));
  }
}
