import { randomUUID } from "node:crypto";
import { type Command, sh } from "../../ssh/command.ts";
import { killFamily } from "../../ssh/kill-family.ts";
import type { CommandResult, RunOptions, Shell } from "../../ssh/shell.ts";
import { shutOut } from "./error.ts";
import {
  type Ending,
  type EntryName,
  fileOf,
  type JournalledAction,
  launching,
  NOT_CLAIMED,
  readReply,
  replyOf,
  unwritable,
} from "./host-entry.ts";
import { parseLockName, UNUSED_LOCK } from "./lock-name.ts";
import { findStateFolder } from "./state-folder.ts";

/** A journalled command that is running. */
export interface LiveProcess {
  journal: string;
  pid: number;
}

export interface LockState {
  lockName: string;
  /** How long ago the lock was last touched, by the host's own clock. */
  idleSeconds: number;
  process?: LiveProcess;
}

/** Where a lock lives. With `job`, only that job's attempts compete for it. Without, it locks the whole host. */
export interface FolderLocation {
  stateDir?: string;
  job?: string;
}

export interface Taken {
  process?: LiveProcess;
  pendingTriggers: string;
}

/** A request for a lock: the job that asks, the name to give the lock's folder, and the journal to keep. */
export interface LockRequest {
  job: string;
  lockName: string;
  journal: string;
}

export interface GuardRequest {
  command: Command;
  options?: RunOptions;
}

/** The age at which a job's folder is removed. It is longer than any run lives. */
const STALE_MINUTES = "2880";

/**
 * Sets `_live` to the journal and pid of the command that is running, if one is. A command's wrapper works in the
 * lock's folder, which tells it from another process that has its pid after a reboot.
 */
const liveProcessIn = (lockName: Command): Command => sh`_live=
  for _file in ${lockName}/*.pid; do
    _pid=\${_file%.pid}
    [ "/proc/\${_pid##*.}/cwd" -ef ${lockName} ] && _live=\${_pid##*/}
  done`;

/**
 * A folder can be renamed over an empty one and no other, so of two that make the lock only one succeeds. Free space is
 * tested with a write, because some file systems still make folders when they are full.
 */
const MAKE_LOCK = sh`umask 077; _parent=\${_lock%/*}
  mkdir -p -- "$_parent" && _new=$(mktemp -d "$_parent/new.XXXXXX") && mkdir -p -- "$_new/lock/"${UNUSED_LOCK} || exit
  echo | cat >"$_new/room" || { rm -rf -- "$_new"; exit 1; }
  mv -- "$_new/lock" "$_parent" 2>/dev/null; rm -rf -- "$_new"`;

const SAY_IF_GOING_DOWN = sh`[ -d /run/systemd/system ] && [ "$(systemctl is-system-running 2>/dev/null)" = stopping ] && printf down`;

/** The lock and the journal as files on a host. Each method is one request, and decides nothing. */
export class HostFolder {
  constructor(
    private readonly shell: Shell,
    private readonly place: FolderLocation,
  ) {}

  /**
   * Reads the lock's state, making the lock if there is none. Returns undefined if its folder was renamed meanwhile.
   */
  look(): Promise<LockState | undefined> {
    return this.peek(MAKE_LOCK);
  }

