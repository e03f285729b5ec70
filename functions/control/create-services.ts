import { Fleet } from "../hosts/fleet.ts";
import { FolderFleet } from "../hosts/folder-fleet.ts";
import type { Services } from "../hosts/services.ts";
import type { Ports } from "../ports/ports.ts";
import type { ProjectFiles } from "../project/project-files.ts";
import { FolderRevisions } from "../project/revision/folder-revisions.ts";
import { Revisions } from "../project/revision/revisions.ts";
import type { RosterChoice } from "../project/roster/roster.ts";
import { SecretCache } from "../project/secret-cache.ts";
import { hostSchedules } from "./schedule/host-schedules.ts";
import { prepareSchedules } from "./schedule/rosters.ts";

/** Makes the services of a project whose hosts and tree are those in the store. */
export function createServices<Given extends Ports>(ports: Given): Given & Services {
  const secretCache = new SecretCache(ports);
  const [fleet, revisions] = [new Fleet(ports, secretCache), new Revisions(ports, secretCache)];
  return { ...ports, fleet, revisions, secretCache, hostSchedules };
}

export interface FolderServices extends Services {
  readonly fleet: FolderFleet;
  readonly revisions: FolderRevisions;
}

/** Makes the services of a project whose hosts and tree are read from its folder. */
export function createFolderServices<Given extends Ports>(
  ports: Given,
  files: ProjectFiles,
  rosterChoice: RosterChoice,
): Given & FolderServices {
  const secretCache = new SecretCache(ports);
  const fleet = new FolderFleet(ports, secretCache, files, rosterChoice, (config, entries) =>
    prepareSchedules(config, entries, ports),
  );
  const revisions = new FolderRevisions(ports, secretCache, files, () => fleet.lastRoster);
  return { ...ports, fleet, revisions, secretCache, hostSchedules, readConfig: files.readConfig };
}
