import { isAbsolute } from "node:path/posix";
import { CANNOT_START } from "../../engine/guards.ts";
import { MAX_OUTPUT_BYTES, outputLost, outputTooLarge } from "../../ssh/shell.ts";
import { type Action, type Command, type CommandResult, DiagnosticError, sh, str } from "../api.ts";
import { type Chroot, inChroot } from "./chroot.ts";
import type { CommandOptions } from "./options.ts";
import { relayed, wholeOutput } from "./relay.ts";
import { ADOPT_LOGIN, shellOfUser } from "./run-as.ts";
import { LATE_CODE, limitedTo } from "./time-limit.ts";

/** A user's command: a line for a shell, or words to run without one. */
export interface Launch extends CommandOptions, Chroot {
  command: string | string[];
  /** The `shell` grain, which stands in for the login's shell. */
  usualShell?: string;
  /** Whether the line starts with a script that names no interpreter. */
  isBareScript?: boolean;
  mergeStderr?: boolean;
  /**
   * `dropped` means that nobody reads the output. `piped` is for a command that is not ours, and so may do anything
   * with its outputs.
   */
  output?: "dropped" | "piped";
  /** The outputs that are only reported, and so are cut at the size limit. For any other, passing it is an error. */
  mayCut?: readonly Stream[];
}

export type Stream = "stdout" | "stderr";
export const BOTH_STREAMS: readonly Stream[] = ["stdout", "stderr"];

export interface Completion {
  pid: bigint;
  /** It is null for a command that was left running. */
  retcode: bigint | null;
  stdout: string;
  stderr: string;
  timedOut: boolean;
}

/** The locale that Salt gives a command, so that its output can be parsed. LANG and LC_ALL are left alone. */
const PLAIN_LOCALE =
  "CTYPE NUMERIC TIME COLLATE MONETARY MESSAGES PAPER NAME ADDRESS TELEPHONE MEASUREMENT IDENTIFICATION"
    .split(" ")
    .map((category) => `LC_${category}=C`)
    .concat("LANGUAGE=C");

/**
 * Sets `shell` to the usual shell, which in Salt is $SHELL. An account that sudo leads to may have a shell that runs
 * nothing, and then /bin/sh is used.
 */
const choosingShell = (usual: Command): Command => sh`shell=${usual}
  case $shell in */nologin | */false | */true) shell=/bin/sh ;; *) [ -f "$shell" ] && [ -x "$shell" ] || shell=/bin/sh ;; esac`;
export const CHOOSE_SHELL = choosingShell(sh`$SHELL`);

/** Prints the shell's own pid. `$$` will not do, because in a subshell it is the parent's. */
const SAY_PID = sh`if [ -r /proc/self/stat ]; then IFS=" " read -r _pid _ </proc/self/stat; else _pid=$(exec /bin/sh -c 'echo $PPID'); fi
  echo "$_pid$_greets"`;

/** Starts the command in a session of its own, so that it outlives our login, and prints its pid. */
const START_DETACHED = sh`command -v setsid >/dev/null || { printf 'The host needs setsid for "bg".'; exit; }
  setsid "$@" </dev/null >/dev/null 2>&1 &
  echo $!; exit`;

const TIMED_OUT = "\u001eseaspray: the command ran out of time\u001e";
/** tcsh, fish and zsh read their start-up files for every command. What those print comes before this line. */
const STARTED = "seaspray-shell-has-started";

const refuse = (reason: string): Command => sh`{ printf %s ${reason}; exit; }`;

/**
 * Builds the request that runs a user's command. It may replace the shell that runs it. The first line of the output is
 * ours: the command's pid and whether its shell may print a greeting, or why the command could not start.
 */
