import { isEqual } from "es-toolkit";
import {
  type CallContext,
  defineState,
  DiagnosticError,
  Dict,
  dictFromPlain,
  listOf,
  type Plan,
  type Prober,
  refusedAtApply,
  type Report,
  reporting,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { missingUser, type OwnScript } from "../cmd/own-script.ts";
import { pathFact } from "../shared/file/facts.ts";
import {
  askNpm,
  cleaning,
  complaintOf,
  type Dependencies,
  dependenciesIn,
  hasChanged,
  installing,
  jsonIn,
  type Place,
  placeArguments,
  rehearsing,
  spec,
  uninstalling,
} from "./npm.ts";

const { dir, user, runas } = placeArguments.shape;

/** An answer of npm's, or why it cannot be asked yet. An earlier state may mend that, so a dry run goes on. */
interface Asked<Answer> {
  context: CallContext;
  answer?: Answer;
  problem?: string;
}

async function asking<Answer>(
  place: Place,
  host: Prober,
  ask: (context: CallContext) => Promise<Answer>,
): Promise<Asked<Answer>> {
  const [noUser, folder] = await Promise.all([
    missingUser(place, host),
    place.dir ? host.read(pathFact(place.dir)) : undefined,
  ]);
  const { context } = await host.turn();
  if (noUser) return { context, problem: noUser };
  if (folder?.kind === "absent") return { context, problem: `The folder ${place.dir} does not exist` };
  try {
    return { context, answer: await ask(context) };
  } catch (error) {
    const cause = error instanceof DiagnosticError ? error.diagnostics[0]?.cause : undefined;
    if (cause?.startsWith("The host has no npm")) return { context, problem: cause };
    throw error;
  }
}

const topLevel = (place: Place, context: CallContext): Promise<Dependencies> =>
  dependenciesIn(place, ["--depth=0"], context);

const versionOf = (name: string, dependencies: Dependencies = {}): string | undefined =>
  Object.hasOwn(dependencies, name) ? dependencies[name]!.version : undefined;

/** Plans one run of npm. `failure` starts the comment if it fails. */
function planRun(
  script: OwnScript,
  preview: Plan["preview"],
  failure: string,
  conclude: (output: string) => Report | Promise<Report>,
): Plan {
  return {
    actions: [script.action],
    preview,
    conclude([reply]) {
      const completion = script.read(reply!);
      const complaint = complaintOf(completion);
      return complaint ? { result: false, comment: `${failure}: ${complaint}` } : conclude(completion.stdout);
    },
  };
}

/** Gives the installed `name@version` that meets a spec. For a range, a tag, a path or a URL, only npm can tell. */
function satisfying(wanted: string, dependencies?: Dependencies): string | undefined {
  const [, name = "", asked] = /^(@?[^@]+)(?:@(.+))?$/.exec(wanted) ?? [];
  const version = versionOf(name, dependencies);
  return version && (asked === undefined || asked === version) ? `${name}@${version}` : undefined;
}

const installed = defineState("npm.installed", {
  summary: "Keeps npm packages installed.",
  args: z.object({
    name: spec.describe("The package, with @version if it matters, unless pkgs is given."),
    pkgs: listOf(spec).optional().describe("Several packages."),
    force_reinstall: truthy.default(false).describe("Install them again, on every run."),
    ...placeArguments.shape,
  }),
  probe: (args, host) => asking(args, host, (context) => topLevel(args, context)),
  plan(args, { context, answer: before, problem = "" }) {
    const wanted = args.pkgs?.length ? args.pkgs : [args.name];
    const pending = wanted.filter((one) => args.force_reinstall || !satisfying(one, before));
    const all = wanted.join(", ");
    if (pending.length === 0)
      return unchanged(`Package(s) '${all}' satisfied by ${wanted.map((one) => satisfying(one, before)).join(", ")}`);
    const changes = Dict.of({ old: [], new: pending });
    const preview = {
      result: null,
      comment: `NPM package(s) '${pending.join(", ")}' are set to be installed`,
      changes,
    };
    const plan = planRun(
      installing(pending, args),
      () => preview,
      `Error installing '${all}'`,
      async () => {
        const isSame = !args.force_reinstall && isEqual(await topLevel(args, context), before);
        return isSame
          ? { result: true, comment: `Package(s) '${all}' already installed` }
          : { result: true, comment: `Package(s) '${pending.join(", ")}' successfully installed`, changes };
      },
    );
    return refusedAtApply(problem, plan);
  },
});

const removed = defineState("npm.removed", {
  summary: "Keeps an npm package off the host, or out of a project.",
  args: z.object({ name: spec.describe("The package."), dir, user, runas }),
  probe: (args, host) => asking(args, host, (context) => topLevel(args, context)),
  plan(args, { context, answer: before, problem = "" }) {
    const { name } = args;
    if (!versionOf(name, before)) return refusedAtApply(problem, unchanged(`Package '${name}' is not installed`));
    const failure = `Error removing package '${name}'`;
    const preview = { result: null, comment: `Package '${name}' is set to be removed` };
    return planRun(
      uninstalling(name, args),
      () => preview,
      failure,
      async () =>
        versionOf(name, await topLevel(args, context))
          ? { result: false, comment: `${failure}: it is still there` }
          : {
              result: true,
              comment: `Package '${name}' was successfully removed`,
              changes: new Dict([[name, "Removed"]]),
            },
    );
  },
});

const bootstrap = defineState("npm.bootstrap", {
  summary: "Installs the dependencies of a project.",
  args: z.object({
    name: text.pipe(z.string().startsWith("/", "must be an absolute path")).describe("The project's folder."),
    user,
    runas,
    silent: truthy.optional().describe("Accepted. What npm says is reported only if it fails."),
  }),
  probe: (args, host) => asking({ ...args, dir: args.name }, host, (context) => askNpm(["--version"], args, context)),
  plan(args, { context, problem = "" }) {
    const { name } = args;
    const place = { ...args, dir: name };
    const failure = `Error Bootstrapping '${name}'`;
    const pending = { result: null, comment: `${name} is set to be bootstrapped` };
    if (problem) return reporting({ result: false, comment: `${failure}: ${problem}` }, pending);
    const preview = async (): Promise<Report> => {
      const completion = await rehearsing([], place).ask(context);
      const complaint = complaintOf(completion);
      if (complaint) return { result: false, comment: `${failure}: ${complaint}` };
      if (!hasChanged(completion.stdout)) return { result: true, comment: `${name} is already bootstrapped` };
      return { ...pending, changes: dictFromPlain({ old: [], new: jsonIn(completion.stdout) ?? null }) };
    };
    return planRun(installing([], place), preview, failure, (output) =>
      hasChanged(output)
        ? {
            result: true,
            comment: "Directory was successfully bootstrapped",
            changes: new Dict([[name, "Bootstrapped"]]),
          }
        : { result: true, comment: "Directory is already bootstrapped" },
    );
  },
});

const cacheCleaned = defineState("npm.cache_cleaned", {
  summary: "Keeps a package, or everything, out of npm's cache.",
  args: z.object({
    name: z
      .union([z.literal(""), spec], "must be a package")
      .nullish()
      .describe("The package. An empty name means all."),
    user,
    runas,
    force: truthy.default(false).describe("npm needs this to empty the whole cache."),
  }),
  probe: (args, host) =>
    asking(args, host, (context) => askNpm(["cache", "ls", ...(args.name ? ["--", args.name] : [])], args, context)),
  plan(args, { answer = "", problem = "" }) {
    const { name } = args;
    const keys = answer.split("\n").filter(Boolean);
    if (keys.length === 0)
      return refusedAtApply(problem, unchanged(name ? `Package ${name} is not in the cache` : "The cache is empty"));
    const what = name || "packages";
    const preview = { result: null, comment: `Cached ${what} set to be removed` };
    return planRun(
      cleaning(name ? keys : [], args.force, args),
      () => preview,
      `Error cleaning cached ${what}`,
      () => ({
        result: true,
        comment: `Cached ${what} successfully removed`,
        changes: new Dict([[name || "cache", "Removed"]]),
      }),
    );
  },
});

export const npmStates = [installed, removed, bootstrap, cacheCleaned];
