import pMemoize from "p-memoize";
import type { Outside } from "../../engine/context.ts";
import type { SharedListeners } from "../../events/shared-listeners.ts";
import { Mine } from "../../hosts/mine.ts";
import { newOutside } from "../../hosts/outside.ts";
import type { Services } from "../../hosts/services.ts";
import type { JobRecord, RunRecord } from "../../ports/records/jobs.ts";
import type { Connection } from "../../ssh/connect.ts";
import type { SliceLease } from "./slice-lease.ts";

/** A job, with the reads that the hosts of one slice share. A read that fails is made again. A direct job is all one slice. */
export interface SliceContext {
  readonly job: JobRecord;
  /** The IDs of all of the job's hosts. */
  readonly hostIds: ReadonlySet<string>;
  readonly outside: Outside;
  mine(): Promise<Mine>;
  /** Gives the runs of all jobs that have no result yet. */
  unfinishedRuns(): Promise<RunRecord[]>;
  readonly isRevisionCurrent: () => Promise<boolean>;
  /** The runs of a direct job share neither a lease nor the listeners. */
  readonly lease?: SliceLease;
  readonly listeners?: SharedListeners;
  /** Hands over a login that is already open to the job's only host, at most once. */
  takeLogin?(): Connection | undefined;
  /** Takes over the wait for a run to remove its journal and hang up, once its result is stored. */
  waitLater?(tidying: Promise<void>): void;
}

export function sliceContext(job: JobRecord, services: Services): SliceContext {
  const { store, revisions } = services;
  let mine: Mine | undefined;
  const outside = newOutside(services);
  return {
    job,
    outside,
    hostIds: new Set(job.hosts),
    async mine() {
      const revision = await revisions.get(job.revision);
      return (mine ??= new Mine(revision, job, outside, services));
    },
    unfinishedRuns: pMemoize(async () =>
      (await store.query("runs", { orderBy: ["dueAt", "asc"] })).map(({ data }) => data),
    ),
    isRevisionCurrent: pMemoize(async () => (await revisions.current()).id === job.revision),
  };
}
