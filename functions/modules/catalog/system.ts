import { diskFunctions } from "../disk/functions.ts";
import { firewalldPresent } from "../firewalld/present.ts";
import { groupAbsent, groupPresent } from "../group/states.ts";
import { kmodAbsent, kmodPresent } from "../kmod/states.ts";
import { localePresent, localeSystem } from "../locale/states.ts";
import { mounted, unmounted } from "../mount/states.ts";
import { hostStatusFunctions } from "../status/host-status.ts";
import { sysctlGet, sysctlPresent } from "../sysctl/sysctl.ts";
import { systemFunctions } from "../system/functions.ts";
import { timezoneGetZone, timezoneSystem } from "../timezone/timezone.ts";
import { userFunctions } from "../user/functions.ts";
import { userAbsent, userPresent } from "../user/states.ts";
import type { Section } from "./section.ts";

export const system: Section = {
  states: [
    firewalldPresent,
    groupAbsent,
    groupPresent,
    kmodAbsent,
    kmodPresent,
    localePresent,
    localeSystem,
    mounted,
    unmounted,
    sysctlPresent,
    timezoneSystem,
    userAbsent,
    userPresent,
  ],
  functions: [
    ...diskFunctions,
    ...hostStatusFunctions,
    sysctlGet,
    ...systemFunctions,
    timezoneGetZone,
    ...userFunctions,
  ],
};
