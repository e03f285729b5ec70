import { chunk, once, uniqBy } from "es-toolkit";
import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import { refuse } from "../../events/refuse.ts";
import { schedulesIdOf, schedulesKey } from "../../hosts/namesakes.ts";
import type { Services } from "../../hosts/services.ts";
import { flagOption } from "../../language/sls/options.ts";
import { mentions } from "../../language/sls/tree.ts";
import { isTruthy } from "../../language/values/compare.ts";
import { Dict } from "../../language/values/value.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import { commitWithRetry, overwrite, type Write } from "../../ports/store.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import { forgetHosts } from "./forget-hosts.ts";
import { lastZoneChange, wakeForNewZones } from "./host-zones.ts";
import { startOnce } from "./start-runs.ts";
import { SCHEDULER } from "./store/entry.ts";
import { HostScheduleDocument } from "./store/host-schedule-document.ts";
import { adoptStoredPillar } from "./stored-pillar.ts";

/** Pillar is read again this often, because it also depends on grains, which change without a push. */
const READ_AGAIN_MILLISECONDS = 3_600_000;
const HOSTS_PER_COMMIT = 100;

/**
 * Brings the master's schedule, every host's pillar schedules, and the timers that depend on its zone, up to date if
 * the tree or the hosts have changed. Otherwise it costs four reads.
 */
export async function followPillar(tickSeconds: number, services: Services): Promise<void> {
  const { store, fleet, revisions, clock } = services;
  const now = clock.now();
  const ofFleet = await fleet.fingerprint(revisions);
  if (ofFleet === undefined) return;
  const fingerprint = `${ofFleet} ${await lastZoneChange(store)}`;
  const last = (await store.get(SCHEDULER))?.data;
  const isFresh = last && Math.abs(+now - +last.readAt) < READ_AGAIN_MILLISECONDS;
  const isUnchanged = last?.fingerprint === fingerprint && last.tickSeconds === tickSeconds;
  if (isFresh && isUnchanged) return;

  // The schedules are read before the hosts, so that a host added in between is not taken for one that has gone.
  const withSchedules = (await store.query("hostSchedules")).map((document) => document.key.id);
  const revision = await revisions.current();
  const hasMasterJobs =
    (last?.hasMasterJobs || isTruthy(revision.options.get("schedule") ?? null)) &&
    (await (await import("./master-timers.ts")).followMaster(revision, tickSeconds, services));
  const done = [
    overwrite(SCHEDULER, { fingerprint, readAt: now, tickSeconds, hasMasterJobs: hasMasterJobs || undefined }),
  ];
  if (isUnchanged && !(await mayHavePillarSchedules(withSchedules.length, revision))) {
    await store.commit(done);
    return;
  }
  const hosts = await fleet.hosts();
  const known = new Set(hosts.map(schedulesIdOf));
  await forgetHosts(
    withSchedules.filter((id) => !known.has(id)),
    services,
  );
  await wakeForNewZones(hosts, services);
  const ready = hosts.filter(({ status }) => status === "ready");
  const { unread, unnamed } = await adoptAll(ready, revision, services);
  if (unread.length > 0) await refreshPillar(unread, revision, JSON.stringify([fingerprint, last?.readAt]), services);
  // A source may bring a schedule that no file names. That is worth a login for each revision, but not each hour or VM.
  if (!isUnchanged && unnamed.length > 0 && flagOption(revision.options, "ext_pillar")) {
    const listed = ready.filter(({ vm }) => !vm).map(({ id }) => id);
    await refreshPillar(unnamed, revision, JSON.stringify([revision.id, listed]), services);
  }
  await store.commit(done);
}

/** No change of grains can bring a schedule to a fleet that has none of its own, and whose pillar tree names none. */
export async function mayHavePillarSchedules(documents: number, revision: ProjectRevision): Promise<boolean> {
  return documents > 0 || namesSchedules(revision);
}

async function namesSchedules({ pillar, sources }: ProjectRevision): Promise<boolean> {
  return (await mentions(pillar, "schedule")) || mentions(sources, "schedule");
}

/**
 * Takes up each host's pillar schedules. Gives the hosts whose pillar can be rendered only in a run: as `unread` those
 * that may well have some, and as `unnamed` the others.
 */
async function adoptAll(
  hosts: readonly HostRecord[],
  revision: ProjectRevision,
  services: Services,
): Promise<{ unread: HostRecord[]; unnamed: HostRecord[] }> {
  const { store, secretCache, clock } = services;
  const vault = await secretCache.vault();
  const treeHasSchedules = once(() => namesSchedules(revision));
  const [mistakes, unread, unnamed] = [[] as Diagnostic[], new Set<HostRecord>(), new Set<HostRecord>()];
  for (const some of chunk(hosts, HOSTS_PER_COMMIT)) {
    await commitWithRetry(store, async () => {
      const stored = await store.getMany(some.map(schedulesKey));
      const writes: Write[] = [];
      for (const [index, host] of some.entries()) {
        const document = HostScheduleDocument.of(host, stored[index], vault);
        const found = await adoptStoredPillar(document, host, revision, services);
        if (found !== "needs-run") mistakes.push(...found);
        else if (document.entries("pillar").length > 0 || (await treeHasSchedules())) unread.add(host);
        else unnamed.add(host);
        writes.push(...document.writes(clock.now()));
      }
      return { writes, result: null };
    });
  }
  if (mistakes.length > 0) {
    const error = new DiagnosticError(uniqBy(mistakes, ({ cause }) => cause));
    await refuse({ source: "pillar schedules", occasion: revision.id }, error, services);
  }
  return { unread: [...unread], unnamed: [...unnamed] };
}

async function refreshPillar(
  among: HostRecord[],
  revision: ProjectRevision,
  occasion: string,
  services: Services,
): Promise<void> {
  const request = {
    id: `pillar:${(await services.secretCache.vault()).digest(occasion)}`,
    target: among.map(({ id }) => id),
    targetType: "list",
    among,
    revision,
    call: { function: "saltutil.refresh_pillar", args: [], kwargs: new Dict() },
    publishedAt: services.clock.now(),
  };
  await startOnce(request, services);
}
