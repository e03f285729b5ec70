import { z } from "zod";
import { str } from "../language/values/repr.ts";
import { Dict, type Value } from "../language/values/value.ts";
import { anyValue, integer, listOf, octalMode, oneOrMany, text, truthy } from "./arguments.ts";

/**
 * The kinds of requisite, in the order in which Salt runs their targets. Salt does not run the targets of `onfail_all`
 * first, and then fails.
 */
export const REQUISITE_KINDS = [
  "require",
  "require_any",
  "watch",
  "watch_any",
  "prereq",
  "onfail",
  "onfail_any",
  "onchanges",
  "onchanges_any",
  "prerequired",
  "onfail_all",
] as const;
export type RequisiteKind = (typeof REQUISITE_KINDS)[number];

/** One entry of a requisite. The scope is a module, `sls`, or `id` for a bare name. */
export interface Reference {
  scope: string;
  target: string;
}

const reference = anyValue.transform((entry, check): Reference => {
  const [scope, target]: Value[] = entry instanceof Dict ? ([...entry][0] ?? []) : ["id", entry];
  if (typeof scope !== "string" || target === undefined || (typeof target === "object" && target !== null)) {
    check.addIssue({ code: "custom", message: 'must name a state, as "ID" or "module: ID"' });
    return z.NEVER;
  }
  return { scope: scope.replace(/\..*/s, ""), target: str(target) };
});
const references = listOf(reference).optional();
type Requisites = Record<RequisiteKind, typeof references>;
const requisites = Object.fromEntries(REQUISITE_KINDS.map((kind) => [kind, references])) as Requisites;

/** The `retry` argument. As in Salt, a setting that is missing or of the wrong type takes its default. */
const retry = anyValue.transform((given) => {
  const setting = (key: string): Value | undefined => (given instanceof Dict ? given.get(key) : undefined);
  return {
    until: z.boolean().catch(true).parse(setting("until")),
    attempts: integer.catch(2).parse(setting("attempts")),
    interval: integer.catch(30).parse(setting("interval")),
    splay: integer.catch(0).parse(setting("splay")),
  };
});

/** The arguments that any state takes. */
export const globalArguments = z.object({
  ...requisites,
  listen: references,
  listen_in: references,
  onlyif: oneOrMany(anyValue).optional().describe("Apply the state only if all of these pass."),
  unless: oneOrMany(anyValue).optional().describe("Leave the state out if all of these pass."),
  creates: z
    .union([text, listOf(text)], "must be a path or a list of paths")
    .optional()
    .describe("Leave the state out if all of these paths exist."),
  check_cmd: oneOrMany(text).optional().describe("Commands that decide, afterwards, whether the state succeeded."),
  cmd_opts_exclude: oneOrMany(text).default([]).describe("Arguments that onlyif and unless must not take."),
  retry: retry.optional().describe("Try again until the result is as wanted: attempts, interval, splay, until."),
  failhard: truthy.optional().describe("End the run if this state fails."),
  onfail_stop: truthy.default(true).describe("When False, this onfail state's success excuses the failure."),
  parallel: truthy.default(false).describe("Go on with other states while this one's commands run."),
  runas: text.optional().describe("The user that the state's commands run as."),
  umask: octalMode.optional().describe("The umask of the state's actions."),
  saltenv: text.optional().describe("The environment that salt:// refers to."),
  fire_event: z.union([z.boolean(), text]).default(false).describe("Publish the result, under this tag if text."),
  reload_modules: truthy.default(false).describe("Load the tree's Python again, if this state has changed anything."),
  force_reload_modules: truthy.default(false).describe("Load the tree's Python again after this state."),
  reload_grains: truthy.default(false).describe("Detect grains again after this state."),
  reload_pillar: truthy.default(false).describe("Render pillar again after this state."),
});
export type GlobalArguments = z.output<typeof globalArguments>;

/** Arguments that `onlyif` and `unless` commands take from their state, whatever its function. */
export const GUARD_OPTIONS = ["cwd", "runas", "env", "prepend_path", "timeout", "success_retcodes", "shell"];

export const UNSUPPORTED_GLOBALS = ["provider", "runas_password"];

/** Keys that compiling has already acted on, and settings of a Python process, which change no result. */
export const SPENT_KEYS = [
  "state",
  "fun",
  "name",
  "names",
  "name_order",
  "order",
  "use",
  "use_in",
  "require_in",
  "watch_in",
  "prereq_in",
  "onfail_in",
  "onchanges_in",
  "aggregate",
];
