/**
 * This folder lets a run that was cut short resume without repeating an action, and keeps two jobs off one host. Both
 * rest on one folder on the host, which is the lock and holds the journal.
 *
 * Start at `Journal`, which records each action; `replay.ts` reads the entries back. `host-lock.ts` decides who gets
 * the lock, and `host-folder.ts` and `host-entry.ts` have the shell commands.
 */
import { createHmac, randomBytes } from "node:crypto";
import type { Command } from "../../ssh/command.ts";
import { type CommandResult, HostError, type RunOptions, type Shell } from "../../ssh/shell.ts";
import type { Fact, FactBatch, FactKind } from "../fact.ts";
import { diverged, goingDown, JournalError, leftNoResult, NoRoomForGroup } from "./error.ts";
import type { Ending } from "./host-entry.ts";
import type { HostLock } from "./host-lock.ts";
import { PendingTriggers } from "./pending-triggers.ts";
import { digestOf, type RecordedReads, sealEntry, type Sealer } from "./recorded-reads.ts";
import { Replay } from "./replay.ts";
import { type Behind, SentBehind } from "./sent-behind.ts";

export interface JournalParts {
  shell(): Promise<Shell>;
  /** Returns the same lock each time. If there is none to be had, actions run unjournalled. */
  lock(): Promise<HostLock | undefined>;
  /**
   * Must check that this attempt still owns the run, and record on the run that it has acted. It is called before the
   * first entry of each kind.
   */
  beforeFirstAction(lock: HostLock | undefined, kind: EntryKind): Promise<void>;
  sealer: Sealer;
  /** Once the journal has this many entries, guards and templates' calls get entries too, so they outlive a worker. */
  journalsGuardsFrom?: number;
}

type EntryKind = "action" | "guard";

export interface ActionOwner extends Behind {
  /** The state that acts. */
  owner?: string;
  /** The pending triggers that are cleared once the action has run. */
  clears?: readonly string[];
  /** A group that was killed has a reply all the same, which tells how far it came. */
  isGroup?: boolean;
}

interface Request extends Pick<RunOptions, "stdin"> {
  run: Command;
  isLeftRunning?: true;
}

/** How an action ended, or else the way to wait for that. */
type Progress = Ending & { awaitEnding?: () => Promise<Ending> };

const noReads = (): RecordedReads => ({ since: new Date(), facts: [], answers: [] });

/**
 * Makes a run resumable. Each action is journalled on the host before it starts, with everything that the run read
 * since the action before. A resumed run starts from the top, is given those same answers and each action's own reply,
 * and so comes to where the last attempt was with the same results and pending triggers, having run nothing again.
 */
export class Journal {
  pendingTriggers = new PendingTriggers();
  /** What ended the attempt, even if a module has since caught it. */
  failure?: HostError;
  /** The number of entries, if a guard or a template has called the host since the last one. A resume repeats those. */
  unjournalledFrom?: number;
  #replay?: Replay;
  #lastOwner?: string;
  /** The parallel states whose actions have been left running. */
  readonly #leftRunning = new Set<string>();
  #reads = noReads();
  #seed: Uint8Array = randomBytes(32);
  #entries = 0;
  #draws = 0;
  #generations = 0;
  #actingDepth = 0;
  #lastAction: Promise<unknown> = Promise.resolve();
  readonly #fences: Partial<Record<EntryKind, Promise<void>>> = {};
  #isGoingDown = false;
  #sentBehind?: SentBehind;

