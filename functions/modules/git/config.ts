import {
  allOf,
  anyValue,
  changing,
  type Command,
  defineState,
  Dict,
  fail,
  reasonOf,
  refusal,
  repr,
  sh,
  str,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { missingUser, userOf } from "../cmd/own-script.ts";
import { runnerArguments } from "./arguments.ts";
import { gitScript, planScript } from "./run.ts";

const place = z.object({
  repo: text.optional().describe("The repository whose key it is."),
  global: truthy.default(false).describe("The key is in the user's own configuration."),
  ...runnerArguments.shape,
});
type Place = z.output<typeof place>;

const args = z.object({
  name: text.describe("The key, such as user.email."),
  value: anyValue.default(null).describe("Its value."),
  multivar: anyValue.default(null).describe("Its several values, as a list or with commas."),
  ...place.shape,
});

const config = ({ global, repo = "" }: Place): Command =>
  global ? sh`git config --global` : sh`git -C ${repo} config --local`;

function filesOf(given: Place): string[] {
  const home = `~${userOf(given) ?? ""}`;
  return given.global ? [`${home}/.gitconfig`, `${home}/.config/git/config`] : [`${given.repo ?? ""}/.git`];
}

function requirePlace({ global, repo }: Place): void {
  if (!global && !repo) fail("Non-global config options require the 'repo' argument to be set");
}

export const configSet = defineState("git.config_set", {
  secretChanges: true,
  summary: "Keeps a key of git's configuration at a value.",
  args,
  unsupported: ["password"],
  manages: filesOf,
  async probe(given, host) {
    if ((given.value === null) === (given.multivar === null)) fail("Only one of 'value' and 'multivar' is permitted");
    requirePlace(given);
    if (await missingUser(given, host)) return [];
    const { context } = await host.turn();
    const { stdout } = await gitScript(sh`${config(given)} -z --get-all -- ${given.name}`, given).ask(context);
    return stdout.split("\0").slice(0, -1);
  },
  plan(given, old) {
    const { name, value, multivar } = given;
    const wanted =
      value === null ? (Array.isArray(multivar) ? multivar.map(str) : str(multivar).split(",")) : [str(value)];
    const [subject, shown] = [
      `${given.global ? "Global key " : ""}'${name}'`,
      value === null ? repr(wanted) : `'${str(value)}'`,
    ];
    if (repr(old) === repr(wanted)) return unchanged(`${subject} is already set to ${shown}`);
    const verb = old.length > 0 ? "set to" : "added as";
    const changes = Dict.of({ old: old.length > 0 ? old : null, new: wanted });
    const script = allOf(
      wanted.map((item, index) => sh`${config(given)} ${index === 0 ? "--replace-all" : "--add"} -- ${name} ${item}`),
    );
    return changing({
      action: gitScript(script, given).action,
      preview: { comment: `${subject} would be ${verb} ${shown}`, changes },
      success: { comment: `${subject} was ${verb} ${shown}`, changes: new Dict([[name, changes]]) },
      failure: (reply) => ({ comment: `Failed to set ${subject} to ${shown}: ${reasonOf(reply)}` }),
    });
  },
});

export const configUnset = defineState("git.config_unset", {
  secretChanges: true,
  summary: "Keeps keys, or some of their values, out of git's configuration.",
  args: z.object({
    name: text.describe("A regular expression for the whole key."),
    value_regex: text.optional().describe("Remove only the values that match this regular expression."),
    all: truthy.default(false).describe("Allow several values of one key to be removed."),
    ...place.shape,
  }),
  unsupported: ["password"],
  async probe(given, host) {
    requirePlace(given);
    const pattern = `^(${given.name.replace(/^\^+|\$+$/g, "")})$`;
    const script = gitScript(sh`${config(given)} -z --get-regexp -- ${pattern} ${given.value_regex ?? []}`, given);
    const { retcode, stdout, stderr } = await script.ask((await host.turn()).context);
    if (retcode !== 0n && (retcode !== 1n || stderr)) fail(`Could not read git's configuration: ${stderr.trim()}`);
    const matches = new Map<string, string[]>();
    for (const [, key = "", value = ""] of stdout.matchAll(/([^\n\0]+)\n?([^\0]*)\0/g))
      matches.set(key, [...(matches.get(key) ?? []), value]);
    return matches;
  },
  plan(given, matches) {
    if (matches.size === 0) return unchanged("No matching keys are set");
    const several = [...matches].filter(([, values]) => values.length > 1).map(([key]) => key);
    if (several.length > 0 && !given.all)
      return refusal(`Several values match (set 'all' to True to force removal): ${several.join("; ")}`);
    const steps = Array.from(
      matches.keys(),
      (key) => sh`${config(given)} --unset-all -- ${key} ${given.value_regex ?? []}`,
    );
    const changes = new Dict(matches);
    const preview = { comment: `${matches.size} key(s) would have value(s) unset`, changes };
    return planScript(gitScript(allOf(steps), given), preview, () => ({
      comment: "Value(s) successfully unset",
      changes,
    }));
  },
});