export function launch(request: Launch): Action & { stdin?: Buffer } {
  if (request.root) return launch({ ...request, ...inChroot(request.root, request) });
  if (request.group && !request.runas) return launch({ ...request, runas: "root" });
  if (request.bg && (request.timeout || request.stdin)) return launch({ ...request, timeout: null, stdin: null });
  const { runas, shell, usualShell, timeout, output, stdin = null, stdin_raw_newlines: isRaw } = request;
  const input = stdin === null ? undefined : Buffer.from(isRaw ? str(stdin) : str(stdin).replaceAll("\\n", "\n"));
  const findShell = shell
    ? sh`shell=${shell}; [ -f "$shell" ] && [ -x "$shell" ] || ${refuse(`The shell ${shell} is not available`)}`
    : choosingShell(usualShell ? sh`${usualShell}` : sh`$SHELL`);
  const actionOf = (start: Command, bytes?: Buffer): Action & { stdin?: Buffer } => {
    // Input is piped through cat. Under the journal it is a file, and /dev/stdin would open that from its start, where
    // our own text is.
    const run = sh`${findShell}; ${
      input
        ? sh`{ cat <&9 2>/dev/null & } 9<&0 | { ${start}
}`
        : start
    }`;
    const isPiped = output === "piped";
    return {
      run: isPiped ? relayed(run, Boolean(request.mergeStderr)) : run,
      stdin: bytes,
      isTame: output === "dropped",
    };
  };
  if (!runas && !timeout && request.env.length === 0)
    return actionOf(sh`set -- "$shell"; ${setUpScript(request)}`, input);

  // The set-up holds the environment, which may be secret, so it travels at the head of stdin.
  const setUp = Buffer.from(sh`{ ${setUpScript(request)}; }`.text);
  // dd reads a byte at a time, which leaves the rest of stdin for the command.
  const boot = sh`eval "$(dd bs=1 count=${String(setUp.length)} 2>/dev/null)"`;
  // As in Salt, root enters the folder, so it need not be open to the user.
  const enter = sh`cd /; _entered=; ${request.cwd ? sh`! ${entering(request.cwd)} || _entered=1` : sh`:`}`;
  const words = sh`"$@" -c ${boot.text} sh "$shell" ${runas ? sh`"$_entered"` : []}`;
  const start = sh`${runas ? sh`${enter}; ${shellOfUser(runas, refuse, request.group)}` : sh`set -- sh`}
    ${timeout ? limitedTo(timeout, words, sh`printf %s ${TIMED_OUT}`) : sh`exec ${words}`}`;
  return actionOf(start, Buffer.concat([setUp, input ?? Buffer.alloc(0)]));
}

const entering = (cwd: string): Command => (isAbsolute(cwd) ? sh`cd ${cwd} 2>/dev/null` : sh`false`);

/** Builds the script that sets up and runs the command. $1 is the shell, and $2 says if the folder has been entered. */
function setUpScript(request: Launch): Command {
  const { cwd, env, runas, prepend_path: prependPath, umask, mergeStderr, output } = request;
  return sh`
    export ${PLAIN_LOCALE}
    ${runas ? ADOPT_LOGIN : []}
    ${cwd ? sh`[ -n "$2" ] || ${entering(cwd)} || ${refuse(missingFolder(cwd))}` : sh`cd 2>/dev/null || cd /`}
    _greets=
    ${settingWords(request)}
    ${env.length > 0 ? sh`export ${env.map(([name, value]) => `${name}=${value}`)}` : []}
    ${prependPath ? sh`PATH=${prependPath}:$PATH` : []}
    ${umask ? sh`umask ${umask}` : []}
    command -v -- "$1" >/dev/null || { printf "Unable to run command '%s': it was not found" "$1"; exit; }
    ${request.bg ? START_DETACHED : []}
    ${SAY_PID}
    exec "$@" ${(request.stdin ?? null) === null ? sh`</dev/null` : []} ${output === "dropped" ? sh`>/dev/null 2>&1` : mergeStderr ? sh`2>&1` : []}`;
}

