import { databaseAbsent, databasePresent, mysqlQuery } from "../mysql/databases.ts";
import { grantsAbsent, grantsPresent } from "../mysql/grants.ts";
import { mysqlUserAbsent, mysqlUserPresent } from "../mysql/users.ts";
import { databaseStates } from "../postgres/databases.ts";
import { extensionStates } from "../postgres/extensions.ts";
import { postgresFunctions } from "../postgres/functions.ts";
import { roleStates } from "../postgres/roles.ts";
import { schemaStates } from "../postgres/schemas.ts";
import { tablespaceStates } from "../postgres/tablespaces.ts";
import type { Section } from "./section.ts";

const mysqlStates = [databaseAbsent, databasePresent, grantsAbsent, grantsPresent, mysqlUserAbsent, mysqlUserPresent];
const postgresStates = [...databaseStates, ...extensionStates, ...roleStates, ...schemaStates, ...tablespaceStates];

export const databases: Section = {
  states: [...mysqlStates, ...postgresStates],
  functions: [mysqlQuery, ...postgresFunctions],
};
