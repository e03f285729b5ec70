import { dirname, isAbsolute } from "node:path/posix";
import {
  type Action,
  ACTS,
  askWithinLimit,
  type Command,
  type CommandResult,
  defineFunction,
  defineState,
  Dict,
  fail,
  integer,
  named,
  pathFact,
  type Plan,
  type Prober,
  reasonOf,
  reporting,
  sh,
  str,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { digestFact, locate } from "../shared/file/facts.ts";
import { expectedHash, hashArguments } from "../shared/file/source-hash.ts";
import { findSource, sources } from "../shared/file/source.ts";
import { splitWords } from "../shared/words.ts";
import { rendered, templateArguments, variablesOf, verifiedText } from "./managed-content.ts";
import { absolute } from "./write-functions.ts";

const args = z.object({
  name: text.describe("The file or the directory to patch."),
  source: sources.describe("The patch, as for file.managed."),
  ...hashArguments.shape,
  ...templateArguments.shape,
  options: text.default("").describe("Options for patch, other than -N, -r and -o."),
  reject_file: text.optional().describe("Where to save the hunks that do not apply."),
  strip: integer.optional().describe("For a directory, how many leading parts to drop from the patch's paths."),
});
type Arguments = z.output<typeof args>;

const REQUIRE_PATCH = sh`command -v patch >/dev/null ||
  { echo 'The host has no patch. Install it first, with pkg.installed.' >&2; exit 127; }`;
const IS_APPLIED = 90;
const OWN_OPTIONS = /^(-[Nro]|--(forward|reject-file|output))/;

interface Found {
  path: string;
  /** Prepares a script, in which `run` is patch with the state's options and input. */
  script(body: Command): Action;
  trial: CommandResult;
}

/** Builds the words that tell patch what to change. A directory's patch keeps its whole paths unless told otherwise. */
function wordsFor(path: string, isDirectory: boolean, options: readonly string[], strip = 0): string[] {
  // Of two such options, patch takes the later.
  return isDirectory ? [`-p${strip}`, ...options, "-d", path] : [...options, path];
}

/**
 * Finds out whether the patch applies, or has been applied. An exact fit either way counts first, because with fuzz a
 * patch that only adds lines may well apply a second time.
 */
const TRIAL = sh`fits() { run --dry-run "$@" >/dev/null 2>&1; }
  if ! fits -F 0; then
    if fits -R -F 0 || { ! fits && fits -R; }; then exit ${String(IS_APPLIED)}; fi
  fi
  run --dry-run`;

export const patch = defineState("file.patch", {
  summary: "Applies a patch to a file or a directory, unless it has been applied.",
  args,
  takesAnything: "template",
  probe,
  plan: (given, found) => named(found.path, plan(given, found)),
});

async function probe(given: Arguments, host: Prober): Promise<Found> {
  const { path, at } = await locate(given.name, host);
  if (!isAbsolute(path)) fail(`${path} is not an absolute path`);
  if (at.kind === "absent") fail(`${path} does not exist`);
  const { reject_file: rejects } = given;
  if (rejects && !(isAbsolute(rejects) && (await host.read(pathFact(dirname(rejects)))).kind === "directory"))
    fail(`The reject_file ${rejects} must be an absolute path in a directory that exists.`);
  const options = splitWords(given.options);
  const forbidden = options.filter((word) => OWN_OPTIONS.test(word));
  if (forbidden.length > 0) fail(`The following CLI options are not allowed: ${forbidden.join(", ")}`);

  // The host checks this digest again before it acts, so the trial below is repeated if the file changes.
  await host.read(digestFact(path));
  const stdin = await patchOf(given, host);
  const words = wordsFor(at.link?.target ?? path, at.kind === "directory", options, given.strip);
  const script = (body: Command): Action => ({
    run: sh`${REQUIRE_PATCH}; folder=$(mktemp -d) || exit
      trap 'rm -rf -- "$folder"' EXIT; cat >"$folder/patch" || exit
      run() { LC_ALL=C patch -f -i "$folder/patch" ${words} "$@"; }
      echo $$; ${body}`,
    stdin,
  });
  const trial = await askWithinLimit((await host.turn()).context, script(TRIAL), `try the patch on ${path}`);
  return { path, script, trial };
}

async function patchOf(given: Arguments, host: Prober): Promise<Uint8Array> {
  const { context, environment, extras } = await host.turn();
  const reader = { context, environment, host, verifySsl: given.verify_ssl };
  const source = await findSource(given.source, reader);
  const hash = await expectedHash(source, given, reader);
  if (given.template)
    return (await rendered(source, new Dict([...extras, ...variablesOf(given)]), reader, given.template, hash)).head();
  return source.kind === "tree" ? source.file.read() : Buffer.from(await verifiedText(source, hash, reader));
}

/** Reads the reply to a script that printed its process ID first, into the shape of `cmd.run_all`. */
function outcomeOf({ code, stdout, stderr }: CommandResult): Dict {
  const [pid = "", ...lines] = stdout.toString().split("\n");
  const output = { stdout: lines.join("\n").trimEnd(), stderr: stderr.toString().trimEnd() };
  return Dict.of({ pid: BigInt(pid), retcode: BigInt(code), ...output });
}

function plan({ reject_file: rejects }: Arguments, found: Found): Plan {
  const { trial } = found;
  if (trial.code === IS_APPLIED) return unchanged("Patch was already applied");
  // patch exits with 1 if some hunks do not fit, and with 2 for any worse trouble.
  if (trial.code > 1) return reporting({ result: false, comment: reasonOf(trial) });
  if (trial.code === 1) {
    const misfit = (reply: CommandResult): { result: false; comment: string } => ({
      result: false,
      comment: `Patch would not apply cleanly, no changes made.\n\n${str(outcomeOf(reply).get("stdout") ?? "")}`,
    });
    const actions = rejects ? [found.script(sh`run -r ${rejects} -o "$folder/patched"`)] : [];
    return { actions, preview: () => misfit(trial), conclude: ([reply = trial]) => misfit(reply) };
  }
  return {
    actions: [found.script(sh`run -r -`)],
    preview: () => ({ result: null, comment: "The patch would be applied", changes: outcomeOf(trial) }),
    conclude: ([reply]) => ({
      result: reply!.code === 0,
      comment: reply!.code === 0 ? "Patch successfully applied" : "Failed to apply patch",
      changes: outcomeOf(reply!),
    }),
  };
}

export const patchFunction = defineFunction("file.patch", {
  ...ACTS,
  summary: "Runs patch on a file or a directory, and gives its exit code and output.",
  args: z.object({
    originalfile: args.shape.name,
    patchfile: text.describe("The patch's path on the host."),
    options: text.default("").describe("Options for patch."),
    dry_run: truthy.default(false).describe("Change nothing."),
  }),
  async run({ originalfile, patchfile, options, dry_run: isDryRun }, context) {
    const { path, at } = await absolute(originalfile, context);
    const words = wordsFor(path, at.kind === "directory", [...splitWords(options), ...(isDryRun ? ["--dry-run"] : [])]);
    const run = sh`${REQUIRE_PATCH}; echo $$; LC_ALL=C patch -N -r - -i ${patchfile} ${words}`;
    const reply = await (await context.shell()).run(run);
    return reply.code === 127 ? fail(reasonOf(reply)) : outcomeOf(reply);
  },
});
