import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import { newMask } from "../../hosts/host-masks.ts";
import { storedSession } from "../../hosts/host-session.ts";
import type { Services } from "../../hosts/services.ts";
import { Dict } from "../../language/values/value.ts";
import { NEEDS_OUTSIDE } from "../../modules/ext-pillar/outside.ts";
import { GRAIN_NOT_STORED } from "../../modules/grains/host-grains.ts";
import { renderPillar } from "../../modules/loader/call.ts";
import { functionsOf } from "../../modules/loader/registry.ts";
import { readPillarSchedule } from "../../modules/schedule/pillar.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import type { HostScheduleDocument } from "./store/host-schedule-document.ts";

/**
 * Gives a host's schedule document the schedules in its pillar, which is rendered with the grains last seen. If it does
 * not render, the document stays as it is. Gives the mistakes in the schedules, or "needs-run" when only a run can
 * render this pillar.
 */
export async function adoptStoredPillar(
  document: HostScheduleDocument,
  host: HostRecord,
  revision: ProjectRevision,
  services: Services,
): Promise<Diagnostic[] | "needs-run"> {
  const session = await storedSession(host, revision, services);
  if (!session.knownGrains) return "needs-run";
  let pillar: Dict;
  try {
    pillar = await renderPillar(session);
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    return error.diagnostics.some(({ code }) => ["no-mine", GRAIN_NOT_STORED, NEEDS_OUTSIDE].includes(code))
      ? "needs-run"
      : [];
  }
  const grains = new Dict([...session.knownGrains, ...session.assignedGrains]);
  const { schedule, mistakes } = readPillarSchedule(pillar, grains, await functionsOf(revision));
  if (schedule) document.adoptPillar(schedule, services.clock.now().getTime());
  if (mistakes.length === 0) return [];
  // The mistakes are published, and they quote pillar.
  const mask = newMask(new Set([host.id]), async () => revision);
  mask.addPillar(pillar);
  await mask.prepare();
  return mistakes.map((found) => ({ ...found, cause: mask.text(found.cause), fix: found.fix && mask.text(found.fix) }));
}
