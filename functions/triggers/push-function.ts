import type { HttpFunction } from "@google-cloud/functions-framework";
import { deliveryFromPush } from "../adapters/pubsub-push.ts";
import { messageOf } from "../errors/diagnostic.ts";
import type { Services } from "../fleet/fleet.ts";
import type { Log } from "../ports/log.ts";
import { WORK_SECONDS } from "./deployment.ts";
import { handle, type HandledTopic } from "./handlers.ts";

/** One JSON object a line, which Cloud Logging reads as a structured entry. */
export const structuredLog: Log = (level, message, fields) => {
  if (level !== "debug") console.log(JSON.stringify({ severity: level.toUpperCase(), message, ...fields }));
};

/** An HTTP function behind our own push subscriptions. Any status but 204 makes Pub/Sub deliver again. */
export function pushFunction(topics: readonly HandledTopic[], services: () => Services): HttpFunction {
  return async (request, response) => {
    const topic = topics.find((name) => request.path === `/${name}`);
    const delivery = topic && deliveryFromPush(topic, request.body);
    if (!delivery) {
      response.status(400).send(`Expected a Pub/Sub push at ${topics.map((name) => `/${name}`).join(" or ")}.\n`);
      return;
    }
    const deadline = new AbortController();
    const timer = setTimeout(
      () => deadline.abort(`the function reached its limit of ${WORK_SECONDS} s.`),
      WORK_SECONDS * 1000,
    );
    try {
      await handle(delivery, deadline.signal, services());
      response.status(204).end();
    } catch (error) {
      structuredLog("error", `A message on ${topic} could not be handled: ${messageOf(error)}`, {
        messageId: delivery.messageId,
      });
      response.status(500).end();
    } finally {
      clearTimeout(timer);
    }
  };
}
