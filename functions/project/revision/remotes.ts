import { once } from "es-toolkit";
import type { Config } from "../config.ts";
import { namesRemotes } from "../git-settings.ts";
import type { FetchedFiles } from "../git/fetcher.ts";

/** A project's git remotes, as one process sees them. Their code is loaded only if the settings name one. */
export class Remotes {
  readonly #fetcher = once(async () => new (await import("../git/fetcher.ts")).Fetcher());

  /** A remote that is down gives its last fetch and a warning. With `mustBeFresh`, it is an error. */
  async read(config: Config, { mustBeFresh = false } = {}): Promise<FetchedFiles> {
    return namesRemotes(config.master.entries) ? (await this.#fetcher()).read(config, mustBeFresh) : { warnings: [] };
  }

  async fetchDue(config: Config): Promise<void> {
    if (namesRemotes(config.master.entries)) await (await this.#fetcher()).fetchDue(config);
  }
}
