import { z } from "zod";
import { anyValue, numeric } from "../../engine/arguments.ts";
import { defineFunction } from "../../engine/define-function.ts";
import { sh } from "../../ssh/command.ts";
import { Dict, Tuple } from "../../values/value.ts";
import { SALT_VERSION } from "../grains/salt-version.ts";

const none = z.object({});

export const testFunctions = [
  defineFunction("test.ping", {
    summary: "True if the host's shell answers.",
    args: none,
    run: async (_args, context) => (await (await context.shell()).run(sh`:`)).code === 0,
  }),
  defineFunction("test.echo", {
    summary: "Gives its argument back.",
    args: z.object({ text: anyValue }),
    run: ({ text }) => text,
  }),
  defineFunction("test.arg", {
    summary: "Shows how its arguments were read.",
    args: none,
    takesExtra: { args: true, kwargs: true },
    run: (_args, _context, { args, kwargs }) => Dict.of({ args: new Tuple(args), kwargs }),
  }),
  defineFunction("test.sleep", {
    summary: "Waits on the host for a number of seconds.",
    args: z.object({ length: numeric }),
    run: async ({ length }, context) => (await (await context.shell()).run(sh`sleep ${String(length)}`)).code === 0,
  }),
  defineFunction("test.version", {
    summary: "The version of Salt whose language Seaspray speaks.",
    args: none,
    run: () => SALT_VERSION.join("."),
  }),
  defineFunction("test.true", { summary: "Always True.", args: none, run: () => true }),
  defineFunction("test.false", { summary: "Always False.", args: none, run: () => false }),
];
