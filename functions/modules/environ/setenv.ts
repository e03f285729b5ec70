import { KEEP_LOGIN_HOME } from "../../engine/journal/state-folder.ts";
import { ENVIRONMENT_FILE } from "../../ssh/framed-shell.ts";
import {
  allOf,
  changing,
  defineState,
  Dict,
  dict,
  fail,
  reasonOf,
  reporting,
  sh,
  str,
  text,
  truthy,
  z,
} from "../api.ts";
import { environmentFact, variableFact } from "./facts.ts";

const NAME = /^[a-z_]\w*$/i;

/** `clear_all` keeps PATH, without which no later state could work, and what a shell sets for itself. */
const NEVER_CLEARED = ["PATH", "PWD", "OLDPWD", "SHLVL", "_"];

export const setenv = defineState("environ.setenv", {
  secretChanges: true,
  runsNoCommand: true,
  summary: "Sets environment variables for the later commands of the run.",
  args: z.object({
    name: text.describe("The variable, unless value is a mapping."),
    value: z
      .union([text, z.literal(false), dict], "must be text, False or a mapping")
      .describe("Its value, or a mapping of names to values."),
    false_unsets: truthy.default(false).describe("False unsets a variable, rather than emptying it."),
    clear_all: truthy.default(false).describe("Take every other variable but PATH as False."),
    update_minion: truthy.optional().describe("Accepted. The variables last until the run ends."),
  }),
  async probe({ name, value, false_unsets: unsets, clear_all: clears }, host) {
    const given = value instanceof Dict ? value : new Dict([[name, value]]);
    const others = (clears ? [...(await host.read(environmentFact())).keys()] : [])
      .filter((key) => NAME.test(key) && !NEVER_CLEARED.includes(key) && !given.has(key))
      .map((key) => [key, false] as const);
    return Promise.all(
      [...others, ...given].map(async ([key, setting]) => {
        if (!NAME.test(str(key))) fail(`A shell cannot take "${str(key)}" as a variable's name.`);
        return {
          key: str(key),
          wanted: setting === false ? (unsets ? null : "") : str(setting),
          found: await host.read(variableFact(str(key))),
        };
      }),
    );
  },
  plan(_given, variables) {
    const drifted = variables.filter(({ wanted, found }) => wanted !== found);
    if (drifted.length === 0) {
      const said = (tense: string): string => `Environ values ${tense} already set with the correct values`;
      return reporting({ result: true, comment: said("were") }, { result: true, comment: said("are") });
    }
    const script = allOf([
      KEEP_LOGIN_HOME,
      ...drifted.map(({ key, wanted }) => (wanted === null ? sh`unset ${key}` : sh`export ${`${key}=${wanted}`}`)),
    ]);
    const changesOf = (list: typeof variables): Dict => new Dict(list.map(({ key, wanted }) => [key, wanted]));
    return changing({
      action: { run: sh`cat >>${ENVIRONMENT_FILE}`, stdin: Buffer.from(`${script.text}\n`), lastsForConnection: true },
      preview: { comment: "Environ values will be changed", changes: changesOf(drifted) },
      success: { comment: "Environ values were set", changes: changesOf(variables) },
      failure: (reply) => ({ comment: `Failed to set environ variables: ${reasonOf(reply)}` }),
    });
  },
});
