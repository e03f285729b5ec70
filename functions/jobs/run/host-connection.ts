import { once } from "es-toolkit";
import { JournalError } from "../../engine/journal/error.ts";
import { type FolderLocation, HostFolder, type LiveProcess } from "../../engine/journal/host-folder.ts";
import { HostLock, type LockTerms } from "../../engine/journal/host-lock.ts";
import { noteShell } from "../../engine/journal/noted-shells.ts";
import { digestOf } from "../../engine/journal/recorded-reads.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { connectHost } from "../../hosts/connect-host.ts";
import { FREE, holderOfMark } from "../../hosts/member-mark.ts";
import type { Services } from "../../hosts/services.ts";
import { GRAINS_REQUEST } from "../../modules/grains/detect.ts";
import { LEASE_SECONDS, RESUME_SECONDS } from "../../ports/lease.ts";
import type { HostRecord } from "../../ports/records/hosts.ts";
import type { JobRecord, ShellProcess } from "../../ports/records/jobs.ts";
import type { Command } from "../../ssh/command.ts";
import type { Connection } from "../../ssh/connect.ts";
import { shellProcessOf } from "../../ssh/shell-process.ts";
import { HostError, type Shell } from "../../ssh/shell.ts";
import { isStateRun } from "../traits.ts";
import { isResumable } from "./admission.ts";
import type { ClaimedRun } from "./claimed-run.ts";
import { stopLeftovers } from "./stop-on-host.ts";

/**
 * Names the job on the host. A jid is not enough: another project could draw it, or a roster list one machine twice.
 */
function nameOnHost({ jid, id, digest }: JobRecord, host: HostRecord): string {
  return `${jid}-${digestOf(id, digest, host.id).slice(0, 12)}`;
}

export function folderLocation(job: JobRecord, host: HostRecord, { fleet }: Services): FolderLocation {
  return { stateDir: fleet.login(host).stateDir, job: isStateRun(job) ? undefined : nameOnHost(job, host) };
}

/** One attempt's connection to its host, and its hold on the host's lock. Both are made on first use. */
export class HostConnection {
  hostKey?: string;
  loggedInAt?: Date;
  /** Whether this attempt performed an action. `lastActor` is the state that asked for the last one. */
  hasAdvanced = false;
  lastActor?: string;
  /** The journal's `unjournalledFrom` when the attempt ended. */
  unjournalledFrom?: number;
  /** The process whose children are the guards. It is known only for a run with a time limit. */
  shellProcess?: ShellProcess;
  #login?: Promise<Connection>;
  #lock?: HostLock;
  readonly #ended = new AbortController();

  constructor(
    readonly host: HostRecord,
    private readonly claimed: ClaimedRun,
  ) {
    claimed.signal.addEventListener("abort", () => void this.hangUp(), { signal: this.#ended.signal });
  }

  async shell(expected?: readonly Command[]): Promise<Shell> {
    const { job, slice, signal, services } = this.claimed;
    if (signal.aborted) throw new HostError("link-lost", "The run was stopped.");
    const { shell, hostKey } = await (this.#login ??= stopLeftovers(this.host, this.claimed).then(() => {
      const open = slice.takeLogin?.();
      open?.shell.sendAhead?.(expected ?? []);
      return open ?? connectHost(this.host, { ...job, expected, signal }, services);
    }));
    this.hostKey = hostKey;
    if (!this.loggedInAt && job.runTimeoutSeconds !== undefined)
      void shellProcessOf(shell).then((found) => (this.shellProcess = found));
    this.loggedInAt ??= services.clock.now();
    return shell;
  }

  /**
   * Takes the host's lock. If it cannot be written, a function that is not a state run goes without, since it may be
   * the one that is to make room on the disk.
   */
  readonly lock = once(async (): Promise<HostLock | undefined> => {
    const { job, run, services } = this.claimed;
    const terms: LockTerms = {
      place: folderLocation(job, this.host, services),
      job: nameOnHost(job, this.host),
      function: job.function,
      attempt: run.attempt,
      resumes: run.journal,
      lifeSeconds: isResumable(job) ? RESUME_SECONDS : LEASE_SECONDS,
      passesLeftovers: job.origin === "command" && job.direct && job.whenBusy === "fail",
    };
    // A new state run always begins with these two requests, so they are sent ahead with the login.
    const isNew = isStateRun(job) && run.journal === undefined;
    const expected = isNew ? [HostLock.firstRequest(terms), GRAINS_REQUEST] : undefined;
    try {
      this.#lock = await HostLock.take(await this.shell(expected), terms);
    } catch (error) {
      const isUnwritable = error instanceof JournalError && error.trouble === "unwritable";
      if (isUnwritable && !isStateRun(job) && run.journal === undefined) return undefined;
      throw error;
    }
    // Another copy of the store may give a pool member away at any moment. Its claim needs this lock for its own run.
    if (this.host.status === "pooled" && (await holderOfMark(await this.shell(), this.host)) !== FREE)
      throw new DiagnosticError({ code: "member-taken", cause: "Not run: the VM is no longer a free pool member." });
    // Nothing waits for this, because the shell takes requests in order and the next one meets any lost link.
    if (isStateRun(job) && job.runTimeoutSeconds !== undefined)
      noteShell(await this.shell(), terms.place.stateDir, job.jid).catch(() => {});
    const { leftover } = this.#lock;
    if (leftover && run.journal === undefined)
      services.log(
        "warning",
        `A command of an interrupted run is still running on ${run.host}, as process ${leftover.pid}.`,
      );
    // A lost link is met, and reported, by the run's own next request.
    this.#keepRenewing(this.#lock).catch(() => {});
    return this.#lock;
  });

  async release(pendingTriggers?: string): Promise<void> {
    await this.#lock?.release(pendingTriggers);
  }

  /**
   * Releases the lock on a new connection, since the first one's shell may be busy. Gives any process still running.
   */
  async releaseAnew(): Promise<LiveProcess | undefined> {
    const { job, services } = this.claimed;
    if (!this.#lock) return undefined;
    const { shell } = await connectHost(this.host, job, services);
    const folder = new HostFolder(shell, folderLocation(job, this.host, services));
    return this.#lock.release(undefined, folder).finally(() => shell.close());
  }

  /** Removes the journal from the host. If that fails, the next run removes it. */
  async discardJournal(): Promise<void> {
    if (this.claimed.run.journal) await this.#lock?.discardJournal().catch(() => {});
  }

  async hangUp(): Promise<void> {
    this.#ended.abort();
    await this.#login?.then(({ shell }) => shell.close()).catch(() => {});
  }

  async #keepRenewing({ folder, name, lockName }: HostLock): Promise<void> {
    for (;;) {
      await this.claimed.services.clock.sleep((lockName.lifeSeconds * 1000) / 3, this.#ended.signal);
      if (this.#ended.signal.aborted) return;
      await folder.renew(name);
    }
  }
}