  async peek(ifMissing = sh`exit 0`): Promise<LockState | undefined> {
    const reply = await this.#ask(sh`${this.#findLock}
      set -- "$_lock"/*
      [ -d "$1" ] || { ${ifMissing}; set -- "$_lock"/*; }
      [ -O "$_state" ] || { echo "$_state belongs to another user" >&2; exit 1; }
      _touched=$(stat -c %Y -- "$1" 2>/dev/null) || exit 0
      ${liveProcessIn(sh`"$1"`)}
      printf '%s\n' "\${1##*/}" $(($(date +%s) - _touched)) "$_live"`);
    if (reply.code !== 0) throw unwritable(reply);
    const [lockName, idle, process] = reply.stdout.toString().split("\n");
    // A clock that was set back must not hold the lock until it has caught up.
    return lockName ? { lockName, idleSeconds: Math.abs(Number(idle)), process: processOf(process) } : undefined;
  }

  /**
   * Takes the lock by renaming its folder, and removes other journals unless a command still runs. Returns undefined if
   * another run was first.
   */
  async take(from: string, to: string, journal: string): Promise<Taken | undefined> {
    const taking = sh`${this.#findLock}; cd -- "$_lock" || exit; ${renaming(sh`${from}`, to, journal)}`;
    const reply = await this.#ask(taking);
    if (reply.code !== 0) throw unwritable(reply);
    return takenIn(reply);
  }

  /** Does `look` and `take` in one request, for the usual cases: the lock is new, or another job has freed it and nothing runs. */
  async takeIfIdle(request: LockRequest): Promise<Taken | undefined> {
    const reply = await this.#ask(takingIfIdle(this.place, request));
    const taken = takenIn(reply);
    if (taken && reply.code !== 0) throw unwritable(reply);
    return taken;
  }

  async renew(lockName: string): Promise<void> {
    await this.#ask(sh`${this.#findLock}; touch -c -- "$_lock"/${lockName}`);
  }

  /**
   * Renames the lock's folder and leaves its journals alone. It first replaces the list of pending triggers, if one is
   * given.
   */
  async pass(from: string, to: string, pendingTriggers?: string): Promise<LiveProcess | undefined> {
    const list = sh`${from}/debts`;
    const settle = pendingTriggers
      ? sh`printf %s ${pendingTriggers} >${list}.new && mv -- ${list}.new ${list}`
      : sh`[ ! -e ${list} ] || rm -f -- ${list}`;
    const endsRun = this.place.job === undefined && parseLockName(to)?.isHeld === false;
    const forgetShells = sh`[ ! -d ${from} ] || [ ! -e "$_state/shells" ] || rm -f -- "$_state/shells"`;
    const { stdout } = await this.#ask(sh`${this.#findLock}; cd -- "$_lock" || exit
      ${pendingTriggers === undefined ? [] : settle}
      ${endsRun ? forgetShells : []}
      mv -- ${from} ${to} || exit
      ${liveProcessIn(sh`${to}`)}
      printf %s "$_live"`);
    return processOf(stdout.toString());
  }

  /** Removes a journal whose result is stored, and those that jobs left long ago. */
  async discard(lockName: string): Promise<void> {
    const ours =
      this.place.job === undefined
        ? sh`find "$_lock"/${lockName} -type f ! -name debts -exec rm -f -- {} +`
        : sh`rm -rf -- "\${_lock%/*}"`;
    await this.#ask(sh`${this.#findLock}
      ${liveProcessIn(sh`"$_lock"/${lockName}`)}
      [ -n "$_live" ] || ${ours}
      [ ! -d "$_state/jobs" ] || find "$_state/jobs" -mindepth 1 -maxdepth 1 -mmin +${STALE_MINUTES} -exec rm -rf -- {} +`);
  }

  /** Lists the pids of a journal's running commands, of which parallel states make several. */
  async running({ journal, pid }: LiveProcess): Promise<number[]> {
    const { stdout } = await this.#ask(sh`${this.#findLock}
      for _found in "$_lock"/*/${journal}.*.pid; do
        _pid=\${_found%.pid}
        [ ! "/proc/\${_pid##*.}/cwd" -ef "\${_found%/*}" ] || echo "\${_pid##*.}"
      done`);
    return [...new Set([pid, ...(stdout.toString().match(/^\d+$/gm) ?? []).map(Number)])];
  }

  /** Signals journalled commands and their descendants, which may have outlived them. */
  async kill(pids: readonly number[], signal: number): Promise<void> {
    await Promise.all(pids.map((pid) => this.#ask(killFamily(sh`${String(pid)}`, signal))));
  }

  /**
   * Claims an entry and runs its command, in a session of its own so that it outlives the connection. No reply means
   * that the command's wrapper was killed.
   */
  async run(lockName: string, entry: EntryName, action: JournalledAction): Promise<Ending & { isGoingDown: boolean }> {
    const marker = randomUUID();
    const { receive, launch, failed } = launching(entry, action, sh`:`);
    const answer = await this.#ask(
      sh`${this.#findLock}; _held=$_lock/${lockName}; ${receive}
      ${launch} ${action.isGroup ? sh`8>&1` : []} >/dev/null
      case $? in ${NOT_CLAIMED} | 126 | 127) ${failed} ;; esac
      ${replyOf(entry, marker, this.#remark)}`,
      action.stdin,
    );
    return readReply(answer, marker);
  }

  /** Runs a command only if an entry's own has exited with 0, and the lock is still ours. Otherwise gives nothing. */
  async runIfSucceeded(
    lockName: string,
    entry: EntryName,
    { command, options }: GuardRequest,
  ): Promise<CommandResult | undefined> {
    const marker = randomUUID();
    const hasSucceeded = sh`${this.#findLock}; _held=$_lock/${lockName}; read -r _code <${fileOf(entry, "code")} && [ "$_code" = 0 ]`;
    const reply = await this.shell.run(
      sh`(${hasSucceeded}) 2>/dev/null || { printf ${marker}; exit; }
      ${command}`,
      options,
    );
    return reply.stdout.toString() === marker ? undefined : reply;
  }

  /** Does as `run` does, but returns as soon as the entry is claimed. It gives the pid of the command's wrapper. */
  async start(lockName: string, entry: EntryName, action: JournalledAction): Promise<number> {
    const { receive, launch, failed } = launching(entry, action, sh`echo $$ >&7; exec 7>&-`);
    const answer = await this.#ask(
      sh`${this.#findLock}; _held=$_lock/${lockName}; ${receive}
      _pid=$(exec 7>&1 >/dev/null 2>&1; ${launch} &)
      [ -n "$_pid" ] || ${failed}
      printf %s "$_pid"`,
      action.stdin,
    );
    const said = answer.stdout.toString();
    if (/^\d+$/.test(said)) return Number(said);
    throw said === "unwritable\n" ? unwritable(answer) : shutOut();
  }

  async awaitEnding(lockName: string, entry: EntryName, pid: number): Promise<Ending & { isGoingDown: boolean }> {
    const marker = randomUUID();
    const answer = await this.#ask(sh`${this.#findLock}; _held=$_lock/${lockName} _polls=0
      while [ /proc/${String(pid)}/cwd -ef "$_held" ]; do
        if [ $((_polls += 1)) -le 200 ]; then sleep 0.05; else sleep 0.5; fi
      done
      ${replyOf(entry, marker, this.#remark)}`);
    return readReply(answer, marker);
  }

  /** Waits a while for the running command to end. Then counts the journal's entries, unless the command still runs. */
  async settle(lockName: string, journal: string): Promise<{ entries?: number; isGoingDown: boolean }> {
    const { stdout } = await this.#ask(sh`${this.#findLock}; _held=$_lock/${lockName}
      _polls=0
      while ${liveProcessIn(sh`"$_held"`)}; case $_live in ${journal}.*) ;; *) false ;; esac; do
        [ $((_polls += 1)) -le 100 ] || { echo running; exit; }
        sleep 0.2
      done
      _count=0
      while [ -e "$_held"/${journal}.$_count.claim ]; do _count=$((_count + 1)); done
      [ -d "$_held" ] || exit
      printf '%s ' $_count; ${SAY_IF_GOING_DOWN}`);
    const [, running, entries, down] = /^(running)|^(\d+) (down)?$/.exec(stdout.toString()) ?? [];
    if (!running && entries === undefined) throw shutOut();
    return { entries: running ? undefined : Number(entries), isGoingDown: down !== undefined };
  }

  /** Reads a journal entry and its reply, once the entry's command has ended or died. */
  async read(lockName: string, entry: EntryName): Promise<Ending & { sealedEntry: string }> {
    const inLock = sh`${this.#findLock}; _held=$_lock/${lockName}`;
    const marker = randomUUID();
    const [claim, answer] = await Promise.all([
      this.#ask(sh`${inLock}; cat -- ${fileOf(entry, "claim")}`),
      this.#ask(sh`${inLock}; ${replyOf(entry, marker, sh`:`)}`),
    ]);
    const { reply, partial } = readReply(answer, marker);
    return { reply, partial, sealedEntry: claim.stdout.toString() };
  }

  /** Sends a request as a tame one, so that its answer does not pass through the host's /tmp, which may be full. */
  #ask(request: Command, stdin?: RunOptions["stdin"]): Promise<CommandResult> {
    return this.shell.run(request, { stdin, isTame: true });
  }

  get #remark(): Command {
    return this.place.job === undefined ? SAY_IF_GOING_DOWN : sh`:`;
  }

  get #findLock(): Command {
    return findLock(this.place);
  }
}

