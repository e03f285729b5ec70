import { defineState, refusal, text, truthy, unchanged } from "../api.ts";
import { clause, identifier, literal } from "./client.ts";
import { change, connectionArguments, creation, find, optional, removal } from "./objects.ts";
import { givingAway } from "./ownership.ts";

/** The query for all databases. Its columns have the names that `postgres.db_list` gives them. */
export const DATABASES = `SELECT datname AS "Name", pg_get_userbyid(datdba) AS "Owner",
    pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate", datctype AS "Ctype",
    datacl AS "Access privileges", spcname AS "Tablespace"
  FROM pg_database JOIN pg_tablespace space ON space.oid = dattablespace`;

export const databaseQuery = (name: string): string => `${DATABASES} WHERE datname = ${literal(name)}`;

const named = connectionArguments.extend({ name: text.describe("The database.") });

const present = defineState("postgres_database.present", {
  summary: "Makes a PostgreSQL database.",
  args: named.extend({
    tablespace: optional("Its default tablespace."),
    encoding: optional("Its encoding. It cannot be changed later."),
    lc_collate: optional("Its sort order. It cannot be changed later."),
    lc_ctype: optional("Its character classes. They cannot be changed later."),
    owner: optional("The role that owns it."),
    owner_recurse: truthy
      .default(false)
      .describe("When the owner changes, give it the schemas, tables, views, sequences and functions too."),
    template: optional("The database that a new one is copied from."),
  }),
  probe(args, host) {
    // The server knows each encoding by several names, such as UTF8, utf-8 and UNICODE.
    const wanted = `pg_encoding_to_char(pg_char_to_encoding(${literal(args.encoding ?? "")}))`;
    return find(
      args,
      `SELECT *, "Encoding" = ${wanted} AS encoded_as_wanted FROM (${databaseQuery(args.name)}) found`,
      host,
    );
  },
  plan(
    { name, tablespace, encoding, lc_collate: collate, lc_ctype: ctype, owner, owner_recurse: recurses, template },
    found,
  ) {
    const { row } = found;
    if (!row) {
      const options = [
        clause("TABLESPACE", identifier, tablespace),
        clause("OWNER", identifier, owner),
        clause("TEMPLATE", identifier, template),
        clause("ENCODING", literal, encoding),
        clause("LC_COLLATE", literal, collate),
        clause("LC_CTYPE", literal, ctype),
      ];
      return creation(found, "Database", name, [`CREATE DATABASE ${identifier(name)}${options.join("")}`]);
    }
    const differing = (column: string, wanted?: string | null): string =>
      wanted && wanted !== row[column] ? wanted : "";
    if ((encoding && row["encoded_as_wanted"] !== "t") || differing("Collate", collate) || differing("Ctype", ctype))
      return refusal(`Database ${name} has wrong parameters which couldn't be changed on fly.`);
    const altering = (keyword: string, value: string): string[] =>
      value ? [`ALTER DATABASE ${identifier(name)}${clause(keyword, identifier, value)}`] : [];
    const newOwner = differing("Owner", owner);
    const statements = [
      ...altering("SET TABLESPACE", differing("Tablespace", tablespace)),
      ...(newOwner && recurses ? givingAway(name, newOwner) : altering("OWNER TO", newOwner)),
    ];
    if (statements.length === 0) return unchanged(`Database ${name} is already present`);
    return change(found, {
      statements,
      changes: [name, "Parameters changed"],
      preview: `Database ${name} exists, but parameters need to be changed`,
      success: `Parameters for database ${name} have been changed`,
      failure: `Failed to change parameters for database ${name}`,
    });
  },
});

const absent = defineState("postgres_database.absent", {
  summary: "Drops a PostgreSQL database, ending any sessions in it.",
  args: named,
  probe: (args, host) => find(args, databaseQuery(args.name), host),
  plan: ({ name }, found) =>
    removal(found, "Database", name, [
      `REVOKE CONNECT ON DATABASE ${identifier(name)} FROM PUBLIC`,
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = ${literal(name)} AND pid <> pg_backend_pid()`,
      `DROP DATABASE ${identifier(name)}`,
    ]),
});

export const databaseStates = [present, absent];
