import { statSync } from "node:fs";
import { dirname } from "node:path";
import { once, union } from "es-toolkit";
import pMemoize from "p-memoize";
import { globSync } from "tinyglobby";
import { DiagnosticError, hasCode, messageOf } from "../errors/diagnostic.ts";
import type { Ports } from "../ports/ports.ts";
import { shownPath } from "./config-files.ts";
import type { Config } from "./config.ts";
import { FILES_CHANGING, ProjectFiles } from "./project-files.ts";
import { snapshot } from "./revision/snapshot.ts";

/** Files have settled when none has changed for this long. */
const QUIET_MILLISECONDS = 5000;
/** Work waits this long for a change to end, and then goes on with the files as they were. */
const PATIENCE_MILLISECONDS = 7000;
const WARN_MILLISECONDS = 60_000;
const LOOK_MILLISECONDS = 500;

const ALWAYS_CHANGING = "If it always changes, move it out of the roots.";

const SETTINGS = ["master", "master.d/*.conf", "cloud.profiles", "cloud.profiles.d/*"];

interface Look {
  /** For each file, a text that changes when the file does. */
  marks: Map<string, string>;
  /** The latest time at which one of the files says that it changed. */
  changedAt: number;
  /** The same, for `master` and the roster alone. */
  settings: { mark: string; changedAt: number };
}

/**
 * A project's folder, read only while nothing in it is changing. `serve` runs unattended, and would otherwise apply a
 * file that is half saved, or a tree that is half checked out.
 */
export class SettledFiles extends ProjectFiles {
  #marks?: Look["marks"];
  #quietSince = 0;
  #settings?: { mark: string; quietSince: number };
  #change?: { since: number; file: string; isReported?: true };

  constructor(
    readConfig: () => Config,
    private readonly ports: Pick<Ports, "clock" | "log">,
  ) {
    super(readConfig);
  }

  override async read<Result>(work: (config: Config) => Promise<Result>, earlier?: Result): Promise<Result> {
    while (await this.#settles()) {
      const marks = this.#marks;
      const reading = (async () => super.read(work))();
      await Promise.allSettled([reading]);
      // What was read stands, even if it is an error, only if nothing changed meanwhile.
      if (this.#isQuiet() && marks === this.#marks) return reading;
    }
    if (earlier !== undefined) return earlier;
    throw new DiagnosticError({ code: FILES_CHANGING, cause: `${this.#change?.file} is still changing.` });
  }

  /** With no earlier result to go on with, this does not wait for a file in the roots that keeps changing. */
  override async readSettings<Result>(work: (config: Config) => Promise<Result>, earlier?: Result): Promise<Result> {
    try {
      return await this.read(work, earlier);
    } catch (error) {
      const settings = this.#settings;
      if (!hasCode(error, FILES_CHANGING) || this.#age(settings!.quietSince) < QUIET_MILLISECONDS) throw error;
      const result = await super.read(work);
      this.#isQuiet();
      if (settings !== this.#settings) throw error;
      return result;
    }
  }

  /** Repeats the work that `serve` starts with for as long as the files keep it from being done, and says so. */
  async untilReadable<Result>(work: () => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!hasCode(error, FILES_CHANGING)) throw error;
      }
      this.#warnOfWait();
      await this.ports.clock.sleep(LOOK_MILLISECONDS);
    }
  }

  readonly #warnOfWait = once(() =>
    this.ports.log("warning", `Nothing is being served until ${this.#change?.file} stops changing. ${ALWAYS_CHANGING}`),
  );

  /** Waits a little for the files to settle, and tells whether they have. Callers share one wait. */
  readonly #settles = pMemoize(
    async (): Promise<boolean> => {
      while (!this.#isQuiet()) {
        if (this.#age(this.#change!.since) >= PATIENCE_MILLISECONDS) return false;
        await this.ports.clock.sleep(LOOK_MILLISECONDS);
      }
      return true;
    },
    { cache: false },
  );

  #isQuiet(): boolean {
    const [{ marks, changedAt, settings }, before] = [lookAt(this.readConfig), this.#marks];
    const now = this.ports.clock.now().getTime();
    if (settings.mark !== this.#settings?.mark)
      this.#settings = { mark: settings.mark, quietSince: before ? now : Math.min(now, settings.changedAt) };
    const changed =
      before && union([...marks.keys()], [...before.keys()]).find((at) => marks.get(at) !== before.get(at));
    if (!before || changed !== undefined) {
      // A file's own time is trusted only at the start. It may be another machine's, and a deleted file has none.
      [this.#marks, this.#quietSince] = [marks, before ? now : Math.min(now, changedAt)];
      this.#change = { since: now, ...this.#change, file: changed === undefined ? "The folder" : shownPath(changed) };
    }
    if (this.#age(this.#quietSince) >= QUIET_MILLISECONDS) this.#change = undefined;
    if (this.#change && !this.#change.isReported && this.#age(this.#change.since) >= WARN_MILLISECONDS) {
      this.#change.isReported = true;
      this.ports.log(
        "warning",
        `${this.#change.file} keeps changing, so no edit is taken up until it stops. ${ALWAYS_CHANGING}`,
      );
    }
    return this.#change === undefined;
  }

  /** A clock that has stepped back must not make the wait endless. */
  #age(time: number): number {
    return Math.abs(this.ports.clock.now().getTime() - time);
  }
}

function lookAt(readConfig: () => Config): Look {
  const look: Look = { marks: new Map(), changedAt: 0, settings: { mark: "", changedAt: 0 } };
  const note = (path: string): void => {
    const stats = statSync(path, { throwIfNoEntry: false });
    look.marks.set(path, JSON.stringify([stats?.ino, stats?.size, stats?.mtimeMs, stats?.ctimeMs]));
    look.changedAt = Math.max(look.changedAt, stats?.ctimeMs ?? 0);
  };
  try {
    const config = readConfig();
    for (const path of settingsFiles(config)) note(path);
    look.settings = { mark: JSON.stringify([...look.marks]), changedAt: look.changedAt };
    // A reactor file in the state tree is marked with that tree, or else is in a git remote and cannot be half saved.
    const reactorRules = config.reactorRules.map((rule) => ({
      ...rule,
      files: rule.files.filter((file) => !file.startsWith("salt://")),
    }));
    const { states, pillar, sources, options: _options, ...others } = snapshot({ ...config, reactorRules }).source;
    for (const { location } of [...states.files, ...pillar.files, ...sources.files]) note(location);
    // Reactor files and links may be anywhere, so they are compared by what they say.
    look.marks.set(config.folder, JSON.stringify([others, states.links, states.emptyFolders]));
  } catch (error) {
    // A mistake is a state of the files like any other. If it lasts, whoever reads them is told of it.
    look.marks.set("master", messageOf(error));
    if (look.settings.mark === "") look.settings = { mark: messageOf(error), changedAt: Infinity };
  }
  return look;
}

function settingsFiles({ folder, rosterFile, rosterFormat, sshConfigFile }: Config): string[] {
  const inventory = rosterFormat === "ansible" ? ["group_vars/**", "host_vars/**"] : [];
  return [
    rosterFile,
    sshConfigFile,
    ...globSync(SETTINGS, { cwd: folder, absolute: true, expandDirectories: false }),
    ...globSync(inventory, { cwd: dirname(rosterFile), absolute: true }),
  ];
}
