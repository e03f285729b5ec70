import { dictFromStored, toStoredJson } from "../../../language/values/stored-json.ts";
import { Dict } from "../../../language/values/value.ts";
import { definitionOf } from "../../../modules/schedule/definition.ts";
import type { PillarSchedule } from "../../../modules/schedule/pillar.ts";
import type { HostRecord } from "../../../ports/records/hosts.ts";
import type { HostSchedulesRecord } from "../../../ports/records/schedules.ts";
import { key, replace, type Stored, type Write } from "../../../ports/store.ts";
import type { Vault } from "../../../project/vault.ts";
import { asStored, keepsStep, type ScheduleEntry } from "./entry.ts";

export type OwnJob = Pick<ScheduleEntry, "item" | "since" | "countsFrom">;

/** The schedules of one host alone, opened for reading and changing. */
export class HostScheduleDocument {
  readonly own: Map<string, OwnJob>;
  enabled: boolean | undefined;
  readonly excluded: Set<string>;
  readonly runRequests: HostSchedulesRecord["runRequests"];
  #pillar: Map<string, OwnJob>;
  #pillarSettings: Dict;
  readonly #asRead: string | undefined;

  /** The document opens empty if there is no `machine`, or if it was written for another. */
  constructor(
    readonly host: string,
    private readonly machine: (Pick<HostSchedulesRecord, "instance"> & Pick<HostRecord, "schedulesId">) | undefined,
    readonly stored: Stored<"hostSchedules"> | undefined,
    private readonly vault: Vault,
  ) {
    const data = machine && stored?.data.instance === machine.instance ? stored?.data : undefined;
    const sealed = data ? dictFromStored(vault.open(data.sealedJobs)) : new Dict();
    const part = (name: string): Dict => (sealed.get(name) ?? new Dict()) as Dict;
    this.own = jobsFrom(part("own"));
    this.#pillar = jobsFrom(part("pillar"));
    this.#pillarSettings = part("settings");
    this.enabled = data?.enabled;
    this.excluded = new Set(data?.excluded);
    this.runRequests = [...(data?.runRequests ?? [])];
    this.#asRead = stored && !data ? undefined : this.#contents();
  }

  static of(host: HostRecord, stored: Stored<"hostSchedules"> | undefined, vault: Vault): HostScheduleDocument {
    return new HostScheduleDocument(
      host.id,
      { instance: host.vm?.instanceId, schedulesId: host.schedulesId },
      stored,
      vault,
    );
  }

  /** Gives the schedule-wide settings. As in Salt, what a command has set wins over pillar. */
  settings(where?: "opts" | "pillar" | null): Dict {
    const commanded = where === "pillar" ? [] : Dict.of({ enabled: this.enabled });
    return new Dict([...(where === "opts" ? [] : this.#pillarSettings), ...commanded]);
  }

  entries(source: "host" | "pillar"): ScheduleEntry[] {
    return Array.from(source === "host" ? this.own : this.#pillar, ([name, job]) => {
      const definition = definitionOf(job.item, this.settings());
      const timerId = `${name}:${this.vault.digest(JSON.stringify([definition.rhythm, job.countsFrom])).slice(0, 16)}`;
      return { ...job, host: this.host, name, source, definition, timerId };
    });
  }

  requestRun(name: string, expiresAt?: Date): void {
    if (!this.runRequests.some((request) => request.name === name))
      this.runRequests.push(expiresAt ? { name, expiresAt } : { name });
  }

  /** Replaces the jobs that come from pillar. A job that now has a mistake in it stays as it was. */
  adoptPillar({ jobs, settings }: PillarSchedule, now: number): void {
    const before = this.#pillar;
    this.#pillar = new Map();
    this.#pillarSettings = asStored(settings);
    for (const [name, item] of jobs) {
      const old = before.get(name);
      const job = item ? { item: asStored(item), since: old && keepsStep(old.item, item) ? old.since : now } : old;
      if (job) this.#pillar.set(name, job);
      if (item && !old && runsOnStart(item, this.settings())) this.requestRun(name);
    }
  }

  /** Gives a short text that changes with what `adoptPillar` has taken. It is empty if that is nothing. */
  get pillarDigest(): string {
    if (this.#pillar.size === 0 && this.#pillarSettings.size === 0) return "";
    const items = Array.from(this.#pillar, ([name, { item }]) => [name, item]);
    return this.vault.digest(toStoredJson([items, this.#pillarSettings])).slice(0, 12);
  }

  get isEmpty(): boolean {
    const sizes = [this.own, this.#pillar, this.#pillarSettings, this.excluded].map(({ size }) => size);
    return sizes.every((size) => size === 0) && this.enabled === undefined;
  }

  /** Gives the write that stores the document, or none if it has not changed. */
  writes(now: Date): Write[] {
    if (this.#contents() === this.#asRead) return [];
    const record: HostSchedulesRecord = {
      instance: this.machine?.instance,
      sealedJobs: this.vault.seal(this.#jobsJson()),
      enabled: this.enabled,
      excluded: [...this.excluded],
      runRequests: this.runRequests,
      timers: this.stored?.data.timers ?? [],
      dueAt: now,
    };
    return [replace(key("hostSchedules", this.machine?.schedulesId ?? this.host), this.stored, record)];
  }

  #jobsJson(): string {
    return toStoredJson(
      Dict.of({ own: dictOf(this.own), pillar: dictOf(this.#pillar), settings: this.#pillarSettings }),
    );
  }

  #contents(): string {
    return JSON.stringify([this.#jobsJson(), this.enabled, [...this.excluded], this.runRequests]);
  }
}

export function runsOnStart(item: Dict, settings: Dict): boolean {
  const { enabled, options } = definitionOf(item, settings);
  return enabled && options.run_on_start === true;
}

function dictOf(jobs: ReadonlyMap<string, OwnJob>): Dict {
  return new Dict(
    Array.from(jobs, ([name, { item, since, countsFrom }]) => [name, Dict.of({ item, since, countsFrom })]),
  );
}

function jobsFrom(stored: Dict): Map<string, OwnJob> {
  const jobOf = (job: Dict): OwnJob => ({
    item: job.get("item") as Dict,
    since: job.get("since") as number,
    countsFrom: job.get("countsFrom") as number | undefined,
  });
  return new Map(Array.from(stored, ([name, job]) => [name as string, jobOf(job as Dict)]));
}
