import {
  changing,
  Dict,
  type Plan,
  type Prober,
  reasonOf,
  refusal,
  refusedAtApply,
  text,
  unchanged,
  type Value,
  z,
} from "../api.ts";
import { Fault, orFault } from "../shared/programs.ts";
import { type Connection, connectionOf, execute, type Row, select } from "./client.ts";

/** What the states of a running server's objects share. */

export const optional = (description: string): z.ZodType<string | null | undefined> =>
  text.nullish().describe(description);

export const connectionArguments = z.object({
  user: optional("The system user that runs psql. By default postgres, unless the server is reached over TCP."),
  runas: optional("The system user that runs psql if there is no user and the server is reached over TCP."),
  maintenance_db: optional("The database to connect to. By default the setting postgres.maintenance_db, or postgres."),
  db_user: optional("Who to connect as. By default the setting or pillar key postgres.user."),
  db_password: optional("Their password. By default the setting or pillar key postgres.pass."),
  db_host: optional("The server, or its socket's folder. By default the setting or pillar key postgres.host."),
  db_port: optional("The port. By default the setting or pillar key postgres.port."),
});

export interface Found {
  connection: Connection;
  row?: Row;
  /** Why the server could not be asked. */
  fault?: string;
}

export async function find(args: z.output<typeof connectionArguments>, query: string, host: Prober): Promise<Found> {
  const { user: runas, db_user: user, db_password: password, db_host, db_port: port, maintenance_db } = args;
  const login = { runas, user, password, host: db_host, port, maintenance_db, runasOverTcp: args.runas };
  const connection = await connectionOf(login, (await host.turn()).context);
  const rows = await orFault(select(connection, query, host));
  return rows instanceof Fault ? { connection, fault: rows.reason } : { connection, row: rows[0] };
}

/** Forgets the fault if it is that the database is missing: what lives inside a database is then certainly absent. */
export function unlessDatabaseIsMissing(found: Found): Found {
  return /FATAL: +database ".*" does not exist/s.test(found.fault ?? "") ? { connection: found.connection } : found;
}

interface Change {
  statements: string[];
  changes: [name: string, change: Value];
  preview: string;
  /** Whether a dry run shows the changes too. Salt does so for roles alone. */
  previewsChanges?: boolean;
  success: string;
  failure: string;
}

/**
 * Plans a change. A dry run previews it even if the server cannot be asked: an earlier state may install or start it.
 */
export function change({ connection, fault }: Found, { statements, preview, success, failure, ...rest }: Change): Plan {
  const changes = new Dict([rest.changes]);
  const plan = changing({
    action: execute(connection, statements),
    preview: { comment: preview, ...(rest.previewsChanges && { changes }), ...(fault && { warnings: [fault] }) },
    success: { comment: success, changes },
    failure: (reply) => ({ comment: `${failure} (${reasonOf(reply)})` }),
  });
  return refusedAtApply(fault ?? "", plan);
}

export function creation(found: Found, kind: string, name: string, statements: string[]): Plan {
  return change(found, {
    statements,
    changes: [name, "Present"],
    preview: `${kind} ${name} is set to be created`,
    success: `The ${kind.toLowerCase()} ${name} has been created`,
    failure: `Failed to create ${kind.toLowerCase()} ${name}`,
  });
}

export function removal(found: Found, kind: string, name: string, statements: string[], database?: string): Plan {
  if (found.fault) return refusal(found.fault);
  const [inside, from] = database ? [` in database ${database}`, ` from database ${database}`] : ["", ""];
  if (!found.row) return unchanged(`${kind} ${name} is not present${inside}, so it cannot be removed`);
  return change(found, {
    statements,
    changes: [name, "Absent"],
    preview: `${kind} ${name} is set to be removed${from}`,
    success: `${kind} ${name} has been removed${from}`,
    failure: `${kind} ${name} failed to be removed`,
  });
}
