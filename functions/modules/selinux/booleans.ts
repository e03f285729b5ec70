import {
  ACTS,
  anyValue,
  type Command,
  defineFunction,
  defineState,
  dict,
  Dict,
  type FactReader,
  fail,
  linesOf,
  proberOf,
  READS,
  refusal,
  runNow,
  sh,
  str,
  text,
  truthy,
  unchanged,
  type Value,
  z,
} from "../api.ts";
import { defineQuery, planCommand } from "../shared/one-command.ts";
import { listingFact, modeFact } from "./facts.ts";

const booleanName = text
  .pipe(z.string().regex(/^\w[\w.-]*$/, "must be the name of a boolean"))
  .describe("The boolean.");
const value = anyValue.describe("on or off, or True or False.");
const persist = truthy.default(false).describe("At boot too.");

export function switchOf(given: Value): "on" | "off" | undefined {
  return /^(1|on|yes|true)$/i.test(str(given)) ? "on" : /^(0|off|no|false)$/i.test(str(given)) ? "off" : undefined;
}

type Setting = { State: string; Default?: string; Description?: string };

async function storedBooleans(host: FactReader): Promise<Map<string, Setting>> {
  const lines = await host.read(listingFact(["boolean", "--list", "--noheading"]));
  return new Map(
    lines.flatMap((line) => {
      const [, name, State, Default, Description] = /^(\S+)\s+\((\w+)\s*,\s*(\w+)\)\s*(.*)$/.exec(line) ?? [];
      return name ? [[name, { State: State!, Default, Description }]] : [];
    }),
  );
}

/** getsebool asks only the kernel, and so is much quicker than semanage. */
const liveFact = defineQuery({
  describe: () => "list the booleans of SELinux",
  ask: (_all: null) => sh`getsebool -a`,
  parse: (output) =>
    new Map(
      linesOf(output)
        .map((line) => line.split(" "))
        .map(([name, , State]): [string, Setting] => [name!, { State: State! }]),
    ),
});

function setsebool(pairs: Iterable<readonly [Value, Value]>, isPersistent: boolean): Command {
  const settings = Array.from(
    pairs,
    ([name, given]) => `${str(name)}=${switchOf(given) ?? fail(`${str(given)} is not a valid value for the boolean`)}`,
  );
  return sh`setsebool ${isPersistent ? ["-P"] : []} -- ${settings}`;
}

export const selinuxBoolean = defineState("selinux.boolean", {
  summary: "Sets a boolean of the policy.",
  args: z.object({ name: booleanName, value, persist }),
  async probe(args, host) {
    const isLive = !args.persist && (await host.read(modeFact())) !== "Disabled";
    return (await (isLive ? host.read(liveFact(null)) : storedBooleans(host))).get(args.name);
  },
  plan(args, found) {
    const [name, wanted] = [args.name, switchOf(args.value)];
    if (!found) return refusal(`Boolean ${name} is not available`);
    if (!wanted) return refusal(`${str(args.value)} is not a valid value for the boolean`);
    const changesDefault = args.persist && found.Default !== wanted;
    if (found.State === wanted && !changesDefault) return unchanged("Boolean is in the correct state");
    const from = (old: string | undefined): Dict => Dict.of({ old, new: wanted });
    return planCommand(setsebool([[name, wanted]], args.persist), {
      preview: `Boolean ${name} is set to be changed to ${wanted}`,
      done: `Boolean ${name} has been set to ${wanted}`,
      failed: `Failed to set the boolean ${name} to ${wanted}`,
      changes: Dict.of({ State: from(found.State), Default: changesDefault ? from(found.Default) : undefined }),
    });
  },
});

export const booleanFunctions = [
  defineFunction("selinux.list_sebool", {
    ...READS,
    summary: "The State, Default and Description of each boolean.",
    args: z.object({}),
    run: async (_args, context) =>
      new Dict(Array.from(await storedBooleans(proberOf(context)), ([name, setting]) => [name, Dict.of(setting)])),
  }),
  defineFunction("selinux.getsebool", {
    ...READS,
    summary: "The State, Default and Description of a boolean.",
    args: z.object({ boolean: booleanName }),
    run: async (args, context) => Dict.of((await storedBooleans(proberOf(context))).get(args.boolean) ?? {}),
  }),
  defineFunction("selinux.setsebool", {
    ...ACTS,
    summary: "Sets a boolean.",
    args: z.object({ boolean: booleanName, value, persist }),
    async run(args, context) {
      await runNow(setsebool([[args.boolean, args.value]], args.persist), context);
      return true;
    },
  }),
  defineFunction("selinux.setsebools", {
    ...ACTS,
    summary: "Sets several booleans at once.",
    args: z.object({ pairs: dict.describe("The value of each."), persist }),
    async run(args, context) {
      await runNow(setsebool(args.pairs, args.persist), context);
      return true;
    },
  }),
];
