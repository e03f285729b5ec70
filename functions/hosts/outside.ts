import { once } from "es-toolkit";
import type { Outside, Presence } from "../engine/context.ts";
import type { SecretReader } from "../ports/secrets.ts";
import type { Config } from "../project/config.ts";
import type { Fleet } from "./fleet.ts";
import { wasReached } from "./presence.ts";

interface Reach {
  secrets: SecretReader;
  readConfig?: () => Config;
  fleet?: Fleet;
}

/** Lets pillar reach outside its revision. The hosts that are given the same `Outside` share its answers. */
export function newOutside({ secrets, readConfig, fleet }: Reach): Outside {
  const project =
    readConfig &&
    once(() => {
      const { folder, master } = readConfig();
      return { folder, master: master.entries };
    });
  const presence =
    fleet &&
    (async (): Promise<Presence[]> =>
      (await fleet.hosts()).map((host) => ({ id: host.id, address: host.address, wasReached: wasReached(host) })));
  return { answers: new Map(), secrets, project, presence };
}
