import { randomUUID } from "node:crypto";
import type { Writable } from "node:stream";
import { messageOf } from "../errors/diagnostic.ts";
import { type Command, sh } from "./command.ts";
import { MarkerReader } from "./marker-reader.ts";
import { printing } from "./printing.ts";
import { SharedLimit } from "./shared-limit.ts";
import {
  type CommandResult,
  HostError,
  MAX_OUTPUT_BYTES,
  MAX_TAME_BYTES,
  outputLost,
  type RunOptions,
  type Shell,
  withinLimit,
} from "./shell.ts";
import { withTimeLimit } from "./time-limit.ts";

/** The two ends of a running `sh`. */
export interface ShellLink {
  input: Writable;
  output: AsyncIterable<Buffer>;
  close(): Promise<void>;
}

export interface ShellStart {
  /** Runs in the long-lived shell itself, so its umask and variables hold for every later command. */
  setUp?: Command;
  /**
   * Tame requests (see `RunOptions.isTame`) that the caller is about to make. They are sent with the set-up, so each
   * reply is already on its way when `run` is called.
   */
  expected?: readonly Command[];
}

type Upload = { size: number; chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array> };

/** Input up to this size rides inside its request, which saves the round trip of an upload. */
const INLINE_INPUT_BYTES = 16 * 1024;
const MAX_NOISE_BYTES = 1024 * 1024;
/** A scratch folder with less room than this is used only if no other has more. */
const AMPLE_BYTES = 128 * 1024;
const BLOCK_BYTES = 4096;
/** Stands for the exit code of a request that left the folder full. */
const FULL = "full";

/** A private folder that lasts as long as the shell. */
export const SCRATCH_FOLDER = sh`"$_scratch"`;

/** A script that every later request starts with, for as long as the shell lives. */
export const ENVIRONMENT_FILE = sh`"$_scratch/environment"`;

const EVALUATE = sh`[ ! -f ${ENVIRONMENT_FILE} ] || . ${ENVIRONMENT_FILE}; eval "set --; $1"`;

export const newMarker = (): string => `seaspray-${randomUUID()}`;

/**
 * Sets up the long-lived shell: its scratch folder, its clean-up, and the functions that run a request and reply.
 *
 * Output goes to fresh files, so that a command's background child cannot write into a later reply, and `eval` in a
 * subshell keeps a syntax error or an `exit` from ending the shell. Starting processes is most of what a request costs,
 * so a file is emptied at once and removed later, with many others.
 *
 * The scratch folder is tested with a write, because a host whose /tmp is full is one that somebody needs to reach. A
 * command need not notice that its output was cut short, so the folder is tested again after it, before that output is
 * freed.
 *
 * HUP is trapped because a hang-up ends the input as well, and exiting for both would cut the clean-up short. SHLVL is
 * set because, under sshd, a bash that thinks it is the outermost shell reads .bashrc even for one command.
 */
const PRELUDE = sh`{
exec 2>/dev/null
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin; export PATH
SHLVL=3; export SHLVL
_has_room() { printf "%$1s" '' >>"$_scratch/$_turn.room" && true >"$_scratch/$_turn.room"; }
_turn=0
for _wanted in ${[String(AMPLE_BYTES), String(BLOCK_BYTES)]}; do
  for _parent in "\${TMPDIR:-/tmp}" /dev/shm "$HOME"; do
    _scratch=$(mktemp -d "$_parent/seaspray.XXXXXXXX") && _has_room $_wanted && break 2
    rm -rf "$_scratch"; _scratch=
  done
done
trap 'trap "" HUP INT PIPE TERM; rm -rf "$_scratch"' EXIT
trap exit INT PIPE TERM
trap : HUP
_turn=1
_run() { (${EVALUATE}) >"$_scratch/$_turn.out" 2>"$_scratch/$_turn.err"; }
_tame() { (${EVALUATE}) 2>"$_scratch/$_turn.err"; }
_show() { [ ! -s "$1" ] || { head -c ${String(MAX_OUTPUT_BYTES + 1)} "$1"; true >"$1"; }; }
_reply() {
  [ -n "$3" ] || _has_room ${String(BLOCK_BYTES)} || set -- ${FULL} "$2"
  _show "$_scratch/$_turn.out"; _end=$2$2
  [ ! -s "$_scratch/$_turn.err" ] || { printf %s "$2"; _show "$_scratch/$_turn.err"; _end=$2; }
  printf %s "$_end$1$2"
  [ $(((_turn += 1) % 64)) != 0 ] || rm -f "$_scratch"/*.out "$_scratch"/*.err "$_scratch"/*.room
}
}`;

