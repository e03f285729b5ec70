import { absent } from "../file/absent.ts";
import { directory } from "../file/directory.ts";
import { find } from "../file/find.ts";
import { managed } from "../file/managed.ts";
import { pathFunctions } from "../file/path-functions.ts";
import { readFunctions } from "../file/read-functions.ts";
import type { Section } from "./section.ts";

export const files: Section = {
  states: [absent, directory, managed],
  functions: [...pathFunctions, ...readFunctions, find],
};
