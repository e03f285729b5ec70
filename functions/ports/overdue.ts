import type { Ports } from "./ports.ts";
import type { Records } from "./records/all.ts";
import type { Collection, Stored } from "./store.ts";

/** After a long outage the backlog is worked off over several ticks, oldest first. */
export const MOST_PER_TICK = 500;

type Due = { [C in Collection]: "dueAt" extends keyof Records[C] ? C : never }[Collection];

export function overdue<C extends Due>(
  collection: C,
  { store, clock }: Ports,
  limit = MOST_PER_TICK,
): Promise<Stored<C>[]> {
  const field = "dueAt" as never;
  return store.query(collection, { where: [field, "<=", clock.now()], orderBy: [field, "asc"], limit });
}
