import pMemoize from "p-memoize";
import { messageOf } from "../errors/diagnostic.ts";
import type { Ports } from "../ports/ports.ts";
import type { Stored } from "../ports/store.ts";

/** Stores one event for those of the listeners that want it and do not have it yet. */
export type Offer = (listeners: readonly Stored<"listeners">[]) => Promise<void>;

export const CATCH_UP_SECONDS = 10;

/**
 * Lets many events share one read of the listeners. Each is offered at once to those that were last read, and again
 * after the next read, so a listener that began in between gets it a little late and does not miss it.
 */
export class SharedListeners {
  #known: () => Promise<Stored<"listeners">[]>;
  readonly #offered = new Set<Offer>();
  #waiting?: AbortController;

  constructor(private readonly ports: Ports) {
    this.#known = pMemoize(() => ports.store.query("listeners"));
  }

  async offer(offer: Offer): Promise<void> {
    await offer(await this.#known());
    this.#offered.add(offer);
    if (!this.#waiting) void this.#catchUpSoon((this.#waiting = new AbortController()).signal);
  }

  /** Reads the listeners again, for the events since the last read. Its owner must call this after the last event. */
  async catchUp(): Promise<void> {
    this.#waiting?.abort();
    this.#waiting = undefined;
    const offers = [...this.#offered];
    if (offers.length === 0) return;
    const listeners = await this.ports.store.query("listeners");
    this.#known = async () => listeners;
    for (const offer of offers) {
      await offer(listeners);
      this.#offered.delete(offer);
    }
  }

  async #catchUpSoon(calledOff: AbortSignal): Promise<void> {
    const { clock, log } = this.ports;
    await clock.sleep(CATCH_UP_SECONDS * 1000, calledOff);
    if (calledOff.aborted) return;
    await this.catchUp().catch((error: unknown) => log("warning", `Events are held up: ${messageOf(error)}`));
  }
}
