import { databaseAbsent, databasePresent, mysqlQuery } from "../mysql/databases.ts";
import { grantsAbsent, grantsPresent } from "../mysql/grants.ts";
import { mysqlUserAbsent, mysqlUserPresent } from "../mysql/users.ts";
import type { Section } from "./section.ts";

export const databases: Section = {
  states: [databaseAbsent, databasePresent, grantsAbsent, grantsPresent, mysqlUserAbsent, mysqlUserPresent],
  functions: [mysqlQuery],
};
