import { type Command, sh } from "../../ssh/command.ts";
import { SCRATCH_FOLDER } from "../../ssh/framed-shell.ts";
import type { CommandResult, Shell } from "../../ssh/shell.ts";
import type { CallContext } from "../context.ts";
import { type GuardResult, runGuards } from "../guards.ts";
import type { GuardRequest } from "../journal/host-folder.ts";
import type { State } from "../validate.ts";
import { Reach } from "./reach.ts";
import type { Upcoming } from "./upcoming.ts";

interface Request extends GuardRequest {
  state: State;
}

const NOT_REACHED = "not reached";
const LONGEST_SECONDS = "4";

/** With any of these, the exit code alone does not tell whether a guard holds its state back. */
const INTRICATE_OPTIONS = ["runas", "timeout", "success_retcodes", "env"];

/** Tells whether a state is held back, with nothing more to ask, if its guard's commands exit in one way. */
function hasPlainGuard({ globals: { onlyif, unless, creates, runas }, low }: State): boolean {
  const commands = onlyif ?? unless ?? [];
  return (
    !(onlyif && unless) &&
    commands.length > 0 &&
    commands.every((command) => typeof command === "string") &&
    creates === undefined &&
    runas === undefined &&
    !INTRICATE_OPTIONS.some((option) => low.data.has(option))
  );
}

/**
 * Runs guards. Those of states that follow one another are sent together, on the bet that each holds its state back.
 * The host runs a guard only if all those before it have done so, which means that it is that state's turn.
 */
export class GuardChain {
  readonly #reach = new Reach({ least: 2, first: 128, most: 1024 });
  /** The replies that have come, for the states that the engine has not reached yet. */
  readonly #replies = new Map<State, Map<string, CommandResult[]>>();

  constructor(
    private readonly upcoming: Upcoming,
    private readonly context: CallContext,
  ) {}

  async run(state: State): Promise<GuardResult[]> {
    if (!this.#replies.has(state) && hasPlainGuard(state)) await this.#sendFrom(state);
    const replies = this.#replies.get(state);
    this.#replies.delete(state);
    if (!replies) return runGuards(state, this.context);
    return this.#runWith(
      state,
      async (command, options) =>
        replies.get(command.text)?.shift() ?? (await this.context.shell()).run(command, options),
    );
  }

  /**
   * Gives the guard whose turn comes as soon as these states have succeeded, if it is one command and would be sent by
   * itself.
   */
  async after(leader: State, followers: readonly State[]): Promise<GuardRequest | undefined> {
    const following = new Set(followers);
    const fits = (state: State): boolean => following.has(state) || hasPlainGuard(state);
    const guarded = this.upcoming.after(leader, followers.length + 2, fits).slice(followers.length);
    const requests = guarded.length === 1 ? await this.#requestsOf(guarded) : [];
    return requests.length === 1 ? requests[0] : undefined;
  }

  async #sendFrom(first: State): Promise<void> {
    const { journal } = this.context.session;
    // A guard that has an entry of its own cannot see what the one before it has left in the connection's folder.
    if (journal?.journalsGuards || journal?.isActing) return;
    const states = [first, ...this.upcoming.after(first, this.#reach.states, hasPlainGuard)];
    if (states.length === 1) return;
    const requests = await this.#requestsOf(states);
    const [shell, chain] = [await this.context.shell(), this.context.draw().toString("hex", 0, 8)];
    const replies = await Promise.all(
      requests.map((request, index) => shell.run(link(request, chain, index), request.options)),
    );
    for (const [index, reply] of replies.entries()) {
      if (reply.stdout.toString() === NOT_REACHED) break;
      const { state, command } = requests[index]!;
      const known = this.#replies.get(state) ?? new Map<string, CommandResult[]>();
      this.#replies.set(state, known.set(command.text, [...(known.get(command.text) ?? []), reply]));
    }
    this.#reach.note(states.length, this.#replies.size);
  }

  /** Finds what the guards would send, by running them on a shell that says that each holds its state back. */
  async #requestsOf(states: readonly State[]): Promise<Request[]> {
    const requests: Request[] = [];
    for (const state of states) {
      const code = state.globals.onlyif ? 1 : 0;
      const own: Request[] = [];
      const asked = this.#runWith(state, async (command, options) => {
        own.push({ state, command, options });
        return { code, stdout: Buffer.from("0\n"), stderr: Buffer.alloc(0) };
      });
      // A mistake in a guard is met again, and reported, at its state's turn.
      const findings = await asked.catch(() => []);
      if (!findings.some(({ holdsBack }) => holdsBack)) break;
      requests.push(...own);
    }
    return requests;
  }

  #runWith(state: State, run: Shell["run"]): Promise<GuardResult[]> {
    return runGuards(state, this.context.restricted({ shell: async () => ({ run, close: async () => {} }) }));
  }
}

/**
 * Makes a request run only if the one before it has left a file to say that it may. The file holds the time at which the
 * chain began. A chain ends after a few seconds, because the lock cannot be renewed while its requests are waiting.
 */
function link({ state, command }: Request, chain: string, index: number): Command {
  const leave = (at: number): Command => sh`${SCRATCH_FOLDER}/${`${chain}.${at}.go`}`;
  const readClock = sh`IFS=. read -r _now _ </proc/uptime || _now=0`;
  return sh`${index === 0 ? sh`${readClock}; _began=$_now` : sh`read -r _began <${leave(index)} || { printf ${NOT_REACHED}; exit; }`}
    (${command}
    ); _code=$?; ${readClock}
    [ $_code ${state.globals.onlyif ? "-eq" : "-ne"} 0 ] || [ $((_now - _began)) -ge ${LONGEST_SECONDS} ] || echo $_began >${leave(index + 1)}
    exit $_code`;
}
