import { traverse } from "../../language/match/traverse.ts";
import {
  anyValue,
  defineState,
  Dict,
  fail,
  isTruthy,
  type Plan,
  type Prober,
  refusal,
  type Report,
  str,
  text,
  truthy,
  unchanged,
  type Value,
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
import { readGrains } from "./functions.ts";

const named = z.object({
  name: text.describe("The grain, which may be nested, as in site:region."),
  delimiter: text.pipe(z.string().min(1, "must not be empty")).default(":").describe("What separates its parts."),
});
type Named = z.output<typeof named>;
const values = anyValue.describe("A value, or a list of values.");

type Outcome = Omit<Report, "result">;
type Change = GrainChange & { apply(): Promise<void> };

const keyOf = ({ name, delimiter }: Named): string => name.replaceAll(delimiter, ":");
const itemsOf = (value: Value): Value[] => (Array.isArray(value) ? value : [value]);

async function probe(given: Named, host: Prober, edit: (old: Found) => Found, isForced = false): Promise<Change> {
  const { context } = await host.turn();
  const change = await planChange(given.name.split(given.delimiter), edit, isForced, context);
  return { ...change, apply: () => context.setGrain(change.name, change.after) };
}

function planSetting(change: Change, preview: Outcome, success: Outcome): Plan {
  return {
    actions: [],
    preview: () => ({ result: null, ...preview }),
    conclude: async () => (await change.apply(), { result: true, ...success }),
  };
}

/** Reads a grain as a list. As in Salt, any false value counts as an empty one. */
function listIn(given: Named, old: Found): Value[] {
  if (Array.isArray(old)) return old;
  return isTruthy(old ?? null) ? fail(`Grain ${keyOf(given)} is not a valid list`) : [];
}

const exists = defineState("grains.exists", {
  runsNoCommand: true,
  summary: "Fails unless a grain is set.",
  args: named,
  probe: async ({ name, delimiter }, host) =>
    readGrains((await host.turn()).context, (grains) => traverse(grains, name, delimiter)),
  plan: (_given, found) => (found === undefined ? refusal("Grain does not exist") : unchanged("Grain exists")),
});

const present = defineState("grains.present", {
  runsNoCommand: true,
  summary: "Assigns a grain to the host.",
  args: named.extend({ value: anyValue.describe("Its value."), force }),
  probe: (given, host) => probe(given, host, setting(keyOf(given), given.value, given.force), given.force),
  plan(given, change) {
    if (!change.isNeeded) return unchanged("Grain is already set");
    const key = keyOf(given);
    return planSetting(
      change,
      change.old === undefined
        ? { comment: `Grain ${key} is set to be added`, changes: Dict.of({ new: key }) }
        : {
            comment: `Grain ${key} is set to be changed`,
            changes: Dict.of({ changed: new Dict([[key, given.value]]) }),
          },
      { comment: `Set grain ${key} to ${str(given.value)}`, changes: wholeGrain(change) },
    );
  },
});

const absent = defineState("grains.absent", {
  runsNoCommand: true,
  summary: "Sets a grain to None, or deletes it.",
  args: named.extend({ destructive: truthy.default(false).describe("Delete the grain's key too."), force }),
  probe(given, host) {
    const clear = setting(keyOf(given), given.destructive ? undefined : null, given.force);
    return probe(given, host, (old) => (old === undefined ? old : clear(old)), given.force);
  },
  plan(given, change) {
    const key = keyOf(given);
    if (!change.isNeeded)
      return unchanged(change.old === undefined ? `Grain ${key} does not exist` : "Grain is already set");
    const changes = Dict.of(given.destructive ? { deleted: key } : { grain: key, value: null });
    const [preview, done] = given.destructive
      ? [`Grain ${key} is set to be deleted`, `Grain ${key} was deleted`]
      : [`Value for grain ${key} is set to be deleted (None)`, `Value for grain ${key} was set to None`];
    return planSetting(change, { comment: preview, changes }, { comment: done, changes });
  },
});

const listPresent = defineState("grains.list_present", {
  runsNoCommand: true,
  summary: "Keeps values in a grain that is a list.",
  args: named.extend({ value: values }),
  probe: (given, host) => probe(given, host, (old) => withItems(listIn(given, old), itemsOf(given.value))),
  plan(given, change) {
    const [key, value] = [keyOf(given), str(given.value)];
    if (!change.isNeeded) return unchanged(`Value ${value} is already in grain ${key}`);
    const comment = isTruthy(change.old ?? null)
      ? `Value ${value} is set to be appended to grain ${key}`
      : `Grain ${key} is set to be added`;
    return planSetting(
      change,
      { comment, changes: Dict.of({ new: change.old ?? "" }) },
      { comment: `Append value ${value} to grain ${key}`, changes: Dict.of({ new: wholeGrain(change) }) },
    );
  },
});

const listAbsent = defineState("grains.list_absent", {
  runsNoCommand: true,
  summary: "Keeps values out of a grain that is a list.",
  args: named.extend({ value: values }),
  probe: (given, host) =>
    probe(given, host, (old) => {
      const kept = listIn(given, old).filter((item) => !holds(itemsOf(given.value), item));
      return Array.isArray(old) ? kept : old;
    }),
  plan(given, change) {
    const [key, list, doomed] = [keyOf(given), listIn(given, change.old), itemsOf(given.value)];
    if (list.length === 0 && !change.isNeeded) return unchanged(`Grain ${key} does not exist`);
    const comment = (fate: string): string =>
      doomed.map((it) => `Value ${str(it)} ${holds(list, it) ? fate : `is absent from grain ${key}`}`).join("\n");
    if (!change.isNeeded) return unchanged(comment(""));
    const changes = Dict.of({ deleted: doomed.filter((it) => holds(list, it)) });
    return planSetting(
      change,
      { comment: comment(`in grain ${key} is set to be deleted`), changes },
      { comment: comment(`was deleted from grain ${key}`), changes },
    );
  },
});

const append = defineState("grains.append", {
  runsNoCommand: true,
  summary: "Adds a value to a list that a grain already holds.",
  args: named.extend({
    value: values,
    convert: truthy.default(false).describe("Make a list of a grain that is not one."),
  }),
  probe: (given, host) =>
    probe(given, host, (old) => {
      if (old === undefined) fail(`Grain ${keyOf(given)} does not exist`);
      if (!Array.isArray(old) && !given.convert) fail(`Grain ${keyOf(given)} is not a valid list`);
      return withItems(itemsOf(old ?? []), itemsOf(given.value));
    }),
  plan(given, change) {
    const [key, value, changes] = [keyOf(given), str(given.value), Dict.of({ added: given.value })];
    if (!change.isNeeded) return unchanged(`Value ${value} is already in the list for grain ${key}`);
    const comment = Array.isArray(change.old)
      ? `Value ${value} in grain ${key} is set to be added`
      : `Grain ${key} is set to be converted to list and value ${value} will be added`;
    return planSetting(change, { comment, changes }, { comment: `Value ${value} was added to grain ${key}`, changes });
  },
});

export const grainsStates = [exists, present, absent, listPresent, listAbsent, append];
