/**
 * The hosts: which there are, which of them a target selects, how to log in to one, and what is stored about it, such
 * as its key, its grains and its mine. Nothing here knows of jobs.
 *
 * `Services` is what every handler is given. `control/create-services.ts` makes it from the ports.
 */
import type { HostSchedules } from "../engine/context.ts";
import type { Ports } from "../ports/ports.ts";
import type { HostRecord } from "../ports/records/hosts.ts";
import type { Config } from "../project/config.ts";
import type { ProjectRevision } from "../project/revision/revision-store.ts";
import type { Revisions } from "../project/revision/revisions.ts";
import type { SecretCache } from "../project/secret-cache.ts";
import type { ColdNetwork } from "./cold-network.ts";
import type { Fleet } from "./fleet.ts";

export interface Services extends Ports {
  readonly fleet: Fleet;
  readonly revisions: Revisions;
  readonly secretCache: SecretCache;
  /** Reads the project's settings afresh. It is absent for a cloud project. */
  readonly readConfig?: () => Config;
  /**
   * Set for the tick, and for a command that hands its work to a cloud project. These judge a target without the pillar
   * that reaches outside the revision.
   */
  readonly leavesOutsideToRuns?: true;
  /** Only a cloud function has this. */
  readonly coldNetwork?: ColdNetwork;
  /** A run may change its host's schedules, but `jobs/` may not import `control/`, where they are stored. */
  readonly hostSchedules: (run: ScheduleAccess, services: Services) => HostSchedules;
}

/** The run that wants its host's schedules. */
export interface ScheduleAccess {
  host: HostRecord;
  revision: ProjectRevision;
  isRevisionCurrent(): Promise<boolean>;
  /** The host's entry in its job's `pillarSchedules`. */
  pillarDigest?: string;
}
