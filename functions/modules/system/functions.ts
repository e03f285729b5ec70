import { z } from "zod";
import { integer } from "../../engine/arguments.ts";
import { defineFunction, type ExecutionFunction } from "../../engine/define-function.ts";
import { sh } from "../../ssh/command.ts";
import { runNow } from "../on-host.ts";

/** Long enough for our answer to leave before the link goes down. */
const GRACE_SECONDS = 2;

function power(name: string, summary: string, program: string): ExecutionFunction {
  return defineFunction(name, {
    summary,
    args: z.object({ at_time: integer.pipe(z.number().min(0)).nullish().describe("Minutes to wait first.") }),
    run: ({ at_time: minutes }, context) =>
      runNow(
        sh`[ "$(id -u)" = 0 ] || { echo 'Only root may do this.' >&2; exit 1; }
        command -v ${program} >/dev/null || { echo ${`The host has no ${program}.`} >&2; exit 1; }
        ${
          minutes
            ? sh`shutdown ${program === "reboot" ? "-r" : "-h"} ${`+${minutes}`} 2>&1`
            : sh`trap '' HUP; setsid sh -c ${sh`sleep ${String(GRACE_SECONDS)}; exec ${program}`.text} </dev/null >/dev/null 2>&1 &`
        }`,
        context,
      ),
  });
}

export const systemFunctions = [
  power("system.reboot", "Reboots the host, just after answering.", "reboot"),
  power("system.shutdown", "Turns the host off, just after answering.", "poweroff"),
];
