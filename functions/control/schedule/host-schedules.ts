import type { HostSchedules } from "../../engine/context.ts";
import { formatDiagnostic } from "../../errors/diagnostic.ts";
import { schedulesKey } from "../../hosts/namesakes.ts";
import type { ScheduleAccess, Services } from "../../hosts/services.ts";
import { functionsOf } from "../../modules/loader/registry.ts";
import { readPillarSchedule } from "../../modules/schedule/pillar.ts";
import { commitWithRetry, type Stored } from "../../ports/store.ts";
import { SCHEDULE_FUNCTIONS } from "./store/functions.ts";
import { HostScheduleDocument } from "./store/host-schedule-document.ts";
import { ScheduleSet } from "./store/schedule-set.ts";

/** Gives what one run may do to its host's schedules. */
export function hostSchedules(run: ScheduleAccess, services: Services): HostSchedules {
  const { host, revision } = run;
  const { store, secretCache, clock } = services;
  return {
    async call(name, args, kwargs) {
      const carryOut = SCHEDULE_FUNCTIONS.get(name)!({ function: name, args, kwargs });
      const functions = await functionsOf(revision);
      return commitWithRetry(store, async () => {
        const schedules = await ScheduleSet.load([host], revision, services);
        const returns = await carryOut({ schedules, scope: { hosts: [host.id] }, functions, store });
        return { writes: schedules.writes(), result: returns.get(host.id)! };
      });
    },

    async adoptPillar(pillar, grains) {
      const { schedule, mistakes } = readPillarSchedule(pillar, grains, await functionsOf(revision));
      const vault = await secretCache.vault();
      const adopted = (stored?: Stored<"hostSchedules">): HostScheduleDocument => {
        const document = HostScheduleDocument.of(host, stored, vault);
        if (schedule) document.adoptPillar(schedule, clock.now().getTime());
        return document;
      };
      // The tick has just read the document, so a run whose pillar says the same need not read it again.
      if (run.pillarDigest !== undefined && mistakes.length === 0 && adopted().pillarDigest === run.pillarDigest)
        return [];
      await commitWithRetry(store, async () => {
        const writes = adopted(await store.get(schedulesKey(host))).writes(clock.now());
        // A late run must not bring back what has left pillar, and a canary must not start what may be withdrawn.
        return { writes: writes.length > 0 && (await run.isRevisionCurrent()) ? writes : [], result: null };
      });
      return mistakes.map((mistake) => formatDiagnostic(mistake));
    },
  };
}
