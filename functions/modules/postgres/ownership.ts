/** The SQL that gives a database and its contents to another role. */
import { atomically, identifier, literal } from "./client.ts";

/** The objects of the system and of extensions keep their owner, who could otherwise alter what a superuser runs. */
function isOrdinary(catalog: string, schema: string): string {
  return `${schema} IN (SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
    AND oid NOT IN (SELECT objid FROM pg_depend WHERE classid = '${catalog}'::regclass AND deptype = 'e')`;
}

/** A column's sequence follows its table, and cannot be given away by itself. */
const CONTENTS = `SELECT format('SCHEMA %I', nspname) AS object FROM pg_namespace WHERE ${isOrdinary("pg_namespace", "oid")}
  UNION ALL SELECT format('TABLE %s', oid::regclass) FROM pg_class WHERE ${isOrdinary("pg_class", "relnamespace")}
    AND (relkind IN ('r', 'p', 'v', 'm', 'f') OR relkind = 'S' AND oid NOT IN (SELECT objid FROM pg_depend
      WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')))
  UNION ALL SELECT format('ROUTINE %s', oid::regprocedure) FROM pg_proc WHERE ${isOrdinary("pg_proc", "pronamespace")}`;

/** The name goes through a variable, so that psql takes nothing in it for a command of its own. */
function connectingTo(database: string): string {
  const target = literal(`dbname='${database.replace(/[\\']/g, "\\$&")}'`);
  return `SELECT ${target} AS target \\gset\n\\connect -reuse-previous=on :"target"\n`;
}

/** This is one transaction, because a database that has its new owner is not looked into again. */
export function givingAway(database: string, owner: string): string[] {
  return [
    connectingTo(database),
    // The old owner may have put functions with the names of the system's into the database.
    "SET search_path = pg_catalog",
    ...atomically([
      `ALTER DATABASE ${identifier(database)} OWNER TO ${identifier(owner)}`,
      `SELECT format('ALTER %s OWNER TO %I', object, ${literal(owner)}) FROM (${CONTENTS}) contents \\gexec\n`,
    ]),
  ];
}
