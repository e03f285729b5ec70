/**
 * Pushes and rollouts, which change the revision that is current. Start at `push`. It has `draft.ts` check a folder and
 * plan what would change (`plan.ts`, `order.ts`), stores it as a revision, and begins a rollout (`release.ts`), which
 * the stored hosts follow (`roster.ts`). `advance.ts` tries the revision on any canaries, and on a new VM of each
 * pool, and then promotes it or puts the canaries back. `revisions.ts` finds stored revisions and rolls back.
 */

import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import { carryKeys } from "../../hosts/host-keys.ts";
import type { Services } from "../../hosts/services.ts";
import { endpointName } from "../../ports/records/hosts.ts";
import type { RevisionRecord, RolloutRecord } from "../../ports/records/project.ts";
import { OWN_SECRETS, type Secrets } from "../../ports/secrets.ts";
import type { Store } from "../../ports/store.ts";
import { type Config, rosterName } from "../../project/config.ts";
import { secretName, vmKey } from "../../project/credentials.ts";
import type { RosterChoice } from "../../project/roster/roster.ts";
import { adoptImportedSchedules } from "../schedule/rosters.ts";
import { type DraftOptions, draftPush, type PushDraft, refuseUnusable } from "./draft.ts";
import { commitToRecord, judgeOrder } from "./order.ts";
import type { PushPlan } from "./plan.ts";
import { beginRollout } from "./release.ts";
import { keepPresentRoster, settleRoster } from "./roster.ts";

export interface PushOptions extends DraftOptions {
  user?: string;
  /** A draft that has been made already, with these same options. */
  draft?: PushDraft;
  /** Whether to go on in spite of the plan's refusals. */
  force?: boolean;
  /** Is called before anything is refused for the plan's sake, or written. */
  onDraft?(draft: PushDraft): void;
  /** The project's secrets as they will be, and what makes them so once the push is sure to go on. */
  pending?: { secrets: Secrets; carry(): Promise<void> };
}

export interface PushReport {
  revision: RevisionRecord;
  rollout: RolloutRecord;
  plan: PushPlan;
  /**
   * What became of the roster. It is absent when the project has no roster file, which leaves the hosts as they are.
   */
  roster?: { hosts: number; removed: string[]; unpinned: string[] };
  profiles: string[];
  warnings: Diagnostic[];
}

/** Drafts a push against the project's secrets as they will be. */
export function draftWith(
  config: Config,
  rosterChoice: RosterChoice,
  cloud: Services,
  options: PushOptions,
): Promise<PushDraft> {
  return draftPush(config, rosterChoice, { ...cloud, secrets: options.pending?.secrets ?? cloud.secrets }, options);
}

/** How many rollouts are searched for the last push. Only rollbacks come between. */
const SEARCHED_ROLLOUTS = 50;

/** Says whether the last push was of this very revision, whatever has become of it since. */
export async function repeatsLastPush({ id }: PushDraft, { store }: Services): Promise<boolean> {
  const rollouts = await store.query("rollouts", { orderBy: ["startedAt", "desc"], limit: SEARCHED_ROLLOUTS });
  return rollouts.find(({ data }) => data.kind === "push")?.data.revision === id;
}

/** Does all that a push does before its first write, and throws if the push would be refused. */
export async function rehearsePush(
  config: Config,
  rosterChoice: RosterChoice,
  cloud: Services,
  options: PushOptions,
): Promise<PushDraft> {
  const draft = options.draft ?? (await draftWith(config, rosterChoice, cloud, options));
  options.onDraft?.(draft);
  if (!options.force) refuse(draft.plan.refusals);
  return draft;
}

/** Copies a project's folder to its cloud store. Everything is checked first, and one commit then makes it count. */
export async function push(
  config: Config,
  rosterChoice: RosterChoice,
  cloud: Services,
  localStore: Store | undefined,
  options: PushOptions = {},
): Promise<PushReport> {
  const { force, pending, user = "unknown" } = options;
  const { source, roster, checkout, canary, trials, plan, warnings } = await rehearsePush(
    config,
    rosterChoice,
    cloud,
    options,
  );
  const entries = roster?.entries ?? [];
  if (pending) {
    await pending.carry();
    // The draft counted on secrets that may have failed to be copied.
    await refuseUnusable(entries, cloud.secrets);
  }

  const now = cloud.clock.now();
  const profiles = source.profiles.usable;
  // The VM key is made now, because functions that made it side by side could each give their first VM a different one.
  if (profiles.some(({ login }) => login.priv === secretName(OWN_SECRETS.vmKey))) await vmKey(cloud.secrets);
  await keepPresentRoster(cloud);
  const revision = await (await cloud.revisions.store()).save(source, now);
  const hops = entries.flatMap(({ login }) => [login, ...(login.jumps ?? [])]);
  await carryKeys(localStore, cloud.store, hops, now);

  const id = revision.revision;
  const commit = await commitToRecord(checkout, id, cloud);
  // Another push may have landed since the plan was made.
  const admit = async (): Promise<void> => refuse(force ? [] : (await judgeOrder(checkout, id, cloud)).refusals);
  const rollout = await beginRollout({ kind: "push", revision: id, user, canary, trials, commit }, cloud, admit);
  await settleRoster(rollout, cloud);
  await adoptImportedSchedules(rosterName(config), cloud);

  const report = { revision, rollout, plan, profiles: profiles.map(({ name }) => name), warnings };
  if (!roster) return report;
  const pinned = new Set((await cloud.store.query("hostKeys")).map((pin) => pin.key.id));
  const unpinned = entries.filter(({ login }) => !pinned.has(endpointName(login))).map((entry) => entry.id);
  return { ...report, roster: { hosts: entries.length, removed: plan.roster.removed, unpinned } };
}

function refuse(refusals: readonly Diagnostic[]): void {
  if (refusals.length > 0) throw new DiagnosticError(refusals);
}
