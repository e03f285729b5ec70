import { z } from "zod";
import { eventMessage } from "../functions/jobs/events.ts";
import { jobMessage } from "../functions/jobs/job-message.ts";
import { TOPICS } from "../functions/ports/bus.ts";
import { provisionMessage } from "../functions/provision/request.ts";

const MESSAGES = { [TOPICS.jobs]: jobMessage, [TOPICS.provision]: provisionMessage, [TOPICS.events]: eventMessage };

/** The published JSON Schemas, by path, from the schemas that check the messages. */
export function messageSchemas(): [path: string, text: string][] {
  return Object.entries(MESSAGES).map(([topic, schema]) => [
    `schemas/${topic}.json`,
    `${JSON.stringify(z.toJSONSchema(schema, { io: "input" }), null, 2)}\n`,
  ]);
}
