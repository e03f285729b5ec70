import { randomUUID } from "node:crypto";
import { chunk } from "es-toolkit";
import { type Command, sh } from "./command.ts";
import type { CommandResult, Shell } from "./shell.ts";
import { ranOutOfTime } from "./time-limit.ts";

interface Held {
  command: Command;
  limitSeconds: number;
  settle(reply: Promise<CommandResult>): void;
}

/** Keeps the outputs of those that share a reply well inside its limit. */
const MOST_SHARING = 16;

/**
 * Sends the tame, limited requests that are made together as one, since a time limit takes more processes than most such
 * requests do. They get the shortest of their limits. Any that this cuts off are sent again, each with its own.
 */
export class SharedLimit {
  #held: Held[] = [];

  constructor(private readonly send: Shell["run"]) {}

  run(command: Command, limitSeconds: number): Promise<CommandResult> {
    if (this.#held.length === 0) process.nextTick(() => this.flush());
    return new Promise((settle) => this.#held.push({ command, limitSeconds, settle }));
  }

  /** Must be called before any other request is sent, to keep their order. */
  flush(): void {
    for (const some of chunk(this.#held.splice(0), MOST_SHARING)) {
      if (some.length === 1) some[0]!.settle(this.#sendAlone(some[0]!));
      else this.#sendTogether(some);
    }
  }

  #sendAlone({ command, limitSeconds }: Held): Promise<CommandResult> {
    return this.send(command, { isTame: true, limitSeconds });
  }

  #sendTogether(requests: readonly Held[]): void {
    const marker = randomUUID();
    const limitSeconds = Math.min(...requests.map((request) => request.limitSeconds));
    const steps = requests.map(({ command }, index) => sh`(eval ${command.text}); _ended $? ${String(index)};`);
    // An error output that stays empty saves the process that would send it.
    const ended = sh`_ended() { [ ! -s /proc/self/fd/2 ] || printf %s ${marker}$2${marker} >&2; printf %s ${marker}$1${marker}; }`;
    const shared = this.send(sh`${ended}; ${steps}`, { isTame: true, limitSeconds });
    const replies = shared.then((reply) => {
      const finished = repliesIn(reply, marker);
      // The first has had the whole time to itself.
      const isFirstStuck = finished.length === 0 && ranOutOfTime(reply) && requests[0]!.limitSeconds === limitSeconds;
      return isFirstStuck ? [reply] : finished;
    });
    for (const [index, request] of requests.entries())
      request.settle(replies.then((known) => known[index] ?? this.#sendAlone(request)));
  }
}

function repliesIn({ stdout, stderr }: CommandResult, marker: string): CommandResult[] {
  const errors = new Map(numberedParts(stderr, marker));
  return numberedParts(stdout, marker).map(([code, output], index) => ({
    code,
    stdout: output,
    stderr: errors.get(index) ?? Buffer.alloc(0),
  }));
}

/** Splits bytes into parts that each end in a number between two markers. What follows the last such part is left out. */
function numberedParts(bytes: Buffer, marker: string): [number: number, part: Buffer][] {
  const pieces: Buffer[] = [];
  for (let start = 0, end; (end = bytes.indexOf(marker, start)) >= 0; start = end + marker.length)
    pieces.push(bytes.subarray(start, end));
  return chunk(pieces, 2).flatMap(([part, number]) => (number ? [[Number(number.toString()), part!]] : []));
}
