/** The SQL that reads, grants and revokes privileges. */
import { fail } from "../api.ts";
import { identifier, literal, type Row } from "./client.ts";

/** A role's privileges on an object, as a state or a function names them. */
export interface Grant {
  name: string;
  object_name: string;
  object_type: ObjectType;
  privileges: readonly string[];
  grant_option?: boolean;
  prepend: string;
}

/** `code` is how acldefault() knows the kind, and `prefix` begins the names of the catalog's columns. */
const KINDS = {
  table: {
    code: "r",
    catalog: "pg_class",
    prefix: "rel",
    privileges: ["SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER"],
  },
  sequence: { code: "s", catalog: "pg_class", prefix: "rel", privileges: ["SELECT", "UPDATE", "USAGE"] },
  schema: { code: "n", catalog: "pg_namespace", prefix: "nsp", privileges: ["USAGE", "CREATE"] },
  function: { code: "f", catalog: "pg_proc", prefix: "pro", privileges: ["EXECUTE"] },
  tablespace: { code: "t", catalog: "pg_tablespace", prefix: "spc", privileges: ["CREATE"] },
  language: { code: "l", catalog: "pg_language", prefix: "lan", privileges: ["USAGE"] },
  database: { code: "d", catalog: "pg_database", prefix: "dat", privileges: ["CREATE", "TEMPORARY", "CONNECT"] },
};

export type ObjectType = keyof typeof KINDS | "group";
export const OBJECT_TYPES = [...Object.keys(KINDS), "group"] as ObjectType[];

type Target = Pick<Grant, "object_name" | "object_type" | "prepend">;

const isRelation = (type: ObjectType): boolean => type === "table" || type === "sequence";
const isWholeSchema = (target: Target): boolean =>
  (isRelation(target.object_type) || target.object_type === "function") && target.object_name.toUpperCase() === "ALL";
const isPublic = (role: string): boolean => role.toLowerCase() === "public";

