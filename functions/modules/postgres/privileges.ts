import {
  ACTS,
  applyNow,
  defineFunction,
  defineState,
  Dict,
  oneOrMany,
  type Plan,
  READS,
  refusal,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { ask, asStateArguments, runas, server } from "./calls.ts";
import { type Row, select } from "./client.ts";
import {
  type Grant,
  granting,
  holdersQuery,
  holdsAll,
  holdsAny,
  OBJECT_TYPES,
  revoking,
  standingQuery,
} from "./grants.ts";
import { change, connectionArguments, find, type Found, unlessDatabaseIsMissing } from "./objects.ts";

const what = {
  name: text.describe("The role, or public for all."),
  object_name: text.describe("The object. ALL is every table, sequence or function that the schema has now."),
  object_type: text
    .transform((type) => type.toLowerCase())
    .pipe(z.enum(OBJECT_TYPES, `must be one of ${OBJECT_TYPES.join(", ")}`))
    .describe(`One of ${OBJECT_TYPES.join(", ")}.`),
  privileges: oneOrMany(text)
    .nullish()
    .transform((lists) => (lists ?? []).flatMap((list) => list.toUpperCase().match(/[^\s,]+/g) ?? []))
    .describe("Such as SELECT, or ALL. A group takes none."),
};
const grant_option = truthy.default(false).describe("The role may pass them on.");
const prepend = text.default("public").describe("The schema of a table, a sequence or a function.");

const labelOf = (grant: Grant): string =>
  grant.object_type === "group" ? grant.object_name : grant.privileges.join(",");

/** PostgreSQL only warns of a GRANT or a REVOKE that does nothing, so this looks again afterwards. */
function verified(plan: Plan, grant: Grant, found: Found, isDone: (standing?: Row) => boolean, comment: string): Plan {
  return {
    ...plan,
    async conclude(replies, host) {
      const report = await plan.conclude(replies, host);
      if (!report.result) return report;
      const [standing] = await select(found.connection, standingQuery(grant), host);
      return isDone(standing) ? report : { result: false, comment };
    },
  };
}

const present = defineState("postgres_privileges.present", {
  summary: "Grants a PostgreSQL role privileges on an object, or makes it a member of a group.",
  args: z.object({ ...what, grant_option, prepend, ...connectionArguments.shape }),
  probe: (args, host) => find(args, standingQuery(args), host),
  plan(args, found) {
    if (holdsAll(found.row)) return unchanged("The requested privilege(s) are already set");
    const [{ name }, label] = [args, labelOf(args)];
    const failure = `Failed to grant privilege(s): ${label} to ${name}`;
    const plan = change(found, {
      statements: [granting(args, found.row)],
      changes: [name, "Present"],
      preview: `The privilege(s): ${label} are set to be granted to ${name}`,
      success: `The privilege(s): ${label} have been granted to ${name}`,
      failure,
    });
    return verified(plan, args, found, holdsAll, `${failure} (the role that connects may not grant them)`);
  },
});

const absent = defineState("postgres_privileges.absent", {
  summary: "Revokes a PostgreSQL role's privileges on an object, or takes it out of a group.",
  args: z.object({ ...what, prepend, ...connectionArguments.shape }),
  probe: async (args, host) => unlessDatabaseIsMissing(await find(args, standingQuery(args), host)),
  plan(args, found) {
    if (found.fault) return refusal(found.fault);
    if (!holdsAny(found.row)) return unchanged("The requested privilege(s) are not set so cannot be revoked");
    const [{ name }, label] = [args, labelOf(args)];
    const failure = `Failed to revoke privilege(s): ${label} from ${name}`;
    const plan = change(found, {
      statements: [revoking(args, found.row)],
      changes: [name, "Absent"],
      preview: `The privilege(s): ${label} are set to be revoked from ${name}`,
      success: `The privilege(s): ${label} have been revoked from ${name}`,
      failure,
    });
    return verified(plan, args, found, (standing) => !holdsAny(standing), `${failure} (another role granted them)`);
  },
});

export const privilegeStates = [present, absent];

const { maintenance_db, ...login } = server;
const where = { prepend, maintenance_db, ...login, runas };

export const privilegeFunctions = [
  defineFunction("postgres.has_privileges", {
    ...READS,
    runsNoCommand: false,
    summary: "Whether a PostgreSQL role has been granted all of these privileges.",
    args: z.object({ ...what, grant_option, ...where }),
    run: async (args, context) => holdsAll((await ask(standingQuery(args), args, context))[0]),
  }),
  defineFunction("postgres.privileges_list", {
    ...READS,
    runsNoCommand: false,
    summary: "Each role's privileges on a PostgreSQL object, and whether it may pass them on.",
    args: z.object({ name: what.object_name, object_type: what.object_type, ...where }),
    async run(args, context) {
      const holders = new Dict();
      for (const row of await ask(holdersQuery({ ...args, object_name: args.name }), args, context)) {
        const [role, privilege, mayGrant] = [row["role"]!, row["privilege"], row["grantable"] === "t"];
        const held = holders.get(role);
        holders.set(
          role,
          privilege ? new Dict([...(held instanceof Dict ? held : []), [privilege, mayGrant]]) : mayGrant,
        );
      }
      return holders;
    },
  }),
  defineFunction("postgres.privileges_grant", {
    ...ACTS,
    summary: "Grants a PostgreSQL role privileges. Gives False if it has them already.",
    args: z.object({ ...what, grant_option, ...where }),
    run: async (args, context) => (await applyNow(present, asStateArguments(args), context)).size > 0,
  }),
  defineFunction("postgres.privileges_revoke", {
    ...ACTS,
    summary: "Revokes a PostgreSQL role's privileges. Gives False if it has none of them.",
    args: z.object({ ...what, ...where }),
    run: async (args, context) => (await applyNow(absent, asStateArguments(args), context)).size > 0,
  }),
];
