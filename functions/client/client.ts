/**
 * The client that a PaaS uses to create, destroy, start and stop VMs. It publishes a request on seaspray-provision, and
 * waits for the answers on seaspray-events. Start at `SeasprayClient`.
 *
 * This file imports nothing else of Seaspray, so that a PaaS loads only Pub/Sub's client and needs only this for types.
 */

import { randomUUID } from "node:crypto";
import { type Message, PubSub, type Subscription } from "@google-cloud/pubsub";

export interface ClientOptions {
  /** The Google Cloud project that Seaspray is deployed in. */
  project: string;
  /**
   * A subscription to `seaspray-events` that no other process reads: Pub/Sub gives each message to one reader.
   * Without it the client makes one of its own, and deletes it on `close`.
   */
  subscription?: string;
}

export interface VmOrder {
  profile: string;
  names: string[];
  /** Give your own ID to make a retry safe: the same ID and body makes nothing more, and gets the same answers. */
  requestId?: string;
  /** Stops the waiting, not the work. By default it fires after 25 minutes, or ten after a longer `create_timeout`. */
  signal?: AbortSignal;
}

export interface CreateOrder extends VmOrder {
  grains?: Record<string, unknown>;
  pillar?: Record<string, unknown>;
}

export interface VmAnswer {
  name: string;
  status: "created" | "destroyed" | "started" | "stopped" | "rebooted" | "failed" | "refused" | "gone";
  profile: string;
  address?: string;
  instanceId?: string;
  /** Compute Engine's name for a VM that came from a warm pool. */
  instanceName?: string;
  /** For a profile with a pool: whether the VM came from it. */
  warm?: boolean;
  /** Why it failed or was refused, or that the VM of a repeated request is gone. */
  cause?: string;
  /** When the request was published, as an ISO time. `phases` has the end of each phase in the same form. */
  publishedAt: string;
  phases: Partial<Record<"accepted" | "claimed" | "inserted" | "booted" | "reachable" | "finished", string>>;
}

/** Some VMs failed, were refused or are gone, or the request was refused. Those that succeeded exist, and are in `answers`. */
export class ProvisionError extends Error {
  override readonly name = "ProvisionError";

  constructor(
    message: string,
    readonly requestId: string,
    readonly answers: VmAnswer[],
  ) {
    super(message);
  }
}

interface SeasprayEvent {
  tag: string;
  requestId?: string;
  data: Omit<VmAnswer, "status"> & { messageId?: string; answered?: string[] };
}

interface Waiter {
  requestId: string;
  /** Says that the request is being published. It gives the message's ID. */
  sending(messageId: Promise<string>): void;
  hear(event: SeasprayEvent): void;
  fail(error: unknown): void;
}

const OPTION_KEYS = ["project", "subscription"] satisfies (keyof ClientOptions)[];
const ORDER_KEYS = ["profile", "names", "requestId", "signal", "grains", "pillar"] satisfies (keyof CreateOrder)[];
const LONGEST_REQUEST_ID = 200;
const REQUEST_ID = /^[^\u0000-\u001f\u007f\p{Surrogate}]+$/u;
const DEFAULT_CREATE_TIMEOUT_SECONDS = 900;
/** The answer to a create that timed out may wait for a dead worker to be replaced, and for the VM to be deleted. */
const ANSWER_SECONDS = 600;
/** Pub/Sub deletes our subscription after this long if its process died before closing. It allows no shorter time. */
const SUBSCRIPTION_LIFE_SECONDS = 86_400;

/** Says which of the keys are unknown, if any is. A misspelt `pillar` would otherwise make a VM without its settings. */
function unknownKeysIn(given: [string, unknown][], known: readonly string[]): string | undefined {
  const unknown = given.filter(([key, value]) => value !== undefined && !known.includes(key));
  if (unknown.length === 0) return undefined;
  return `There is no key ${unknown.map(([key]) => `"${key}"`).join(" or ")}. The keys are: ${known.join(", ")}.`;
}

