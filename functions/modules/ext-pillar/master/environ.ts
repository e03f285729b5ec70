import { anyValue, type CallContext, defineFunction, text, z } from "../../api.ts";
import { pythonOf } from "../../python/interpreter.ts";
import { askOutside } from "../outside.ts";
import { requireThisMachine } from "../this-machine.ts";

/** Reads a variable of the process that renders pillar. */
export async function readVariable(asker: string, name: string, context: CallContext): Promise<string | undefined> {
  const { environment } = pythonOf(context);
  if (environment.has(name)) return environment.get(name) ?? undefined;
  requireThisMachine(
    context,
    `${asker} reads this machine's variable ${name}`,
    "Keep the value as sdb://secrets/NAME.",
  );
  return askOutside(context, [asker, name], async () =>
    Object.hasOwn(process.env, name) ? process.env[name] : undefined,
  );
}

export const functions = [
  defineFunction("environ.get", {
    summary: "A variable of the process that renders pillar.",
    args: z.object({ key: text, default: anyValue.default("") }),
    run: async (given, context) => (await readVariable("environ.get", given.key, context)) ?? given.default,
  }),
  defineFunction("environ.has_value", {
    summary: "Whether the process that renders pillar has a variable.",
    args: z.object({ key: text, value: anyValue.default(null) }),
    async run({ key, value }, context) {
      const found = await readVariable("environ.has_value", key, context);
      return found !== undefined && (value === null || value === found);
    },
  }),
];
