import { attempt, sortBy } from "es-toolkit";
import type { CallOutcome, FunctionCall, HostSession } from "../../engine/context.ts";
import { fail } from "../../engine/fail.ts";
import type { Journal } from "../../engine/journal/journal.ts";
import { grainUpdates, storedSession } from "../../hosts/host-session.ts";
import { keeperOf, keptBytes, withKeptChanges } from "../../hosts/kept-values.ts";
import { collectedMine } from "../../hosts/mine.ts";
import { Peers } from "../../hosts/peers.ts";
import { matchByAssigned, matcherOf } from "../../hosts/select-hosts.ts";
import { loadJson } from "../../language/values/json.ts";
import { str } from "../../language/values/repr.ts";
import { toStoredJson } from "../../language/values/stored-json.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { confirmTarget } from "../../modules/loader/call.ts";
import { builtInTraits, catalog } from "../../modules/loader/registry.ts";
import { publicKeyOf } from "../../ssh/keys.ts";
import { sizeOf } from "../abridge.ts";
import type { RunOutcome } from "../outcome.ts";
import { shownOutcome } from "../shown-return.ts";
import { openTarget } from "../stored-target.ts";
import { isStateRun } from "../traits.ts";
import { UNMATCHED } from "../unlikely-hosts.ts";
import type { ClaimedRun } from "./claimed-run.ts";
import type { HostConnection } from "./host-connection.ts";
import { hostJobs } from "./host-jobs.ts";
import { maskedCall } from "./masked-call.ts";

export type HostUpdates = NonNullable<RunOutcome["hostUpdates"]>;

/** The most that the mine may hold. It shares its host's document, which may hold 1 MiB. */
const MINE_BYTES = 800 * 1024;

/** Calls a function on its host, and notes in `hostUpdates` what it found out there. */
export async function callOnHost(
  call: FunctionCall,
  connection: HostConnection,
  claimed: ClaimedRun,
  hostUpdates: HostUpdates,
  journal?: Journal,
): Promise<RunOutcome> {
  const { job, services } = claimed;
  const session = await sessionOn(connection, claimed, journal);
  const refreshesMine = isStateRun(claimed.job) || call.function === "mine.update";
  const collectsMine = refreshesMine
    ? ((await collectedMine(connection.host, services)).keys() as string[])
    : undefined;
  const keeper = keeperOf(connection.host, (hostUpdates.kept = {}), () => services.secretCache.vault());
  const revision = await services.revisions.get(job.revision);
  const peers = new Peers(
    revision,
    { ...job, signal: claimed.signal },
    { secrets: claimed.mask, outside: session.outside },
    services,
  );
  const onPeer: HostSession["onPeer"] = async (id, question, work) => {
    const answer = await recalled(["peer", id, toStoredJson(question)], () => peers.attempt(id, work), journal);
    return answer.has("error")
      ? fail(`${id} could not do its part. ${str(answer.get("error")!)}`)
      : answer.get("value")!;
  };
  const outcome = await maskedCall(call, { ...session, collectsMine, keeper, onPeer }, connection, claimed).finally(
    () => peers.close(),
  );
  return withHostUpdates(shownOutcome(outcome, isStateRun(job)), connection, claimed, hostUpdates);
}

