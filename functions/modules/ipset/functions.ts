import {
  ACTS,
  applyNow,
  defineFunction,
  Dict,
  fail,
  linesOf,
  proberOf,
  READS,
  reasonOf,
  runNow,
  sh,
  text,
  z,
} from "../api.ts";
import { absent, entryList, entryOptions, examine, present } from "./entries.ts";
import { family, flush, readSet, setAbsent, setName, setPresent } from "./sets.ts";

const setArguments = z.object({ name: setName, family });
const entryArguments = z.object({ name: setName, entry: entryList, family });

export const ipsetFunctions = [
  defineFunction("ipset.version", {
    ...READS,
    summary: "The version of ipset.",
    args: z.object({}),
    run: async (_args, context) => (await runNow(sh`ipset --version`, context)).split(/\s/)[1] ?? "",
  }),
  defineFunction("ipset.list_sets", {
    ...READS,
    summary: "The name, type and header of each set.",
    args: z.object({ family: family.describe("As in Salt, all families are listed whichever is named.") }),
    run: async (_args, context) =>
      (await runNow(sh`ipset list -t`, context))
        .split(/(?<=\n)\n/)
        .filter(Boolean)
        .map((block) => new Dict(linesOf(block).map((line) => line.split(/: ?(.*)/, 2) as [string, string]))),
  }),
  defineFunction("ipset.check_set", {
    ...READS,
    summary: "Whether a set exists.",
    args: setArguments,
    run: async ({ name }, context) => (await readSet(name, proberOf(context))) !== undefined,
  }),
  defineFunction("ipset.check", {
    ...READS,
    summary: "Whether a set has an entry as a member, or any of a list of them.",
    args: entryArguments,
    async run({ name, entry }, context) {
      const found = (await examine(name, entry, proberOf(context))) ?? fail(`Set ${name} does not exist`);
      return found.some(({ isComplete }) => isComplete);
    },
  }),
  defineFunction("ipset.test", {
    ...READS,
    summary: "Whether a set matches an address, as a rule would.",
    args: entryArguments.extend({
      entry: text.pipe(z.string().regex(/^[^-]/, "must be an address")).describe("The address."),
    }),
    async run({ name, entry }, context) {
      const reply = await (await context.shell()).run(sh`ipset test ${name} ${entry}`);
      return reply.code === 0 || (reasonOf(reply).includes("is NOT in set") ? false : fail(reasonOf(reply)));
    },
  }),
  defineFunction("ipset.new_set", {
    ...ACTS,
    summary: "Makes a set.",
    args: setPresent.args,
    run: async (args, context) =>
      (await applyNow(setPresent, args, context)).size > 0 || fail(`Set ${args.name} already exists`),
  }),
  defineFunction("ipset.delete_set", {
    ...ACTS,
    summary: "Removes a set.",
    args: setArguments,
    run: async (args, context) =>
      (await applyNow(setAbsent, args, context)).size > 0 || fail(`Set ${args.name} does not exist`),
  }),
  defineFunction("ipset.add", {
    ...ACTS,
    summary: "Adds an entry to a set.",
    args: entryArguments.extend(entryOptions.shape),
    async run(args, context) {
      const { size } = await applyNow(present, { ...args, set_name: args.name }, context);
      return size > 0 ? "Success" : `Warn: Entry ${args.entry.join(", ")} already exists in set ${args.name}`;
    },
  }),
  defineFunction("ipset.delete", {
    ...ACTS,
    summary: "Removes an entry from a set.",
    args: entryArguments,
    async run(args, context) {
      const { size } = await applyNow(absent, { ...args, set_name: args.name }, context);
      return size > 0 ? "Success" : fail(`${args.entry.join(", ")} is not in set ${args.name}`);
    },
  }),
  defineFunction("ipset.flush", {
    ...ACTS,
    summary: "Removes all the members of a set.",
    args: setArguments,
    async run(args, context) {
      await applyNow(flush, args, context);
      return true;
    },
  }),
];
