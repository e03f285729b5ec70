import { ACTS, applyNow, defineFunction, defineState, Dict, type Prober, READS, text, unchanged, z } from "../api.ts";
import { ask, asStateArguments, runas, server } from "./calls.ts";
import { identifier, literal } from "./client.ts";
import { change, connectionArguments, find, type Found, removal, unlessDatabaseIsMissing } from "./objects.ts";

const name = text.describe("The language.");
const maintenance_db = text.describe("The database that has it.");
const named = connectionArguments.extend({ name, maintenance_db });

/** A language usually belongs to an extension of the same name, and can then be dropped only with that. */
const languageQuery = (language: string): string => `SELECT lanname, extname
  FROM pg_language LEFT JOIN pg_extension ON extname = lanname WHERE lanname = ${literal(language)}`;

const probe = async (args: z.output<typeof named>, host: Prober): Promise<Found> =>
  unlessDatabaseIsMissing(await find(args, languageQuery(args.name), host));

const present = defineState("postgres_language.present", {
  summary: "Installs a procedural language in a PostgreSQL database.",
  args: named,
  probe,
  plan(args, found) {
    if (found.row) return unchanged(`Language ${args.name} is already installed`);
    return change(found, {
      statements: [`CREATE EXTENSION ${identifier(args.name)}`],
      changes: [args.name, "Present"],
      preview: `Language ${args.name} is set to be installed`,
      success: `Language ${args.name} has been installed`,
      failure: `Failed to install language ${args.name}`,
    });
  },
});

const absent = defineState("postgres_language.absent", {
  summary: "Drops a procedural language, which no function may use, from a PostgreSQL database.",
  args: named,
  probe,
  plan: (args, found) =>
    removal(found, "Language", args.name, [
      `DROP ${found.row?.["extname"] ? "EXTENSION" : "LANGUAGE"} ${identifier(args.name)}`,
    ]),
});

export const languageStates = [present, absent];

const { user, host, port, password } = server;
const where = { maintenance_db, user, host, port, password, runas };

export const languageFunctions = [
  defineFunction("postgres.language_list", {
    ...READS,
    runsNoCommand: false,
    summary: "The languages of a PostgreSQL database.",
    args: z.object(where),
    async run(args, context) {
      const rows = await ask("SELECT lanname FROM pg_language", args, context);
      return new Dict(rows.map(({ lanname }) => [lanname!, lanname!]));
    },
  }),
  defineFunction("postgres.language_exists", {
    ...READS,
    runsNoCommand: false,
    summary: "Whether a PostgreSQL database has a language.",
    args: z.object({ name, ...where }),
    run: async (args, context) => (await ask(languageQuery(args.name), args, context)).length > 0,
  }),
  ...Object.entries({ create: present, remove: absent }).map(([verb, state]) =>
    defineFunction(`postgres.language_${verb}`, {
      ...ACTS,
      summary: `${state.summary} Gives False if there was nothing to do.`,
      args: z.object({ name, ...where }),
      run: async (args, context) => (await applyNow(state, asStateArguments(args), context)).size > 0,
    }),
  ),
];
