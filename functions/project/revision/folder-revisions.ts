import { hash } from "node:crypto";
import { uniq } from "es-toolkit";
import { type DiagnosticError, formatDiagnostic, hasCode } from "../../errors/diagnostic.ts";
import type { Ports } from "../../ports/ports.ts";
import { key, type Key, overwrite } from "../../ports/store.ts";
import { type Config, rosterName } from "../config.ts";
import { FILES_CHANGING, type ProjectFiles } from "../project-files.ts";
import type { Roster } from "../roster/entry.ts";
import type { SecretCache } from "../secret-cache.ts";
import { Remotes } from "./remotes.ts";
import type { ProjectRevision, RunSettings } from "./revision-store.ts";
import { Revisions } from "./revisions.ts";
import { snapshot } from "./snapshot.ts";

/** The current revision is the project's folder as it is now, so each new job reads the files afresh. */
export class FolderRevisions extends Revisions {
  readonly #warned = new Set<string>();
  readonly #remotes = new Remotes();
  #last?: ProjectRevision;
  #savedConfig?: Config;
  #lastConfig?: Config;

  constructor(
    ports: Ports,
    secretCache: SecretCache,
    private readonly files: ProjectFiles,
    private readonly lastRoster: () => Roster | undefined,
  ) {
    super(ports, secretCache);
  }

  /** An earlier revision keeps its `since`, so that it cannot undo what a command has applied from newer files. */
  override async current(): Promise<ProjectRevision> {
    this.#last = await this.files
      .read((config) => this.#save(config), this.#last)
      .then(
        (revision) => this.#note(revision),
        (error: unknown) => this.#lastNoted(error),
      );
    return this.#last;
  }

  /** Notes a revision that was read whole, for a later `serve` that starts while the files are changing. */
  async #note(revision: ProjectRevision): Promise<ProjectRevision> {
    if (revision.id === this.#last?.id) return revision;
    const [{ store }, at] = [this.ports, this.#noteKey()];
    const data = { revision: revision.id, since: revision.since! };
    if ((await store.get(at))?.data.revision !== revision.id) await store.commit([overwrite(at, data)]);
    return revision;
  }

  async #lastNoted(error: unknown): Promise<ProjectRevision> {
    const { store, log } = this.ports;
    const noted = hasCode(error, FILES_CHANGING) ? (await store.get(this.#noteKey()))?.data : undefined;
    if (!noted || !(await store.get(key("revisions", noted.revision)))) throw error;
    const { cause } = (error as DiagnosticError).diagnostics[0]!;
    log("warning", `${cause} Until it stops, the files of ${noted.since.toISOString()} are served.`);
    return { ...(await this.get(noted.revision)), since: noted.since };
  }

  /** A command with other roots or another roster has a note of its own, so that its files are never served. */
  #noteKey(): Key<"lastRevisions"> {
    const config = this.#savedConfig ?? this.files.readConfig();
    const source = JSON.stringify([[...config.fileRoots], [...config.pillarRoots], rosterName(config)]);
    return key("lastRevisions", hash("sha256", source));
  }

  async #save(config: Config): Promise<ProjectRevision> {
    this.#savedConfig = config;
    const since = this.ports.clock.now();
    const { source, warnings } = snapshot(config, this.lastRoster(), await this.#remotes.read(config));
    for (const warning of warnings.map((found) => formatDiagnostic(found, "warning"))) {
      if (!this.#warned.has(warning)) this.ports.log("warning", warning);
      this.#warned.add(warning);
    }
    const { revision } = await (await this.store()).save(source, since);
    return { ...(await this.get(revision)), since };
  }

  override async settings(): Promise<RunSettings> {
    this.#lastConfig = await this.files.readSettings(async (config) => config, this.#lastConfig);
    return this.#lastConfig.settings;
  }

  /** Fetches the git remotes whose time has come. The settings are those of the last revision, which were read whole. */
  async fetchDue(): Promise<void> {
    if (this.#savedConfig) await this.#remotes.fetchDue(this.#savedConfig);
  }

  /** Gives the tags of the last revision too, so that no event is missed while `master` is half saved. */
  reactorTags(): string[] {
    return uniq([...this.files.readConfig().reactorRules, ...(this.#last?.reactors ?? [])].map(({ tag }) => tag));
  }
}
