import { isAbsolute } from "node:path/posix";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { CANNOT_START } from "../../engine/guards.ts";
import type { Action } from "../../engine/plan.ts";
import { type Command, sh } from "../../ssh/command.ts";
import { type CommandResult, MAX_OUTPUT_BYTES } from "../../ssh/shell.ts";
import { str } from "../../values/repr.ts";
import type { CommandOptions } from "./options.ts";

/** A user's command: a line for a shell, or words to run without one. */
export interface Launch extends CommandOptions {
  command: string | string[];
  mergeStderr?: boolean;
  /** Nobody reads the output, so it may be mixed into the error output. */
  isOutputUnread?: boolean;
}

export interface Completion {
  pid: bigint;
  retcode: bigint;
  stdout: string;
  stderr: string;
  timedOut: boolean;
}

/** As Salt does, so that output can be parsed. LANG and LC_ALL are left alone. */
const PLAIN_LOCALE =
  "CTYPE NUMERIC TIME COLLATE MONETARY MESSAGES PAPER NAME ADDRESS TELEPHONE MEASUREMENT IDENTIFICATION"
    .split(" ")
    .map((category) => `LC_${category}=C`)
    .concat("LANGUAGE=C");
/** tcsh, fish and zsh read their start-up files for every command, and what those print would be in each result. */
export const CHOOSE_SHELL = sh`case $SHELL in */bash | */ksh) shell=$SHELL ;; *) shell=/bin/sh ;; esac`;

/** In a subshell `$$` is the parent's. */
const SAY_PID = sh`if [ -r /proc/self/stat ]; then IFS=" " read -r _pid _ </proc/self/stat; echo "$_pid"; else /bin/sh -c 'echo $PPID'; fi`;

const TIMED_OUT = "seaspray: the command ran out of time\n";

/**
 * The request that runs a user's command, and may replace the shell that it is given. The first line of the output is
 * ours: its pid, or why it could not start.
 */
export function launch(request: Launch): Action & { stdin?: Buffer; isTame?: boolean } {
  const { runas, shell, stdin = null, stdin_raw_newlines: isRaw } = request;
  const input = stdin === null ? undefined : Buffer.from(isRaw ? str(stdin) : str(stdin).replaceAll("\\n", "\n"));
  const findShell = sh`${shell ? sh`shell=${shell}` : CHOOSE_SHELL}
    [ -f "$shell" ] && [ -x "$shell" ] || { printf 'The shell %s is not available' "$shell"; exit; }`;
  if (!runas && request.env.length === 0) {
    const isTame = request.isOutputUnread && !request.timeout && !request.mergeStderr;
    return { run: sh`${findShell}; set -- "$shell"; ${setUpScript(request)}`, stdin: input, isTame };
  }

  // The set-up holds the environment, which may be secret, so it travels at the head of stdin.
  const setUp = Buffer.from(sh`{ ${setUpScript(request)}; }`.text);
  // dd reads a byte at a time, which leaves the rest of stdin for the command.
  const boot = sh`eval "$(dd bs=1 count=${String(setUp.length)} 2>/dev/null)"`;
  const direct = sh`sh -c ${boot.text} sh "$shell"`;
  const run = sh`${findShell}
    ${runas ? sh`if [ "$(id -un)" = ${runas} ]; then ${direct}; else ${asUser(runas, boot)}; fi` : direct}`;
  return { run, stdin: Buffer.concat([setUp, input ?? Buffer.alloc(0)]) };
}

/** The user's profile runs, for its environment, but neither its noise nor its reads touch the command's streams. */
function asUser(user: string, boot: Command): Command {
  const restored = sh`exec <&5 >&3 2>&4 3>&- 4>&- 5<&-; ${boot}`;
  return sh`
    id -u -- ${user} >/dev/null 2>&1 || { printf %s ${`User '${user}' is not available`}; exit; }
    command -v su >/dev/null || { printf %s 'The host has no su, which runas needs.'; exit; }
    case $shell in */bash) login=$shell ;; *) login=/bin/sh ;; esac
    su -l -s "$login" -c ${restored.text} -- ${user} sh "$shell" 3>&1 4>&2 5<&0 </dev/null >/dev/null 2>&1`;
}