  /** The shell for requests that change nothing. Their replies are recorded for a replay. */
  readonly reader: Shell = { run: (command, options) => this.#read(command, options), close: async () => {} };

  /** The shell that modules are given. Their requests count as actions inside `acting`, and as reads outside it. */
  readonly shell: Shell = {
    run: (command, options) => (this.#actingDepth > 0 ? this.act(command, options) : this.#guard(command, options)),
    close: async () => {},
  };

  constructor(private readonly parts: JournalParts) {}

  /** Starts the journal, or its replay if the run resumes. `lock` is given if it is held already. */
  async open(lock: HostLock | undefined, resumes: boolean): Promise<void> {
    if (lock && resumes) this.#replay = await Replay.start(lock, this.parts.sealer);
    const [seed, pendingTriggers] = await this.recall(
      "start",
      async () => [this.#seed, lock?.pendingTriggers] as const,
    );
    [this.#seed, this.pendingTriggers] = [seed, new PendingTriggers(pendingTriggers)];
  }

  /** The states whose actions may still be running, or else the one that asked for the latest action. */
  get lastOwner(): string | undefined {
    return [...this.#leftRunning].join(", ") || this.#lastOwner;
  }

  get isReplaying(): boolean {
    return this.#replay !== undefined;
  }

  get isActing(): boolean {
    return this.#actingDepth > 0;
  }

  get hasEntries(): boolean {
    return this.#entries > 0;
  }

  /** Whether this attempt took the run further than those before it. */
  get hasAdvanced(): boolean {
    return Object.keys(this.#fences).length > 0;
  }

  get journalsGuards(): boolean {
    return this.#entries >= (this.parts.journalsGuardsFrom ?? Infinity);
  }

  /** Returns the run's time, which stands still between actions so that a replay sees the same. */
  now(): Date {
    return this.#replay?.since ?? this.#reads.since;
  }

  /** Returns 32 random bytes. A replay gets the same sequence. */
  draw(): Buffer {
    return createHmac("sha256", this.#seed).update(String(this.#draws++)).digest();
  }

  async acting<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#actingDepth++;
    return work().finally(() => this.#actingDepth--);
  }

  /**
   * Asks a question whose answer may differ by the time of a resume, and records the answer. A replay gets the recorded
   * answer, which must survive `structuredClone`.
   */
  async recall<Answer>(question: string, ask: () => Promise<Answer>): Promise<Answer> {
    if (this.#replay) return this.#replay.answer(digestOf(question)) as Answer;
    const answer = await ask();
    this.#reads.answers.push([digestOf(question), answer]);
    return answer;
  }

  /** Numbers the moments at which facts are read, since one question may get several answers between two actions. */
  nextGeneration(): number {
    return this.#generations++;
  }

  recallFact(fact: Fact<unknown>, generation: number): FactBatch {
    if (!this.#replay) throw diverged();
    return this.#replay.fact(fact, generation);
  }

  /**
   * Returns a function that adds a reply to the recorded reads. If an action is sent before the reply comes, the reply
   * is left out of the journal.
   */
  factKeeper(generation: number): (kind: FactKind<unknown>, batch: FactBatch) => void {
    const { facts } = this.#reads;
    return (kind, batch) => facts.push({ ...batch, kind, generation });
  }

  /**
   * Runs a command outside the journal, for what lasts only as long as the connection and so is redone by every
   * attempt.
   */
  setUp(command: Command, options?: RunOptions): Promise<CommandResult> {
    return this.#watched(async () => (await this.parts.shell()).run(command, options));
  }

  act(run: Command, { stdin }: RunOptions = {}, actionOwner: ActionOwner = {}): Promise<CommandResult> {
    return this.#journalled("action", run, stdin, actionOwner);
  }

  /**
   * Starts an action and leaves it running. Gives a function that waits for its reply. A resumed run has waited for all
   * such actions before it began.
   */
  async start(run: Command, { stdin }: RunOptions, actionOwner: ActionOwner): Promise<() => Promise<CommandResult>> {
    const progress = await this.#inTurn("action", { run, stdin, isLeftRunning: true }, actionOwner);
    return async () =>
      replyOf(progress.awaitEnding ? await this.#watched(progress.awaitEnding) : progress, actionOwner);
  }

  /** Sends a request that changes nothing, but may take long. One that the host limits in time is never journalled. */
  #guard(command: Command, options: RunOptions = {}): Promise<CommandResult> {
    if (options.limitSeconds !== undefined) return this.#read(command, options);
    if (this.journalsGuards) return this.#journalled("guard", command, options.stdin, {});
    if (!this.#replay && !this.failure) this.unjournalledFrom = this.#entries;
    return this.#read(command, options);
  }

  async #journalled(
    kind: EntryKind,
    run: Command,
    stdin: RunOptions["stdin"],
    actionOwner: ActionOwner,
  ): Promise<CommandResult> {
    return replyOf(await this.#inTurn(kind, { run, stdin }, actionOwner), actionOwner);
  }

  #inTurn(kind: EntryKind, request: Request, actionOwner: ActionOwner): Promise<Progress> {
    const acted = this.#lastAction.then(() => this.#watched(() => this.#act(kind, request, actionOwner)));
    this.#lastAction = acted.catch(() => {});
    return acted;
  }

  #read(command: Command, options?: RunOptions): Promise<CommandResult> {
    const early = this.#sentBehind?.takeReplyTo(command);
    const ask = (): Promise<CommandResult> => this.setUp(command, options);
    const collect = early && (async () => (await this.#watched(() => early)) ?? ask());
    return this.recall(requestDigest(command, options?.stdin), collect ?? ask);
  }

  async #act(
    kind: EntryKind,
    { run, stdin, isLeftRunning }: Request,
    { owner = "", clears = [], isGroup, onSent, nextGuard }: ActionOwner,
  ): Promise<Progress> {
    const action = digestOf(owner, requestDigest(run, stdin));
    const refusal = digestOf("no room", action);
    if (this.#replay?.hasAnswer(refusal)) throw new NoRoomForGroup();
    this.#lastOwner = owner || this.#lastOwner;
    const triggersBefore = this.pendingTriggers.takeUnwritten();
    this.pendingTriggers.clear(clears);
    const triggersAfter = this.pendingTriggers.takeUnwritten();
    if (this.#replay) {
      const ending = this.#replay.endingOf(action);
      if (!(await this.#replay.advance())) [this.#replay, this.#reads] = [undefined, noReads()];
      this.#entries++;
      return ending;
    }

    this.#sentBehind = undefined;
    const lock = await this.parts.lock();
    await (this.#fences[kind] ??= this.parts.beforeFirstAction(lock, kind));
    this.unjournalledFrom = undefined;
    if (!lock) return { reply: await (await this.parts.shell()).run(run, { stdin }) };
    const reads = this.#reads;
    const sealedEntry = sealEntry(reads, action, this.parts.sealer);
    this.#reads = noReads();
    const entry = { journal: lock.journal, index: this.#entries++ };
    const journalled = { run, stdin, sealedEntry, triggersBefore, triggersAfter, isGroup };
    if (!isLeftRunning) {
      const running = lock.folder.run(lock.name, entry, journalled);
      // A guard that gets an entry of its own cannot be sent before that entry.
      const guard = this.journalsGuards || this.isActing ? undefined : nextGuard;
      const behind = (this.#sentBehind = new SentBehind(lock, entry, { onSent, nextGuard: guard }));
      const ending = await running.catch((error: unknown) => {
        behind.drop();
        if (!isGroup || !(error instanceof JournalError) || error.trouble !== "unwritable") throw error;
        // Nothing was claimed, so the next action takes over the entry, and tells a resumed run of this refusal.
        reads.answers.push([refusal, true]);
        [this.#reads, this.#entries] = [reads, entry.index];
        this.pendingTriggers.putBack(triggersBefore);
        throw new NoRoomForGroup();
      });
      // A command whose wrapper was killed may still be running.
      if (ending.isGoingDown || !ending.reply) behind.drop();
      this.#reads.since = new Date();
      return this.#noted(ending);
    }
    const pid = await lock.folder.start(lock.name, entry, journalled);
    this.#leftRunning.add(owner);
    const awaitEnding = async (): Promise<Ending> => {
      const ending = await lock.folder.awaitEnding(lock.name, entry, pid);
      this.#leftRunning.delete(owner);
      return this.#noted(ending);
    };
    return { awaitEnding };
  }

  #noted({ isGoingDown, ...ending }: Ending & { isGoingDown: boolean }): Ending {
    this.#isGoingDown = isGoingDown;
    return ending;
  }

  async #watched<Result>(request: () => Promise<Result>): Promise<Result> {
    // A host that is shutting down gives answers that no decision should rest on.
    if (this.#isGoingDown) this.failure ??= goingDown();
    if (this.failure) throw this.failure;
    return request().catch((error: unknown) => {
      if (error instanceof HostError) this.failure ??= error;
      throw error;
    });
  }
}

function replyOf({ reply, partial }: Ending, { isGroup }: ActionOwner): CommandResult {
  if (typeof reply === "object") return reply;
  if (partial && isGroup) return partial;
  throw leftNoResult(reply);
}

function requestDigest({ text }: Command, stdin: RunOptions["stdin"]): string {
  return digestOf(text, stdin instanceof Uint8Array ? stdin : String(stdin?.size));
}
