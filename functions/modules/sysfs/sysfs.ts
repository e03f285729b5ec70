import { join } from "node:path/posix";
import {
  ACTS,
  anyValue,
  askHost,
  type CallContext,
  type Command,
  defineFunction,
  defineState,
  Dict,
  fail,
  listOf,
  READS,
  refusal,
  runOrFail,
  sh,
  str,
  text,
  unchanged,
  type Value,
  z,
} from "../api.ts";
import { defineQuery, planCommand } from "../shared/one-command.ts";

const attribute = text.describe("The attribute's path, with or without /sys.");

function pathOf(key: string): string {
  const path = join(/^\/(sys\/|sys$)/.test(key) ? "/" : "/sys", key);
  return `${path}/`.startsWith("/sys/") ? path : fail(`${key} is not under /sys.`);
}

const attributeFact = defineQuery({
  describe: (path: string) => `read ${path}`,
  ask: (path) => sh`if [ -d ${path} ]; then printf d; elif [ -e ${path} ]; then printf f; cat ${path}; fi`,
  parse: (output) => ({ isFolder: output === "d", value: output.startsWith("f") ? output.slice(1).trim() : undefined }),
});

/** The shell's own printf would hide the kernel's reason for refusing a value. */
const write = (path: string, value: Value): Command => sh`[ -f ${path} ] && printf '%s\n' ${str(value)} | cat >${path}`;

/** An attribute that offers choices shows them all, with the present one in brackets. */
const chosenIn = (shown: string): string => /\[(.*)\]/.exec(shown)?.[1] ?? shown;

/** A module's switch takes 1 or 0, and shows Y or N. */
function hasValue(shown: string, value: Value): boolean {
  const [current, wanted] = [chosenIn(shown), str(value).trim()];
  return current === wanted || (current === "Y" && wanted === "1") || (current === "N" && wanted === "0");
}

export const sysfsPresent = defineState("sysfs.present", {
  summary: "Sets an attribute in /sys, until the next boot.",
  args: z.object({
    name: attribute,
    value: anyValue.refine((value) => value !== null, "is required").describe("Its value."),
  }),
  unsupported: ["config"],
  runsNoCommand: true,
  probe: ({ name }, host) => host.read(attributeFact(pathOf(name))),
  plan({ name, value }, found) {
    if (found.isFolder) return refusal(`${name} is not a SysFS attribute.`);
    if (found.value === undefined) return refusal(`SysFS attribute ${name} doesn't exist.`);
    if (hasValue(found.value, value)) return unchanged(`SysFS attribute ${name} is already set.`);
    return planCommand(write(pathOf(name), value), {
      preview: `SysFS attribute ${name} set to be changed.`,
      done: `Updated SysFS attribute ${name} to ${str(value)}`,
      failed: `Failed to set ${name} to ${str(value)}`,
      changes: new Dict([[name, value]]),
      // The kernel may round a value, or only spell it differently, so this is no failure.
      async check(host) {
        const { value: shown = "" } = await host.read(attributeFact(pathOf(name)));
        if (hasValue(shown, value)) return {};
        return { warnings: [`The kernel took ${str(value)} for ${name}, but now shows ${chosenIn(shown)}.`] };
      },
    });
  },
});

async function read(key: string, context: CallContext): Promise<Value> {
  const { isFolder, value } = await askHost(context, attributeFact(pathOf(key)));
  if (isFolder) fail(`${key} is a directory, and sysfs.read reads only attributes.`, "List those that you need.");
  if (!value) return false;
  return /^-?\d+$/.test(value) ? BigInt(value) : /^-?\d+\.\d+$/.test(value) ? Number(value) : value;
}

export const sysfsFunctions = [
  defineFunction("sysfs.read", {
    ...READS,
    summary: "The value of an attribute in /sys, or False if it is missing or empty.",
    args: z.object({
      key: z.union([text, listOf(text)]).describe("An attribute, or a list of them, which gives a mapping."),
      root: text.default("").describe("The folder that they are in."),
    }),
    async run({ key, root }, context) {
      if (typeof key === "string") return read(join(root, key), context);
      const values = new Dict();
      for (const name of key) values.set(name, await read(join(root, name), context));
      return new Dict([...values].filter(([, value]) => value !== false));
    },
  }),
  defineFunction("sysfs.write", {
    ...ACTS,
    summary: "Writes to an attribute in /sys.",
    args: z.object({ key: attribute, value: anyValue.describe("What to write.") }),
    async run({ key, value }, context) {
      await runOrFail(context, { run: write(pathOf(key), value) }, `Failed to set ${key} to ${str(value)}`);
      return true;
    },
  }),
];
