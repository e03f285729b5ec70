import { anyValue, askHost, defineFunction, Dict, oneOrMany, READS, READS_CONTENTS, text, z } from "../api.ts";
import { environmentFact } from "./facts.ts";

const key = text.describe("The variable.");
const fallback = anyValue.default("").describe("What to give for a variable that is not set.");

export const environFunctions = [
  defineFunction("environ.get", {
    ...READS_CONTENTS,
    summary: "A variable of the login's environment on the host.",
    args: z.object({ key, default: fallback }),
    run: async (args, context) => (await askHost(context, environmentFact())).get(args.key) ?? args.default,
  }),
  defineFunction("environ.has_value", {
    ...READS,
    secretArgs: ["value"],
    summary: "Whether a variable of the login's environment is set.",
    args: z.object({ key, value: anyValue.default(null).describe("The value that it must have.") }),
    async run(args, context) {
      const found = (await askHost(context, environmentFact())).get(args.key);
      return found !== undefined && (args.value === null || args.value === found);
    },
  }),
  defineFunction("environ.item", {
    ...READS_CONTENTS,
    summary: "Some variables of the login's environment, as a mapping.",
    args: z.object({ keys: oneOrMany(text).describe("The variables."), default: fallback }),
    async run(args, context) {
      const variables = await askHost(context, environmentFact());
      return new Dict(args.keys.map((name) => [name, variables.get(name) ?? args.default]));
    },
  }),
  defineFunction("environ.items", {
    ...READS_CONTENTS,
    summary: "The login's whole environment on the host.",
    args: z.object({}),
    run: async (_args, context) => new Dict(await askHost(context, environmentFact())),
  }),
];
