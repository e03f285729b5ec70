import { messageOf } from "../errors/diagnostic.ts";
import { secondsAfter } from "./clock.ts";
import type { Ports } from "./ports.ts";
import type { Key, Write } from "./store.ts";

/** A dead worker's work becomes overdue after this long. A live worker renews its lease three times within it. */
export const LEASE_SECONDS = 45;
/** How long a host is kept for a dead worker's run to be resumed: a lease and a tick, with room to spare. */
export const RESUME_SECONDS = 180;
export const RENEW_SECONDS = LEASE_SECONDS / 3;
/** A run that has lasted this long is not resumed again, so no `run_timeout` may be longer. */
export const LONGEST_RUN_SECONDS = 86_400;

const nameOf = ({ collection, parent, id }: Key): string => JSON.stringify([collection, parent, id]);

/**
 * Ownership of a few documents by one attempt. Every write to them is fenced by their versions, so an attempt that
 * has been taken over, such as a handler that outlived its timeout, can write nothing more.
 */
export class Lease {
  readonly #versions = new Map<string, string>();
  /** The versions that our commits gave to the documents that are not held. */
  readonly #alsoWritten = new Map<string, string>();
  readonly #lost = new AbortController();
  readonly #ended = new AbortController();
  #writing: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly ports: Ports,
    private readonly holding: (until: Date) => Write[],
  ) {}

  /**
   * Claims the documents, or gives `undefined` if somebody else claimed first. `holding` gives the documents as they
   * stand while the lease lasts, with the preconditions of the claim. Whoever gets a lease must call `end`. The lease
   * renews itself, unless `keepAlive` takes that on.
   */
  static async claim(
    ports: Ports,
    holding: (until: Date) => Write[],
    keepAlive = (lease: Lease, until: Date): void => void lease.#keepRenewing(until),
  ): Promise<Lease | undefined> {
    const lease = new Lease(ports, holding);
    const until = secondsAfter(ports.clock.now(), LEASE_SECONDS);
    const writes = holding(until);
    const versions = await ports.store.commit(writes);
    if (!versions) return undefined;
    for (const [index, write] of writes.entries()) lease.#versions.set(nameOf(write.key), versions[index]!);
    keepAlive(lease, until);
    return lease;
  }

  /** Fires when another attempt may have taken over. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Writes the held documents again, which shows whether they are still ours. */
  async renew(): Promise<void> {
    if (!this.ended.aborted && !(await this.save())) this.giveUp();
  }

  giveUp(): void {
    this.#lost.abort();
  }

  /** Stores the held documents as they stand now, together with `also`. */
  save(also: readonly Write[] = []): Promise<boolean> {
    return this.#commit(() => [...this.#heldWrites(), ...also]);
  }

  /** Gives the version with which `save` last stored one of its `also`. */
  savedVersion(at: Key): string | undefined {
    return this.#alsoWritten.get(nameOf(at));
  }

  /** Stops renewing, and makes the last writes. May be called again if a precondition of the caller's own fails. */
  finish(writes: readonly Write[]): Promise<boolean> {
    this.end();
    return this.#commit(() => writes);
  }

  end(): void {
    this.#ended.abort();
  }

  #heldWrites(): Write[] {
    return this.holding(secondsAfter(this.ports.clock.now(), LEASE_SECONDS));
  }

  /** Commits after any earlier commit has ended, since each needs the versions that the one before it made. */
  #commit(plan: () => readonly Write[]): Promise<boolean> {
    const committed = this.#writing.then(async () => {
      const writes = plan().map((write) => ({
        ...write,
        ifVersion: this.#versions.get(nameOf(write.key)) ?? write.ifVersion,
      }));
      const versions = await this.ports.store.commit(writes);
      for (const [index, version] of (versions ?? []).entries()) {
        const name = nameOf(writes[index]!.key);
        (this.#versions.has(name) ? this.#versions : this.#alsoWritten).set(name, version);
      }
      return versions !== undefined;
    });
    this.#writing = committed.catch(() => undefined);
    return committed;
  }

  async #keepRenewing(claimedUntil: Date): Promise<void> {
    const { clock, log } = this.ports;
    let heldUntil = claimedUntil;
    while (!this.lost.aborted) {
      await clock.sleep(RENEW_SECONDS * 1000, this.#ended.signal);
      if (this.#ended.signal.aborted) return;
      const until = secondsAfter(clock.now(), LEASE_SECONDS);
      try {
        await this.renew();
        heldUntil = until;
      } catch (error) {
        log("warning", `A lease could not be renewed: ${messageOf(error)}`);
        if (clock.now() >= heldUntil) this.giveUp();
      }
    }
  }
}
