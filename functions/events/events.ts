/**
 * Events and incoming messages. `publishEvent` here sends an event to seaspray-events, and stores it for the reactor
 * and any other listener that wants it. `read-message.ts` parses a message from outside, `refuse.ts` records why one
 * was turned away, and `jid.ts` makes Salt's job IDs.
 */

import { createHash } from "node:crypto";
import { z } from "zod";
import { matchesGlob } from "../language/match/glob.ts";
import { dumpJson } from "../language/values/json.ts";
import { asJsonData } from "../language/values/stored-json.ts";
import { Dict } from "../language/values/value.ts";
import { TOPICS } from "../ports/bus.ts";
import type { Ports } from "../ports/ports.ts";
import type { EventRecord } from "../ports/records/project.ts";
import { create, type Key, key, type Stored } from "../ports/store.ts";
import { REACTOR_LISTENER } from "../project/reactors.ts";
import { newJid } from "./jid.ts";
import type { Offer, SharedListeners } from "./shared-listeners.ts";

export const eventMessage = z
  .object({
    tag: z
      .string()
      .describe(
        "Salt's tag, such as salt/cloud/NAME/created or salt/job/JID/ret/HOST; one under seaspray/; or one that event.send was given.",
      ),
    requestId: z.string().optional().describe("Of the message that caused this, if a message did."),
    data: z.record(z.string(), z.unknown()).describe("A summary, which depends on the tag."),
  })
  .meta({ title: "A message on seaspray-events" });

/** Never put returns, arguments or pillar in an event: a PaaS may subscribe. */
export type SeasprayEvent = z.output<typeof eventMessage>;

/** Where an event came from. Subscribers are not told this. */
export interface Provenance extends Pick<EventRecord, "chain" | "chainDepth"> {
  /** Tells apart events that read the same. It must be the same again when one event is published twice. */
  occasion?: string;
  /** Set if a caller asked to hear the event again. The reactor has had it, and its subject may be another by now. */
  isRepeat?: boolean;
}

/** No reactor is given this event, or a reactor that fails would set itself off. */
export const REACTOR_REFUSED = "seaspray/reactor/refused";

export const reactionMessage = z.object({ event: z.string() });

/**
 * Publishes an event, and stores it for each listener that wants it. A user's data comes as a `Dict`, which keeps the
 * type of each number.
 */
export async function publishEvent(
  ports: Ports,
  event: SeasprayEvent | (Omit<SeasprayEvent, "data"> & { data: Dict }),
  { occasion = "", isRepeat = false, ...chain }: Provenance = {},
  shared?: SharedListeners,
): Promise<void> {
  const { tag, requestId, data } = event;
  const message =
    data instanceof Dict
      ? dumpJson(asJsonData(Dict.of({ tag, requestId, data })), { separators: [",", ":"] })
      : JSON.stringify(event);
  const at = ports.clock.now();
  const eventId = createHash("sha256").update(`${occasion}\n${message}`).digest("hex").slice(0, 32);
  const record = { eventId, message, at, serial: newJid(at), ...chain };
  const told = new Set(isRepeat ? [REACTOR_LISTENER.id] : []);
  const offer: Offer = async (listeners) => {
    for (const listener of listeners) {
      if (told.has(listener.key.id) || !wants(listener, tag, at)) continue;
      await deliver({ ...record, listener: listener.key.id }, ports);
      told.add(listener.key.id);
    }
  };
  await (shared ? shared.offer(offer) : offer(await ports.store.query("listeners")));
  await ports.bus.publish(TOPICS.events, message);
}

function wants({ key: { id }, data: { tags, until } }: Stored<"listeners">, tag: string, now: Date): boolean {
  if (until && until <= now) return false;
  if (id === REACTOR_LISTENER.id && tag === REACTOR_REFUSED) return false;
  return tags.some((glob) => matchesGlob(glob, tag));
}

async function deliver(event: EventRecord, ports: Ports): Promise<void> {
  const at = key("events", `${event.listener}:${event.eventId}`);
  const isForWorker = event.listener === REACTOR_LISTENER.id || orchestrationOf(event) !== undefined;
  // The event is due at once, because a direct command's bus does not reach `serve`, which finds it at its next tick.
  await ports.store.commit([create(at, { ...event, dueAt: isForWorker ? event.at : undefined })]);
  if (isForWorker) await queueEvent(at.id, event, ports);
}

/** Tells a worker of a stored event that the reactor or an orchestration listens for. */
export function queueEvent(id: string, event: EventRecord, ports: Ports): Promise<void> {
  const jobId = orchestrationOf(event);
  if (jobId !== undefined) return wakeOrchestration(jobId, ports);
  return ports.bus.publish(TOPICS.reactions, JSON.stringify({ event: id }));
}

const ORCHESTRATION_LISTENER = "orchestration:";

export const orchestrationListener = (jobId: string): Key<"listeners"> =>
  key("listeners", ORCHESTRATION_LISTENER + jobId);

/** Gives the job of the orchestration for which an event was stored, if it was for one. */
export function orchestrationOf({ listener }: EventRecord): string | undefined {
  return listener.startsWith(ORCHESTRATION_LISTENER) ? listener.slice(ORCHESTRATION_LISTENER.length) : undefined;
}

/** Asks a worker to take an orchestration as far as it can go. */
export function wakeOrchestration(jobId: string, { bus }: Pick<Ports, "bus">): Promise<void> {
  return bus.publish(TOPICS.orchestrations, JSON.stringify({ jobId }));
}
