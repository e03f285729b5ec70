import { createHash } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Keeper } from "../../engine/context.ts";
import { fail } from "../../engine/fail.ts";
import { messageOf } from "../../errors/diagnostic.ts";
import { mappingOption } from "../../language/sls/options.ts";
import { dumpYaml } from "../../language/sls/yaml/dump.ts";
import { dictFromStored, toStoredJson } from "../../language/values/stored-json.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { readLocalText, readMapping, shownPath } from "../../project/config-files.ts";
import type { Config } from "../../project/config.ts";
import { makeDataFolder } from "../../project/data-folder.ts";

/**
 * Makes the keeper of `seaspray call`, which has no store. As in a masterless Salt, grains go into the file `grains`
 * beside `minion`, and the mine into a cache on this machine.
 */
export function localKeeper(config: Config, id: string): Keeper {
  const { folder, dataFolder, options } = config;
  const grainsFile = join(folder, "grains");
  const mineFile = join(dataFolder, `mine-${createHash("sha256").update(id).digest("hex").slice(0, 16)}.json`);
  const sentMine = async (): Promise<Dict> =>
    existsSync(mineFile) ? dictFromStored(readLocalText(mineFile)) : new Dict();
  return {
    writesOwnGrains: grainsFile === "/etc/salt/grains",
    async setGrain(name, value) {
      if (mappingOption(options, "grains").has(name))
        fail(`The grain ${name} is set under "grains" in minion, which would override this.`, "Remove it from there.");
      const grains = existsSync(grainsFile) ? readMapping(grainsFile).entries : new Dict();
      await save(grainsFile, dumpYaml(changed(grains, name, value), { flowStyle: false }));
    },
    async setMine(name, value) {
      makeDataFolder(config);
      await save(mineFile, toStoredJson(changed(await sentMine(), name, value)));
    },
    sentMine,
  };
}

function changed(values: Dict, name: string, value: Value | undefined): Dict {
  if (value === undefined) values.delete(name);
  else values.set(name, value);
  return values;
}

async function save(path: string, text: string): Promise<void> {
  const { default: writeFileAtomic } = await import("write-file-atomic");
  try {
    mkdirSync(dirname(path), { recursive: true });
    await writeFileAtomic(path, text);
  } catch (error) {
    fail(`Could not write ${shownPath(path)}: ${messageOf(error)}`);
  }
}
