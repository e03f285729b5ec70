import { hasCode, messageOf } from "../../errors/diagnostic.ts";
import {
  ACTS_WITHOUT_COMMANDS,
  anyValue,
  type CallContext,
  defineFunction,
  Dict,
  dict,
  fail,
  str,
  text,
  truthy,
  type Value,
  WithRetcode,
  z,
} from "../api.ts";
import {
  forceArgument as force,
  type Found,
  type GrainChange,
  holds,
  planChange,
  setting,
  wholeGrain,
  withItems,
} from "./change.ts";

const key = text.describe("The grain.");
const delimiter = text.default(":").describe("What separates the parts of a nested key.");
const destructive = truthy.default(false).describe("If the value is None, delete the key.");
const refreshPillar = truthy.default(true).describe("Accepted. Every run renders pillar afresh.");

const wanted = (value: Value, isDestructive: boolean): Found => (value === null && isDestructive ? undefined : value);

async function change(
  path: readonly string[],
  edit: (old: Found) => Found,
  context: CallContext,
  isForced = false,
): Promise<GrainChange> {
  const planned = await planChange(path, edit, isForced, context);
  if (planned.isNeeded) await context.setGrain(planned.name, planned.after);
  return planned;
}

async function setAll(grains: Dict, isDestructive: boolean, context: CallContext): Promise<Dict> {
  for (const [name, value] of grains) await change([str(name)], () => wanted(value, isDestructive), context);
  return grains;
}

/** Sets a grain, and reports a refusal in the shape of a state's result, as Salt's `grains.set` does. */
async function set(
  path: string[],
  value: Found,
  isForced: boolean,
  context: CallContext,
): Promise<Value | WithRetcode> {
  try {
    const made = await change(path, setting(path.join(":"), value, isForced), context, isForced);
    const [comment, changes] = made.isNeeded ? ["", wholeGrain(made)] : ["Grain is already set", new Dict()];
    return Dict.of({ comment, changes, result: true });
  } catch (error) {
    if (!hasCode(error, "failed")) throw error;
    return new WithRetcode(Dict.of({ comment: messageOf(error), changes: new Dict(), result: false }), 1);
  }
}

const listIn = (name: string, old: Found = []): Value[] =>
  Array.isArray(old) ? old : fail(`The key ${name} is not a valid list`);

export const grainWriters = [
  defineFunction("grains.setval", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Assigns a grain to the host.",
    args: z.object({ key, val: anyValue, destructive, refresh_pillar: refreshPillar }),
    run: (args, context) => setAll(new Dict([[args.key, args.val]]), args.destructive, context),
  }),
  defineFunction("grains.setvals", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Assigns several grains to the host.",
    args: z.object({ grains: dict, destructive, refresh_pillar: refreshPillar }),
    run: (args, context) => setAll(args.grains, args.destructive, context),
  }),
  defineFunction("grains.set", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Assigns a grain, which may be nested.",
    args: z.object({ key, val: anyValue.default(""), force, destructive, delimiter }),
    run: (args, context) =>
      set(args.key.split(args.delimiter), wanted(args.val, args.destructive), args.force, context),
  }),
  defineFunction("grains.delval", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Sets a grain to None.",
    args: z.object({ key, destructive, force }),
    run: (args, context) => set(args.key.split(":"), wanted(null, args.destructive), args.force, context),
  }),
  defineFunction("grains.delkey", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Deletes an assigned grain.",
    args: z.object({ key, force }),
    run: (args, context) => set(args.key.split(":"), undefined, args.force, context),
  }),
  defineFunction("grains.append", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Adds a value, or a list of values, to a grain that is a list.",
    args: z.object({
      key,
      val: anyValue,
      convert: truthy.default(false).describe("Make a list of a grain that is not one."),
      delimiter,
    }),
    async run(args, context) {
      const edit = (old: Found): Found =>
        withItems(args.convert ? [old ?? []].flat() : listIn(args.key, old), [args.val].flat());
      const made = await change(args.key.split(args.delimiter), edit, context);
      return made.isNeeded ? wholeGrain(made) : `The val ${str(args.val)} was already in the list ${args.key}`;
    },
  }),
  defineFunction("grains.remove", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Takes a value out of a grain that is a list.",
    args: z.object({ key, val: anyValue, delimiter }),
    async run(args, context) {
      const edit = (old: Found): Found =>
        old === undefined ? old : listIn(args.key, old).filter((item) => !holds([args.val], item));
      const made = await change(args.key.split(args.delimiter), edit, context);
      return made.isNeeded ? wholeGrain(made) : `The val ${str(args.val)} was not in the list ${args.key}`;
    },
  }),
];