async function sessionOn(
  connection: HostConnection,
  { job, slice, run, mask, signal, services }: ClaimedRun,
  journal?: Journal,
): Promise<HostSession> {
  const { host } = connection;
  const revision = await services.revisions.get(job.revision);
  const mine = await slice.mine();
  const { isRevisionCurrent } = slice;
  const pillarDigest = job.pillarSchedules?.[job.hosts.indexOf(host.id)];
  const schedules = services.hostSchedules({ host, revision, isRevisionCurrent, pillarDigest }, services);
  return {
    ...(await storedSession(host, revision, services)),
    log: (level, message, fields) => services.log(level, message, { host: host.id, ...fields }),
    jobId: job.jid,
    attempt: run.attempt,
    signal,
    journal,
    outside: slice.outside,
    shell: async () => journal?.shell ?? connection.shell(),
    async login() {
      const login = services.fleet.login(host);
      const { privateKeys } = await services.fleet.credentials(login);
      const keys = privateKeys.map(({ text, passphrase }) => attempt(() => publicKeyOf(text, passphrase))[1]);
      return { user: login.user, publicKeys: keys.filter((key) => key !== null) };
    },
    // Stored grains serve targeting alone. A run always asks the host.
    knownGrains: undefined,
    schedules: {
      ...schedules,
      call: (name, args, kwargs) => recalled([name], () => schedules.call(name, args, kwargs), journal),
    },
    jobs: hostJobs(slice, connection, services),
    async readMine(target, name) {
      const data = await recalled(["mine", target, name], () => mine.read(target, name), journal);
      // An alias may stand for `pillar.get`, and so give another host's pillar.
      if (!catalog.functions.has(name) || builtInTraits(name).secretReturn) mask.addPrivate(data.values());
      return { values: data, requested: await mine.requestedHosts() };
    },
  };
}

async function withHostUpdates(
  outcome: CallOutcome,
  { host }: HostConnection,
  { services }: ClaimedRun,
  hostUpdates: HostUpdates,
): Promise<RunOutcome> {
  const { value, retcode, events, isDryRun, isDisputed, ...found } = outcome;
  Object.assign(hostUpdates, await grainUpdates(found, services));
  if (found.mine && (found.mine.size > 0 || host.sealedMine)) {
    const warn = (name: string): void =>
      services.log("warning", `The mine function ${name} returned too much to store.`, { host: host.id });
    const room = MINE_BYTES - keptBytes({ ...host, ...withKeptChanges(host, hostUpdates.kept) });
    hostUpdates.sealedMine = (await services.secretCache.vault()).seal(storableMine(found.mine, room, warn));
  }
  return { status: retcode === 0 ? "succeeded" : "failed", retcode, value, events, isDryRun, isDisputed };
}

/**
 * Serialises the mine within its limit. The largest results are dropped whole, since a part would be a wrong answer.
 */
function storableMine(mine: Dict, room: number, warn: (name: string) => void): string {
  const kept = new Dict(mine);
  for (const [name] of sortBy([...mine], [([, data]) => -sizeOf(data)])) {
    if (sizeOf(kept) <= room && Buffer.byteLength(toStoredJson(kept)) <= room) break;
    kept.delete(name);
    warn(str(name));
  }
  return toStoredJson(kept);
}

/**
 * Asks a host whether it matches the job's target, unless its ID and assigned grains decide that, because its stored
 * grains may be out of date. Gives its outcome, or nothing if it matches.
 */
export async function unmatched(
  connection: HostConnection,
  claimed: ClaimedRun,
  hostUpdates: HostUpdates,
): Promise<RunOutcome | undefined> {
  const { job, services } = claimed;
  const revision = await services.revisions.get(job.revision);
  const target = matcherOf({ ...job, target: openTarget(job, await services.secretCache.vault()) }, revision);
  const decided = await matchByAssigned(target, connection.host, revision, services);
  if (decided !== undefined) return decided ? undefined : UNMATCHED;
  const verdict = await withHostUpdates(
    await confirmTarget(target, { ...(await sessionOn(connection, claimed)), secrets: claimed.mask, log() {} }),
    connection,
    claimed,
    hostUpdates,
  );
  if (verdict.retcode !== 0) return verdict;
  return verdict.value ? undefined : UNMATCHED;
}

/** Asks through the journal, so that a resume gets the same answer even if the store has changed. */
async function recalled<Answer extends Value>(
  question: unknown[],
  ask: () => Promise<Answer>,
  journal?: Journal,
): Promise<Answer> {
  if (!journal) return ask();
  return loadJson(await journal.recall(JSON.stringify(question), async () => toStoredJson(await ask()))) as Answer;
}