function functionCondition(target: Target): string {
  const { object_name: name, prepend } = target;
  const schema = "(SELECT nspname FROM pg_namespace WHERE pg_namespace.oid = pronamespace)";
  if (isWholeSchema(target)) return `${schema} = ${literal(prepend)} AND prokind <> 'p'`;
  const within = (prefix: string): string => literal(/^[^(]*\./.test(name) ? name : `${prefix}.${name}`);
  if (name.includes("(")) return `oid = to_regprocedure(${within(identifier(prepend))})`;
  // to_regproc finds nothing if several functions have the name.
  return `oid = to_regproc(${within(identifier(prepend))}) OR concat(${schema}, '.', proname) = ${within(prepend)}`;
}

function condition(target: Target, prefix: string): string {
  const { object_name: name, object_type: type, prepend } = target;
  if (type === "function") return functionCondition(target);
  const isNamed = `${prefix}name = ${literal(name)}`;
  if (!isRelation(type)) return isNamed;
  return `relkind IN (${type === "table" ? "'r', 'p', 'v', 'm', 'f'" : "'S'"})
    AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = ${literal(prepend)})
    ${isWholeSchema(target) ? "" : `AND ${isNamed}`}`;
}

/** The objects, with their privileges. An object whose list is NULL has the default ones, and not none. */
function objectsQuery(target: Target, type: keyof typeof KINDS): string {
  const { code, catalog, prefix } = KINDS[type];
  const owner = type === "database" ? "datdba" : `${prefix}owner`;
  const defaults = `acldefault('${code}', ${owner})`;
  return `SELECT oid, ${owner} AS owner, ${defaults} AS defaults, coalesce(${prefix}acl, ${defaults}) AS acl
    FROM ${catalog} WHERE ${condition(target, prefix)}`;
}

const membersQuery = (group: string): string => `SELECT pg_get_userbyid(member) AS role, admin_option
  FROM pg_auth_members JOIN pg_roles ON pg_roles.oid = roleid WHERE rolname = ${literal(group)}`;

/** Asks who holds what. A group's members have no `privilege`. */
export function holdersQuery(target: Target): string {
  if (target.object_type === "group")
    return `SELECT role, admin_option AS grantable FROM (${membersQuery(target.object_name)}) members`;
  return `SELECT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS role,
      privilege_type AS privilege, is_grantable AS grantable
    FROM (${objectsQuery(target, target.object_type)}) objects, aclexplode(acl)`;
}

function checkPrivileges({ object_type: type, privileges }: Grant): void {
  if (type === "group") {
    if (privileges.length > 0) fail("The privileges option should not be set for object_type group");
    return;
  }
  const known = [...KINDS[type].privileges, "ALL"];
  // Any other word is not quoted, because in capitals it would slip past the mask if it came from pillar.
  const real = new Set<string>(["ALL", ...Object.values(KINDS).flatMap((kind) => kind.privileges)]);
  const shown = privileges.map((privilege) => (real.has(privilege) ? privilege : "an unknown word")).join(",");
  if (privileges.length === 0 || privileges.some((privilege) => !known.includes(privilege)))
    fail(`Invalid privilege(s): ${shown} provided for object ${type}.`, `Use ${known.join(", ")}.`);
}

/**
 * Asks whether the role holds `all` and `any` of the privileges, and whether both it and the object are `found`. ALL stands for what
 * an owner has by default, which grows with the server's version.
 */
export function standingQuery(grant: Grant): string {
  checkPrivileges(grant);
  const { name, object_name: object, object_type: type, privileges } = grant;
  const needsOption = String(Boolean(grant.grant_option));
  if (type === "group") {
    return `SELECT true AS found, count(*) > 0 AS any, coalesce(bool_or(admin_option OR NOT ${needsOption}), false) AS all
      FROM (${membersQuery(object)}) members WHERE role = ${literal(name)}`;
  }
  const role = isPublic(name) ? "0" : `(SELECT oid FROM pg_roles WHERE rolname = ${literal(name)})`;
  const found = isWholeSchema(grant) ? `pg_namespace WHERE nspname = ${literal(grant.prepend)}` : "objects";
  const isOneFunction = type === "function" && !isWholeSchema(grant);
  const signatures = `, (SELECT count(*) > 1 FROM objects) AS ambiguous,
    (SELECT string_agg(oid::regprocedure::text, ', ' ORDER BY oid) FROM objects) AS signature`;
  const among = (column: string): string =>
    privileges.includes("ALL") ? "" : `AND ${column} IN (${privileges.map(literal).join(", ")})`;
  // A grant on one column is no grant on the table, but revoking on the table takes it away.
  const onColumn = `OR EXISTS (SELECT FROM objects JOIN pg_attribute ON attrelid = objects.oid, aclexplode(attacl) has
    WHERE NOT attisdropped AND has.grantee = ${role} ${among("has.privilege_type")})`;
  return `WITH objects AS (${objectsQuery(grant, type)}), wanted AS (
      SELECT EXISTS (SELECT FROM aclexplode(acl) has WHERE has.grantee = ${role}
        AND has.privilege_type = one.privilege_type AND (has.is_grantable OR has.grantee = owner OR NOT ${needsOption})) AS held
      FROM objects, aclexplode(defaults) one WHERE one.grantee = owner
      ${among("one.privilege_type")})
    SELECT EXISTS (SELECT FROM ${found}) AND ${role} IS NOT NULL AS found, coalesce(bool_and(held), true) AS all,
      coalesce(bool_or(held), false) ${type === "table" ? onColumn : ""} AS any
      ${isOneFunction ? signatures : ""}
    FROM wanted`;
}

export const holdsAll = (standing?: Row): boolean => standing?.["found"] === "t" && standing["all"] === "t";
export const holdsAny = (standing?: Row): boolean => standing?.["any"] === "t";

/** What follows GRANT or REVOKE. A function's signature is the server's own text, so that the user's is never SQL. */
function subjectOf(grant: Grant, standing?: Row): string {
  const { object_name: name, object_type: type, prepend, privileges } = grant;
  if (standing?.["ambiguous"] === "t")
    fail(`Several functions are named ${name}.`, `Name one of them: ${standing["signature"]}.`);
  if (type === "group") return identifier(name);
  const on = `${privileges.includes("ALL") ? "ALL" : privileges.join(", ")} ON`;
  if (isWholeSchema(grant)) return `${on} ALL ${type}S IN SCHEMA ${identifier(prepend)}`;
  const schema = isRelation(type) ? `${identifier(prepend)}.` : "";
  return `${on} ${type} ${standing?.["signature"] || schema + identifier(name)}`;
}

const granteeOf = ({ name }: Grant): string => (isPublic(name) ? "PUBLIC" : identifier(name));

export function granting(grant: Grant, standing?: Row): string {
  const option = grant.grant_option ? ` WITH ${grant.object_type === "group" ? "ADMIN" : "GRANT"} OPTION` : "";
  return `GRANT ${subjectOf(grant, standing)} TO ${granteeOf(grant)}${option}`;
}

export const revoking = (grant: Grant, standing?: Row): string =>
  `REVOKE ${subjectOf(grant, standing)} FROM ${granteeOf(grant)}`;
