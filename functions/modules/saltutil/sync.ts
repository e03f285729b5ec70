/** Salt's minions fetch the tree's own modules on request. Here every run loads them afresh, so nothing is left to do. */
import { anyValue, defineFunction, defineState, Dict, nothing, READS, text, truthy, unchanged, z } from "../api.ts";

const KINDS =
  `beacons clouds engines executors grains log_handlers matchers modules output pillar proxymodules renderers
  returners sdb serializers states thorium tops utils wrapper`.split(/\s+/);
const NAMES = [...KINDS, "outputters", "all"].map((kind) => `saltutil.sync_${kind}`);

const summary = "Succeeds, having nothing to do: every run uses the tree's own modules as they are.";
const accepted = anyValue.optional().describe("Accepted.");
const options = {
  saltenv: accepted,
  refresh: accepted,
  extmod_whitelist: accepted,
  extmod_blacklist: accepted,
  clean_pillar_cache: accepted,
};

export const syncStates = NAMES.map((name) =>
  defineState(name, {
    runsNoCommand: true,
    summary,
    args: z.object({ name: text.describe("Only a label.") }),
    takesAnything: true,
    probe: nothing,
    plan: () => unchanged("No updates to sync"),
  }),
);

export const syncFunctions = [
  ...NAMES.map((name) =>
    defineFunction(name, {
      ...READS,
      summary,
      args: z.object(options),
      run: () => (name.endsWith("_all") ? new Dict(KINDS.map((kind) => [kind, []])) : []),
    }),
  ),
  defineFunction("saltutil.refresh_modules", {
    ...READS,
    summary,
    args: z.object({ async: accepted }),
    run: () => true,
  }),
  defineFunction("saltutil.refresh_grains", {
    ...READS,
    summary: "Has the rest of the run detect the grains again.",
    args: z.object({
      refresh_pillar: truthy.default(true).describe("Render pillar again too."),
      clean_pillar_cache: accepted,
    }),
    async run({ refresh_pillar: refreshesPillar }, context) {
      context.forget("grains");
      if (refreshesPillar) context.forget("pillar");
      return Boolean(await context.grains());
    },
  }),
];
