import { anyValue, bindArguments, defineFunction, DiagnosticError, Dict, dict, listOf, text, z } from "../../api.ts";
import { PRESENCE_RUNNERS, presenceArgs, presentHosts } from "./presence.ts";

const target = { tgt: anyValue, tgt_type: text.default("glob") };

export const functions = [
  defineFunction("saltutil.runner", {
    summary: "Reads the mine, the grains of other hosts, or which of them are present.",
    args: z.object({ name: text, arg: listOf(anyValue).nullish(), kwarg: dict.nullish() }),
    takesExtra: { kwargs: true },
    async run({ name, arg, kwarg }, context, extras) {
      const given = [arg ?? [], new Dict([...(kwarg ?? []), ...extras.kwargs])] as const;
      if (PRESENCE_RUNNERS.has(name))
        return presentHosts(name, bindArguments(name, { args: presenceArgs }, ...given).bound, context);
      if (name !== "mine.get" && name !== "cache.grains") {
        const cause = `In pillar, saltutil.runner runs only mine.get, cache.grains, manage.present and its like, and not ${name}.`;
        throw new DiagnosticError({ code: "unsupported", cause, lacks: `the runner ${name} in pillar` });
      }
      const { tgt, tgt_type } = target;
      const asked =
        name === "mine.get"
          ? bindArguments(name, { args: z.object({ tgt, fun: anyValue, tgt_type }) }, ...given).bound
          : { ...bindArguments(name, { args: z.object(target) }, ...given).bound, fun: "grains.items" };
      const call = { function: "mine.get", args: [], kwargs: Dict.of(asked) };
      return (await context.call(call, context.from ?? { environment: "base" })).value;
    },
  }),
];
