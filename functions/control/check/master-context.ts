/** Stands in for `orchestrate/master.ts` where there is no store: what only a run can answer is left unchecked. */

import { z } from "zod";
import { anyValue, text } from "../../engine/arguments.ts";
import type { Catalog } from "../../engine/catalog.ts";
import type { Revision } from "../../engine/context.ts";
import { defineFunction } from "../../engine/define-function.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { HostCall } from "../../modules/loader/host-context.ts";
import { masterGrains, masterId, noMaster, withFunctions } from "../orchestrate/master.ts";
import { NEEDS_HOST, sessionWithoutHost } from "./hosts.ts";
import type { CheckRequest } from "./tree.ts";

export interface MasterSurroundings extends Pick<CheckRequest, "secrets" | "outside" | "isForCloud"> {
  modules: Catalog;
}

function onlyInRun(name: string): () => Promise<never> {
  const cause = `${name} needs the fleet, so the rest of this file is checked only for what Seaspray lacks.`;
  return () => Promise.reject(new DiagnosticError({ code: NEEDS_HOST, cause }));
}

/** The command that starts a file is taken to have set no variable. A schedule has those of the process, as pillar does. */
const NO_VARIABLES = defineFunction("environ.get", {
  summary: "A variable of the command that starts the orchestration.",
  args: z.object({ key: text, default: anyValue.default("") }),
  run: (given) => given.default,
});

export function masterWithoutStore(
  revision: Revision,
  isScheduled: boolean,
  { modules, secrets, outside, isForCloud }: MasterSurroundings,
): HostCall {
  const added = [
    ...["saltutil.runner", "cloud.get_instance"].map((name) =>
      defineFunction(name, {
        summary: "Reads the store.",
        args: z.object({}),
        takesExtra: { args: true, kwargs: true },
        run: onlyInRun(name),
      }),
    ),
    ...(isScheduled ? [] : [NO_VARIABLES]),
  ];
  const session = {
    ...sessionWithoutHost({ id: masterId(revision.options) }, revision, secrets),
    isMaster: true as const,
    knownGrains: masterGrains(revision.options),
    shell: () => Promise.reject(noMaster()),
    readMine: onlyInRun("mine.get"),
    outside,
    isForCloud,
  };
  return new HostCall(session, withFunctions(modules, added));
}
