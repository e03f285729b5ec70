import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { FolderSecrets } from "../../../functions/adapters/local/folder-secrets.ts";
import { newOutside } from "../../../functions/hosts/outside.ts";
import { dictFromPlain } from "../../../functions/language/values/plain.ts";
import { readConfig, secretsFolder } from "../../../functions/project/config.ts";
import { Mask } from "../../../functions/project/mask/mask.ts";
import { unstoredRevision } from "../../../functions/project/revision/folder-tree.ts";
import { snapshot } from "../../../functions/project/revision/snapshot.ts";
import { projectFolder } from "../../support/folder.ts";
import { call, sessionOf } from "../session.ts";

export const pillarOf = (text) => ({ "pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": text });

/** A project on disk whose hosts share one slice. `$ROOT` in a file is the project's folder. */
export function siteOf(files, links = {}) {
  const folder = projectFolder();
  const all = Object.entries({ "states/.keep": "", ...files });
  folder.write(Object.fromEntries(all.map(([name, text]) => [name, text.replaceAll("$ROOT", folder.path)])));
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(join(folder.path, name)), { recursive: true });
    symlinkSync(target, join(folder.path, name));
  }
  const config = readConfig({ configDir: folder.path });
  const secrets = new FolderSecrets(secretsFolder(config));
  const revision = unstoredRevision(snapshot(config).source);
  const [outside, mask] = [newOutside({ secrets, readConfig: () => config }), new Mask()];
  const session = ({ grains, ...more } = {}) => ({
    ...sessionOf({ knownGrains: dictFromPlain(grains ?? {}), outside, secrets: mask, ...more }),
    revision,
  });
  return {
    ...folder,
    mask,
    revision,
    session,
    inCloud: { outside: newOutside({ secrets }) },
    /** Gives a host's pillar, or else the text of its errors. */
    async pillar(more) {
      const { value, retcode } = await call(session(more), "pillar.items");
      return retcode === 0 ? value : [value].flat().join("\n");
    },
  };
}