/** The default limit of a wait. It grows when Seaspray says that the profile has a longer `create_timeout`. */
class Patience {
  readonly #over = new AbortController();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly requestId: string) {
    this.#outlast(DEFAULT_CREATE_TIMEOUT_SECONDS);
  }

  get signal(): AbortSignal {
    return this.#over.signal;
  }

  hear({ tag, requestId, data }: SeasprayEvent): void {
    if (tag === "seaspray/provision/accepted" && requestId === this.requestId)
      this.#outlast((data as { createTimeout?: number }).createTimeout!);
  }

  end(): void {
    clearTimeout(this.#timer);
  }

  #outlast(createTimeout: number): void {
    const seconds = createTimeout + ANSWER_SECONDS;
    const reason = new DOMException(`Seaspray did not answer within ${seconds} seconds.`, "TimeoutError");
    this.end();
    this.#timer = setTimeout(() => this.#over.abort(reason), seconds * 1000).unref();
  }
}

/**
 * Sends requests and waits for their answers. Keep one for the life of the process: its first request also subscribes.
 */
export class SeasprayClient {
  readonly #pubsub: PubSub;
  readonly #waiters = new Set<Waiter>();
  readonly #patiences = new Set<Patience>();
  #subscription: Promise<Subscription> | undefined;

  constructor(private readonly options: ClientOptions) {
    const unknown = unknownKeysIn(Object.entries(options), OPTION_KEYS);
    if (unknown) throw new TypeError(unknown);
    this.#pubsub = new PubSub({ projectId: options.project });
  }

  /** Resolves when every VM is ready, with the answers in the order of `names`. */
  provision(order: CreateOrder): Promise<VmAnswer[]> {
    return this.#request("create", order);
  }

  /** The order that made the VMs may be given as it is: its grains and pillar go with them. */
  destroy(order: VmOrder): Promise<VmAnswer[]> {
    return this.#request("destroy", { ...order, grains: undefined, pillar: undefined });
  }

  power(action: "start" | "stop" | "reboot", order: VmOrder): Promise<VmAnswer[]> {
    return this.#request(action, order);
  }

  async close(): Promise<void> {
    this.#failAll(new Error("The client was closed."));
    const subscription = await this.#subscription?.catch(() => undefined);
    await subscription?.close();
    if (this.options.subscription === undefined) await subscription?.delete();
    await this.#pubsub.close();
  }

  async #request(action: string, order: CreateOrder): Promise<VmAnswer[]> {
    const { profile, names, grains, pillar, requestId = randomUUID() } = order;
    if (typeof requestId !== "string" || !REQUEST_ID.test(requestId) || requestId.length > LONGEST_REQUEST_ID) {
      const rule = `a string of 1 to ${LONGEST_REQUEST_ID} characters, none of them a control character`;
      throw new ProvisionError(`The requestId must be ${rule}.`, requestId, []);
    }
    // A script's order also holds the options of its client.
    const own = Object.entries(order).filter(([key, value]) => value !== this.options[key as keyof ClientOptions]);
    const unknown = unknownKeysIn(own, ORDER_KEYS);
    if (unknown) throw new ProvisionError(unknown, requestId, []);
    const patience = new Patience(requestId);
    const signal = order.signal ?? patience.signal;
    signal.throwIfAborted();
    const json = { requestId, action, profile, names, grains, pillar, answerAgain: order.requestId !== undefined };
    const [waiter, answered] = awaitAnswers(requestId, names, json.answerAgain);
    const giveUp = (): void => waiter.fail(signal.reason);
    this.#waiters.add(waiter);
    this.#patiences.add(patience);
    signal.addEventListener("abort", giveUp);
    // The subscription is opened first, since it gets only what is published after it was made.
    this.#listen()
      .then(() => waiter.sending(this.#pubsub.topic("seaspray-provision").publishMessage({ json })))
      .catch((error: unknown) => waiter.fail(error));
    return answered.finally(() => {
      this.#waiters.delete(waiter);
      this.#patiences.delete(patience);
      patience.end();
      signal.removeEventListener("abort", giveUp);
    });
  }

  #listen(): Promise<Subscription> {
    this.#subscription ??= this.#subscribe().catch((error: unknown) => {
      this.#subscription = undefined;
      throw error;
    });
    return this.#subscription;
  }

  async #subscribe(): Promise<Subscription> {
    const topic = this.#pubsub.topic("seaspray-events");
    const name = this.options.subscription ?? `seaspray-client-${randomUUID()}`;
    if (this.options.subscription === undefined)
      await topic.createSubscription(name, {
        expirationPolicy: { ttl: { seconds: SUBSCRIPTION_LIFE_SECONDS } },
        messageRetentionDuration: 3600,
      });
    const subscription = topic.subscription(name, { streamingOptions: { maxStreams: 1 } });
    subscription.on("message", (message: Message) => {
      message.ack();
      const event = JSON.parse(message.data.toString()) as SeasprayEvent;
      for (const waiter of this.#waiters) if (concerns(event, waiter)) waiter.hear(event);
      for (const patience of this.#patiences) patience.hear(event);
    });
    // Pub/Sub's client retries what will pass. After anything else the stream is dead, so the next request reopens it.
    subscription.on("error", (error) => {
      this.#subscription = undefined;
      this.#failAll(error);
    });
    return subscription;
  }

  #failAll(error: unknown): void {
    for (const waiter of this.#waiters) waiter.fail(error);
  }
}

