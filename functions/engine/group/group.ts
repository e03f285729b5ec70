import { buffer } from "node:stream/consumers";
import { type Command, sh } from "../../ssh/command.ts";
import type { Action } from "../plan.ts";
import { Checks, type Ground } from "./checks.ts";
import type { Member } from "./script.ts";

/** A larger input is worth a request of its own, in which it is streamed. */
const LARGEST_INPUT_BYTES = 256 * 1024;
/** A group takes no further action once it is this large. It is stored on the host's disk while it runs. */
const FULL_BYTES = 4 * 2 ** 20;

const sizeOf = ({ stdin }: Action): number => (stdin instanceof Uint8Array ? stdin.length : (stdin?.size ?? 0));

export const mayJoin = (action: Action): boolean =>
  action.touches !== undefined && sizeOf(action) <= LARGEST_INPUT_BYTES;

/** The actions of one state that are offered to a group, with what goes before the first of them. */
export interface Share {
  actions: readonly Action[];
  grounds: readonly Ground[];
  /** The triggers that the actions make pending, and that are not pending yet. */
  triggers: readonly string[];
  umask?: string;
}

/** Gathers the members of one group. */
export class Group {
  readonly members: Member[] = [];
  readonly #checks = new Checks();
  readonly #triggers = new Set<string>();
  /** The facts of states that have nothing to do. They are checked with the next action, and hold only if it is reached. */
  #waiting: Ground[] = [];
  #bytes = 0;

  constructor(private readonly declined: ReadonlySet<Command>) {}

  /** Takes a state's actions, up to the first that does not fit, and says whether it took them all. */
  async add({ actions, grounds, triggers, umask }: Share): Promise<boolean> {
    if (this.#checks.areOutdated(grounds)) return false;
    for (const ground of grounds) this.#waiting.push(ground);
    for (const action of actions) {
      if (this.#bytes >= FULL_BYTES || !mayJoin(action)) return false;
      const fresh = triggers.filter((name) => !this.#triggers.has(name));
      for (const name of fresh) this.#triggers.add(name);
      const member: Member = {
        ...this.#checks.of(this.#waiting),
        triggers: fresh.map((name) => `+${name}\n`).join(""),
        ...(await this.#formOf(action, umask)),
      };
      this.#waiting = [];
      this.#checks.noteTouched(action.touches!);
      this.#bytes += member.check.text.length + member.run.text.length + (member.stdin?.length ?? 0);
      this.members.push(member);
    }
    return true;
  }

  async #formOf({ run, stdin, quick }: Action, umask?: string): Promise<Pick<Member, "run" | "stdin" | "quick">> {
    const input = stdin instanceof Uint8Array ? stdin : stdin && (await buffer(stdin.chunks));
    if (umask !== undefined) return { run: sh`umask ${umask}; ${run}`, stdin: input };
    const call =
      quick?.replaces === run && !this.declined.has(quick.functions)
        ? quick.call(input ?? new Uint8Array())
        : undefined;
    return call ? { run: call, quick } : { run, stdin: input };
  }
}
