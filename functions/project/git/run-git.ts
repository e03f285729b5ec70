import { spawn } from "node:child_process";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { omit } from "es-toolkit";
import { onExit } from "signal-exit";

/** git failed, and the message is what it said. */
export class GitFailure extends Error {}

export interface GitOptions {
  input?: string;
  variables?: Record<string, string>;
  /** How long git may say nothing before it is taken to hang. */
  silenceSeconds?: number;
}

const LONGEST_SECONDS = 1800;
const KEPT_ERROR_CHARACTERS = 4000;

/** A git hook that runs the command sets these, and they would point git at the hook's repository. */
const OF_ANOTHER_REPOSITORY = [
  "GIT_ALTERNATE_OBJECT_DIRECTORIES",
  "GIT_COMMON_DIR",
  "GIT_DIR",
  "GIT_INDEX_FILE",
  "GIT_NAMESPACE",
  "GIT_OBJECT_DIRECTORY",
  "GIT_QUARANTINE_PATH",
  "GIT_SHALLOW_FILE",
  "GIT_WORK_TREE",
];

const WITHOUT_PROMPTS = { GIT_TERMINAL_PROMPT: "0", GCM_INTERACTIVE: "never", SSH_ASKPASS_REQUIRE: "never" };

export function git(repository: string, words: readonly string[], options?: GitOptions): Promise<string> {
  return readFromGit(repository, words, text, options);
}

/** Runs the user's own git on one of our repositories, and has `read` take its output. */
export async function readFromGit<Result>(
  repository: string,
  words: readonly string[],
  read: (output: Readable) => Promise<Result>,
  { input = "", variables, silenceSeconds = LONGEST_SECONDS }: GitOptions = {},
): Promise<Result> {
  const env = {
    ...omit(process.env, [...OF_ANOTHER_REPOSITORY, "SSH_ASKPASS"]),
    ...WITHOUT_PROMPTS,
    ...variables,
    LC_ALL: "C",
  };
  // In a session of its own, git and its ssh have no terminal to prompt on, and can be ended together.
  const child = spawn("git", [`--git-dir=${repository}`, "-c", "core.hooksPath=/dev/null", ...words], {
    env,
    detached: true,
  });
  const end = (): void => {
    if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) process.kill(-child.pid);
  };
  const forget = onExit(end);
  const timers: NodeJS.Timeout[] = [];
  let said = "";
  const exited = new Promise<number | null>((resolve, reject) => {
    const limit = (seconds: number, why: string): NodeJS.Timeout =>
      setTimeout(() => reject(new GitFailure(`${why} ${seconds} seconds.`)), seconds * 1000);
    timers.push(limit(silenceSeconds, "It did not answer for"), limit(LONGEST_SECONDS, "It did not finish in"));
    child.stderr.setEncoding("utf8").on("data", (more: string) => {
      said = (said + more).slice(-KEPT_ERROR_CHARACTERS);
      timers[0]!.refresh();
    });
    child.on("error", (error: NodeJS.ErrnoException) =>
      reject(error.code === "ENOENT" ? new GitFailure("git is not installed.") : error),
    );
    // An ssh that stays behind for ControlPersist may keep stderr open, so its end is awaited only briefly.
    child.on("exit", (code) => timers.push(setTimeout(() => resolve(code), 1000)));
    child.on("close", resolve);
  });
  // If git ends before it has read its input, its exit code says why.
  child.stdin.on("error", () => undefined).end(input);
  try {
    const [result, code] = await Promise.all([read(child.stdout), exited]);
    if (code !== 0) throw new GitFailure(withoutProgress(said) || `git ended with ${code ?? child.signalCode}.`);
    return result;
  } finally {
    end();
    forget();
    for (const timer of timers) clearTimeout(timer);
    child.stdout.destroy();
    child.stderr.destroy();
  }
}

function withoutProgress(said: string): string {
  const lines = said.split(/[\r\n]+/).map((line) => line.trim());
  return lines.filter((line) => line !== "" && !/ (objects|deltas): |^remote: Total |^\* \[new /.test(line)).join(" ");
}
