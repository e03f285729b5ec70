import { absent } from "../file/absent.ts";
import { directory } from "../file/directory.ts";
import { managed } from "../file/managed.ts";
import type { Section } from "./section.ts";

export const files: Section = {
  states: [absent, directory, managed],
  functions: [],
};
