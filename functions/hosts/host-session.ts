import type { CallOutcome, HostSession } from "../engine/context.ts";
import { mappingAt } from "../language/sls/options.ts";
import { dictFromStored, toStoredJson } from "../language/values/stored-json.ts";
import { Dict } from "../language/values/value.ts";
import type { HostRecord } from "../ports/records/hosts.ts";
import { OWN_SECRETS } from "../ports/secrets.ts";
import type { ProjectRevision } from "../project/revision/revision-store.ts";
import { HostError } from "../ssh/shell.ts";
import { assignedGrainsOf } from "./kept-values.ts";
import type { Services } from "./services.ts";

/** A host's record is one document, which a hostile host must not be able to fill. */
const MOST_OWN_GRAINS_BYTES = 64 * 1024;

/** Makes a session that knows the host only from its record. A caller that wants to reach the host supplies `shell`. */
export async function storedSession(
  host: HostRecord,
  revision: ProjectRevision,
  { fleet, secretCache }: Services,
): Promise<HostSession> {
  return {
    id: host.id,
    jobId: "",
    attempt: 1,
    revision: { ...revision, options: revision.optionsFor(host.id) },
    hostOptions: revision.ownOptionsOf(host.id),
    assignedGrains: await assignedGrainsOf(host, () => secretCache.vault()),
    assignedPillar: host.sealedPillar
      ? dictFromStored((await secretCache.vault()).open(host.sealedPillar))
      : new Dict(),
    isRequested: host.vm !== undefined,
    knownGrains: host.grains === undefined ? undefined : dictFromStored(host.grains),
    stored: {
      ownGrains: host.sealedOwnGrains && dictFromStored((await secretCache.vault()).open(host.sealedOwnGrains)),
      pythonGrains:
        host.sealedPythonGrains && dictFromStored((await secretCache.vault()).open(host.sealedPythonGrains)),
    },
    trustHostGrains: trustOf(revision),
    stateDir: fleet.login(host).stateDir,
    signal: new AbortController().signal,
    // A template may log pillar, and only a run has the mask for that. It logs the same lines in its turn.
    log() {},
    shell: () => Promise.reject(new HostError("unreachable", "The host is not contacted for this.")),
    gpgKey: () => secretCache.read(OWN_SECRETS.gpgKey),
  };
}

/** Gives the changes that a call makes to the grains in its host's record. */
export async function grainUpdates(
  { detectedGrains, ownGrains, pythonGrains }: Pick<CallOutcome, "detectedGrains" | "ownGrains" | "pythonGrains">,
  { secretCache, clock }: Services,
): Promise<Pick<HostRecord, "grains" | "grainsAt" | "sealedOwnGrains" | "sealedPythonGrains">> {
  if (!detectedGrains) return {};
  const sealed = async (grains?: Dict): Promise<Uint8Array | undefined> => {
    const json = grains && toStoredJson(grains);
    const isKept = json !== undefined && Buffer.byteLength(json) <= MOST_OWN_GRAINS_BYTES;
    return isKept ? (await secretCache.vault()).seal(json) : undefined;
  };
  return {
    grains: toStoredJson(detectedGrains),
    grainsAt: clock.now(),
    sealedOwnGrains: await sealed(ownGrains),
    sealedPythonGrains: await sealed(pythonGrains),
  };
}

/** Drops the grains that a host claims for itself, for a choice that affects other hosts and must not rest on them. */
export function withoutOwnGrains(host: HostRecord): HostRecord {
  return { ...host, sealedOwnGrains: undefined };
}

/** Reads `trust_host_grains` as it was written, because leaving it out is not the same as `False`. */
function trustOf({ options }: ProjectRevision): boolean | undefined {
  return mappingAt(options, "seaspray").get("trust_host_grains") as boolean | undefined;
}
