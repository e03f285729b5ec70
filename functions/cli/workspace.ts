import { userInfo } from "node:os";
import { once } from "es-toolkit";
import pTimeout from "p-timeout";
import type { CloudPorts } from "../adapters/google/cloud-ports.ts";
import { GoogleCompute } from "../adapters/google/google-compute.ts";
import { FolderSecrets } from "../adapters/local/folder-secrets.ts";
import { InProcessBus } from "../adapters/local/in-process-bus.ts";
import { SqliteStore } from "../adapters/local/sqlite-store.ts";
import { systemClock } from "../adapters/system-clock.ts";
import { makeDataFolder } from "../project/data-folder.ts";
import { requireKnownFormat } from "../control/backup/documents.ts";
import { createFolderServices, createServices, type FolderServices } from "../control/create-services.ts";
import { pruneIfDue } from "../control/retention/prune.ts";
import { DiagnosticError, messageOf } from "../errors/diagnostic.ts";
import type { Services } from "../hosts/services.ts";
import { Dict } from "../language/values/value.ts";
import type { Bus } from "../ports/bus.ts";
import type { Log } from "../ports/log.ts";
import { type Config, localStorePath, readConfig, secretsFolder } from "../project/config.ts";
import { ProjectFiles } from "../project/project-files.ts";
import type { RosterChoice } from "../project/roster/roster.ts";
import type { CommonFlags, LoginFlags } from "./flags.ts";
import { stderrLog } from "./log.ts";

export interface LocalServices extends FolderServices {
  readonly bus: InProcessBus;
}

/** Where a command works: the project's folder, and either its embedded store or a Google Cloud project. */
export type Workspace =
  | { kind: "local"; config: Config; services: LocalServices }
  | { kind: "cloud"; config: Config; services: Services; project: string };

const FIRST_CONTACT_MILLISECONDS = 20_000;

export async function openWorkspace(
  flags: CommonFlags & LoginFlags,
  target?: string,
  files = new ProjectFiles(() => readConfig(flags)),
): Promise<Workspace> {
  const [config, log] = [files.readConfig(), stderrLog(flags)];
  const { project } = config;
  if (project === undefined) {
    const services = localServices(files, { ...rosterChoiceOf(flags), target }, log);
    await requireKnownFormat(services.store);
    // With no `serve` there is no tick, and the store would grow for ever.
    await pruneIfDue(services).catch((error: unknown) =>
      log("warning", `Old jobs were not pruned: ${messageOf(error)}`),
    );
    return { kind: "local", config, services };
  }
  const reached = await reachCloud(project, log);
  const ports = { ...reached, bus: leavingFailuresToTick(reached) };
  return { kind: "cloud", config, project, services: { ...createServices(ports), leavesOutsideToRuns: true } };
}

export function rosterChoiceOf(flags: LoginFlags): RosterChoice {
  const { user, priv, passwd, sudo, sshOption = [] } = flags;
  const unchecked = flags.hostKeys === false ? ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"] : [];
  const sshOptions = [...sshOption, ...unchecked];
  const defaults = Dict.of({
    user,
    priv,
    passwd,
    sudo,
    priv_passwd: flags.privPasswd,
    identities_only: flags.identitiesOnly,
    remote_port_forwards: flags.remotePortForwards,
    ssh_options: sshOptions.length > 0 ? sshOptions : undefined,
  });
  const compute = new GoogleCompute({
    simulator: process.env.COMPUTE_EMULATOR_HOST,
    simulatorOnly: Boolean(process.env.FIRESTORE_EMULATOR_HOST),
  });
  return { defaults, alwaysPreFlight: flags.preFlight, deploysKey: flags.keyDeploy, compute };
}

export function currentUser(): string {
  return process.env.USER ?? userInfo().username;
}

export function localServices(files: ProjectFiles, rosterChoice: RosterChoice, log: Log): LocalServices {
  const config = files.readConfig();
  makeDataFolder(config);
  const ports = {
    store: new SqliteStore(localStorePath(config)),
    bus: new InProcessBus(systemClock, log),
    clock: systemClock,
    compute: new GoogleCompute({ simulator: process.env.COMPUTE_EMULATOR_HOST }),
    secrets: new FolderSecrets(secretsFolder(config)),
    log,
  };
  return createFolderServices(ports, files, rosterChoice);
}

/**
 * Wraps the bus so that a failed publish only warns. Work is stored before it is published, so the tick will find it,
 * and a command that failed here would be run a second time.
 */
function leavingFailuresToTick({ bus, log }: CloudPorts): Bus {
  const warn = once((error: unknown) =>
    log("warning", `Pub/Sub did not take a message, so the work waits for a tick. ${messageOf(error)}`),
  );
  return { publish: (topic, text) => bus.publish(topic, text).catch(warn) };
}

/**
 * Connects to a cloud project, with one early read. Firestore's client retries an absent server for minutes in silence,
 * and the read turns that into a message.
 */
async function reachCloud(project: string, log: Log): Promise<CloudPorts> {
  const { cloudPorts } = await import("../adapters/google/cloud-ports.ts");
  const ports = cloudPorts(project, log);
  try {
    await pTimeout(requireKnownFormat(ports.store), {
      milliseconds: FIRST_CONTACT_MILLISECONDS,
      message: "It did not answer.",
    });
    return ports;
  } catch (error) {
    if (error instanceof DiagnosticError) throw error;
    const emulator = process.env.FIRESTORE_EMULATOR_HOST;
    throw new DiagnosticError({
      code: "cloud-unreachable",
      cause: `Firestore in project "${project}" could not be read. ${messageOf(error)}`,
      fix: emulator
        ? `Check that the emulator is running at ${emulator}.`
        : "Check the project ID and your application default credentials.",
    });
  }
}
