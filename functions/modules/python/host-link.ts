import { findStateFolder, HELD_LOCK, KEEP_LOGIN_HOME } from "../../engine/journal/state-folder.ts";
import { ENVIRONMENT_FILE } from "../../ssh/framed-shell.ts";
import { allOf, type CallContext, type Command, type CommandResult, fail, type Shell, sh } from "../api.ts";
import type { HostSession } from "../../engine/context.ts";
import { cannotStart, type Link, machineOf, messageTooLarge } from "./link.ts";
import { FIRST_PROGRAM } from "./runner-files.ts";

const NO_RUNNER = 3;
const NOT_INSTALLED = 127;
/** The age at which the folder of a runner that a reboot has ended is removed. No runner waits as long. */
const STALE_MINUTES = "2940";

/**
 * Reaches a detached runner on a host. Each message is one shell command, so the journal treats it as it does any other:
 * in a state it is an action, which is never repeated, and elsewhere its reply is recorded.
 */
export class HostLink implements Link {
  /** The runner's name comes from the run's seed, so a worker that resumes the run finds the same runner. */
  #name?: string;
  #starting?: Promise<CommandResult>;
  #generation = 0;

  constructor(
    private readonly session: HostSession,
    private readonly draw: () => Buffer,
    private readonly setup: () => Promise<string>,
  ) {}

  async send(line: string, opensCall: boolean, context: CallContext): Promise<string> {
    const [shell, setup] = [await context.shell(), await this.setup()];
    const generation = this.#generation;
    let reply = await this.#deliver(line, shell, setup);
    // The message was not delivered, so it is safe to send again. An earlier call hung, or the host has rebooted.
    if (reply.code === NO_RUNNER && opensCall) {
      if (generation === this.#generation) [this.#generation, this.#starting] = [generation + 1, undefined];
      reply = await this.#deliver(line, shell, setup);
    }
    if (reply.truncated) throw messageTooLarge();
    return reply.stdout.toString();
  }

  /** A run that was stopped, or has lost its link, leaves the runner to whoever resumes it. */
  async close(): Promise<void> {
    const { journal, signal } = this.session;
    if (!this.#starting || signal.aborted || journal?.failure) return;
    // A runner that is not told ends by itself.
    await this.#outsideJournal(this.#exchange, '{"stop":true}').catch(() => {});
  }

  async setEnvironment(variables: Record<string, string | null>): Promise<void> {
    const settings = Object.entries(variables).flatMap(([name, value]) => {
      // Our own commands must still find their programs.
      if (name === "PATH")
        return value === null ? [] : [sh`_path=$PATH PATH=${value}; command -v sed >/dev/null || PATH=$PATH:$_path`];
      if (!/^[a-z]\w*$/i.test(name)) return [];
      // Without `command`, a name that the shell keeps to itself, as bash does UID, would end every later request.
      return [sh`command ${value === null ? ["unset", name] : ["export", `${name}=${value}`]} 2>/dev/null || :`];
    });
    if (settings.length === 0) return;
    const script = allOf([KEEP_LOGIN_HOME, ...settings]);
    const { code, stderr } = await this.#outsideJournal(sh`cat >>${ENVIRONMENT_FILE}`, script.text);
    if (code !== 0) fail(`What Python set in os.environ could not be passed on: ${stderr.toString().trim()}`);
  }

  async #outsideJournal(command: Command, line: string): Promise<CommandResult> {
    const options = { stdin: Buffer.from(`${line}\n`) };
    return this.session.journal?.setUp(command, options) ?? (await this.session.shell()).run(command, options);
  }

  async #deliver(line: string, shell: Shell, setup: string): Promise<CommandResult> {
    this.#name ??= this.draw().toString("hex", 0, 16);
    this.#starting ??= shell.run(this.#start, { stdin: Buffer.from(`${setup}\n`) });
    // The host takes requests in order, so the first message shares a round trip with the start.
    const [started, reply] = await Promise.all([
      this.#starting,
      shell.run(this.#exchange, { stdin: Buffer.from(`${line}\n`) }),
    ]);
    if (started.code === 0) return reply;
    // A state may install Python before the next call.
    this.#starting = undefined;
    throw cannotStart(machineOf(true), started.code === NOT_INSTALLED ? undefined : started.stderr.toString());
  }

  /** Sets `_folder`. The folder in memory is for a host whose disk is full, since the job may be the one to make room. */
  get #findFolder(): Command {
    const name = `python.${this.#name}.${this.#generation}`;
    return sh`${findStateFolder(this.session.stateDir)}; _folder=$_state/${name} _spare=/dev/shm/seaspray-${name}
      [ ! -O "$_spare" ] || [ -L "$_spare" ] || _folder=$_spare`;
  }

  /** Python 3.6 takes files and their names for ASCII where no locale is set, so it gets the one that later versions assume. */
  get #start(): Command {
    return sh`command -v python3 >/dev/null || exit ${String(NOT_INSTALLED)}
      ${this.#findFolder}
      [ ! -p "$_folder/in" ] || exit 0
      find "$_state" -maxdepth 1 -name 'python.*' -mmin +${STALE_MINUTES} -exec rm -rf -- {} + 2>/dev/null
      (umask 077; mkdir -p -- "$_folder") 2>/dev/null && [ -O "$_state" ] || { _folder=$_spare; mkdir -m 700 -- "$_folder"; } || exit 1
      case \${LC_ALL:-\${LC_CTYPE:-\${LANG:-C}}} in C | POSIX) export LC_CTYPE=C.UTF-8 ;; esac
      python3 -B -c ${FIRST_PROGRAM} "$_folder" || { rm -rf -- "$_folder"; exit 1; }`;
  }

  /**
   * Each pipe is first opened both ways, so that opening never waits for a runner that has ended. The first line then
   * fails if there is none, and otherwise has the runner put new pipes in place for the next command. That
   * line names the run's lock, if this is an action. Where the environment may have changed, it comes next, in hexadecimal.
   */
  get #exchange(): Command {
    return sh`${this.#findFolder}
      [ -O "$_folder" ] && [ -p "$_folder/in" ] && [ -p "$_folder/out" ] || exit ${String(NO_RUNNER)}
      (exec 4<>"$_folder/out" 5<"$_folder/out" 4<>"$_folder/in" 6>"$_folder/in" 4<&-
        trap '' PIPE
        printf '%s\n' ${HELD_LOCK} >&6 2>/dev/null || exit ${String(NO_RUNNER)}
        [ -z ${HELD_LOCK} ] && [ ! -f ${ENVIRONMENT_FILE} ] || od -An -v -tx1 /proc/self/environ | tr -d '\n' >&6
        cat >&6; sed '/^{/q' <&5; exit 0)`;
  }
}
