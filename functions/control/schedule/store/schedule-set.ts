/**
 * The stored schedules, and the `schedule.*` functions that read and change them. Start at `ScheduleSet`, which joins a
 * host's three sources of jobs: its own and its pillar's (`host-schedule-document.ts`), and those of the targets that
 * match it (`target-schedule.ts`). `functions.ts` lists the functions, and `define.ts` gives their form.
 */

import { uniqBy } from "es-toolkit";
import { schedulesIdOf, schedulesKey } from "../../../hosts/namesakes.ts";
import { isForRoster, selectHosts, type TargetExpression } from "../../../hosts/select-hosts.ts";
import type { Services } from "../../../hosts/services.ts";
import { equals } from "../../../language/values/compare.ts";
import type { Dict } from "../../../language/values/value.ts";
import { definitionOf } from "../../../modules/schedule/definition.ts";
import type { HostRecord } from "../../../ports/records/hosts.ts";
import type { Stored, Write } from "../../../ports/store.ts";
import type { ProjectRevision } from "../../../project/revision/revision-store.ts";
import type { Vault } from "../../../project/vault.ts";
import { firedThrough, keepsStep, type ScheduleEntry, startOf } from "./entry.ts";
import { HostScheduleDocument, type OwnJob, runsOnStart } from "./host-schedule-document.ts";
import { TargetSchedule } from "./target-schedule.ts";

/** The hosts that a change is for. */
export interface Scope {
  hosts: readonly string[];
  /** The command's target. A run has none, and changes only its own host's document. */
  target?: TargetExpression;
}

/** Which jobs some hosts have, from all three sources. Changes stay in memory until `writes` are committed. */
export class ScheduleSet {
  private constructor(
    /** The targets' schedules, oldest first. */
    private schedules: TargetSchedule[],
    private readonly documents: ReadonlyMap<string, HostScheduleDocument>,
    readonly hosts: ReadonlyMap<string, HostRecord>,
    private readonly vault: Vault,
    readonly now: Date,
    private readonly rosterFile: string | undefined,
  ) {}

  /** Reads the hosts' schedules. With `name`, it reads only those of the targets' schedules that have that name. */
  static async load(
    hosts: readonly HostRecord[],
    revision: ProjectRevision,
    services: Services,
    name?: string,
  ): Promise<ScheduleSet> {
    const documents = services.store.getMany(hosts.map(schedulesKey));
    return ScheduleSet.#from(hosts, documents, revision, services, name);
  }

  /** Reads the schedules of much of the fleet. Few hosts may have a document, and a read of a missing one is billed too. */
  static loadFleet(
    hosts: readonly HostRecord[],
    revision: ProjectRevision,
    services: Services,
    name?: string,
  ): Promise<ScheduleSet> {
    const documents = services.store.query("hostSchedules").then((all) => {
      const byHost = new Map(all.map((document) => [document.key.id, document]));
      return hosts.map((host) => byHost.get(schedulesIdOf(host)));
    });
    return ScheduleSet.#from(hosts, documents, revision, services, name);
  }