/** A message that cannot be read at all is refused with no `requestId`. */
function concerns({ tag, requestId }: SeasprayEvent, waiter: Waiter): boolean {
  return requestId === waiter.requestId || (requestId === undefined && tag === "seaspray/refused");
}

/**
 * Waits for a request's answers. If the caller chose the `requestId`, somebody may have used it for other VMs. So the
 * answers count only once an event has named our own message, and so does a refusal.
 */
function awaitAnswers(requestId: string, names: readonly string[], mayBeTaken: boolean): [Waiter, Promise<VmAnswer[]>] {
  let waiter: Waiter;
  const answered = new Promise<VmAnswer[]>((resolve, fail) => {
    const answers = new Map<string, VmAnswer>();
    // These names need an answer to our own message. An older one may tell of a VM that has gone since.
    let needOwn = mayBeTaken ? names : [];
    const haveOwn = new Set<string>();
    let sent: Promise<string> | undefined;
    const take = ({ tag, data: { messageId, ...data }, ...event }: SeasprayEvent, ownId: string): void => {
      const isOwn = messageId === undefined ? event.requestId === requestId : messageId === ownId;
      if (tag === "seaspray/refused") return isOwn ? fail(new ProvisionError(data.cause!, requestId, [])) : undefined;
      const [, name = "", status] = /^salt\/cloud\/([^/]+)\/(\w+)$/.exec(tag) ?? [];
      if (tag === "seaspray/repeated" && isOwn) needOwn = data.answered ?? [];
      else if (!names.includes(name) || (haveOwn.has(name) && !isOwn)) return;
      else answers.set(name, { ...data, status: status as VmAnswer["status"] });
      if (isOwn) haveOwn.add(name);
      if (answers.size < names.length || !needOwn.every((each) => haveOwn.has(each))) return;
      const all = names.map((each) => answers.get(each)!);
      const bad = all.filter((answer) => ["failed", "refused", "gone"].includes(answer.status));
      if (bad.length === 0) return resolve(all);
      fail(new ProvisionError(bad.map((answer) => `${answer.name}: ${answer.cause}`).join("\n"), requestId, all));
    };
    waiter = {
      requestId,
      sending: (messageId) => void (sent = messageId).catch(fail),
      // An answer can come before Pub/Sub has told us our message's ID.
      hear: (event) => void sent?.then((ownId) => take(event, ownId)).catch(fail),
      fail,
    };
  });
  return [waiter!, answered];
}

/** Makes one request with a client of its own. */
export async function provision(order: CreateOrder & ClientOptions): Promise<VmAnswer[]> {
  const client = new SeasprayClient({ project: order.project, subscription: order.subscription });
  return client.provision(order).finally(() => client.close());
}

export async function destroy(order: VmOrder & ClientOptions): Promise<VmAnswer[]> {
  const client = new SeasprayClient({ project: order.project, subscription: order.subscription });
  return client.destroy(order).finally(() => client.close());
}