function findLock({ stateDir, job }: FolderLocation): Command {
  const below = job === undefined ? "lock" : `jobs/${job}/lock`;
  return sh`${findStateFolder(stateDir)}; _lock=$_state/${below}`;
}

export function takingIfIdle(place: FolderLocation, { job, lockName, journal }: LockRequest): Command {
  return sh`${findLock(place)}; [ -d "$_lock" ] || { ${MAKE_LOCK}; }
    [ -O "$_state" ] && cd -- "$_lock" || exit
    set -- *
    case $1 in ${`free+${job}+`}*) exit ;; ${UNUSED_LOCK} | free+*) ;; *) exit ;; esac
    ${liveProcessIn(sh`"$1"`)}
    [ -z "$_live" ] || exit
    ${renaming(sh`"$1"`, lockName, journal)}`;
}

function renaming(from: Command, to: string, journal: string): Command {
  return sh`touch -c -- ${from} && mv -- ${from} ${to} || { [ ! -d ${from} ]; exit; }
    ${liveProcessIn(sh`${to}`)}
    echo "taken $_live"
    set -- ${to}/*.*
    [ -n "$_live" ] || [ ! -e "$1" ] || find ${to} -type f ! -name debts ! -name ${`${journal}.*`} -exec rm -f -- {} +
    [ ! -f ${to}/debts ] || cat -- ${to}/debts`;
}

function takenIn({ stdout }: CommandResult): Taken | undefined {
  const [header, process] = /^taken (.*)\n/.exec(stdout.toString()) ?? [];
  return header ? { process: processOf(process), pendingTriggers: stdout.toString().slice(header.length) } : undefined;
}

function processOf(fileName = ""): LiveProcess | undefined {
  const [, journal, pid] = /^([\w+-]+)\.(\d+)$/.exec(fileName) ?? [];
  return journal === undefined ? undefined : { journal, pid: Number(pid) };
}
