import { flagOption } from "../language/sls/options.ts";
import { mentions } from "../language/sls/tree.ts";
import type { Ports } from "../ports/ports.ts";
import type { HostRecord } from "../ports/records/hosts.ts";
import { key } from "../ports/store.ts";
import { type Config, rosterName } from "../project/config.ts";
import type { ProjectFiles } from "../project/project-files.ts";
import type { Revisions } from "../project/revision/revisions.ts";
import type { LocalLogin, Roster, RosterEntry } from "../project/roster/entry.ts";
import { readRoster, type RosterChoice } from "../project/roster/roster.ts";
import type { SecretCache } from "../project/secret-cache.ts";
import { Fleet } from "./fleet.ts";
import { listedRecord, syncRoster } from "./sync-roster.ts";

/** Taking a fingerprint reads the whole folder, so it is done at most this often. */
const LOOK_MILLISECONDS = 10_000;

/** Work that needs the stored hosts as they were before a roster was read. */
export type BeforeSync = (config: Config, entries: readonly RosterEntry[]) => Promise<void>;

interface Reading {
  config: Config;
  rosterFile: string;
  roster: Roster | undefined;
}

/** The hosts as the project's roster has them now. Each new job reads it afresh. */
export class FolderFleet extends Fleet {
  /** Key paths and passwords stay in this process. */
  #entries = new Map<string, RosterEntry>();
  #lastLook = 0;
  #reading?: Reading;

  constructor(
    ports: Ports,
    secretCache: SecretCache,
    private readonly files: ProjectFiles,
    private readonly rosterChoice: RosterChoice,
    private readonly beforeSync: BeforeSync,
  ) {
    super(ports, secretCache);
  }

  get lastRoster(): Roster | undefined {
    return this.#reading?.roster;
  }

  override get rosterFile(): string {
    return this.#reading?.rosterFile ?? rosterName(this.files.readConfig());
  }

  override async hosts(): Promise<HostRecord[]> {
    await this.readRoster();
    return super.hosts();
  }

  override async named(ids: readonly string[]): Promise<HostRecord[]> {
    await this.readRoster();
    return super.named(ids);
  }

  /** A command with another roster may have rewritten the record since this process read its own. */
  override asListed(host: HostRecord): HostRecord {
    if (host.source !== "roster" || !this.#reading) return host;
    const { rosterFile } = this.#reading;
    if (host.status === "ready" && (host.rosterFile ?? rosterFile) === rosterFile) return host;
    const entry = this.#entries.get(host.id);
    return entry ? listedRecord(entry, host, rosterFile) : { ...host, status: "unlisted" };
  }

  /** Reads the roster into the store. A process that takes over another's job also calls this, to learn the logins. */
  async readRoster(): Promise<void> {
    const { target, ...withoutTarget } = this.rosterChoice;
    // With no roster file a bare name is an address, but not when it is that of a VM.
    const namesVm = target !== undefined && (await this.ports.store.get(key("hosts", target)))?.data.vm;
    const earlier = this.#reading;
    const read = async (config: Config): Promise<Reading> => ({
      config,
      rosterFile: rosterName(config),
      roster: await readRoster(config, namesVm ? withoutTarget : this.rosterChoice),
    });
    const reading = await this.files.readSettings(read, earlier);
    // An earlier roster is not stored again, because a command may be running on the hosts of a newer one.
    if (reading === earlier) return;
    const entries = reading.roster?.entries ?? [];
    await this.beforeSync(reading.config, entries);
    await syncRoster(this.ports, entries, reading.rosterFile);
    this.#reading = reading;
    this.#entries = new Map(entries.map((entry) => [entry.id, entry]));
  }

  override login(host: HostRecord): LocalLogin {
    return this.#entries.get(host.id)?.login ?? host;
  }

  override async fingerprint(revisions: Revisions): Promise<string | undefined> {
    const now = this.ports.clock.now().getTime();
    if (Math.abs(now - this.#lastLook) < LOOK_MILLISECONDS) return undefined;
    this.#lastLook = now;
    const revision = await revisions.current();
    // Reading the roster rewrites the stored hosts, even while a command is using another roster. So it is read only if
    // pillar may hold schedules.
    const mayHaveSchedules =
      flagOption(revision.options, "ext_pillar") || (await mentions(revision.pillar, "schedule"));
    const hosts = mayHaveSchedules ? await this.hosts() : [];
    const roster = hosts.map(({ id, address, port, assignedGrains }) => [id, address, port, assignedGrains]);
    return (await this.secretCache.vault()).digest(JSON.stringify([revision.id, roster]));
  }
}
