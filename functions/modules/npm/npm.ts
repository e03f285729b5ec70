/**
 * The `npm` module. This file runs npm and reads its answers. The states are in `states.ts`, and the execution functions
 * in `functions.ts`.
 */
import { type CallContext, type Command, fail, sh, text, z } from "../api.ts";
import type { Completion } from "../cmd/launch.ts";
import { commandOptions } from "../cmd/options.ts";
import { needing, type OwnScript, ownScript, userOf } from "../cmd/own-script.ts";

export const spec = text.pipe(z.string().regex(/^[^-]/, "must be a package, such as pm2 or pm2@5.3.0"));

export const placeArguments = z.object({
  dir: text.nullish().describe("The project's folder. Packages are global when omitted."),
  user: text.nullish().describe("The user to run as."),
  runas: text.nullish().describe("The user to run as, if user is not given."),
  env: commandOptions.shape.env,
  registry: text.nullish().describe("The registry to use in place of npm's."),
});
export type Place = Partial<z.output<typeof placeArguments>>;

/** Keeps a question from leaving a log in the user's home, or asking the registry for a newer npm. */
const QUIETLY = ["--logs-max=0", "--no-update-notifier"];

/** Prepares a script that runs npm. A registry's URL may hold a password, so it travels in the environment. */
function npmScript(script: Command, place: Place): OwnScript {
  const registry: [string, string][] = place.registry ? [["npm_config_registry", place.registry]] : [];
  const env = [...(place.env ?? []), ...registry];
  return ownScript(sh`${needing("npm")}; ${script}`, { runas: userOf(place), cwd: place.dir, env });
}

const scopeOf = ({ dir }: Place): string[] => (dir ? [] : ["--global"]);

export const installing = (specs: readonly string[], place: Place): OwnScript =>
  npmScript(sh`npm install --json ${scopeOf(place)} -- ${specs}`, place);

/** Asks what `installing` would do. Even then npm would run the project's scripts, and fill its cache. */
export const rehearsing = (specs: readonly string[], place: Place): OwnScript =>
  npmScript(
    sh`cache=$(mktemp -d) || exit
    trap 'rm -rf "$cache"' EXIT
    npm install --json --dry-run --ignore-scripts --no-audit --cache="$cache" ${QUIETLY} ${scopeOf(place)} -- ${specs}`,
    place,
  );

export const uninstalling = (name: string, place: Place): OwnScript =>
  npmScript(sh`npm uninstall ${scopeOf(place)} -- ${name}`, place);

/** Removes entries, or all. Other entries may share their contents, and would break an install unless `verify` drops them. */
export function cleaning(keys: readonly string[], force: boolean, place: Place): OwnScript {
  const repair = keys.length > 0 ? sh`&& npm cache verify` : [];
  return npmScript(sh`npm cache clean ${force ? ["--force"] : []} -- ${keys} ${repair}`, place);
}

export const complaintOf = ({ retcode, stdout, stderr }: Completion): string | undefined =>
  retcode === 0n ? undefined : stderr.trim() || stdout.trim() || `npm exited with ${retcode}`;

/** Reads the JSON that ends npm's output. A package's scripts, and npm itself in a dry run, may print before it. */
export function jsonIn(output: string): unknown {
  try {
    return JSON.parse(output.slice(output.lastIndexOf("\n{") + 1));
  } catch {
    return undefined;
  }
}

const count = z.union([z.number(), z.array(z.unknown()).transform(({ length }) => length)]).default(0);
const summary = z.object({ added: count, removed: count, changed: count, updated: count });

/** Whether an install added, removed or changed a package. One whose output cannot be read counts as having done so. */
export function hasChanged(output: string): boolean {
  const counts = summary.safeParse(jsonIn(output)).data;
  return !counts || Object.values(counts).some((number) => number > 0);
}

/** Runs a command that changes nothing, and gives its output. */
export async function askNpm(words: readonly string[], place: Place, context: CallContext): Promise<string> {
  const completion = await npmScript(sh`npm ${QUIETLY} ${words}`, place).ask(context);
  const complaint = complaintOf(completion);
  return complaint ? fail(complaint) : completion.stdout.trimEnd();
}

const listing = z.object({
  dependencies: z.record(z.string(), z.looseObject({ version: z.string().optional() })).default({}),
  error: z.object({ code: z.string().nullish() }).optional(),
});
export type Dependencies = z.output<typeof listing>["dependencies"];

/**
 * Lists the packages. npm fails, but lists them all the same, if some are missing or unwanted. It also fails if the
 * folder of global packages has yet to be made.
 */
export async function dependenciesIn(
  place: Place,
  words: readonly string[],
  context: CallContext,
): Promise<Dependencies> {
  const completion = await npmScript(sh`npm ls --json ${QUIETLY} ${scopeOf(place)} ${words}`, place).ask(context);
  const found = listing.safeParse(jsonIn(completion.stdout)).data;
  const isListed = found && (!found.error || ["ELSPROBLEMS", "ENOENT"].includes(found.error.code ?? ""));
  return isListed ? found.dependencies : fail(complaintOf(completion) ?? "npm's list of packages is not JSON.");
}
