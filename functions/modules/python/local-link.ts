import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { attempt, Mutex, Semaphore } from "es-toolkit";
import { digestOf } from "../../engine/journal/recorded-reads.ts";
import type { CallContext } from "../api.ts";
import { askOutside } from "../ext-pillar/outside.ts";
import { cannotStart, type Link, machineOf, messageTooLarge, MOST_MESSAGE_BYTES } from "./link.ts";
import { FIRST_PROGRAM, runnerFiles } from "./runner-files.ts";

const MACHINE = machineOf(false);

/** Each Python takes some 15 MB, and a slice renders the pillar of all its hosts at once. */
const runnersOfRuns = new Semaphore(4);

/** A runner that is a child of this process. */
export class LocalRunner {
  readonly #lines: AsyncIterator<string, undefined>;
  hasEnded = false;

  private constructor(private readonly child: ChildProcessWithoutNullStreams) {
    this.#lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    // A runner that has ended is found by reading from it.
    child.stdin.on("error", () => {});
  }

  static async start(setup: string, cwd?: string): Promise<LocalRunner> {
    const child = spawn("python3", ["-B", "-c", FIRST_PROGRAM], { detached: true, cwd });
    await once(child, "spawn").catch((error: NodeJS.ErrnoException) => {
      throw cannotStart(MACHINE, error.code === "ENOENT" ? undefined : error.message);
    });
    const [runner, complaint] = [new LocalRunner(child), text(child.stderr)];
    await runner.send(setup);
    if (runner.hasEnded) throw cannotStart(MACHINE, await complaint);
    return runner;
  }

  static async withoutTree(): Promise<LocalRunner> {
    return LocalRunner.start(JSON.stringify({ runner: await runnerFiles(), files: [], replaced: {} }));
  }

  async send(line: string): Promise<string> {
    this.child.stdin.write(`${line}\n`);
    const lastWords: string[] = [];
    for (;;) {
      const { value } = await this.#lines.next();
      if (value === undefined) break;
      if (value.length > MOST_MESSAGE_BYTES) throw messageTooLarge();
      if (value.startsWith("{")) return value;
      lastWords.push(value);
    }
    this.kill();
    return lastWords.join("\n");
  }

  /** The runner ends when its input does. */
  close(): void {
    this.child.stdin.end();
  }

  /** Ends the runner, and the commands that it has started. */
  readonly kill = (): void => {
    if (!this.hasEnded) attempt(() => process.kill(-this.child.pid!, "SIGKILL"));
    this.hasEnded = true;
  };
}

/**
 * Reaches the runner of one render of one host's pillar. A render comes between two entries of the journal, so a resumed
 * run is given either all of its replies or none, and in the first case starts no Python.
 */
export class LocalLink implements Link {
  readonly #oneAtATime = new Mutex();
  #runner?: LocalRunner;
  #holdsPlace = false;

  constructor(
    private readonly setup: () => Promise<string>,
    private readonly environment: Map<string, string | null>,
  ) {}

  async setEnvironment(variables: Record<string, string | null>): Promise<void> {
    for (const [name, value] of Object.entries(variables)) this.environment.set(name, value);
  }

  send(line: string, _opensCall: boolean, context: CallContext): Promise<string> {
    const { journal, signal } = context.session;
    return askOutside({ ...context, isPillar: true }, ["Python", digestOf(line)], async ({ project }) => {
      await this.#oneAtATime.acquire();
      const stop = (): void => this.#runner?.kill();
      signal.addEventListener("abort", stop);
      try {
        // A render with no journal may be inside one that has a place, as for `mine.get`, so it must not wait for one.
        if (journal && !this.#holdsPlace) this.#holdsPlace = await runnersOfRuns.acquire().then(() => true);
        signal.throwIfAborted();
        if (this.#runner?.hasEnded !== false)
          this.#runner = await LocalRunner.start(await this.setup(), project?.().folder);
        const reply = await this.#runner.send(line);
        signal.throwIfAborted();
        return reply;
      } finally {
        signal.removeEventListener("abort", stop);
        this.#oneAtATime.release();
      }
    });
  }

  async close(): Promise<void> {
    this.#runner?.close();
    if (this.#holdsPlace) runnersOfRuns.release();
    [this.#runner, this.#holdsPlace] = [undefined, false];
  }
}
