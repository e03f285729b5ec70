import { cmdFunctions } from "../cmd/functions.ts";
import { cmdStates } from "../cmd/states.ts";
import { grainsFunctions } from "../grains/functions.ts";
import { pillarFunctions } from "../pillar/functions.ts";
import { testFunctions } from "../test/functions.ts";
import { testStates } from "../test/states.ts";
import type { Section } from "./section.ts";

export const core: Section = {
  states: [...cmdStates, ...testStates],
  functions: [...cmdFunctions, ...grainsFunctions, ...pillarFunctions, ...testFunctions],
};
