import { traverse } from "../../language/match/traverse.ts";
import { type CallContext, Dict, equals, fail, str, truthy, type Value } from "../api.ts";
import { dispute } from "./dispute.ts";
import { readGrains } from "./functions.ts";

/** A grain, or a part of one, which is `undefined` if it is not there. */
export type Found = Value | undefined;

/** A change to one top-level grain. */
export interface GrainChange {
  name: string;
  /** What was at the path that the change is about. */
  old: Found;
  after: Found;
  isNeeded: boolean;
}

export const forceArgument = truthy
  .default(false)
  .describe("Replace a list or a mapping, or put one in the place of another value.");

export const wholeGrain = ({ name, after }: GrainChange): Dict => new Dict([[name, after ?? null]]);

const isSame = (one: Found, other: Found): boolean =>
  one === undefined || other === undefined ? one === other : equals(one, other);

const isCollection = (value: Found): boolean => value instanceof Dict || Array.isArray(value);

/**
 * Works out what a top-level grain becomes when `edit` replaces the part at `path`. The result is assigned, and so
 * trusted. It must therefore owe nothing to the host's own grains file, or a host could have any role made its own.
 */
export async function planChange(
  path: readonly string[],
  edit: (old: Found) => Found,
  force: boolean,
  context: Pick<CallContext, "grains" | "trustedGrains">,
): Promise<GrainChange> {
  const [name = "", ...rest] = path;
  const changeIn = async (grains: () => Promise<Dict>): Promise<GrainChange> => {
    const before = await readGrains({ grains }, (all) => all.get(name));
    const old = before === undefined ? undefined : traverse(before, rest);
    const wanted = edit(old);
    const after = isSame(old, wanted) ? before : replaced(before, [name], rest, wanted, force);
    return { name, old, after, isNeeded: !isSame(before, after) };
  };
  const [claimed, trusted] = [await changeIn(() => context.grains()), await changeIn(() => context.trustedGrains())];
  if (!isSame(claimed.after, trusted.after)) throw dispute("what is assigned to it", new Set([name]));
  return trusted.isNeeded ? trusted : claimed;
}

/** Gives a copy of `node`, which lies at `above`, with another value at `path` inside it. */
function replaced(node: Found, above: readonly string[], path: readonly string[], value: Found, force: boolean): Found {
  const [step, ...rest] = path;
  if (step === undefined) return value;
  const old = node === undefined ? undefined : traverse(node, [step]);
  const inner = replaced(old, [...above, step], rest, value, force);
  const within = (mapping: Dict): Dict => {
    const [copy, key = step] = [new Dict(mapping), mapping.keys().find((it) => str(it) === step)];
    if (inner === undefined) copy.delete(key);
    else copy.set(key, inner);
    return copy;
  };
  if (node instanceof Dict) return within(node);
  if (Array.isArray(node)) {
    const isOurs = (item: Value): boolean =>
      item === step || (item instanceof Dict && traverse(item, [step]) !== undefined);
    if (node.some(isOurs))
      return node.map((item) => (isOurs(item) ? within(item instanceof Dict ? item : new Dict()) : item));
    if (old !== undefined) return node.toSpliced(Number(step), 1, ...(inner === undefined ? [] : [inner]));
    return [...node, within(new Dict())];
  }
  if (node === undefined || node === step || force) return within(new Dict());
  return fail(
    `The key '${above.join(":")}' value is '${str(node)}', which is different from the provided key '${step}'. Use 'force=True' to overwrite.`,
  );
}

/** Makes the edit of `grains.set`, which puts a list or a mapping in the place of another value only with `force`. */
export function setting(key: string, value: Found, force: boolean): (old: Found) => Found {
  return (old) => {
    if (force || old === undefined || old === null || isSame(old, value)) return value;
    const advice = "Use 'force=True' to overwrite.";
    if (isCollection(old)) fail(`The key '${key}' exists but is a dict or a list. ${advice}`);
    return isCollection(value)
      ? fail(`The key '${key}' exists and the given value is a dict or a list. ${advice}`)
      : value;
  };
}

export const holds = (list: readonly Value[], value: Value): boolean => list.some((item) => equals(item, value));

/** Adds to a list those of the values that it lacks. */
export const withItems = (list: readonly Value[], values: readonly Value[]): Value[] =>
  values.reduce<Value[]>((all, value) => (holds(all, value) ? all : [...all, value]), [...list]);
