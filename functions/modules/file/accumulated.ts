import { StateIndex } from "../../engine/state-index.ts";
import { anyValue, defineState, equals, fail, oneOrMany, str, text, unchanged, z } from "../api.ts";
import { openAccumulator } from "./accumulators.ts";
import { referencesOf } from "./required-paths.ts";

export const accumulated = defineState("file.accumulated", {
  runsNoCommand: true,
  secretChanges: false,
  summary: "Gathers text for a later file.managed template or file.blockreplace, which require_in or watch_in names.",
  args: z.object({
    name: text.describe("The accumulator, which a template reads as accumulator[NAME]."),
    filename: text.describe("The name of the state's file."),
    text: oneOrMany(anyValue.refine((given) => given !== null, "must not be None")).describe("What to add, or a list."),
  }),
  manages: () => [],
  // The text is gathered here, because a dry run needs it too. Doing so twice adds nothing.
  async probe({ name, filename, text: items }, host) {
    const turn = await host.turn();
    const index = new StateIndex(turn.states.map((low) => ({ low })));
    const own = turn.states.filter(
      ({ module, function: verb, name: its, data }) =>
        module === "file" && verb === "accumulated" && str(its) === name && data.get("filename") === filename,
    );
    const readers = own
      .flatMap((state) => referencesOf(state, ["require_in", "watch_in"]))
      .flatMap((reference) => index.matching(reference))
      .filter(({ low }) => low.module === "file");
    if (readers.length === 0)
      fail(`Orphaned accumulator ${name}.`, `Name the state that writes ${filename} in its require_in or watch_in.`);

    const accumulator = openAccumulator(filename, name, turn);
    for (const { low } of readers) accumulator.readers.add(low.id);
    const before = accumulator.items.length;
    for (const item of items) if (!accumulator.items.some((it) => equals(it, item))) accumulator.items.push(item);
    return accumulator.items.length > before;
  },
  plan: ({ name, filename }, isNew) =>
    unchanged(isNew ? `Accumulator ${name} for file ${filename} was charged by text` : ""),
});
