import { z } from "zod";
import { TOPICS } from "../ports/bus.ts";
import type { Ports } from "../ports/ports.ts";

export const eventMessage = z
  .object({
    tag: z
      .string()
      .describe("Salt's tag, such as salt/cloud/NAME/created or salt/job/JID/ret/HOST; or seaspray/refused."),
    requestId: z.string().optional().describe("Of the message that caused this, if a message did."),
    data: z.record(z.string(), z.unknown()).describe("A summary, which depends on the tag."),
  })
  .meta({ title: "A message on seaspray-events" });

/** Never put returns, arguments or pillar in one: a PaaS may subscribe. */
export type SeasprayEvent = z.output<typeof eventMessage>;

export function announce({ bus }: Pick<Ports, "bus">, event: SeasprayEvent): Promise<void> {
  return bus.publish(TOPICS.events, JSON.stringify(event));
}
