import { type Command, sh } from "../../ssh/command.ts";
import { printing } from "../../ssh/printing.ts";
import type { CommandResult } from "../../ssh/shell.ts";
import type { QuickForm } from "../plan.ts";
import { OUTDATED } from "../preconditions.ts";

/** One action of a group, as the host is to run it. */
export interface Member {
  /** Succeeds if the facts that the action was planned on still hold. */
  check: Command;
  /** Whether the check must not meet what quick forms have left open, such as a private folder. */
  needsTidyHost: boolean;
  /** The lines to add to the host's list of pending triggers before the action. */
  triggers: string;
  run: Command;
  stdin?: Uint8Array;
  /** If this is set, `run` is a call of its functions. */
  quick?: Pick<QuickForm, "functions" | "tidy">;
}

export interface GroupReplies {
  /** The replies of the members that ran, in order. Only the last can be a failure. */
  replies: CommandResult[];
  /** False if the group was killed, so that nobody knows what its other members have done. */
  hasEnded: boolean;
}

const ENDED = "ended";

/**
 * Before each member, the group looks whether the lock is still ours, and writes to the connection. That write fails
 * once we have hung up, so Ctrl-C, a deadline and a dead worker all stop the group there. A pending trigger is on disk
 * before the action that makes it due.
 */
const FUNCTIONS = sh`_held=$1 _state=$2 _home=$PWD _umask=$(umask)
  [ -n "$_held" ] || exec 8>/dev/null
  _stop() { trap '' PIPE; _tidy; printf ${ENDED}; exit \${1:-1}; }
  _next() { { [ -z "$_held" ] || [ -d "$_held" ]; } && echo 2>/dev/null >&8 || _stop; }
  _owe() { [ -z "$_held" ] || { printf %s "$1" >>"$_held/debts" && { sync -d -- "$_held/debts" "$_held" 2>/dev/null || sync; }; }; }
  _reply() { printf '\0' >&2; printf '\0%s\0' $1; [ $1 = 0 ] || _stop; }
  _outdated() { (${OUTDATED}); _reply $?; }
  trap : PIPE`;

/**
 * Builds the request that runs a group. The members travel as a script on its input, with their own inputs inside, so
 * a member whose work the shell can do itself starts no process. It exits with 0 only if every member has succeeded.
 */
export function groupRequest(members: readonly Member[]): { run: Command; stdin: Buffer } {
  const quick = [...new Map(members.flatMap(({ quick: form }) => (form ? [[form.functions, form]] : []))).values()];
  const lines = [
    FUNCTIONS,
    ...quick.map(({ functions }) => functions),
    sh`_tidy() { ${quick.map(({ tidy }) => sh`${tidy};`)} cd -- "$_home"; umask $_umask; }`,
    ...members.map(lineOf),
    sh`_stop 0`,
  ];
  return {
    run: sh`exec sh -s -- "$_held" "$_state"`,
    stdin: Buffer.from(lines.map(({ text }) => `${text}\n`).join("")),
  };
}

function lineOf({ check, needsTidyHost, triggers, run, stdin, quick }: Member): Command {
  const input = stdin ? sh`${printing(stdin)} |` : [];
  const action = quick ? run : sh`${input} (set --; eval ${run.text})`;
  // The braces keep the shell from running a member that was cut short, and its commands from reading the script.
  return sh`{ ${needsTidyHost || !quick ? sh`_tidy;` : []} _next; { ${check}
    } >/dev/null 2>&1 || _outdated
    { ${triggers ? sh`_owe ${triggers} &&` : []} ${action}; } 8>&-; _reply $?; } </dev/null`;
}

export function repliesIn({ stdout, stderr }: CommandResult): GroupReplies {
  const [fields, errors] = [stdout.toString().split("\0"), stderr.toString().split("\0")];
  const count = Math.floor((fields.length - 1) / 2);
  const replies = Array.from({ length: count }, (_, index) => ({
    code: Number(fields[2 * index + 1]),
    stdout: Buffer.from(fields[2 * index]!),
    stderr: Buffer.from(errors[index] ?? ""),
  }));
  return { replies, hasEnded: fields.at(-1) === ENDED };
}
