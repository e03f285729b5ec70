import { DiagnosticError } from "../../errors/diagnostic.ts";
import type { Secrets } from "../../ports/secrets.ts";
import type { Store } from "../../ports/store.ts";
import type { Config } from "../../project/config.ts";
import type { OrchestrationView } from "../orchestrate/view.ts";

/** Whoever asks for a runner: a person at the command line, or a function. */
export interface Caller {
  readonly user: string;
  /** Whether the store is the embedded one. A runner then carries out its own jobs, and waits for no function. */
  readonly isLocal: boolean;
  /** Set if the caller only wants a durable runner started. */
  readonly isAsync?: boolean;
  /** Gives a signal that fires when the caller stops waiting. A runner that asks for it must end soon after. */
  stopSignal(): AbortSignal;
  /** Only a caller at the command line has a workstation. */
  readonly workstation?: Workstation;
}

/** The machine that a person works on: its terminal, its files and the project's folder. */
export interface Workstation {
  readonly config: Config;
  print(line: string): void;
  /** Gives a signal that fires when nobody reads what is printed, as after `| head`. */
  readerLeft(): AbortSignal;
  /**
   * In a folder, has this process handle the slices that it publishes, and gives a function that waits until it has
   * handled them all. A cloud project has workers of its own.
   */
  startWorkers(): Promise<(() => Promise<void>) | undefined>;
  /** Is told how an orchestration stands, whenever that may have changed. It is absent if nobody would see it. */
  showProgress?(jid: string, view: OrchestrationView): void;
  /** Reads a secret's value from the file, or else from stdin or a prompt. */
  readSecret(name: string, file: string | undefined): Promise<string>;
  /** Gives the folder's own secrets, even when the runner works on a cloud project. */
  folderSecrets(): Secrets;
  /** Opens the folder's own store, if it has one. */
  folderStore(): Store | undefined;
  /** Gives a cloud project those of the folder's secrets that it lacks. */
  carrySecrets(): Promise<void>;
  /** Names the cloud project that has been given a copy of the folder's secret, if any has. */
  projectWithCopy(name: string): string | undefined;
}

export function requireWorkstation({ workstation }: Caller, runner: string): Workstation {
  if (workstation) return workstation;
  throw new DiagnosticError({
    code: "needs-command",
    cause: `${runner} uses the terminal or the files of the machine that calls it.`,
    fix: `Call it with "seaspray run ${runner}".`,
  });
}
