import { PubSub, type Topic as PubSubTopic } from "@google-cloud/pubsub";
import type { Bus, Topic } from "../ports/bus.ts";

/** The client would keep retrying a publish for ten minutes, which is a function's whole life. */
const PUBLISH_TIMEOUT_MILLISECONDS = 60_000;

export class PubSubBus implements Bus {
  readonly #pubsub: PubSub;
  /** One object for each topic, because that is where the client batches messages. */
  readonly #topics = new Map<Topic, PubSubTopic>();

  constructor(projectId: string) {
    this.#pubsub = new PubSub({ projectId });
  }

  async publish(name: Topic, text: string): Promise<void> {
    const topic =
      this.#topics.get(name) ?? this.#pubsub.topic(name, { gaxOpts: { timeout: PUBLISH_TIMEOUT_MILLISECONDS } });
    this.#topics.set(name, topic);
    await topic.publishMessage({ data: Buffer.from(text) });
  }

  close(): Promise<void> {
    return this.#pubsub.close();
  }
}