function setUpScript(request: Launch): Command {
  const { command, cwd, env, prepend_path: prependPath, umask, timeout, mergeStderr, isOutputUnread } = request;
  const refuse = (reason: string): Command => sh`{ printf %s ${reason}; exit; }`;
  const words = typeof command === "string" ? sh`"$1" -c ${command}` : sh`${command}`;
  return sh`
    ${cwd ? sh`${isAbsolute(cwd) ? sh`cd ${cwd}` : sh`false`} || ${refuse(missingFolder(cwd))}` : sh`cd || cd /`} 2>/dev/null
    set -- ${words}
    export ${[...PLAIN_LOCALE, ...env.map(([name, value]) => `${name}=${value}`)]}
    ${prependPath ? sh`PATH=${prependPath}:$PATH` : []}
    ${umask ? sh`umask ${umask}` : []}
    command -v -- "$1" >/dev/null || { printf "Unable to run command '%s': it was not found" "$1"; exit; }
    ${SAY_PID}
    ${mergeStderr ? sh`exec 2>&1` : []}
    ${timeout ? limitedTo(timeout) : sh`exec "$@" ${isOutputUnread ? sh`>&2` : []}`}`;
}

/** The exit code comes from a wrapper that the limit kills too, because a command may itself exit as `timeout` does. */
function limitedTo(seconds: number): Command {
  return sh`exec 3>&1
    code=$(timeout -s KILL ${String(seconds)} sh -c '(exec "$@" >&3 3>&-); echo $?' sh "$@")
    [ -n "$code" ] || printf %s ${TIMED_OUT}
    exit "\${code:-1}"`;
}

export const missingFolder = (cwd: string): string => `Specified cwd '${cwd}' either not absolute or does not exist`;

/** Reads the reply to `launch`. Throws if the command never started. */
export function completionOf(request: Launch, reply: CommandResult): Completion {
  const output = reply.stdout.toString();
  const [header, pid] = /^(\d+)\n/.exec(output) ?? [];
  if (header === undefined || pid === undefined) throw startFailure(request, output, reply);

  const timedOut = Boolean(request.timeout) && output.endsWith(TIMED_OUT);
  if (timedOut) {
    const stdout = `${str(request.command)} : Timed out after ${request.timeout} seconds`;
    return { pid: BigInt(pid), retcode: 1n, stdout, stderr: "", timedOut };
  }
  const tidy = (text: string): string => (request.rstrip ? text.trimEnd() : text);
  const cut = reply.truncated ? `\n[Output was cut at ${MAX_OUTPUT_BYTES / 2 ** 20} MiB.]` : "";
  const [stdout, stderr] = [tidy(output.slice(header.length)) + cut, tidy(reply.stderr.toString())];
  const excused =
    request.success_retcodes.includes(String(reply.code)) ||
    request.success_stdout.some((sign) => stdout.includes(sign)) ||
    request.success_stderr.some((sign) => stderr.includes(sign));
  const shown = request.hide_output ? { stdout: "", stderr: "" } : { stdout, stderr };
  return { pid: BigInt(pid), retcode: BigInt(excused ? 0 : reply.code), ...shown, timedOut };
}

function startFailure({ runas }: Launch, output: string, { stderr }: CommandResult): DiagnosticError {
  if (output) return new DiagnosticError({ code: CANNOT_START, cause: output });
  return new DiagnosticError({
    code: "launch-failed",
    cause: runas ? `Could not become the user ${runas}.` : `The command did not start: ${stderr.toString().trim()}`,
    fix: runas ? 'Only root may use "runas". Log in as root, or set "sudo: True" in the roster.' : undefined,
  });
}
