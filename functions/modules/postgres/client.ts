/**
 * The `postgres` functions and the `postgres_*` states, which all work through the host's psql. This file connects,
 * quotes SQL and runs it. Each kind of object has a file with its states, and they share `objects.ts`. `clusters.ts`
 * and `initdb.ts` need no running server. `passwords.ts` hashes passwords, and `functions.ts` has the general execution
 * functions.
 */
import { parse } from "csv-parse/sync";
import {
  type Action,
  allOf,
  type CallContext,
  type Command,
  defineFact,
  DiagnosticError,
  Dict,
  type FactReader,
  partsOf,
  sh,
  str,
} from "../api.ts";
import { switchingTo } from "../cmd/run-as.ts";

/** How a caller asks to connect, under the names that Salt's functions use. */
export type Login = Partial<
  Record<"runas" | "user" | "password" | "host" | "port" | "maintenance_db", string | null>
> & {
  /** A state's own `runas`. As in Salt, it counts only where nothing else names a user. */
  runasOverTcp?: string | null;
};

export interface Connection {
  /** The system user that runs psql. When this is empty, the SSH login runs it. */
  runas: string;
  /** Where psql is, if it is not in PATH. */
  folder: string;
  /** libpq's settings, as NAME=value. */
  variables: string[];
}

/** Reads the setting or pillar key `postgres.NAME`, and gives "" if there is none. */
export async function settingOf(name: string, context: CallContext): Promise<string> {
  const call = { function: "config.option", args: [`postgres.${name}`], kwargs: new Dict() };
  return str((await context.call(call, { environment: "base" })).value ?? "");
}

export async function connectionOf(login: Login, context: CallContext): Promise<Connection> {
  const option = (name: string): Promise<string> => settingOf(name, context);
  const host = login.host || (await option("host"));
  const settings = {
    PGHOST: host,
    PGPORT: login.port || (await option("port")),
    PGUSER: login.user || (await option("user")),
    PGPASSWORD: login.password ?? (await option("pass")),
    PGDATABASE: login.maintenance_db || (await option("maintenance_db")) || "postgres",
    PGCLIENTENCODING: "UTF8",
  };
  const isSocket = host === "" || host.startsWith("/");
  return {
    runas: login.runas ?? (isSocket ? "postgres" : (login.runasOverTcp ?? "")),
    folder: await option("bins_dir"),
    variables: Object.entries(settings).flatMap(([name, value]) => (value ? [`${name}=${value}`] : [])),
  };
}

/**
 * Quotes a string for SQL, in the E form, which means the same whatever the server's standard_conforming_strings is.
 */
export const literal = (value: string): string => `E'${value.replace(/[\\']/g, "$&$&")}'`;
export const identifier = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** Builds a keyword with its quoted value, or "" when there is no value. */
export function clause(keyword: string, quote: (value: string) => string, value: string | null | undefined): string {
  return value ? ` ${keyword} ${quote(value)}` : "";
}

/**
 * Runs psql. It reads the settings from stdin, as one line of base64, and then the SQL. Errors are terse so that they
 * do not quote the statement, which may hold a hash.
 */
const SESSION = sh`read -r encoded; eval "$(printf %s "$encoded" | base64 -d)"
  exec "$1" --no-psqlrc --no-password --quiet --set ON_ERROR_STOP=1 --set VERBOSITY=terse`;

function psql({ runas, folder }: Connection): Command {
  const cleanly = sh`exec env -i HOME="$HOME" PATH="$PATH" sh -c ${SESSION.text} sh "$1"`;
  return sh`(
    psql=$(command -v psql || command -v ${`${folder}/psql`}) ||
      { echo 'The host has no psql. Install the PostgreSQL client, or set postgres.bins_dir.' >&2; exit 127; }
    cd /
    case ${runas} in
      '' | "$(id -un)") sh -c ${cleanly.text} sh "$psql" ;;
      *) set -- sh -c ${cleanly.text} sh "$psql"; HOME=$(getent passwd -- ${runas} | cut -d: -f6)
        ${switchingTo(sh`${runas}`)}; "$@" ;;
    esac )`;
}

function inputOf({ variables }: Connection, statements: readonly string[]): string {
  const sql = statements.map((statement) => `${statement};\n`).join("");
  // psql drops the rest of the line after a NUL, and the closing quote with it.
  if (sql.includes("\0"))
    throw new DiagnosticError({ code: "nul-character", cause: "SQL cannot hold a NUL character." });
  return `${Buffer.from(sh`export ${variables}`.text).toString("base64")}\n${sql}`;
}

/** Runs statements in turn, up to the first that fails. */
export function execute(connection: Connection, statements: readonly string[]): Action {
  return { run: psql(connection), stdin: Buffer.from(inputOf(connection, statements)) };
}

export const atomically = (statements: readonly string[]): string[] => ["BEGIN", ...statements, "COMMIT"];

/** Text by column, as the server prints it: NULL is empty, and a boolean is t or f. */
export type Row = Record<string, string>;

export const asCsv = (query: string): string => `COPY (${query}\n) TO STDOUT WITH CSV HEADER`;
export const rowsOf = (csv: string): Row[] => parse<Row>(csv, { columns: true });

/** Runs queries. printf is built into the shell, so the password in its words is on no command line. */
const answerFact = defineFact<Row[]>({
  describe: () => "ask the PostgreSQL server",
  ask: (subjects) =>
    allOf(
      subjects.map((subject) => {
        const [connection, query] = JSON.parse(subject) as [Connection, string];
        return sh`printf %s ${inputOf(connection, [asCsv(query)])} | ${psql(connection)} && printf '\0'`;
      }),
    ),
  parse: (output) => partsOf(output).map(rowsOf),
});

export function select(connection: Connection, query: string, host: FactReader): Promise<Row[]> {
  return host.read(answerFact(JSON.stringify([connection, query])));
}
