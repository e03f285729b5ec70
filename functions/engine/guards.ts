import { DiagnosticError } from "../errors/diagnostic.ts";
import { traverse } from "../language/match/traverse.ts";
import { isTruthy } from "../language/values/compare.ts";
import { str } from "../language/values/repr.ts";
import { Dict, type Value } from "../language/values/value.ts";
import { allOf, sh } from "../ssh/command.ts";
import { CONFIRM_ABSENCE } from "./absence.ts";
import type { CallContext } from "./context.ts";
import { passRunas } from "./define-function.ts";
import { type FactReader, PATH_LIMITS } from "./fact.ts";
import { defineFact, linesOf } from "./facts.ts";
import { GUARD_OPTIONS } from "./global-arguments.ts";
import type { Report } from "./plan.ts";
import type { State } from "./validate.ts";

/** The code of the error for a command that could not be started, as when its folder or user is missing. */
export const CANNOT_START = "cannot-start";

export interface GuardResult {
  holdsBack: boolean;
  comment: string;
}

const existsFact = defineFact<boolean>({
  describe: (path) => `look for ${path}`,
  isTame: true,
  timeLimits: PATH_LIMITS,
  ask: (paths) =>
    sh`for path in ${paths}; do if [ -e "$path" ]; then echo yes; else ${CONFIRM_ABSENCE}; echo no; fi; done`,
  parse: (output) => linesOf(output).map((line) => line === "yes"),
  holds: (found) =>
    found.every(([path]) => path.startsWith("/"))
      ? allOf(found.map(([path, exists]) => (exists ? sh`[ -e ${path} ]` : sh`[ ! -e ${path} ]`)))
      : undefined,
});

/** Runs `onlyif` and `unless`. As in Salt, both are always tried. */
export async function runGuards(state: State, context: CallContext): Promise<GuardResult[]> {
  const { onlyif, unless } = state.globals;
  const findings: GuardResult[] = [];
  if (onlyif) findings.push(await checkOnlyif(onlyif, state, context));
  if (unless) findings.push(await checkUnless(unless, state, context));
  return findings;
}

/** Returns a report if the guards' results, or `creates`, hold the state back. Otherwise returns undefined. */
export async function heldBack(
  state: State,
  found: readonly GuardResult[],
  host: FactReader,
): Promise<Report | undefined> {
  const { creates } = state.globals;
  const findings = creates === undefined ? found : [...found, await checkCreates(creates, host)];
  if (!findings.some(({ holdsBack }) => holdsBack)) return undefined;
  return { result: true, comment: findings.map(({ comment }) => comment).join("\n"), skipWatch: true };
}

export async function checkCreates(creates: string | string[], host: FactReader): Promise<GuardResult> {
  const present = await Promise.all([creates].flat().map((path) => host.read(existsFact(path))));
  if (present.includes(false)) return { holdsBack: false, comment: "Creates files not found" };
  return { holdsBack: true, comment: Array.isArray(creates) ? "All files in creates exist" : `${creates} exists` };
}

/** Runs the global `check_cmd`, which has the last word on a state's result. */
export async function checkOutcome(commands: string[], state: State, context: CallContext): Promise<Report> {
  for (const command of commands) {
    if (await succeeds(command, Dict.of({ runas: state.globals.runas }), state, context)) continue;
    return { result: false, comment: "check_cmd determined the state failed" };
  }
  return { result: true, comment: "check_cmd determined the state succeeded" };
}

async function checkOnlyif(entries: Value[], state: State, context: CallContext): Promise<GuardResult> {
  for (const entry of entries) {
    if (!isTest(entry)) return { holdsBack: false, comment: "onlyif execution failed, bad type passed" };
    if ((await passes(entry, state, context)) !== true)
      return { holdsBack: true, comment: "onlyif condition is false" };
  }
  return { holdsBack: false, comment: "onlyif condition is true" };
}

async function checkUnless(entries: Value[], state: State, context: CallContext): Promise<GuardResult> {
  for (const entry of entries) {
    if (!isTest(entry)) return { holdsBack: false, comment: "unless condition is false, bad type passed" };
    if ((await passes(entry, state, context)) === false)
      return { holdsBack: false, comment: "unless condition is false" };
  }
  return { holdsBack: entries.length > 0, comment: `unless condition is ${entries.length > 0}` };
}

function isTest(entry: Value): entry is string | Dict {
  return typeof entry === "string" || (entry instanceof Dict && entry.has("fun"));
}

/**
 * Runs one test of a guard. Returns undefined if its command could not be started, which in Salt holds the state back
 * under either guard.
 */
async function passes(entry: string | Dict, state: State, context: CallContext): Promise<boolean | undefined> {
  if (entry instanceof Dict) return functionPasses(entry, state, context);
  const options = GUARD_OPTIONS.filter((key) => !state.globals.cmd_opts_exclude.includes(key))
    .map((key) => [key, state.low.data.get(key) ?? null] as const)
    .filter(([, value]) => value !== null);
  try {
    return await succeeds(entry, new Dict(options), state, context);
  } catch (error) {
    if (error instanceof DiagnosticError && error.diagnostics[0]?.code === CANNOT_START) return undefined;
    throw error;
  }
}

async function succeeds(command: string, options: Dict, { low }: State, context: CallContext): Promise<boolean> {
  const call = { function: "cmd.retcode", args: [command], kwargs: options.set("python_shell", true) };
  return (await context.forState(low, context).call(call, low)).value === 0n;
}

async function functionPasses(entry: Dict, { low, globals }: State, context: CallContext): Promise<boolean> {
  const name = str(entry.get("fun") ?? null);
  const kwargs = new Dict([...entry].filter(([key]) => key !== "fun" && key !== "args" && key !== "get_return"));
  const args = entry.get("args") ?? [];
  const call = { function: name, args: Array.isArray(args) ? args : [args], kwargs };
  if (globals.runas) passRunas(globals.runas, call, (await context.catalog.functions.load(name))!);
  const { value, retcode } = await context.forState(low, context).call(call, low);
  const path = entry.get("get_return");
  return retcode === 0 && isTruthy(path ? (traverse(value, path) ?? null) : value);
}
