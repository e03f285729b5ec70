import { once } from "es-toolkit";
import type { Outside } from "../engine/context.ts";
import type { SecretReader } from "../ports/secrets.ts";
import type { Config } from "../project/config.ts";

/** Lets pillar reach outside its revision. The hosts that are given the same `Outside` share its answers. */
export function newOutside({ secrets, readConfig }: { secrets: SecretReader; readConfig?: () => Config }): Outside {
  const project =
    readConfig &&
    once(() => {
      const { folder, master } = readConfig();
      return { folder, master: master.entries };
    });
  return { answers: new Map(), secrets, project };
}
