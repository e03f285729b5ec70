import { StateIndex } from "../../engine/state-index.ts";
import type { State } from "../../engine/validate.ts";
import type { Services } from "../../hosts/services.ts";
import { Mask } from "../../project/mask/mask.ts";
import { bindSteps } from "./compile.ts";
import { readPlan, type StoredPlan } from "./step-data.ts";

/** A stored plan, with each step bound to its function. */
export interface Plan extends StoredPlan {
  states: State[];
  inertStates?: State[];
  index: StateIndex;
  /** Hides the secrets that the steps quote. */
  mask: Mask;
}

/** Gives nothing if the orchestration has not been rendered. */
export async function loadPlan(jobId: string, services: Services): Promise<Plan | undefined> {
  const stored = await readPlan(jobId, services);
  return stored && bindPlan(stored);
}

export async function bindPlan(stored: StoredPlan): Promise<Plan> {
  const states = await bindSteps(stored.steps);
  const mask = new Mask();
  mask.addSecret(stored.quotes);
  const inertStates = stored.inertSteps && (await bindSteps(stored.inertSteps));
  return { ...stored, states, inertStates, index: new StateIndex(states), mask };
}
