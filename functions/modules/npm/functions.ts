import {
  ACTS,
  type CallContext,
  defineFunction,
  fail,
  fromPlain,
  integer,
  listOf,
  truthy,
  WithRetcode,
  z,
} from "../api.ts";
import type { OwnScript } from "../cmd/own-script.ts";
import {
  askNpm,
  cleaning,
  complaintOf,
  dependenciesIn,
  installing,
  jsonIn,
  placeArguments,
  rehearsing,
  spec,
  uninstalling,
} from "./npm.ts";

const { dir, registry, env } = placeArguments.shape;
const runas = placeArguments.shape.user;
const pkg = spec.describe("The package.");

const CHANGES = { ...ACTS, secretArgs: ["env"] };
const ASKS = { ...CHANGES, effect: "reads" } as const;

/** As in Salt, a failure gives False, so its reason goes to the log. */
async function succeeds(script: OwnScript, context: CallContext): Promise<true | WithRetcode> {
  const complaint = complaintOf(await script.run(context));
  if (!complaint) return true;
  context.session.log("warning", complaint);
  return new WithRetcode(false, 1);
}

export const npmFunctions = [
  defineFunction("npm.install", {
    ...CHANGES,
    secretArgs: ["env", "registry"],
    summary: "Installs packages, or a project's dependencies, and gives npm's summary.",
    args: z.object({
      pkg: pkg.nullish(),
      pkgs: listOf(spec).nullish().describe("Several packages."),
      dir,
      runas,
      registry,
      env,
      dry_run: truthy.default(false).describe("Only say what would be done."),
      silent: truthy.optional().describe("Accepted. What npm says is reported only if it fails."),
    }),
    async run(args, context) {
      const specs = args.pkg ? [args.pkg] : (args.pkgs ?? []);
      if (specs.length === 0 && !args.dir) fail("npm.install needs pkg, pkgs or dir.");
      const completion = await (args.dry_run ? rehearsing : installing)(specs, args).run(context);
      const complaint = complaintOf(completion);
      return complaint ? fail(complaint) : fromPlain(jsonIn(completion.stdout) ?? completion.stdout);
    },
  }),
  defineFunction("npm.uninstall", {
    ...CHANGES,
    summary: "Removes a package.",
    args: z.object({ pkg, dir, runas, env }),
    run: (args, context) => succeeds(uninstalling(args.pkg, args), context),
  }),
  defineFunction("npm.list", {
    ...ASKS,
    summary: "The installed packages, as npm describes them.",
    args: z.object({ pkg: pkg.nullish(), dir, runas, env, depth: integer.nullish().describe("How deep to list.") }),
    async run(args, context) {
      const depth = typeof args.depth === "number" ? [`--depth=${args.depth}`] : [];
      return fromPlain(await dependenciesIn(args, [...depth, ...(args.pkg ? [args.pkg] : [])], context));
    },
  }),
  defineFunction("npm.cache_clean", {
    ...CHANGES,
    summary: "Removes one entry from npm's cache, or all.",
    args: z.object({
      path: spec.nullish().describe("The entry, as npm.cache_list names it."),
      runas,
      env,
      force: truthy.default(false).describe("npm needs this to empty the whole cache."),
    }),
    run: (args, context) => succeeds(cleaning(args.path ? [args.path] : [], args.force, args), context),
  }),
  defineFunction("npm.cache_list", {
    ...ASKS,
    summary: "The entries of npm's cache, one on each line.",
    args: z.object({ path: pkg.nullish(), runas, env }),
    run: (args, context) => askNpm(["cache", "ls", ...(args.path ? [args.path] : [])], args, context),
  }),
  defineFunction("npm.cache_path", {
    ...ASKS,
    summary: "The folder of npm's cache.",
    args: z.object({ runas, env }),
    run: (args, context) => askNpm(["config", "get", "cache"], args, context),
  }),
];
