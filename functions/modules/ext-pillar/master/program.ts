import { spawn } from "node:child_process";
import { resolve } from "node:path";
import { attempt } from "es-toolkit";
import type { Outside } from "../../../engine/context.ts";
import { DiagnosticError, messageOf } from "../../../errors/diagnostic.ts";
import { MAX_OUTPUT_BYTES, outputTooLarge } from "../../../ssh/shell.ts";
import { type CallContext, fail } from "../../api.ts";
import { askOutside } from "../outside.ts";
import { MOVE_THE_FILE, ownPathIn, requireThisMachine } from "../this-machine.ts";

const LIMIT_SECONDS = 60;

export interface Program {
  words: string[];
  /** The default is the project's folder. */
  cwd?: string;
  /** Null removes a variable. */
  env?: (readonly [name: string, value: string | null])[];
  stdin?: string;
  seconds?: number;
  mergesStderr?: boolean;
}

export interface Ending {
  pid: number;
  code: number;
  stdout: string;
  stderr: string;
}

/** Runs a program on the machine that renders pillar. Each call runs it, as `openssl rand` must give a new value. */
export function runProgram(asker: string, program: Program, context: CallContext): Promise<Ending> {
  requireNoOwnPath(asker, program, context);
  return askOutside(context, [asker, program], (outside) => run(program, outside));
}

/** Gives the output of a program that must succeed, and that runs once for all the hosts of a slice. */
export function sharedOutput(asker: string, program: Program, context: CallContext): Promise<string> {
  requireNoOwnPath(asker, program, context);
  const ask = async (outside: Outside): Promise<string> => {
    const ending = await run(program, outside);
    const [output, complaint] = [requireSuccess(ending), ending.stderr.trim().slice(-1000)];
    // A pipeline has the exit code of its last command, so this is the only sign that `curl ... | yq` has failed.
    if (complaint && !output.trim())
      fail(`The command printed only an error. ${complaint}`, "If it has no data to give, have it print {}.");
    return output;
  };
  return askOutside(context, [asker, program], ask, { isShared: true });
}

function requireNoOwnPath(asker: string, program: Program, context: CallContext): void {
  const path = ownPathIn([...program.words, program.cwd ? `${program.cwd}/` : ""].join(" "));
  if (path) requireThisMachine(context, `${asker} uses this machine's ${path}`, MOVE_THE_FILE);
}

/** Gives a program's output, or throws if it failed. */
export function requireSuccess({ code, stdout, stderr }: Ending, fix?: string): string {
  return code === 0 ? stdout : fail(`The command exited with ${code}. ${(stderr || stdout).trim().slice(-1000)}`, fix);
}

async function run(
  { words, cwd = ".", env = [], stdin, seconds, mergesStderr }: Program,
  outside: Outside,
): Promise<Ending> {
  const folder = outside.project?.().folder ?? "/";
  const limit = seconds ?? LIMIT_SECONDS;
  const failure = (cause: string): DiagnosticError => new DiagnosticError({ code: "failed", cause });
  return new Promise((settle, reject) => {
    const notStarted = (error: unknown): void => reject(failure(`The command did not start: ${messageOf(error)}`));
    // The shell joins the two outputs in their order. Being detached, the program heads a group that one kill ends.
    const [error, child] = attempt(() =>
      spawn("/bin/sh", ["-c", mergesStderr ? 'exec "$@" 2>&1' : 'exec "$@"', "sh", ...words], {
        cwd: resolve(folder, cwd),
        env: { ...process.env, ...Object.fromEntries(env.map(([name, value]) => [name, value ?? undefined])) },
        detached: true,
      }),
    );
    if (!child) return notStarted(error);
    const stop = (why: Error): void => {
      attempt(() => process.kill(-child.pid!, "SIGKILL"));
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
      reject(why);
    };
    const timer = setTimeout(() => stop(failure(`The command took more than ${limit} seconds.`)), limit * 1000);
    const [stdout, stderr] = [child.stdout, child.stderr].map((stream) => {
      const chunks: Buffer[] = [];
      let size = 0;
      stream.on("data", (chunk: Buffer) => {
        size += chunk.length;
        if (size > MAX_OUTPUT_BYTES) stop(outputTooLarge());
        else chunks.push(chunk);
      });
      return () => Buffer.concat(chunks).toString();
    });
    child.on("error", notStarted);
    child.on("close", (code, signal) => {
      clearTimeout(timer);
      if (code === null) reject(failure(`The command was killed by ${signal}.`));
      else settle({ pid: child.pid!, code, stdout: stdout!(), stderr: stderr!() });
    });
    // A program need not read its input.
    child.stdin.on("error", () => {}).end(stdin);
  });
}
