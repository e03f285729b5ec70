import { Interest } from "../control/reactor/listen.ts";
import { messageOf } from "../errors/diagnostic.ts";
import { awaitAll } from "../ports/await-all.ts";
import { type Topic, TOPICS } from "../ports/bus.ts";
import { REACTOR_LISTENER } from "../project/reactors.ts";
import { handle, HANDLED_TOPICS, tick } from "../triggers/handlers.ts";
import type { LocalServices } from "./workspace.ts";

const TICK_MILLISECONDS = 1000;

/** A process that ends with its own work would leave the jobs that these start half done. */
const LEFT_TO_SERVE: Topic[] = [TOPICS.reactions, TOPICS.orchestrations];

/** Puts the same handlers behind the in-process bus that Pub/Sub has behind its subscriptions. */
export function subscribeHandlers(signal: AbortSignal, services: LocalServices): void {
  for (const topic of HANDLED_TOPICS.filter((handled) => !LEFT_TO_SERVE.includes(handled))) {
    services.bus.subscribe(topic, async (delivery) => {
      // The job may have been made by another process, and key paths and passwords are not in the store.
      if (topic === TOPICS.slices) await services.fleet.readRoster();
      await handle(delivery, signal, services);
    });
  }
}

/** Ticks until `signal` fires, then waits for the runs under way to record where they stopped. */
export async function tickUntilStopped(signal: AbortSignal, services: LocalServices): Promise<void> {
  for (const topic of LEFT_TO_SERVE) services.bus.subscribe(topic, (delivery) => handle(delivery, signal, services));
  const reactor = new Interest(REACTOR_LISTENER, services);
  const listen = async (): Promise<void> => reactor.renew(services.revisions.reactorTags());
  while (!signal.aborted) {
    // A remote that is slow must not hold up the schedules. A mistake in the settings is reported by the work that meets it.
    services.revisions.fetchDue().catch((error: unknown) => services.log("debug", messageOf(error)));
    await awaitAll([listen(), tick(services)]).catch((error: unknown) =>
      services.log("error", `A tick failed: ${messageOf(error)}`),
    );
    await services.clock.sleep(TICK_MILLISECONDS, signal);
  }
  await reactor.end();
  await services.bus.drain();
}
