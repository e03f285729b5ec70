/**
 * Gives events to the `salt.wait_for_event` steps. An orchestration listens from before its first step, because the
 * event that one step causes often comes before the next has begun to wait. Such an early event is kept until another
 * step acts, after which it may no longer be true.
 */

import { sortBy, union, uniq } from "es-toolkit";
import { orchestrationListener } from "../../events/events.ts";
import type { EarlyEvent, Orchestration, StepEntry } from "../../ports/records/orchestrations.ts";
import type { EventRecord } from "../../ports/records/project.ts";
import type { Store, Stored } from "../../ports/store.ts";
import { openEvent } from "../reactor/react.ts";
import type { Plan } from "./plan.ts";
import { type Wait, waitForEvent, idsIn } from "./steps/wait.ts";
import { isStepFunction } from "./task.ts";

const EVENTS_PER_COMMIT = 100;
/** The journal must stay within its document. The oldest early events go first. */
const MOST_KEPT = 4000;
/** An event that keeps coming is kept this often for each wait, since as many earlier waits may each use one. */
const MOST_ALIKE = 5;
const EVENT_ID_LENGTH = 12;

export function eventsFor(jobId: string, store: Store): Promise<Stored<"events">[]> {
  const where = ["listener", "==", orchestrationListener(jobId).id] as const;
  return store.query("events", { where, limit: EVENTS_PER_COMMIT });
}

function waitsIn({ states }: Plan): Map<number, Wait> {
  const waits = states.flatMap(({ main }, step) =>
    main.definition.name === waitForEvent.name ? [[step, main.args as Wait] as const] : [],
  );
  return new Map(waits);
}

/**
 * Lists the globs to listen for. They are stored readable, so one that quotes a secret is cut short there. The steps
 * then pick their own events from those that this lets through.
 */
export function tagsAwaitedIn(plan: Plan): string[] {
  const shown = (tag: string): string => {
    const masked = plan.mask.text(tag);
    // The cut comes before any class of characters too, since it might leave one open.
    return masked === tag ? tag : masked.replace(/[[<].*/s, "*");
  };
  return uniq(Array.from(waitsIn(plan).values(), ({ name }) => shown(name)));
}

/** Counts each event for the waits under way that want it. If there are none, it is kept for those still to come. */
export function withEvents(before: Orchestration, plan: Plan, events: readonly EventRecord[]): Orchestration {
  const waits = waitsIn(plan);
  let journal = before;
  for (const record of sortBy(events, ["serial"])) {
    const { entries, earlyEvents = [], usedEvents = [] } = journal;
    const [event, opened] = [record.eventId.slice(0, EVENT_ID_LENGTH), openEvent(record)];
    if (usedEvents.includes(event) || earlyEvents.some((early) => early.event === event)) continue;
    const hits = Array.from(waits, ([step, wait]) => ({ event, step, ids: idsIn(opened, wait) }));
    const counted = entries.map((entry) => {
      const { ids = [] } = hits.find(({ step }) => step === entry.step) ?? {};
      return isListening(entry, record.at) ? withSeen(entry, ids) : entry;
    });
    if (counted.some((entry, index) => entry !== entries[index])) {
      journal = { ...journal, entries: counted, usedEvents: [...usedEvents, event].slice(-MOST_KEPT) };
      continue;
    }
    const isToCome = ({ step }: EarlyEvent): boolean =>
      !entries.some((entry) => entry.step === step && entry.purpose === "apply");
    const newsIn = ({ step, ids }: EarlyEvent): number[] =>
      ids.filter((id) => earlyEvents.filter((one) => one.step === step && one.ids.includes(id)).length < MOST_ALIKE);
    const early = hits
      .filter(isToCome)
      .map((hit) => ({ ...hit, ids: newsIn(hit) }))
      .filter(({ ids }) => ids.length > 0);
    journal = { ...journal, earlyEvents: [...earlyEvents, ...early].slice(-MOST_KEPT) };
  }
  return journal;
}

/** An event that came after the timeout does not count, however late the worker is that sees them both. */
function isListening({ finishedAt, retryAt, tasks: [task] }: StepEntry, at: Date): boolean {
  return !finishedAt && (retryAt !== undefined || task?.until === undefined || at <= task.until);
}

/** Gives the same entry if none of the IDs is new to it. */
function withSeen(entry: StepEntry, ids: readonly number[]): StepEntry {
  const { seen = [] } = entry;
  return ids.every((id) => seen.includes(id)) ? entry : { ...entry, seen: union(seen, ids) };
}

/** Adds a step to the journal. A wait takes the events that were kept for it, and a step that acts outdates them. */
export function withEntryBegun(journal: Orchestration, begun: StepEntry, plan: Plan): Orchestration {
  const { entries, earlyEvents = [], usedEvents = [] } = journal;
  const acts = ({ step, purpose }: StepEntry): boolean => {
    const { definition } = plan.states[step]!.main;
    return purpose === "apply" && isStepFunction(definition) && definition.name !== waitForEvent.name;
  };
  // Parallel steps count as one, so the second does not outdate what the first has caused.
  const isParallel = ({ step }: StepEntry): boolean => plan.states[step]!.globals.parallel;
  const last = entries.findLast(acts);
  const isBeside = last && isParallel(last) && (isParallel(begun) || !last.finishedAt);
  if (acts(begun) && !isBeside) return { ...journal, entries: [...entries, begun], earlyEvents: undefined };

  let entry = begun;
  const used: string[] = [];
  for (const { event, step, ids } of begun.purpose === "apply" ? earlyEvents : []) {
    const counted = step === begun.step ? withSeen(entry, ids) : entry;
    if (counted !== entry) used.push(event);
    entry = counted;
  }
  if (used.length === 0) return { ...journal, entries: [...entries, begun] };
  return {
    ...journal,
    entries: [...entries, entry],
    earlyEvents: earlyEvents.filter(({ event, step }) => step !== begun.step && !used.includes(event)),
    usedEvents: [...usedEvents, ...used].slice(-MOST_KEPT),
  };
}
