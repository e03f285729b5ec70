import { pkgStates } from "../pkg/states.ts";
import type { Section } from "./section.ts";

export const software: Section = {
  states: [...pkgStates],
  functions: [],
};
