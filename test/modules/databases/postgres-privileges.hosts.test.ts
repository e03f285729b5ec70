import { beforeAll, expect, test } from "vitest";
import { DATABASE_SERVERS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "../software/converge.ts";

const BIN = "/usr/lib/postgresql/15/bin";
const sql = (text) => `cd /; runuser -u postgres -- ${BIN}/psql -qAt shop <<'END'\n${text}\nEND\n:`;
const privileges = (verb, name, type, object, more = "") =>
  `postgres_privileges.${verb}: [name: ${name}, object_type: ${type}, object_name: ${object}, maintenance_db: shop, ${more}]`;

const START = `cd /etc/postgresql/15/main
  printf '%s\\n' "listen_addresses = ''" 'port = 5432' 'fsync = off' 'ssl = off' >conf.d/test.conf
  sed -i '1i local all app trust' pg_hba.conf
  echo "initdb_options = '--no-sync'" >>/etc/postgresql-common/createcluster.conf
  install -d -o postgres /srv/pg; ln -s ${BIN}/initdb /usr/local/bin/
  pg_ctlcluster 15 main start; runuser -u postgres -- ${BIN}/createdb shop
  ${sql(`CREATE ROLE app LOGIN; CREATE ROLE "Sta;ff"; CREATE SCHEMA "S"; CREATE TABLE "a'b" (id serial);
    CREATE TABLE "S".one (); CREATE VIEW "S".two AS SELECT 1;
    CREATE FUNCTION "S".twice(int) RETURNS int LANGUAGE sql AS 'SELECT 2 * $1';
    CREATE FUNCTION "S".same(int) RETURNS int LANGUAGE sql AS 'SELECT $1';
    CREATE FUNCTION "S".same(text) RETURNS text LANGUAGE sql AS 'SELECT $1';`)}`;

describeOnDebian12("PostgreSQL's privileges, languages and clusters", () => {
  const host = useSandboxHost({ name: "db", packages: DATABASE_SERVERS });
  const runner = useRunner(host, { grains: DEBIAN });
  beforeAll(() => host.exec(START));

  testConvergence(runner, [
    ...[
      [
        "table",
        "a'b",
        "privileges: [select, INSERT], runas: nobody",
        `INSERT ON "a'b"`,
        `table_privilege('app', '"a''b"', 'INSERT')`,
      ],
      [
        "table",
        "ALL",
        "privileges: [ALL], prepend: S",
        `UPDATE ON "S".two`,
        `table_privilege('app', '"S".two', 'UPDATE')`,
      ],
      [
        "sequence",
        "a'b_id_seq",
        "privileges: [USAGE], grant_option: True",
        `GRANT OPTION FOR USAGE ON "a'b_id_seq"`,
        `sequence_privilege('app', '"a''b_id_seq"', 'USAGE WITH GRANT OPTION')`,
      ],
      [
        "function",
        "twice(int4)",
        "privileges: [ALL], prepend: S",
        `ALL ON FUNCTION "S".twice FROM PUBLIC; REVOKE ALL ON FUNCTION "S".twice`,
        `function_privilege('app', '"S".twice(int)', 'EXECUTE')`,
      ],
      ["schema", "S", "privileges: [USAGE]", `ALL ON SCHEMA "S"`, `schema_privilege('app', 'S', 'USAGE')`],
      [
        "tablespace",
        "pg_default",
        "privileges: [CREATE]",
        "ALL ON TABLESPACE pg_default",
        "tablespace_privilege('app', 'pg_default', 'CREATE')",
      ],
    ].map(([type, object, more, revoked, check]) => ({
      state: privileges("present", "app", type, object, more),
      from: sql(`REVOKE ${revoked} FROM app`),
      look: sql(`SELECT has_${check}`),
      want: "t",
      preview: { changes: {} },
      report: { changes: { app: "Present" } },
    })),
    {
      state: privileges("present", "app", "group", "Sta;ff", "grant_option: True"),
      from: sql(`REVOKE "Sta;ff" FROM app; GRANT "Sta;ff" TO app`),
      look: sql("SELECT admin_option FROM pg_auth_members WHERE member = 'app'::regrole"),
      want: "t",
    },
    {
      state: privileges("absent", "public", "function", "ALL", "privileges: [EXECUTE], prepend: S"),
      from: sql(`GRANT EXECUTE ON FUNCTION "S".same(text) TO PUBLIC`),
      look: sql(`SELECT has_function_privilege('public', '"S".same(text)', 'EXECUTE')`),
      want: "f",
    },
    {
      state: privileges("absent", "Sta;ff", "table", "a'b", "privileges: [SELECT]"),
      from: sql(`GRANT SELECT (id) ON "a'b" TO "Sta;ff"`),
      look: sql(`SELECT has_column_privilege('Sta;ff', '"a''b"', 'id', 'SELECT')`),
      want: "f",
    },
    {
      // A new database has no list of privileges, and yet everybody has these.
      state: privileges("absent", "PUBLIC", "database", "fresh", "privileges: [ALL]"),
      from: sql("DROP DATABASE IF EXISTS fresh; CREATE DATABASE fresh"),
      look: sql("SELECT has_database_privilege('app', 'fresh', 'CONNECT')"),
      want: "f",
      report: { changes: { PUBLIC: "Absent" } },
    },
    ...[
      ["absent", "CREATE EXTENSION IF NOT EXISTS plpgsql", "0"],
      ["present", "DROP EXTENSION IF EXISTS plpgsql", "1"],
    ].map(([verb, from, want]) => ({
      state: `postgres_language.${verb}: [name: plpgsql, maintenance_db: shop]`,
      from: sql(from),
      look: sql("SELECT count(*) FROM pg_language WHERE lanname = 'plpgsql'"),
      want,
    })),
    {
      state:
        "postgres_cluster.present: [name: two, version: 15, port: 5599, datadir: /srv/pg/two/, data_checksums: True]",
      from: "pg_dropcluster 15 two || :",
      look: `grep -o '^port = [0-9]*' /etc/postgresql/15/two/postgresql.conf; ${BIN}/pg_controldata /srv/pg/two | grep -c 'checksum.*1$'`,
      want: "port = 5599\n1",
      report: { changes: { "15/two": "Present" } },
    },
    {
      state: "postgres_initdb.present: [name: /srv/pg/own, user: boss, password: sesame, locale: C]",
      from: "rm -rf /srv/pg/own",
      look: `echo 'SELECT rolname FROM pg_authid WHERE rolpassword IS NOT NULL' |
        runuser -u postgres -- ${BIN}/postgres --single -D /srv/pg/own postgres 2>/dev/null | grep -o boss`,
      want: "boss",
    },
  ]);

  testFailures(runner, [
    [privileges("present", "app", "schema", "S", "privileges: [SELECT]"), "Invalid privilege(s): SELECT"],
    [privileges("present", "app", "table", "missing", "privileges: [SELECT]"), "does not exist"],
    [privileges("present", "nobody", "sequence", "ALL", "privileges: [ALL], prepend: S"), "does not exist"],
    [privileges("present", "public", "table", "a'b", "privileges: [SELECT], db_user: app"), "may not grant them"],
    ["postgres_cluster.present: [name: two, version: 15, port: 5598]", "wrong parameters"],
  ]);

  test("a privilege that another role granted is not reported as revoked", async () => {
    await host.exec(sql(`SET ROLE app; GRANT USAGE ON "a'b_id_seq" TO "Sta;ff"`));
    const state = privileges("absent", "Sta;ff", "sequence", "a'b_id_seq", "privileges: [USAGE]");
    expect(await runner.one(state)).toMatchObject({ result: false, comment: expect.stringContaining("another role") });
  });

  test("a name that several functions share is not taken for a missing one", async () => {
    await host.exec(sql(`GRANT EXECUTE ON FUNCTION "S".same(text) TO app`));
    const state = privileges("absent", "app", "function", "same", "privileges: [EXECUTE], prepend: S");
    expect(await runner.one(state)).toMatchObject({
      result: false,
      comment: expect.stringContaining('"S".same(integer), "S".same(text)'),
    });
  });

  test("owner_recurse gives away a database's contents, but not the system's or an extension's", async () => {
    const inside = (text) => host.exec(sql(text).replace("-qAt shop", `-qAt "O'd \\"b"`));
    await host.exec(sql(`CREATE DATABASE "O'd ""b"`));
    await inside(`CREATE EXTENSION pg_trgm; CREATE SCHEMA "S"; CREATE TABLE "S".t (id serial); CREATE SEQUENCE free;
      CREATE MATERIALIZED VIEW m AS SELECT 1; CREATE PROCEDURE p(int) LANGUAGE sql AS '';
      CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int)`);
    const owned = () =>
      inside(`SELECT string_agg(name, ' ' ORDER BY name) FROM (SELECT datname, datdba FROM pg_database
        UNION SELECT nspname, nspowner FROM pg_namespace UNION SELECT relname, relowner FROM pg_class
        UNION SELECT proname, proowner FROM pg_proc) objects (name, owner) WHERE owner = '"Sta;ff"'::regrole`);
    const state = `postgres_database.present: [name: 'O''d "b', owner: Sta;ff, owner_recurse: True]`;
    expect((await runner.one(state, true)).result).toBe(null);
    expect(await owned()).toBe("\n");
    expect((await runner.one(state)).changes).toEqual({ [`O'd "b`]: "Parameters changed" });
    expect(await owned()).toBe(`O'd "b S free m p public t t_id_seq total\n`);
    expect(await runner.one(state)).toMatchObject({ result: true, comment: expect.stringContaining("already") });
  });

  test("a cluster is removed, but not in a dry run", async () => {
    const state = "postgres_cluster.absent: [name: two, version: 15]";
    expect((await runner.one(state, true)).result).toBe(null);
    expect((await runner.one(state)).changes).toEqual({ two: "Absent" });
    expect(await runner.call("postgres.cluster_list")).toEqual(["15/main"]);
  });

  test.each([
    ["postgres.privileges_grant", ["app", "shop", "database", "CREATE"], true],
    ["postgres.privileges_grant", ["app", "shop", "database", "CREATE"], false],
    ["postgres.privileges_list", ["shop", "database"], expect.objectContaining({ app: { CREATE: false } })],
    ["postgres.privileges_list", ["Sta;ff", "group"], { app: true }],
    ["postgres.privileges_revoke", ["app", "Sta;ff", "group"], true],
    ["postgres.has_privileges", ["app", "Sta;ff", "group"], false],
    ["postgres.language_exists", ["plpgsql", "shop"], true],
    ["postgres.datadir_exists", ["/var/lib/postgresql/15/main"], true],
  ])("%s %j", async (name, args, want) => {
    expect(await runner.call(name, args)).toEqual(want);
  });
});
