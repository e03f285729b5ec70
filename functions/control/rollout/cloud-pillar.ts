import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import { mappingAt, mappingOption, textAt } from "../../language/sls/options.ts";
import { extPillarEntries } from "../../language/sls/settings/ext-pillar.ts";
import { textsIn } from "../../language/values/leaves.ts";
import { MOVE_THE_FILE, notInTheCloud, ownPathIn } from "../../modules/ext-pillar/this-machine.ts";
import type { Config } from "../../project/config.ts";
import { writtenCredentials } from "../../project/vault-credentials.ts";

const USE_A_SECRET = 'Run "seaspray run secrets.set NAME", write sdb://secrets/NAME, and list it in pillar_secrets.';

/** Refuses the settings of external pillar that only this machine could follow. The check finds the calls of templates. */
export function refuseLocalPillar(config: Config): void {
  const mistakes = [...localCommands(config), ...localVaultSettings(config)];
  if (mistakes.length > 0) throw new DiagnosticError(mistakes);
}

function localCommands({ master, folder }: Config): Diagnostic[] {
  // A command runs in the project's folder, so it may name a file there by a path that does not look like one.
  const isInProject = (word: string): boolean =>
    /^\w.*[./]/.test(word) && existsSync(resolve(folder, word.replace(/[^/]*%s.*/, "") || word));
  return extPillarEntries(master.entries)
    .filter(({ name }) => name === "cmd_yaml" || name === "cmd_json")
    .flatMap(({ name, given }) => {
      const command = textsIn(given).join(" ");
      const words = command.split(/[\s'"=<>()|;&]+/);
      const path = ownPathIn(command) ?? words.find((word) => word.startsWith(`${folder}/`) || isInProject(word));
      if (!path) return [];
      return {
        ...notInTheCloud(`${name} uses this machine's ${path}`, MOVE_THE_FILE),
        at: master.positionOf("ext_pillar"),
      };
    });
}

function localVaultSettings({ master }: Config): Diagnostic[] {
  const settings = master.entries;
  const isVariable = (text: string): boolean =>
    textAt(mappingAt(settings, /^sdb:\/\/([^/]+)/.exec(text)?.[1] ?? ""), "driver") === "env";
  const deeds = [
    ...writtenCredentials(settings).map((name) => `vault:auth:${name} is read from master on this machine`),
    ...textsIn(mappingOption(settings, "vault"))
      .filter(isVariable)
      .map((address) => `The setting vault reads this machine's variable ${address}`),
  ];
  return deeds.map((deed) => ({ ...notInTheCloud(deed, USE_A_SECRET), at: master.positionOf("vault") }));
}
