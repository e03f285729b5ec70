import { alternativesFunctions, alternativesStates } from "../alternatives/states.ts";
import { debconfStates } from "../debconf/states.ts";
import { pipStates } from "../pip/states.ts";
import { pkgFunctions } from "../pkg/functions.ts";
import { held, unheld } from "../pkg/holds.ts";
import { installed } from "../pkg/installed.ts";
import { purged, removed } from "../pkg/removed.ts";
import { latest, uptodate } from "../pkg/upgrades.ts";
import { pkgrepoStates } from "../pkgrepo/states.ts";
import { disabled, enabled, masked, unmasked } from "../service/boot.ts";
import { serviceFunctions } from "../service/functions.ts";
import { dead, running } from "../service/running.ts";
import { virtualenvManaged } from "../virtualenv/managed.ts";
import type { Section } from "./section.ts";

const pkgStates = [installed, removed, purged, latest, uptodate, held, unheld];
const serviceStates = [running, dead, enabled, disabled, masked, unmasked];

export const software: Section = {
  states: [
    ...pkgStates,
    ...pkgrepoStates,
    ...debconfStates,
    ...alternativesStates,
    ...pipStates,
    virtualenvManaged,
    ...serviceStates,
  ],
  functions: [...pkgFunctions, ...alternativesFunctions, ...serviceFunctions],
};
