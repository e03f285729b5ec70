import { differenceBy } from "es-toolkit";
import type { HostSession, Revision } from "../engine/context.ts";
import { DiagnosticError } from "../errors/diagnostic.ts";
import { flagOption } from "../language/sls/options.ts";
import { mentions } from "../language/sls/tree.ts";
import { Dict } from "../language/values/value.ts";
import { needsOutside } from "../modules/ext-pillar/outside.ts";
import { renderPillar } from "../modules/loader/call.ts";
import type { HostRecord } from "../ports/records/hosts.ts";
import { Mask } from "../project/mask/mask.ts";
import { spelledOutIn } from "../project/mask/tree-text.ts";
import type { ProjectRevision } from "../project/revision/revision-store.ts";
import { HostError } from "../ssh/shell.ts";
import { storedSession } from "./host-session.ts";
import type { Services } from "./services.ts";

/** Makes a mask that knows nothing yet. It spares the hosts' IDs, and whatever the state tree spells out. */
export function newMask(hosts: ReadonlySet<string>, loadRevision: () => Promise<Revision>): Mask {
  return new Mask(async () => spelledOutIn((await loadRevision()).states), hosts);
}

/**
 * Makes a mask for what is typed into a job on `hosts`, from their records alone. It knows the pillar of all the
 * `fleet`, because a command for a web host may well hold the database's password.
 */
export async function maskForHosts(
  hosts: readonly HostRecord[],
  fleet: readonly HostRecord[],
  revision: ProjectRevision,
  services: Services,
): Promise<Mask> {
  const mask = newMask(new Set([...hosts, ...fleet].map(({ id }) => id)), async () => revision);
  const learnt: HostRecord[] = [];
  for (const host of hosts) {
    if (await learnStoredPillar(mask, host, revision, services)) learnt.push(host);
    else mask.lackPillar();
  }
  // One host whose pillar does not render must not hide the arguments of every job that leaves it out.
  for (const host of differenceBy(fleet, learnt, ({ id }) => id)) {
    const stored = await storedSession(host, revision, services);
    const session = { ...stored, knownGrains: stored.knownGrains ?? Dict.of({ id: host.id }), secrets: mask };
    // Pillar from outside is not fetched for a whole fleet at each job, and it is where the secrets are.
    if (needsOutside(await failureOfPillar(session))) mask.lackOutside();
  }
  return mask.prepare();
}

/** Tells a mask of a host's pillar, as it renders with the grains last seen. Says whether that could be done. */
export async function learnStoredPillar(
  mask: Mask,
  host: HostRecord,
  revision: ProjectRevision,
  services: Services,
): Promise<boolean> {
  const stored = await storedSession(host, revision, services);
  mask.addNamedSecrets(stored.revision.options);
  const hasSources = flagOption(revision.options, "ext_pillar");
  if (!hasSources && revision.pillar.environments.every((name) => revision.pillar.paths(name).length === 0)) {
    mask.addPillar(stored.assignedPillar);
    return true;
  }
  if (!stored.knownGrains && (hasSources || (await dependsOnGrains(revision)))) return false;
  return learnPillar({ ...stored, knownGrains: stored.knownGrains ?? Dict.of({ id: host.id }), secrets: mask });
}

/** Renders pillar only so that the session's mask hears of it. Says whether it rendered. */
export async function learnPillar(session: HostSession): Promise<boolean> {
  return (await failureOfPillar(session)) === undefined;
}

async function failureOfPillar(session: HostSession): Promise<Error | undefined> {
  try {
    await renderPillar({ ...session, log() {} });
    return undefined;
  } catch (error) {
    if (error instanceof DiagnosticError || error instanceof HostError) return error;
    throw error;
  }
}

/** These are in any pillar tree that reads a grain, or whose top file matches on one. */
const SIGNS_OF_GRAINS = ["grain", "G@", "P@", "S@", "N@", "ipcidr", "nodegroup", "salt[", "salt."];

async function dependsOnGrains({ pillar }: Revision): Promise<boolean> {
  return (await Promise.all(SIGNS_OF_GRAINS.map((sign) => mentions(pillar, sign)))).includes(true);
}
