import { existsSync } from "node:fs";
import { FolderSecrets } from "../adapters/local/folder-secrets.ts";
import { SqliteStore } from "../adapters/local/sqlite-store.ts";
import type { Caller, Workstation } from "../control/runners/caller.ts";
import { localStorePath, secretsFolder } from "../project/config.ts";
import { carrySecrets, projectWithCopy } from "./carry-secrets.ts";
import { stepProgress } from "./output/step-progress.ts";
import { readSecretInput } from "./secret-input.ts";
import { stopSignal } from "./stop-signal.ts";
import { currentUser, type Workspace } from "./workspace.ts";

/** Describes this process to a runner. */
export function commandCaller(workspace: Workspace): Caller {
  const { config, kind } = workspace;
  const workstation: Workstation = {
    config,
    print: (line) => console.log(line),
    readerLeft() {
      const left = new AbortController();
      process.stdout.once("error", () => left.abort());
      return left.signal;
    },
    async startWorkers() {
      if (workspace.kind !== "local") return undefined;
      const { subscribeHandlers } = await import("./local-service.ts");
      subscribeHandlers(new AbortController().signal, workspace.services);
      return () => workspace.services.bus.drain();
    },
    showProgress: process.stderr.isTTY ? stepProgress((line) => console.error(line)) : undefined,
    readSecret: readSecretInput,
    folderSecrets: () => new FolderSecrets(secretsFolder(config)),
    folderStore: () => (existsSync(localStorePath(config)) ? new SqliteStore(localStorePath(config)) : undefined),
    carrySecrets: () => carrySecrets(workspace),
    projectWithCopy: (name) => projectWithCopy(config, name),
  };
  return { user: currentUser(), isLocal: kind === "local", stopSignal, workstation };
}
