import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { EmulatorSecrets } from "../adapters/google/emulator-secrets.ts";
import { FolderSecrets } from "../adapters/local/folder-secrets.ts";
import { DiagnosticError, formatDiagnostic, messageOf } from "../errors/diagnostic.ts";
import { OWN_SECRETS, type Secrets } from "../ports/secrets.ts";
import { type Config, secretsFolder } from "../project/config.ts";
import { keysIn } from "../project/credentials.ts";
import { makeDataFolder } from "../project/data-folder.ts";
import type { Workspace } from "./workspace.ts";

/** Each store keeps its own copy of these secrets, so it is no fault if they differ from this folder's. */
const BOUND_TO_A_STORE = new Set<string>([OWN_SECRETS.pillarKey, OWN_SECRETS.vmKey]);

const notePath = ({ dataFolder }: Config, name: string): string => join(dataFolder, "copied", name);

/** Names the project that has been given a copy of this folder's secret, if any has. */
export function projectWithCopy(config: Config, name: string): string | undefined {
  return existsSync(notePath(config, name)) ? readFileSync(notePath(config, name), "utf8") : undefined;
}

/** Gives a cloud project's secrets as `carrySecrets` would leave them, for work that must write nothing. */
export function secretsOnceCarried({ config, services: { secrets } }: Workspace): Secrets {
  const local = new FolderSecrets(secretsFolder(config));
  const refuse = (name: string): Promise<never> => Promise.reject(new Error(`The secret ${name} does not exist.`));
  return {
    async read(name) {
      // Under the emulators, the folder of the newest push is looked in first.
      const isLocalFirst = secrets instanceof EmulatorSecrets && !BOUND_TO_A_STORE.has(name);
      const [first, second] = isLocalFirst ? [local, secrets] : [secrets, local];
      return (await first.read(name)) ?? second.read(name);
    },
    createIfAbsent: refuse,
    write: refuse,
    list: async () => [...new Set([...(await secrets.list()), ...(await local.list())])],
    describeLocation: (name) => secrets.describeLocation(name),
  };
}

/** Gives a cloud project those of this folder's secrets that it lacks. It never replaces one. */
export async function carrySecrets(workspace: Workspace): Promise<void> {
  if (workspace.kind === "local") return;
  const { config, project, services } = workspace;
  const { secrets, clock } = services;
  if (secrets instanceof EmulatorSecrets) {
    makeDataFolder(config);
    return secrets.share(secretsFolder(config), clock.now());
  }
  const local = new FolderSecrets(secretsFolder(config));
  const warn = (cause: string, fix: string): void =>
    console.error(formatDiagnostic({ code: "secret-not-copied", cause, fix }, "warning"));
  for (const name of await local.list()) {
    const ours = (await local.read(name))!;
    try {
      const theirs = await secrets.read(name);
      if (theirs === undefined) console.error(`Copying ${name} to Secret Manager.`);
      const [newest] = keysIn(theirs ?? (await secrets.createIfAbsent(name, ours)));
      if (newest!.trim() === keysIn(ours)[0]!.trim()) noteCopy(config, name, project);
      else if (!BOUND_TO_A_STORE.has(name))
        warn(
          `Project "${project}" keeps its own ${name}, which differs from this folder's.`,
          `To replace it: seaspray --project ${project} run secrets.set ${name} replace=True`,
        );
    } catch (error) {
      if (error instanceof DiagnosticError) throw error;
      warn(
        `${name} was not copied to Secret Manager. ${messageOf(error)}`,
        `If hosts need it, add "${name}" to the Terraform module's secrets, and apply that.`,
      );
    }
  }
}

function noteCopy(config: Config, name: string, project: string): void {
  mkdirSync(dirname(notePath(config, name)), { recursive: true });
  writeFileSync(notePath(config, name), project);
}