  static async #from(
    hosts: readonly HostRecord[],
    reading: Promise<(Stored<"hostSchedules"> | undefined)[]>,
    revision: ProjectRevision,
    services: Services,
    name?: string,
  ): Promise<ScheduleSet> {
    const { store, secretCache, clock } = services;
    const [vault, stored, storedDocuments] = await Promise.all([
      secretCache.vault(),
      store.query("schedules", name === undefined ? {} : { where: ["name", "==", name] }),
      reading,
    ]);
    const documents = new Map(
      hosts.map((host, index) => [host.id, HostScheduleDocument.of(host, storedDocuments[index], vault)]),
    );
    const schedules = stored
      .toSorted((one, other) => +one.data.createdAt - +other.data.createdAt)
      .map((schedule) => TargetSchedule.open(schedule, vault));
    // A schedule belongs to a target, so which hosts have it is worked out each time it is asked.
    for (const { record, reference, matched, unlikely } of schedules) {
      const excluded = new Set(record.excluded);
      const candidates = hosts.filter(({ id }) => !excluded.has(id) && !documents.get(id)!.excluded.has(reference));
      const selection = await selectHosts(record, candidates, revision, services);
      for (const host of selection.hosts) matched.add(host);
      for (const host of selection.unlikely) unlikely.add(host);
    }
    const byId = new Map(hosts.map((host) => [host.id, host]));
    return new ScheduleSet(schedules, documents, byId, vault, clock.now(), services.fleet.rosterFile);
  }

  document(host: string): HostScheduleDocument {
    return this.documents.get(host)!;
  }

  schedule(id: string): TargetSchedule | undefined {
    return this.schedules.find(({ record }) => record.id === id);
  }

  /** Lists every job that a host could have. Of those that share a name, it has the first. */
  candidates(host: string): ScheduleEntry[] {
    const document = this.document(host);
    const entries = [...document.entries("host"), ...this.#targeted(host), ...document.entries("pillar")];
    return entries.map((entry) => this.#onHostClock(entry));
  }

  /** Lists the jobs of the targets that the host did not match over an hour ago, and must be asked about again. */
  unlikely(host: string): ScheduleEntry[] {
    return this.#targeted(host, "unlikely").map((entry) => ({ ...this.#onHostClock(entry), isUnlikely: true }));
  }

  entries(host: string): ScheduleEntry[] {
    return uniqBy(this.candidates(host), ({ name }) => name);
  }

  entry(host: string, name: string): ScheduleEntry | undefined {
    return this.candidates(host).find((entry) => entry.name === name);
  }

  /** Gives the job to those of the hosts that have none of its name. */
  add(item: Dict, { hosts, target }: Scope): void {
    const name = item.get("name") as string;
    const lacking = hosts.filter((host) => !this.entry(host, name));
    for (const document of lacking.map((host) => this.document(host))) {
      if (!target) document.own.set(name, { item, since: this.now.getTime() });
      if (runsOnStart(item, document.settings())) document.requestRun(name);
    }
    if (!target || lacking.length === 0) return;
    // If some hosts have a job of this name, new hosts already get it. The new one is then only for those that lack it
    // now.
    const to = lacking.length === hosts.length ? target : { target: lacking, targetType: "list" };
    const replaced = this.#named(name).find((schedule) => schedule.hasTarget(to));
    const schedule = TargetSchedule.create(
      item,
      { ...to, rosterFile: this.rosterFile },
      this.now,
      replaced,
      this.vault,
    );
    for (const host of lacking) schedule.matched.add(host);
    this.schedules = [...this.schedules.filter((other) => other !== replaced), schedule];
  }

  /**
   * Edits a job. A target's schedule changes if the scope covers all of it, and otherwise the hosts get their own
   * copies.
   */
  edit(name: string, { hosts, target }: Scope, edited: (item: Dict) => Dict): void {
    const entries = hosts.flatMap((host) => this.entry(host, name) ?? []).filter(({ source }) => source !== "pillar");
    if (entries.length === 0) return;
    const copies = entries.map((entry) => ({ entry, job: this.#ownCopy(entry, edited(entry.item)) }));
    for (const schedule of this.#named(name)) {
      const item = edited(schedule.item);
      if (target && schedule.isWithin(target, hosts) && !equals(item, schedule.item)) schedule.change(item, this.now);
    }
    for (const { entry, job } of copies) {
      const { own } = this.document(entry.host);
      const shared = this.#targeted(entry.host).find((other) => other.name === name);
      if (shared && equals(shared.item, job.item)) own.delete(name);
      else if (entry.source === "target" || !equals(entry.item, job.item)) own.set(name, job);
    }
  }

  /**
   * Deletes jobs. A target's schedule goes if the scope covers all of it, and otherwise the hosts are excluded from it.
   */
  delete(isChosen: (name: string) => boolean, { hosts, target }: Scope): void {
    const documents = hosts.map((host) => this.document(host));
    for (const { own } of documents) for (const name of own.keys()) if (isChosen(name)) own.delete(name);
    for (const schedule of this.#ours().filter(({ record }) => isChosen(record.name))) {
      if (!target) {
        for (const document of documents)
          if (schedule.matched.delete(document.host)) document.excluded.add(schedule.reference);
      } else if (schedule.isWithin(target, hosts)) schedule.isDeleted = true;
      else schedule.exclude(hosts);
    }
  }

  writes(): Write[] {
    return [...this.schedules, ...this.documents.values()].flatMap((document) => document.writes(this.now));
  }

  /** Lists the schedules that a command may change, which leaves out those of the folder's other rosters. */
  #ours(): TargetSchedule[] {
    return this.schedules.filter(({ record }) => isForRoster(record, this.rosterFile));
  }

  /** Puts a job's times in its host's zone, if they belong there. */
  #onHostClock(stored: ScheduleEntry): ScheduleEntry {
    // A job that seems to start in the future was added while the clock was ahead.
    const entry = stored.since > this.now.getTime() ? { ...stored, since: 0 } : stored;
    if (this.#keepsUtc(entry)) return entry.definition.followsHostZone ? { ...entry, keepsUtc: true } : entry;
    // A plain interval gets the zone too, because `skip_job` must read a time in the zone that it was shown in.
    const zone = this.hosts.get(entry.host)?.timezone;
    const definition = zone === undefined ? entry.definition : entry.definition.onHostIn(zone);
    if (!definition.followsHostZone) return { ...entry, definition };
    return { ...entry, definition, hostZone: zone === undefined ? "unknown" : "read" };
  }

  /** Tells whether a job is one that the first release stored from a command, or a host's own copy of one. */
  #keepsUtc({ host, name, source, timerId }: ScheduleEntry): boolean {
    if (source === "target") return !this.schedule(timerId)!.record.usesHostZones;
    return (
      source === "host" && this.#named(name).some(({ record, matched }) => !record.usesHostZones && matched.has(host))
    );
  }

  #named(name: string): TargetSchedule[] {
    return this.#ours().filter(({ record }) => record.name === name);
  }

  #targeted(host: string, among: "matched" | "unlikely" = "matched"): ScheduleEntry[] {
    const settings = this.document(host).settings();
    return this.schedules
      .filter((schedule) => schedule[among].has(host) && !schedule.isDeleted)
      .map(({ record, item }) => {
        const definition = definitionOf(item, settings);
        return {
          host,
          name: record.name,
          source: "target",
          item,
          definition,
          timerId: record.id,
          since: startOf(record),
        };
      });
  }

  #ownCopy({ item: before, source, timerId, since, countsFrom }: ScheduleEntry, item: Dict): OwnJob {
    const now = this.now.getTime();
    if (!keepsStep(before, item)) return { item, since: now };
    if (source !== "target") return { item, since, countsFrom };
    const { record } = this.schedule(timerId)!;
    return { item, since: firedThrough(record), countsFrom: startOf(record) };
  }
}
