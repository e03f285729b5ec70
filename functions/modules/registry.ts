import type { ExecutionFunction } from "../engine/define-function.ts";
import type { StateFunction } from "../engine/define-state.ts";
import { validateStates, type Validation } from "../engine/validate.ts";
import type { LowState } from "../sls/inputs.ts";
import { core } from "./catalog/core.ts";
import { files } from "./catalog/files.ts";
import { software } from "./catalog/software.ts";
import { system } from "./catalog/system.ts";
import { stateFunctions } from "./state/functions.ts";

const sections = [core, files, software, system];
const states: StateFunction[] = sections.flatMap((section) => section.states);
const functions: ExecutionFunction[] = [
  ...sections.flatMap((section) => section.functions),
  ...stateFunctions(() => catalog),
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
