/**
 * The reactor, which starts jobs in answer to events. Start at `react`, which handles one stored event: `render.ts`
 * renders each reactor file that matches its tag, and `reactions.ts` reads the jobs from the result. `inert.ts` keeps
 * an event's data from writing reactions of its own, and `listen.ts` lets a process have events stored for it.
 */

import { createHash } from "node:crypto";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { publishEvent, queueEvent, REACTOR_REFUSED } from "../../events/events.ts";
import { causeOf, recordRefusal } from "../../events/refuse.ts";
import type { Services } from "../../hosts/services.ts";
import { REQUEUE_SECONDS } from "../../jobs/draft-job.ts";
import { matchesGlob } from "../../language/match/glob.ts";
import { dictFromStored } from "../../language/values/stored-json.ts";
import type { Dict } from "../../language/values/value.ts";
import { awaitAll } from "../../ports/await-all.ts";
import { secondsAfter } from "../../ports/clock.ts";
import { overdue } from "../../ports/overdue.ts";
import type { Ports } from "../../ports/ports.ts";
import type { EventRecord } from "../../ports/records/project.ts";
import { key, update } from "../../ports/store.ts";
import type { Reactor } from "../../project/reactors.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import { submitJob } from "../submit-job.ts";
import { type Reaction, RUNNER } from "./reactions.ts";
import { type ReactorEvent, renderReactions } from "./render.ts";

/** A reaction's job sends events too. These limits end a loop, whether it runs deep or fans out. */
const MOST_CHAIN_DEPTH = 5;
const MOST_CHAIN_JOBS = 1000;

/** Reads a stored event as the reactor sees it, with Salt's `_stamp` added to its data. */
export function openEvent({ eventId, message, at }: EventRecord): ReactorEvent {
  const fields = dictFromStored(message);
  const data = (fields.get("data") as Dict).set("_stamp", at.toISOString().replace("Z", "000"));
  return { id: eventId, tag: fields.get("tag") as string, data, at };
}

export function reactorsFor(tag: string, { reactors }: ProjectRevision): Reactor[] {
  return reactors.filter((reactor) => matchesGlob(reactor.tag, tag));
}

/** Starts the jobs that a stored event calls for, and then forgets it. A mistake in one reaction stops no other. */
export async function react(id: string, services: Services): Promise<void> {
  const stored = await services.store.get(key("events", id));
  if (!stored) return;
  const [event, revision] = [openEvent(stored.data), await services.revisions.current()];
  const refusing = (name: string) => (error: unknown) => refuseReaction(error, name, event, services);
  for (const reactor of reactorsFor(event.tag, revision)) {
    const reactions = await renderReactions(reactor, event, revision).catch(refusing(reactor.origin));
    for (const reaction of reactions ?? []) {
      const name = `${reactor.origin}: ${reaction.id}`;
      await startReaction(reaction, name, stored.data, services).catch(refusing(name));
    }
  }
  await services.store.commit([{ key: stored.key, data: undefined }]);
}

async function startReaction(reaction: Reaction, name: string, event: EventRecord, services: Services): Promise<void> {
  const { chain = event.eventId, chainDepth = 0 } = event;
  const id = `reactor:${event.eventId}:${createHash("sha256").update(name).digest("hex").slice(0, 16)}`;
  // If the job was stored but its slices were never published, the tick queues them.
  if (await services.store.get(key("jobs", id))) return;
  if (chainDepth > 0) await requireRoomInChain(chain, chainDepth, services);
  const cause = { origin: "reactor", user: "Reactor", chain, chainDepth: chainDepth + 1 } as const;
  const request = { ...reaction, ...cause, id, publishedAt: event.at };
  if (reaction.targetType === RUNNER) {
    const { startOrchestration } = await import("../orchestrate/start.ts");
    await startOrchestration({ ...request, queues: true }, services);
  } else {
    await submitJob({ ...request, whenBusy: "wait" }, services);
  }
}

async function requireRoomInChain(chain: string, depth: number, { store }: Ports): Promise<void> {
  const hasRoom =
    depth < MOST_CHAIN_DEPTH && (await store.count("jobs", { where: ["chain", "==", chain] })) < MOST_CHAIN_JOBS;
  if (hasRoom) return;
  throw new DiagnosticError({
    code: "reactor-loop",
    cause: `One event may lead to ${MOST_CHAIN_DEPTH} reactions in a row, and to ${MOST_CHAIN_JOBS} jobs in all.`,
    fix: "Have the reactor pass over the events of its own jobs, for example by testing data['fun'].",
  });
}

async function refuseReaction(error: unknown, name: string, event: ReactorEvent, ports: Ports): Promise<undefined> {
  if (!(error instanceof DiagnosticError)) throw error;
  const source = `reactor ${name}`;
  await recordRefusal({ source, occasion: event.id }, error, ports);
  const data = { source, event: event.tag, ...causeOf(error) };
  await publishEvent(ports, { tag: REACTOR_REFUSED, data }, { occasion: event.id });
}

/** Queues the overdue events of the reactor and of orchestrations: those of direct commands, and those whose message or worker was lost. */
export async function requeueOverdueEvents(ports: Ports): Promise<void> {
  const dueAt = secondsAfter(ports.clock.now(), REQUEUE_SECONDS);
  const events = await overdue("events", ports);
  await awaitAll(
    events.map(async (event) => {
      if (await ports.store.commit([update(event, { dueAt })])) await queueEvent(event.key.id, event.data, ports);
    }),
  );
}
