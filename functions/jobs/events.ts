import { TOPICS } from "../ports/bus.ts";
import type { Ports } from "../ports/ports.ts";

/** A summary for `seaspray-events`. Never put returns, arguments or pillar in one: a PaaS may subscribe. */
export interface SeasprayEvent {
  tag: string;
  requestId?: string;
  data: Record<string, unknown>;
}

export function announce({ bus }: Pick<Ports, "bus">, event: SeasprayEvent): Promise<void> {
  return bus.publish(TOPICS.events, JSON.stringify(event));
}
