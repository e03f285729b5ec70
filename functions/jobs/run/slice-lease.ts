import { randomUUID } from "node:crypto";
import { uniq } from "es-toolkit";
import { messageOf } from "../../errors/diagnostic.ts";
import { secondsAfter } from "../../ports/clock.ts";
import { type Lease, LEASE_SECONDS, RENEW_SECONDS, RESUME_SECONDS } from "../../ports/lease.ts";
import type { Ports } from "../../ports/ports.ts";
import type { LockRecord, RunRecord } from "../../ports/records/jobs.ts";
import { commitWithRetry, key, overwrite, replace, type Store } from "../../ports/store.ts";

/**
 * Renews the leases of all of a slice's runs with one write, to a document that they and their locks name. That document
 * says only how long each run is alive. What fences a worker is still the version of the run itself.
 *
 * A claim lasts for one lease by itself, so a slice that ends before its first renewal stores no such document.
 */
export class SliceLease {
  readonly id = randomUUID();
  readonly #members = new Map<string, Lease>();
  /** A run that ended with no result stays here for a while, so that its host is kept for it to be resumed. */
  readonly #heldUntil = new Map<string, Date>();
  #version: string | null = null;
  /** Set while somebody else may have taken or ended one of the runs. */
  #isInDoubt = false;
  #idle = new AbortController();
  #renewing = Promise.resolve();

  constructor(private readonly ports: Ports) {}

  /** Keeps a run's lease, which was claimed to last `until` then, alive until it ends. */
  keep(host: string, lease: Lease, until: Date): void {
    this.#members.set(host, lease);
    this.#heldUntil.set(host, until);
    const leave = (): void => {
      if (this.#members.delete(host) && this.#members.size === 0) this.#idle.abort();
    };
    for (const signal of [lease.ended, lease.lost]) signal.addEventListener("abort", leave);
    if (this.#members.size > 1) return;
    const { signal } = (this.#idle = new AbortController());
    this.#renewing = this.#renewing.then(() => this.#keepRenewing(signal));
  }

  async #keepRenewing(idle: AbortSignal): Promise<void> {
    const { clock, log } = this.ports;
    for (;;) {
      await clock.sleep(RENEW_SECONDS * 1000, idle);
      if (idle.aborted) return;
      try {
        await this.#renew();
      } catch (error) {
        log("warning", `A lease could not be renewed: ${messageOf(error)}`);
        for (const [host, lease] of this.#members) if (this.#hasRunOut(host)) lease.giveUp();
      }
    }
  }

  async #renew(): Promise<void> {
    const { store, clock } = this.ports;
    const [now, hosts] = [clock.now(), [...this.#members.keys()]];
    for (const [host, until] of this.#heldUntil)
      if (!this.#members.has(host) && secondsAfter(until, RESUME_SECONDS) <= now) this.#heldUntil.delete(host);
    const until = secondsAfter(now, LEASE_SECONDS);
    const runs = Array.from(this.#heldUntil, ([host, last]) => ({ host, until: hosts.includes(host) ? until : last }));
    const write = overwrite(key("leases", this.id), { until, runs });

    let versions = await store.commit([{ ...write, ifVersion: this.#version }]);
    this.#isInDoubt ||= !versions || hosts.some((host) => this.#hasRunOut(host));
    versions ??= await store.commit([write]);
    this.#version = versions![0]!;
    for (const host of hosts) this.#heldUntil.set(host, until);
    if (this.#isInDoubt) await Promise.all(Array.from(this.#members.values(), (lease) => lease.renew()));
    this.#isInDoubt = false;
  }

  #hasRunOut(host: string): boolean {
    return this.ports.clock.now() >= this.#heldUntil.get(host)!;
  }
}

/** Has a run's worker find out at its next renewal that the run was ended from outside. */
export async function alertWorker({ lease }: RunRecord, { store, clock }: Ports): Promise<void> {
  if (lease === undefined) return;
  const at = key("leases", lease);
  await commitWithRetry(store, async () => {
    const stored = await store.get(at);
    return { writes: [replace(at, stored, stored?.data ?? { until: clock.now(), runs: [] })], result: undefined };
  });
}

type Held = Pick<RunRecord | LockRecord, "host" | "lease">;

/** Reads the leases that these runs or locks name. The function that it gives says until when one was renewed. */
async function renewalsOf(held: readonly Held[], store: Store): Promise<(one: Held) => Date | undefined> {
  const ids = uniq(held.flatMap(({ lease }) => lease ?? []));
  const stored = ids.length > 0 ? await store.getMany(ids.map((id) => key("leases", id))) : [];
  return ({ host, lease }) =>
    stored.find((found) => found && found.key.id === lease)?.data.runs.find((run) => run.host === host)?.until;
}

/** Lists those of the runs that are in a worker's hands, or are waiting for a time that has not come. */
export async function notYetDue(runs: readonly RunRecord[], { store, clock }: Ports): Promise<RunRecord[]> {
  const now = clock.now();
  const isAhead = (time?: Date): boolean => time !== undefined && time > now;
  const renewedUntil = await renewalsOf(
    runs.filter(({ dueAt }) => !isAhead(dueAt)),
    store,
  );
  return runs.filter((run) => isAhead(run.dueAt) || isAhead(renewedUntil(run)));
}

/** Tells whether a lock still keeps its host. */
export async function isInForce(lock: LockRecord, { store, clock }: Ports): Promise<boolean> {
  const now = clock.now();
  if ((lock.heldUntil ?? lock.expiresAt) > now) return true;
  const renewed = (await renewalsOf([lock], store))(lock);
  return renewed !== undefined && secondsAfter(renewed, RESUME_SECONDS - LEASE_SECONDS) > now;
}
