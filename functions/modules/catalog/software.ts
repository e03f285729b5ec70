import { alternativesFunctions, alternativesStates } from "../alternatives/states.ts";
import { pkgFunctions } from "../pkg/functions.ts";
import { held, unheld } from "../pkg/holds.ts";
import { installed } from "../pkg/installed.ts";
import { purged, removed } from "../pkg/removed.ts";
import { latest, uptodate } from "../pkg/upgrades.ts";
import type { Section } from "./section.ts";

export const software: Section = {
  states: [installed, removed, purged, latest, uptodate, held, unheld, ...alternativesStates],
  functions: [...pkgFunctions, ...alternativesFunctions],
};
