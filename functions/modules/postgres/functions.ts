import { ACTS, defineFunction, Dict, integer, READS, text, truthy, z } from "../api.ts";
import { ask, run, runas, server } from "./calls.ts";
import { asCsv, atomically, identifier, literal, rowsOf } from "./client.ts";
import { databaseQuery, DATABASES } from "./databases.ts";
import { optional } from "./objects.ts";
import { hashOf } from "./passwords.ts";
import { defineRole, roleQuery, roleSettings } from "./roles.ts";

const { createdb, createroles, inherit, login, encrypted, superuser, replication, valid_until, groups } =
  roleSettings.shape;

export const postgresFunctions = [
  defineFunction("postgres.version", {
    ...READS,
    runsNoCommand: false,
    summary: "The version of the PostgreSQL server.",
    args: z.object({ ...server, runas }),
    async run(args, context) {
      const [row] = await ask("SELECT current_setting('server_version') AS version", args, context);
      return row!["version"]!;
    },
  }),
  defineFunction("postgres.psql_query", {
    ...ACTS,
    summary: "Runs a query that gives rows. Each is a mapping of columns to text.",
    args: z.object({
      query: text.describe("The SQL."),
      ...server,
      runas,
      write: truthy.default(false).describe("Allow writing where transactions are read-only by default."),
    }),
    async run({ query, write, ...args }, context) {
      // \gexec hands the text to the server unread, so that psql takes nothing in it for a command of its own.
      const copy = `SELECT ${literal(asCsv(query.trim().replace(/;+$/, "")))} \\gexec\n`;
      const statements = write ? atomically(["SET TRANSACTION READ WRITE", copy]) : [copy];
      return rowsOf(await run(statements, args, context, "The query failed")).map((row) => Dict.of(row));
    },
  }),
  defineFunction("postgres.db_list", {
    ...READS,
    runsNoCommand: false,
    summary: "The PostgreSQL databases, with their owners and settings.",
    args: z.object({ ...server, runas }),
    async run(args, context) {
      const rows = await ask(DATABASES, args, context);
      return new Dict(rows.map(({ Name: name, ...settings }) => [name!, Dict.of(settings)]));
    },
  }),
  defineFunction("postgres.db_exists", {
    ...READS,
    runsNoCommand: false,
    summary: "Whether a PostgreSQL database exists.",
    args: z.object({ name: text.describe("The database."), ...server, runas }),
    run: async (args, context) => (await ask(databaseQuery(args.name), args, context)).length > 0,
  }),
  defineFunction("postgres.user_exists", {
    ...READS,
    runsNoCommand: false,
    summary: "Whether a PostgreSQL role exists.",
    args: z.object({ name: text.describe("The role."), ...server, runas }),
    run: async (args, context) => (await ask(roleQuery(args.name), args, context)).length > 0,
  }),
  defineFunction("postgres.user_create", {
    ...ACTS,
    summary: "Creates a PostgreSQL user. Gives False if it exists already.",
    args: z.object({
      username: text.describe("The role."),
      ...server,
      createdb,
      createroles,
      inherit,
      login,
      connlimit: integer.nullish().describe("How many connections it may have at once."),
      encrypted,
      superuser,
      replication,
      rolepassword: optional("Its password, or the hash of that."),
      valid_until,
      groups,
      runas,
    }),
    async run({ username: name, rolepassword: password, connlimit: limit, ...args }, context) {
      if ((await ask(roleQuery(name), args, context)).length > 0) return false;
      const hash = hashOf(name, password ?? "", args.encrypted, context.draw());
      const statements = defineRole("CREATE", name, { ...args, login: args.login ?? true }, hash);
      if (typeof limit === "number") statements.push(`ALTER ROLE ${identifier(name)} CONNECTION LIMIT ${limit}`);
      await run(atomically(statements), args, context, `Failed to create user ${name}`);
      return true;
    },
  }),
];