function settingWords({ command, isBareScript }: Launch): Command {
  if (typeof command !== "string") return sh`set -- ${command}`;
  const greeting = `echo ${STARTED}\n${isBareScript ? "/bin/sh " : ""}`;
  return sh`set -- "$1" -c ${command}
    case $1 in
      */zsh | */fish | */csh | */tcsh) _greets=" greets"; set -- "$1" -c ${greeting}"$3" ;;
      ${isBareScript ? sh`*) set -- "$1" -c '"$0" '"$3" ;;` : []}
    esac`;
}

export const missingFolder = (cwd: string): string => `Specified cwd '${cwd}' either not absolute or does not exist`;

/**
 * Reads the reply to `launch`. Throws if the command never started, or if an output is not whole and may not be cut.
 */
export function completionOf(request: Launch, reply: CommandResult): Completion {
  const received = reply.stdout.toString();
  const [header, pid = 0, greets] = /^(\d+)( greets)?\n/.exec(received) ?? [];
  if (request.timeout && (received.includes(TIMED_OUT) || (reply.truncated && reply.code === LATE_CODE))) {
    const stdout = `${str(request.command)} : Timed out after ${request.timeout} seconds`;
    return { pid: BigInt(pid), retcode: 1n, stdout, stderr: "", timedOut: true };
  }
  if (header === undefined) throw startFailure(request, reply);
  if (request.bg) return { pid: BigInt(pid), retcode: null, stdout: "", stderr: "", timedOut: false };

  const output = textOf("stdout", request, reply).slice(header.length);
  const stdout = greets ? withoutGreeting(output) : output;
  const stderr = textOf("stderr", request, reply);
  const excused =
    request.success_retcodes.includes(String(reply.code)) ||
    request.success_stdout.some((sign) => stdout.includes(sign)) ||
    request.success_stderr.some((sign) => stderr.includes(sign));
  const shown = request.hide_output ? { stdout: "", stderr: "" } : { stdout, stderr };
  return { pid: BigInt(pid), retcode: BigInt(excused ? 0 : reply.code), ...shown, timedOut: false };
}

function textOf(stream: Stream, request: Launch, reply: CommandResult): string {
  const { output_encoding: encoding } = request;
  const received = encoding ? new TextDecoder(encoding).decode(reply[stream]) : reply[stream].toString();
  const isRelayed = request.output === "piped" && !(stream === "stderr" && request.mergeStderr);
  const isCut = reply.truncated && reply[stream].length >= MAX_OUTPUT_BYTES;
  if (isCut && !request.mayCut?.includes(stream)) throw outputTooLarge();
  const text = isRelayed ? wholeOutput(received) : received;
  if (isCut) {
    const unsearched =
      request[`success_${stream}`].length > 0 ? ` The rest was not searched for success_${stream}.` : "";
    return `${(text ?? received).trimEnd()}\n[Output was cut at ${MAX_OUTPUT_BYTES / 2 ** 20} MiB.${unsearched}]`;
  }
  if (text === undefined) throw outputLost();
  return request.rstrip ? text.trimEnd() : text;
}

/** Drops what the shell's start-up files printed. `STARTED` is missing if the shell could not parse the line. */
function withoutGreeting(output: string): string {
  const at = output.indexOf(STARTED);
  return at < 0 ? output : output.slice(at + STARTED.length + 1);
}

function startFailure({ runas, output }: Launch, reply: CommandResult): DiagnosticError {
  const [said, complaint] = BOTH_STREAMS.map((stream) => reply[stream].toString());
  const reason = output === "piped" ? wholeOutput(said!) : said;
  if (reason) return new DiagnosticError({ code: CANNOT_START, cause: reason });
  const detail = (wholeOutput(complaint!) ?? complaint!).trim();
  if (reason === undefined && !detail) return outputLost();
  const cause = runas ? `Could not become the user ${runas}. ${detail}` : `The command did not start: ${detail}`;
  return new DiagnosticError({ code: "launch-failed", cause: cause.trim() });
}
