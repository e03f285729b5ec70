import { mergeInto } from "../../language/sls/merge.ts";
import { flagOption, textOption } from "../../language/sls/options.ts";
import { bindArguments, Dict, fail, text, truthy, z } from "../api.ts";
import { expandPattern } from "../vault/patterns.ts";
import { readVault } from "../vault/read.ts";
import { argumentsOf, type PillarSource } from "./sources.ts";

const args = z.object({
  conf: text,
  nesting_key: text.nullish(),
  merge_strategy: text.nullish(),
  merge_lists: truthy.default(false),
});

export const vault: PillarSource = async (given, pillar, context) => {
  const spread = argumentsOf(given);
  const { conf, nesting_key: key, ...merging } = bindArguments("vault", { args }, spread.args, spread.kwargs).bound;
  const [, pattern] = /(?:^|\s)path=(\S+)/.exec(conf) ?? fail(`"${conf}" names no secret.`, "Write path=secret/NAME.");
  const { id, options } = await context.renderInputs();
  const data = new Dict();
  for (const path of await expandPattern(pattern!, Dict.of({ minion: id, pillar }))) {
    const secret = await readVault(path, context, { pillar });
    // Not every host or role need have a secret, but a path that is the same for all is meant to be there.
    if (!secret && path === pattern) fail(`Vault has no secret at ${path}.`);
    mergeInto(data, secret ?? new Dict(), {
      strategy: merging.merge_strategy ?? textOption(options, "pillar_source_merging_strategy"),
      mergeLists: merging.merge_lists || flagOption(options, "pillar_merge_lists"),
    });
  }
  return key ? new Dict([[key, data]]) : data;
};
