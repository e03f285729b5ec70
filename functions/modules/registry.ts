import type { ExecutionFunction } from "../engine/define-function.ts";
import type { StateFunction } from "../engine/define-state.ts";
import { validateStates, type Validation } from "../engine/validate.ts";
import type { LowState } from "../sls/inputs.ts";
import { cmdFunctions } from "./cmd/functions.ts";
import { cmdStates } from "./cmd/states.ts";
import { absent } from "./file/absent.ts";
import { directory } from "./file/directory.ts";
import { managed } from "./file/managed.ts";
import { grainsFunctions } from "./grains/functions.ts";
import { pillarFunctions } from "./pillar/functions.ts";
import { pkgStates } from "./pkg/states.ts";
import { stateFunctions } from "./state/functions.ts";
import { testFunctions } from "./test/functions.ts";
import { testStates } from "./test/states.ts";

const states: StateFunction[] = [...cmdStates, absent, directory, managed, ...pkgStates, ...testStates];

const functions: ExecutionFunction[] = [
  ...cmdFunctions,
  ...grainsFunctions,
  ...pillarFunctions,
  ...stateFunctions(() => catalog),
  ...testFunctions,
];

/** Everything that a tree or a caller can name. */
export const catalog = { states: byName(states), functions: byName(functions) };

export function hasFunction(name: string): boolean {
  return catalog.functions.has(name);
}

export function functionNames(): string[] {
  return [...catalog.functions.keys()].toSorted();
}

/** What a state run checks before it applies anything. It needs no host. */
export function checkStates(lowStates: readonly LowState[]): Validation {
  return validateStates(lowStates, catalog);
}

function byName<Item extends { name: string }>(items: readonly Item[]): ReadonlyMap<string, Item> {
  return new Map(items.map((item) => [item.name, item]));
}
