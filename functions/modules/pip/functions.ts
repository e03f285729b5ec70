import {
  ACTS,
  type CallContext,
  defineFunction,
  Dict,
  fail,
  listOf,
  proberOf,
  READS,
  text,
  WithRetcode,
  z,
} from "../api.ts";
import { completionToDict } from "../cmd/functions.ts";
import { editableLines, flagsOf, installedArguments, withPip } from "./installed.ts";
import {
  askPip,
  canonical,
  distributionsIn,
  frozenIn,
  installing,
  type Place,
  readRequirements,
  requirementLine,
  type Run,
  uninstalling,
  valued,
} from "./pip.ts";
import { removedArguments } from "./removed.ts";
import { outdatedIn, placeArguments, versionsOf } from "./uptodate.ts";

const NO_PIP = "Could not find a `pip` binary";
const READS_AS_USER = { ...READS, runsNoCommand: false };

/** A comma also joins the comparisons of one requirement, so it separates two only if a name follows. */
const pkgs = z
  .union([text.transform((list) => list.split(/,\s*(?![\s<>=!~]|[^[]*\])/)), listOf(text)], "must be text or a list")
  .transform((lines): unknown => lines)
  .pipe(z.array(requirementLine))
  .default([])
  .describe("Requirements, as a list or with commas.");

async function listed(place: Place, context: CallContext): Promise<Map<string, string>> {
  return versionsOf((await distributionsIn(place, proberOf(context))) ?? fail(NO_PIP));
}

async function carryOut(run: Run, context: CallContext): Promise<WithRetcode> {
  const completion = run.read(await (await context.shell()).run(run.action.run, run.action));
  return new WithRetcode(completionToDict(completion), Number(completion.retcode));
}

const requirementsOf = (sources: string[] | undefined, context: CallContext): Promise<string[]> =>
  readRequirements(sources ?? [], {
    turn: async () => ({ context, environment: context.from?.environment ?? "base" }),
  });

export const pipFunctions = [
  defineFunction("pip.version", {
    ...READS_AS_USER,
    summary: "The version of pip.",
    args: placeArguments.pick({ bin_env: true, cwd: true, user: true, runas: true }),
    async run(args, context) {
      const { output } = await askPip(args, ["--version"], proberOf(context));
      return /^pip (\S+)/m.exec(output)?.[1] ?? fail(NO_PIP);
    },
  }),
  defineFunction("pip.list", {
    ...READS_AS_USER,
    summary: "The installed Python packages and their versions.",
    args: z.object({ prefix: text.nullish().describe("What their names start with."), ...placeArguments.shape }),
    async run(args, context) {
      const prefix = args.prefix?.toLowerCase() ?? "";
      return new Dict([...(await listed(args, context))].filter(([name]) => name.toLowerCase().startsWith(prefix)));
    },
  }),
  defineFunction("pip.is_installed", {
    ...READS_AS_USER,
    summary: "Whether a Python package is installed.",
    args: z.object({ pkgname: text.describe("The package."), ...placeArguments.shape }),
    run: async (args, context) =>
      [...(await listed(args, context)).keys()].some((name) => canonical(name) === canonical(args.pkgname)),
  }),
  defineFunction("pip.freeze", {
    ...READS_AS_USER,
    summary: "The installed Python packages, as the lines of a requirements file.",
    args: placeArguments,
    run: async (args, context) => (await frozenIn(args, proberOf(context))) ?? fail(NO_PIP),
  }),
  defineFunction("pip.list_upgrades", {
    ...READS_AS_USER,
    summary: "The Python packages that could be upgraded, and their new versions.",
    args: placeArguments,
    async run(args, context) {
      const outdated = await outdatedIn(args, proberOf(context));
      return new Dict(outdated.map((one) => [one.name, `${one.latest_version} [${one.latest_filetype}]`]));
    },
  }),
  defineFunction("pip.install", {
    ...ACTS,
    secretArgs: ["env_vars", "index_url", "extra_index_url", "proxy"],
    summary: "Runs pip install, and gives what cmd.run_all does.",
    args: z.object({
      pkgs,
      ...installedArguments.pick({ requirements: true, bin_env: true }).shape,
      ...installedArguments.omit({ name: true, pkgs: true, requirements: true, bin_env: true }).shape,
    }),
    async run(args, context) {
      const lines = [...args.pkgs, ...(await requirementsOf(args.requirements, context)), ...editableLines(args)];
      if (lines.length === 0) return Dict.of({ retcode: 0n, stdout: "No packages to install." });
      return carryOut(installing(lines, withPip(args), flagsOf(args)), context);
    },
  }),
  defineFunction("pip.uninstall", {
    ...ACTS,
    secretArgs: ["proxy"],
    summary: "Runs pip uninstall, and gives what cmd.run_all does.",
    args: z.object({ pkgs, ...removedArguments.omit({ name: true }).shape }),
    async run(args, context) {
      const lines = [...args.pkgs, ...(await requirementsOf(args.requirements, context))];
      return carryOut(uninstalling(lines, args, valued({ log: args.log, timeout: args.timeout })), context);
    },
  }),
];
