import { shutOut } from "../../functions/engine/journal/error.ts";
import type { Ending, EntryName, JournalledAction } from "../../functions/engine/journal/host-entry.ts";
import type * as real from "../../functions/engine/journal/host-folder.ts";
import { parseLockName, UNUSED_LOCK } from "../../functions/engine/journal/lock-name.ts";
import { type Command, sh } from "../../functions/ssh/command.ts";
import { membersIn } from "./model-group.ts";
import { type ModelLock, replying } from "./model-host.ts";
import type { ModelLink } from "./model-link.ts";

type Folder = Omit<real.HostFolder, "kill" | "running" | "start" | "awaitEnding">;
type Result<Method extends keyof Folder> = ReturnType<Folder[Method]>;

const SETTLE_SECONDS = 20;

/** A model link sends nothing ahead. */
export const takingIfIdle = (): Command => sh``;

/** Takes the place of engine/journal/host-folder.ts. One contract is tested on both. */
export class HostFolder implements Folder {
  constructor(
    private readonly link: ModelLink,
    private readonly place: real.Place,
  ) {}

  look(): Result<"look"> {
    return this.link.exchange(() => {
      this.#makeLock();
      return this.#lockState();
    });
  }

  #makeLock(): void {
    const unused = { lockName: UNUSED_LOCK, touchedAt: this.#now, pendingTriggers: "", entries: new Map() };
    if (!this.#lock) this.link.host.locks.set(this.#path, unused);
  }

  peek(): Result<"peek"> {
    return this.link.exchange(() => this.#lockState());
  }

  take(from: string, to: string, journal: string): Result<"take"> {
    return this.#holding(from, undefined, (lock) => this.#rename(lock, to, journal));
  }

  takeIfIdle({ job, lockName, journal }: real.LockRequest): Result<"takeIfIdle"> {
    return this.link.exchange(() => {
      this.#makeLock();
      const lock = this.#lock;
      const isIdle = lock?.lockName.startsWith("free") && parseLockName(lock.lockName)?.job !== job && !lock.process;
      return isIdle ? this.#rename(lock!, lockName, journal) : undefined;
    });
  }

  renew(lockName: string): Result<"renew"> {
    return this.#holding(lockName, undefined, (lock) => void (lock.touchedAt = this.#now));
  }

  pass(from: string, to: string, pendingTriggers?: string): Result<"pass"> {
    return this.#holding(
      from,
      undefined,
      (lock) => Object.assign(lock, { lockName: to, pendingTriggers: pendingTriggers ?? lock.pendingTriggers }).process,
    );
  }

  discard(lockName: string): Result<"discard"> {
    return this.#holding(lockName, undefined, (lock) => {
      if (lock.process) return;
      lock.entries.clear();
      if (this.place.job !== undefined) this.link.host.locks.delete(this.#path);
    });
  }

  run(lockName: string, { journal, index }: EntryName, action: JournalledAction): Result<"run"> {
    return this.#fenced(lockName, async (lock) => {
      if (lock.entries.has(`${journal}.${index}`)) throw shutOut();
      const entry: Awaited<Result<"read">> = { sealedEntry: action.sealedEntry };
      lock.entries.set(`${journal}.${index}`, entry);
      Object.assign(lock, {
        process: { journal, pid: 1 },
        touchedAt: this.#now,
        pendingTriggers: lock.pendingTriggers + action.triggersBefore,
      });
      if (action.isGroup) Object.assign(entry, await this.#runGroup(lock, lockName, action.stdin as Uint8Array));
      else entry.reply = await this.link.host.perform(action.run);
      lock.process = undefined;
      if (entry.reply)
        Object.assign(lock, { touchedAt: this.#now, pendingTriggers: lock.pendingTriggers + action.triggersAfter });
      return { reply: entry.reply, partial: entry.partial, isGoingDown: false };
    });
  }

  /** The simulation has no guards. */
  async runIfSucceeded(): Result<"runIfSucceeded"> {
    return undefined;
  }

  settle(lockName: string, journal: string): Result<"settle"> {
    return this.#fenced(lockName, async (lock) => {
      if (lock.process?.journal === journal) await this.link.host.timeline.sleep(SETTLE_SECONDS);
      const entries = [...lock.entries.keys()].filter((name) => name.startsWith(`${journal}.`)).length;
      return { entries: lock.process?.journal === journal ? undefined : entries, isGoingDown: false };
    });
  }

  read(lockName: string, { journal, index }: EntryName): Result<"read"> {
    return this.#fenced(lockName, async (lock) => ({ sealedEntry: "", ...lock.entries.get(`${journal}.${index}`) }));
  }

  async #runGroup(lock: ModelLock, lockName: string, stdin: Uint8Array): Promise<Ending> {
    const { host } = this.link;
    let printed = "";
    for (const member of membersIn(stdin)) {
      if (lock.lockName !== lockName || !host.links.has(this.link)) {
        host.stoppedGroups++;
        break;
      }
      lock.pendingTriggers += member.triggers;
      // A reboot may lose what was printed last, since only the triggers are made to reach the disk.
      if (!(await host.perform(member)))
        return { partial: printed && host.timeline.chance(0.5) ? replying(printed) : undefined };
      printed += "done\n";
    }
    return { reply: replying(`${printed}ended`) };
  }

  #rename(lock: ModelLock, to: string, journal: string): real.Taken {
    Object.assign(lock, { lockName: to, touchedAt: this.#now });
    for (const name of lock.entries.keys())
      if (!lock.process && !name.startsWith(`${journal}.`)) lock.entries.delete(name);
    return { process: lock.process, pendingTriggers: lock.pendingTriggers };
  }

  #holding<Reply>(lockName: string, otherwise: Reply, serve: (lock: ModelLock) => Reply): Promise<Reply> {
    return this.link.exchange(() => (this.#lock?.lockName === lockName ? serve(this.#lock) : otherwise));
  }

  #fenced<Reply>(lockName: string, serve: (lock: ModelLock) => Promise<Reply>): Promise<Reply> {
    return this.link.exchange(async () => {
      const reply = this.#lock?.lockName === lockName ? await serve(this.#lock) : undefined;
      if (this.#lock?.lockName !== lockName) throw shutOut();
      return reply!;
    });
  }

  #lockState(): real.LockState | undefined {
    const lock = this.#lock;
    return (
      lock && { lockName: lock.lockName, idleSeconds: Math.floor(this.#now - lock.touchedAt), process: lock.process }
    );
  }

  get #path(): string {
    return this.place.job ?? "";
  }

  get #lock(): ModelLock | undefined {
    return this.link.host.locks.get(this.#path);
  }

  get #now(): number {
    return this.link.host.timeline.seconds;
  }
}
