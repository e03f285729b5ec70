import { spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import pTimeout from "p-timeout";

export interface KeptProcess {
  /** Resolves when the process has ended, for whatever reason. */
  ended: Promise<unknown>;
  stop(): Promise<void>;
}

interface KeptOptions extends Pick<SpawnOptions, "cwd" | "env"> {
  name: string;
  /** The line of output that says it is up. */
  ready: RegExp;
  /** Gets the lines after that one. */
  onLine?: (line: string) => void;
}

const KEEPER = fileURLToPath(new URL("keeper.js", import.meta.url));
const START_MILLISECONDS = 240_000;

/** Starts a Node program that cannot outlive us, and waits until it is up. */
export async function startKept(
  args: readonly string[],
  { name, ready, onLine, ...options }: KeptOptions,
): Promise<KeptProcess> {
  // Detached, so that Ctrl-C reaches only us, and things are stopped in order.
  const keeper = spawn(process.execPath, [KEEPER, process.execPath, ...args], { ...options, detached: true });
  const ended = once(keeper, "exit");
  const stop = async (): Promise<void> => {
    keeper.stdin.destroy();
    await ended;
  };

  const startLog: string[] = [];
  let isUp = false;
  const up = new Promise<void>((resolve) => {
    for (const output of [keeper.stdout, keeper.stderr]) {
      createInterface(output).on("line", (line) => {
        if (isUp) return onLine?.(line);
        startLog.push(line);
        isUp = ready.test(line);
        if (isUp) resolve();
      });
    }
  });
  await pTimeout(Promise.race([up, ended]), { milliseconds: START_MILLISECONDS, message: false });
  if (isUp) return { ended, stop };
  await stop();
  throw new Error(`${name} did not start:\n${startLog.slice(-15).join("\n")}`);
}
