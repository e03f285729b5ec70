import type { Section } from "./section.ts";

export const system: Section = {
  states: [],
  functions: [],
};
