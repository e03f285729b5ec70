/** What the execution functions share. */
import { type CallContext, proberOf, runOrFail, type z } from "../api.ts";
import { connectionOf, execute, type Login, type Row, select } from "./client.ts";
import { connectionArguments } from "./objects.ts";

/**
 * The connection arguments, which functions name differently from states. `runas` is separate, because Salt's order
 * puts it apart from these.
 */
export const server = {
  user: connectionArguments.shape.db_user,
  host: connectionArguments.shape.db_host,
  port: connectionArguments.shape.db_port,
  maintenance_db: connectionArguments.shape.maintenance_db,
  password: connectionArguments.shape.db_password,
};
export const runas = connectionArguments.shape.user;

export async function ask(query: string, login: Login, context: CallContext): Promise<Row[]> {
  return select(await connectionOf(login, context), query, proberOf(context));
}

export async function run(statements: string[], login: Login, context: CallContext, failure: string): Promise<string> {
  return runOrFail(context, execute(await connectionOf(login, context), statements), failure);
}

/** Gives a function's arguments the names that a state has for them. */
export function asStateArguments<Args extends Login>(args: Args): Args & z.output<typeof connectionArguments> {
  const { runas: account, maintenance_db, user, password, host, port } = args;
  const login = { db_user: user, db_password: password, db_host: host, db_port: port };
  return { ...args, ...login, maintenance_db, user: account, runas: account };
}
