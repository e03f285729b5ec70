/** Stands in for Salt's master, on which an orchestration is rendered. It has pillar and a few grains, and no shell. */

import { createHash } from "node:crypto";
import { type Catalog, LazyRegistry } from "../../engine/catalog.ts";
import type { CallContext, HostSession, SecretSink } from "../../engine/context.ts";
import type { ExecutionFunction } from "../../engine/define-function.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { Mine } from "../../hosts/mine.ts";
import { newOutside } from "../../hosts/outside.ts";
import type { Services } from "../../hosts/services.ts";
import { mappingAt, textOption } from "../../language/sls/options.ts";
import { Dict } from "../../language/values/value.ts";
import { createContext, HostCall } from "../../modules/loader/host-context.ts";
import { builtInTraits, catalog as builtIn, catalogOf, pillarCatalogOf } from "../../modules/loader/registry.ts";
import { OWN_SECRETS } from "../../ports/secrets.ts";
import type { ProjectRevision } from "../../project/revision/revision-store.ts";
import { masterFunctions, type MasterSurroundings } from "./master-functions.ts";

export const NO_MASTER = "no-master";

export interface MasterRequest extends MasterSurroundings {
  revision: ProjectRevision;
  /** The orchestration's jid, which also seeds what is random, so that two renders can be compared. */
  jid: string;
  at: Date;
  secrets?: SecretSink;
}

/** Whoever makes one must close it, because it may have started Python. */
export type Master = CallContext & { close(): Promise<void> };

export function masterId(options: Dict): string {
  return `${textOption(options, "id") ?? "seaspray"}_master`;
}

/** A pillar file for `*` often compares `os`, and must render. The value is no real system's, as there is no machine. */
export function masterGrains(options: Dict): Dict {
  const name = textOption(options, "id") ?? "seaspray";
  const own = { id: masterId(options), host: name, nodename: name, fqdn: name, os: "Seaspray", os_family: "Seaspray" };
  return new Dict([...Dict.of(own), ...mappingAt(options, "grains")]);
}

export async function masterContext(request: MasterRequest, services: Services): Promise<Master> {
  const { revision, jid, at, secrets } = request;
  const outside = newOutside(services);
  const mine = new Mine(revision, { acceptUnknownKeys: false }, outside, services);
  const session: HostSession = {
    id: masterId(revision.options),
    jobId: jid,
    attempt: 1,
    isMaster: true,
    revision,
    assignedGrains: new Dict(),
    assignedPillar: new Dict(),
    knownGrains: masterGrains(revision.options),
    signal: new AbortController().signal,
    // A template may log pillar, and no mask is ready while it renders.
    log() {},
    shell: () => Promise.reject(noMaster()),
    gpgKey: () => services.secretCache.read(OWN_SECRETS.gpgKey),
    outside,
    secrets,
    async readMine(target, name) {
      const values = await mine.read(target, name);
      // An alias may stand for `pillar.get`, and so give a host's pillar.
      if (!builtIn.functions.has(name) || builtInTraits(name).secretReturn) secrets?.addPillar(values);
      return { values, requested: await mine.requestedHosts() };
    },
  };
  const modules = await pillarCatalogOf(revision, await catalogOf(revision.states));
  const catalog = withFunctions(modules, masterFunctions(request, services));
  const seed = (await services.secretCache.vault()).digest(`orchestration ${jid}`);
  let draws = 0;
  const draw = (): Buffer => createHash("sha256").update(`${seed}:${draws++}`).digest();
  const call = Object.assign(new HostCall(session, catalog), { now: () => at, draw });
  return { ...createContext(call), close: () => call.close() };
}

export function noMaster(): DiagnosticError {
  return new DiagnosticError({
    code: NO_MASTER,
    cause: "This needs a machine to run on, and an orchestration has no master.",
    fix: "Call it on a host in a salt.function step, or give the value in pillar=.",
  });
}

export function withFunctions(
  { states, functions, onlyInPython = new Set() }: Catalog,
  added: readonly ExecutionFunction[],
): Catalog {
  return {
    states,
    onlyInPython: new Set([...onlyInPython].filter((name) => !added.some((one) => one.name === name))),
    functions: new LazyRegistry([
      ...functions.names.map((name) => [name, async () => (await functions.load(name))!] as const),
      ...added.map((definition) => [definition.name, async () => definition] as const),
    ]),
  };
}
