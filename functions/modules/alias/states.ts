/** The `alias` states and the `aliases` functions, which keep mail aliases. `table.ts` reads and edits their file. */
import { configValue } from "../../language/sls/options.ts";
import {
  ACTS,
  applyNow,
  type CallContext,
  defineFact,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  failureAmong,
  linesOf,
  oneOrMany,
  type Plan,
  type Prober,
  proberOf,
  READS,
  reasonOf,
  type Report,
  sh,
  str,
  text,
  z,
} from "../api.ts";
import { type ConfigFile, readConfigFile, saveLines } from "../shared/config-file.ts";
import { aliasesIn, entriesFor, withAlias } from "./table.ts";

const aliasName = text.pipe(z.string().regex(/^("[^"\n]+"|[^\s:#"]+)$/, "must be one local part of an address"));
const target = oneOrMany(text)
  .transform((all) => all.join(", ").trim())
  .pipe(z.string().regex(/^.+$/, "must be some text on one line"))
  .describe("Where its mail goes: an address, or a list of them.");

/** Whether the mail server's database is older than the file, as it is after `newaliases` has failed. */
const isStaleFact = defineFact<boolean>({
  describe: (path) => `look at ${path}`,
  ask: (paths) => sh`for path in ${paths}; do
      if [ -e "$path.db" ] && [ "$path" -nt "$path.db" ]; then echo y; else echo n; fi
    done`,
  parse: (output) => linesOf(output).map((line) => line === "y"),
});

interface Found {
  file: ConfigFile;
  isStale: boolean;
}

async function read(context: CallContext, host: FactReader): Promise<Found> {
  const { options, grains, pillar } = await context.renderInputs();
  const path = str(configValue("aliases.file", options, grains, pillar) ?? "/etc/aliases");
  const [file, isStale] = await Promise.all([readConfigFile(path, host), host.read(isStaleFact(path))]);
  return { file, isStale };
}

const probe = async (_given: unknown, host: Prober): Promise<Found> => read((await host.turn()).context, host);

const REBUILD = { run: sh`PATH=$PATH:/usr/sbin; ! command -v newaliases >/dev/null || newaliases` };

/** Saves the lines, if there are any to save, and has the mail server's database rebuilt. */
function planSaving({ file, isStale }: Found, lines: string[] | undefined, preview: string, done: Report): Plan {
  const edits = lines ? [saveLines(file, lines)] : [];
  return {
    actions: lines || isStale ? [...edits, REBUILD] : [],
    preview: () => (lines ? { result: null, comment: preview } : done),
    conclude(replies) {
      const failed = failureAmong(replies);
      if (!failed) return done;
      if (replies.length <= edits.length) return { result: false, comment: reasonOf(failed) };
      return { ...done, result: false, comment: `${file.path} is right, but newaliases failed: ${reasonOf(failed)}` };
    },
  };
}

const present = defineState("alias.present", {
  summary: "Keeps a mail alias in /etc/aliases.",
  args: z.object({ name: aliasName.describe("The alias."), target }),
  manages: () => ["/etc/aliases"],
  probe,
  plan({ name, target: wanted }, found) {
    const lines = withAlias(found.file, name, wanted);
    const [old, made] = [found.file, { lines }].map((file) => entriesFor(name, file));
    if (old!.length === 1 && old![0]!.target === made![0]!.target)
      return planSaving(found, undefined, "", { result: true, comment: `Alias ${name} already present` });
    return planSaving(found, lines, `Alias ${name} -> ${wanted} is set to be added`, {
      result: true,
      comment: `Set email alias ${name} -> ${wanted}`,
      changes: Dict.of({ alias: name }),
    });
  },
});

const absent = defineState("alias.absent", {
  summary: "Keeps a mail alias out of /etc/aliases.",
  args: z.object({ name: aliasName.describe("The alias.") }),
  manages: () => ["/etc/aliases"],
  probe,
  plan({ name }, found) {
    if (entriesFor(name, found.file).length === 0)
      return planSaving(found, undefined, "", { result: true, comment: `Alias ${name} already absent` });
    return planSaving(found, withAlias(found.file, name), `Alias ${name} is set to be removed`, {
      result: true,
      comment: `Removed alias ${name}`,
      changes: Dict.of({ alias: name }),
    });
  },
});

export const aliasStates = [present, absent];

const fileOf = async (context: CallContext): Promise<ConfigFile> => (await read(context, proberOf(context))).file;
const targetOf = async (alias: string, context: CallContext): Promise<string> =>
  entriesFor(alias, await fileOf(context))[0]?.target ?? "";

export const aliasFunctions = [
  defineFunction("aliases.list_aliases", {
    ...READS,
    summary: "The mail aliases, with their targets.",
    args: z.object({}),
    run: async (_args, context) => new Dict(aliasesIn(await fileOf(context)).map((it) => [it.name, it.target])),
  }),
  defineFunction("aliases.get_target", {
    ...READS,
    summary: "The target of a mail alias, or empty text.",
    args: z.object({ alias: text }),
    run: ({ alias }, context) => targetOf(alias, context),
  }),
  defineFunction("aliases.has_target", {
    ...READS,
    summary: "Whether a mail alias has this target.",
    args: z.object({ alias: text, target }),
    run: async (args, context) => (await targetOf(args.alias, context)) === args.target,
  }),
  defineFunction("aliases.set_target", {
    ...ACTS,
    summary: "Sets a mail alias.",
    args: z.object({ alias: aliasName, target }),
    run: async (args, context) => (await applyNow(present, { name: args.alias, target: args.target }, context), true),
  }),
  defineFunction("aliases.rm_alias", {
    ...ACTS,
    summary: "Removes a mail alias.",
    args: z.object({ alias: aliasName }),
    run: async ({ alias }, context) => (await applyNow(absent, { name: alias }, context), true),
  }),
];
