import { cloneDeepWith, isPlainObject } from "es-toolkit";
import { type Collection, key, type Key, type Store, type Stored } from "../../ports/store.ts";

/**
 * - `data`: exported, and makes a store one that is in use.
 * - `bookkeeping`: exported, but an idle deployment makes these by itself.
 * - `own`: about this store's deployment alone.
 *
 * Each comes after what it refers to, so that a tick which runs during an import finds whole work or none.
 */
const ROLES = {
  blobUses: "data",
  blobs: "data",
  hostKeys: "data",
  hosts: "data",
  formerHosts: "data",
  formerVms: "data",
  revisions: "data",
  refusals: "data",
  deadLetters: "data",
  tombstones: "data",
  seats: "data",
  locks: "data",
  runs: "data",
  steps: "data",
  orchestrationQueues: "data",
  jobs: "data",
  requests: "data",
  vms: "data",
  pools: "data",
  chores: "bookkeeping",
  failedOrders: "bookkeeping",
  rollouts: "data",
  scheduler: "bookkeeping",
  hostSchedules: "data",
  timers: "data",
  schedules: "data",
  listeners: "bookkeeping",
  events: "bookkeeping",
  alerts: "bookkeeping",
  lastRevisions: "own",
  leases: "own",
  upkeep: "own",
  secretFolders: "own",
  probes: "own",
  heartbeats: "own",
} as const satisfies Record<Collection, string>;

export const COLLECTIONS = Object.keys(ROLES) as Collection[];
export const EXPORTED = COLLECTIONS.filter((collection) => ROLES[collection] !== "own");

/** These collections are read in small pages, since a document of theirs may be as large as 1 MiB. */
const SMALL_PAGES: Partial<Record<Collection, number>> = { blobs: 16, deadLetters: 64, runs: 64, steps: 64 };
const PAGE = 200;

/** Yields every document of these collections, with one page in memory at a time. */
export async function* pagesOf(store: Store, collections: readonly Collection[]): AsyncGenerator<Stored<Collection>[]> {
  for (const collection of collections) {
    const limit = SMALL_PAGES[collection] ?? PAGE;
    for (let after: Key | null = null; ;) {
      const page: Stored<Collection>[] = await store.query(collection, { after, limit });
      if (page.length > 0) yield page;
      if (page.length < limit) break;
      after = page.at(-1)!.key;
    }
  }
}

export async function collectionsInUse(store: Store): Promise<Collection[]> {
  const data = COLLECTIONS.filter((collection) => ROLES[collection] === "data");
  const samples = await Promise.all(data.map((collection) => store.query(collection, { limit: 1 })));
  return data.filter((_, index) => samples[index]!.length > 0);
}

const isSealed = (field: string, value: unknown): value is Uint8Array =>
  field.startsWith("sealed") && value instanceof Uint8Array;

const holdsFields = (value: unknown): value is object => Array.isArray(value) || isPlainObject(value);

/** Lists a document's sealed values, at any depth. */
export function sealedValues(data: object): Uint8Array[] {
  return Object.entries(data).flatMap(([field, value]: [string, unknown]) =>
    isSealed(field, value) ? [value] : holdsFields(value) ? sealedValues(value) : [],
  );
}

/** Gives a copy of a document in which each sealed value is replaced. */
export function withSealedValues<Data extends object>(data: Data, replace: (sealed: Uint8Array) => Uint8Array): Data {
  return cloneDeepWith(data, (value: unknown, field) => (isSealed(String(field), value) ? replace(value) : undefined));
}

/**
 * Refuses a newer release's store before anything is written to it, by reading a few documents, which checks their
 * format. A release that changes the format must therefore rewrite these first.
 */
export async function requireKnownFormat(store: Store): Promise<void> {
  await Promise.all([
    store.get(key("revisions", "current")),
    store.query("upkeep"),
    store.query("hosts", { limit: 1 }),
    store.query("jobs", { limit: 1 }),
  ]);
}