/** Makes a `Shell` of a running `sh`. Whatever it printed before is discarded. */
export async function startShell(link: ShellLink, { setUp = sh`:`, expected = [] }: ShellStart = {}): Promise<Shell> {
  const reader = new MarkerReader(link.output);
  const marker = newMarker();
  // A failed write shows as the end of the output, which is where it is reported.
  link.input.on("error", () => {});
  // A dead terminal fails the write with no signal, and the requests that are waiting must not run for nobody.
  const greeting = sh`printf %s ${marker} "$_scratch" ${marker}; echo || exit; [ -n "$_scratch" ] || exit`;
  // A hook may have read a script in strict mode, under which our requests would mean something else.
  link.input.write(sh`${PRELUDE}; { ${setUp}; } </dev/null; set +aCefu; unset IFS; ${greeting}`.text + "\n");
  const started = awaitGreeting(link, reader, marker);
  const shell = new FramedShell(link, reader, started, expected);
  await started;
  return shell;
}

async function awaitGreeting(link: ShellLink, reader: MarkerReader, marker: string): Promise<void> {
  await reader.until(marker, MAX_NOISE_BYTES);
  const scratch = await reader.until(`${marker}\n`, MAX_NOISE_BYTES);
  if (scratch.length > 0) return;
  await link.close();
  throw new HostError("unreachable", "The login cannot write to any of /tmp, /dev/shm and its home folder.");
}

class FramedShell implements Shell {
  /** These two settle when the next request may be sent, and when the next reply may be read. */
  #sendTurn: Promise<unknown> = Promise.resolve();
  #readTurn: Promise<unknown>;
  readonly #expected = new Map<string, Promise<CommandResult>>();
  readonly #waiting = new Set<(error: HostError) => void>();
  readonly #sharedLimit = new SharedLimit((command, options) => this.#runNow(command, options));
  #unsent = "";
  #failure?: HostError;
  #closed?: Promise<void>;

  constructor(
    private readonly link: ShellLink,
    private readonly reader: MarkerReader,
    started: Promise<void>,
    expected: readonly Command[],
  ) {
    this.#readTurn = started;
    this.sendAhead(expected);
  }

  sendAhead(expected: readonly Command[]): void {
    for (const command of expected.filter(({ text }) => !this.#expected.has(text))) {
      const reply = this.run(command, { isTame: true });
      // A failure is thrown to whoever collects the reply.
      reply.catch(() => {});
      this.#expected.set(command.text, reply);
    }
  }

  run(command: Command, options: RunOptions = {}): Promise<CommandResult> {
    const early = this.#expected.get(command.text);
    if (early && this.#expected.delete(command.text)) return early;
    if (options.isTame && options.limitSeconds && !options.stdin && !options.isLarge)
      return this.#sharedLimit.run(command, options.limitSeconds);
    this.#sharedLimit.flush();
    return this.#runNow(command, options);
  }

  #runNow(command: Command, options: RunOptions = {}): Promise<CommandResult> {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      this.#waiting.add(reject);
      this.#request(options.limitSeconds ? withTimeLimit(command, options.limitSeconds) : command, options)
        .then(
          (reply) => (reply ? resolve(reply) : reject(outputLost())),
          (error: unknown) => this.#fail(error),
        )
        .finally(() => this.#waiting.delete(reject));
    });
  }

