import {
  type Action,
  askWithinLimit,
  type CallContext,
  type Command,
  type CommandResult,
  type FactReader,
  sh,
} from "../api.ts";
import { userFact } from "../shared/file/facts.ts";
import { type Completion, completionOf, type Launch, launch } from "./launch.ts";
import { type CommandOptions, commandOptions } from "./options.ts";

/** A script of another module, which is run as a user's command would be. */
export interface OwnScript {
  action: Action;
  read(reply: CommandResult): Completion;
  /** Runs a script that changes nothing, within a time limit. */
  ask(context: CallContext): Promise<Completion>;
  /** Runs it for an execution function. */
  run(context: CallContext): Promise<Completion>;
}

export function ownScript(script: Command, options: Partial<CommandOptions>): OwnScript {
  const request: Launch = {
    ...commandOptions.parse({}),
    ...options,
    command: ["sh", "-c", script.text],
    rstrip: false,
  };
  const action = launch(request);
  const read = (reply: CommandResult): Completion => completionOf(request, reply);
  return {
    action,
    read,
    ask: async (context) => read(await askWithinLimit(context, action, "get an answer from the host")),
    run: async (context) => read(await (await context.shell()).run(action.run, action)),
  };
}

export const needing = (program: string): Command =>
  sh`command -v ${program} >/dev/null || { echo ${`The host has no ${program}. Install it first, with pkg.installed.`} >&2; exit 127; }`;

interface Users {
  user?: string | null;
  runas?: string | null;
}

/** As in Salt, a state's own `user` wins over the `runas` that any state may have. */
export const userOf = ({ user, runas }: Users): string | undefined => user || runas || undefined;

/** Says why a script cannot be run yet, if its user is missing. */
export async function missingUser(given: Users, host: FactReader): Promise<string | undefined> {
  const user = userOf(given);
  return user && !(await host.read(userFact(user))) ? `User '${user}' is not available` : undefined;
}
