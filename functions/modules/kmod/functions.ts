import {
  ACTS,
  applyNow,
  askHost,
  type CallContext,
  defineFunction,
  Dict,
  fail,
  linesOf,
  proberOf,
  READS,
  runNow,
  runOrFail,
  sh,
  str,
  text,
  truthy,
  z,
} from "../api.ts";
import { splitWords } from "../shared/words.ts";
import { canonical, kmodAbsent, kmodPresent, loadedFact, readBootList } from "./states.ts";

const mod = text.pipe(z.string().regex(/^\w/, "must be the name of a module")).describe("The module.");
const persist = truthy.default(false).describe("At boot too.");

async function available(context: CallContext): Promise<string[]> {
  const listing = sh`cd "/lib/modules/$(uname -r)" && { [ ! -e modules.builtin ] || cat modules.builtin; } && find . -name '*.ko*'`;
  const names = linesOf(await runNow(listing, context)).map((path) => canonical(path.replace(/^.*\/|\.ko[^/]*$/g, "")));
  return names.toSorted();
}

export const kmodFunctions = [
  defineFunction("kmod.available", {
    ...READS,
    summary: "The modules that the running kernel has, built in or not.",
    args: z.object({}),
    run: (_args, context) => available(context),
  }),
  defineFunction("kmod.check_available", {
    ...READS,
    summary: "Whether the running kernel has a module.",
    args: z.object({ mod }),
    run: async (args, context) => (await available(context)).includes(canonical(args.mod)),
  }),
  defineFunction("kmod.lsmod", {
    ...READS,
    summary: "The loaded modules, with their sizes and what uses them.",
    args: z.object({}),
    run: async (_args, context) =>
      linesOf(await runNow(sh`cat /proc/modules`, context)).map((line) => {
        const [module, size, depcount, users = ""] = line.split(" ");
        return Dict.of({ size, module, depcount, deps: users.split(",").filter((name) => /^\w/.test(name)) });
      }),
  }),
  defineFunction("kmod.mod_list", {
    ...READS,
    summary: "The names of the loaded modules.",
    args: z.object({ only_persist: truthy.default(false).describe("List those that persist has added for the boot.") }),
    async run({ only_persist }, context) {
      if (!only_persist) return (await askHost(context, loadedFact())).toSorted();
      const { lines } = await readBootList(proberOf(context));
      return [...new Set(lines.flatMap((line) => /^\s*([^\s#;]+)/.exec(line)?.[1] ?? []))].toSorted();
    },
  }),
  defineFunction("kmod.is_loaded", {
    ...READS,
    summary: "Whether a module is loaded.",
    args: z.object({ mod }),
    run: async (args, context) => (await askHost(context, loadedFact())).includes(canonical(args.mod)),
  }),
  defineFunction("kmod.load", {
    ...ACTS,
    summary: "Loads a module, and lists those that were added.",
    args: z.object({ mod: mod.describe("The module, and perhaps its parameters."), persist }),
    async run(args, context) {
      const [name = "", ...parameters] = splitWords(args.mod);
      if (args.persist && parameters.length > 0) {
        fail("A module's parameters cannot be kept with persist.", "Put them in a file in /etc/modprobe.d.");
      }
      const before = await askHost(context, loadedFact());
      await runOrFail(context, { run: sh`modprobe -- ${name} ${parameters}` }, `Error loading module ${name}`);
      const added = (await askHost(context, loadedFact())).filter((loaded) => !before.includes(loaded));
      const listed = args.persist ? (await applyNow(kmodPresent, { name, persist: true }, context)).keys() : [];
      return [...new Set([...added, ...listed.map(str)])].toSorted();
    },
  }),
  defineFunction("kmod.remove", {
    ...ACTS,
    summary: "Unloads a module, and lists those that were removed.",
    args: z.object({ mod, persist, comment: kmodAbsent.args.shape.comment }),
    run: async (args, context) => (await applyNow(kmodAbsent, { ...args, name: args.mod }, context)).keys(),
  }),
];