  close(): Promise<void> {
    return this.#fail(new HostError("link-lost", "The connection to the host was closed."));
  }

  #fail(error: unknown): Promise<void> {
    this.#failure ??=
      error instanceof HostError ? error : new HostError("link-lost", `The connection broke: ${messageOf(error)}`);
    for (const reject of this.#waiting) reject(this.#failure);
    return (this.#closed ??= this.link.close());
  }

  #request(command: Command, { stdin, isTame }: RunOptions): Promise<CommandResult | undefined> {
    const marker = newMarker();
    const run = isTame ? sh`_tame ${command.text}` : sh`_run ${command.text}`;
    if (stdin === undefined) return this.#exchange(sh`${run} </dev/null`, marker, isTame);
    if (stdin instanceof Uint8Array && stdin.length <= INLINE_INPUT_BYTES) {
      return this.#exchange(sh`${printing(stdin)} | ${run}`, marker, isTame);
    }
    const upload = stdin instanceof Uint8Array ? { size: stdin.length, chunks: [stdin] } : stdin;
    // What the command leaves unread is drained, or the shell would run it.
    const receive = sh`head -c ${String(upload.size)} | { ${run}; _code=$?; cat >/dev/null; exit $_code; }`;
    return this.#exchange(sh`printf %s ${marker}; ${receive}`, marker, isTame, upload);
  }

  #exchange(request: Command, marker: string, isTame = false, upload?: Upload): Promise<CommandResult | undefined> {
    // The braces keep the shell from running a request that a disconnect cut short.
    const frame = sh`{ ${request}; _reply $? ${marker} ${isTame ? "tame" : []}; }`.text + "\n";
    const sent = this.#sendTurn.then(() => this.#send(frame));
    const reply = Promise.all([sent, this.#readTurn]).then(async () => {
      if (upload) await this.reader.until(marker, 0);
      // Reading goes on meanwhile, because only the reader learns of a lost link: a blocked write would wait for ever.
      const [result] = await Promise.all([this.#readReply(marker, isTame), upload && this.#upload(upload)]);
      return result;
    });
    // Shells read ahead, so nothing but the upload may be on its way until its reply has come.
    this.#sendTurn = upload ? reply.catch(() => {}) : sent;
    this.#readTurn = reply;
    return reply;
  }

  /** Queues a frame until the next tick, so that requests which are made together share a packet. */
  #send(frame: string): void {
    const flush = (): void => {
      if (!this.#failure) this.link.input.write(this.#unsent);
      this.#unsent = "";
    };
    if (this.#unsent === "") process.nextTick(flush);
    this.#unsent += frame;
  }

  async #upload({ size, chunks }: Upload): Promise<void> {
    let left = size;
    for await (const chunk of chunks) {
      left -= chunk.length;
      if (left < 0 || this.#failure) break;
      await new Promise((resolve) => this.link.input.write(chunk, resolve));
    }
    if (left !== 0) throw new Error(`an upload did not have the ${size} bytes that it announced`);
  }

  /** Reads one reply. Returns undefined if a full disk may have cut its output short. */
  async #readReply(marker: string, isTame: boolean): Promise<CommandResult | undefined> {
    const stdout = await this.reader.until(marker, isTame ? MAX_TAME_BYTES : MAX_OUTPUT_BYTES + 1);
    const stderr = await this.reader.until(marker, MAX_OUTPUT_BYTES + 1);
    const status = (await this.reader.until(marker, FULL.length)).toString();
    if (status === FULL) return undefined;
    if (!/^\d+$/.test(status)) throw new Error("the host's reply made no sense");
    const reply = { code: Number(status), stdout, stderr };
    return isTame ? reply : withinLimit(reply);
  }
}
