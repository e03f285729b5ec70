import {
  defineFact,
  defineState,
  Dict,
  type FactReader,
  failureAmong,
  linesOf,
  listOf,
  reasonOf,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { type ConfigFile, readConfigFile, runsSystemdFact, saveLines } from "../shared/config-file.ts";

export const loadedFact = defineFact<string[]>({
  describe: () => "list the kernel's modules",
  ask: () => sh`cut -d ' ' -f 1 /proc/modules`,
  parse: (output) => [linesOf(output)],
});

/** Whether a module is compiled in. Such a one is never listed as loaded, so loading it would never show a change. */
const isBuiltInFact = defineFact<boolean>({
  describe: (name) => `look for the kernel module ${name}`,
  ask: (names) => sh`for name in ${names}; do
      tr - _ 2>/dev/null <"/lib/modules/$(uname -r)/modules.builtin" | grep -qF "/$name.ko"; echo $?
    done`,
  parse: (output) => linesOf(output).map((code) => code === "0"),
});

export const canonical = (name: string): string => name.trim().split(/\s/)[0]!.replaceAll("-", "_");

const moduleArguments = z.object({
  name: text.describe("The module."),
  persist: truthy.default(false).describe("At boot too."),
  mods: listOf(text).nullish().describe("Several modules, in place of the name."),
});

interface Modules {
  names: string[];
  loaded: string[];
  builtIn: string[];
  atBoot: ConfigFile;
}

export async function readBootList(host: FactReader): Promise<ConfigFile> {
  const hasSystemd = await host.read(runsSystemdFact());
  return readConfigFile(hasSystemd ? "/etc/modules-load.d/salt_managed.conf" : "/etc/modules", host);
}

async function probe({ name, mods }: z.output<typeof moduleArguments>, host: FactReader): Promise<Modules> {
  const names = mods ?? [name];
  const [loaded, atBoot, ...isBuiltIn] = await Promise.all([
    host.read(loadedFact()),
    readBootList(host),
    ...names.map((module) => host.read(isBuiltInFact(canonical(module)))),
  ]);
  return { names, loaded, builtIn: names.filter((_, index) => isBuiltIn[index]), atBoot };
}

const isListed = ({ lines }: ConfigFile, name: string): boolean =>
  lines.some((line) => canonical(line) === canonical(name));

/** Words part of a comment: "module a is" or "modules a, b are". */
function subject(names: readonly string[], verb = true): string {
  const isOne = names.length === 1;
  return `module${isOne ? "" : "s"} ${names.join(", ")}${verb ? (isOne ? " is" : " are") : ""}`;
}

export const kmodPresent = defineState("kmod.present", {
  summary: "Loads kernel modules.",
  args: moduleArguments,
  manages: async (given, host) => [(await probe(given, host)).atBoot.path],
  probe,
  plan({ persist }, { names, loaded, builtIn, atBoot }) {
    const isThere = (name: string): boolean =>
      builtIn.includes(name) || (loaded.includes(canonical(name)) && (!persist || isListed(atBoot, name)));
    const [there, missing] = [names.filter(isThere), names.filter((name) => !isThere(name))];
    const comment = (...more: string[]): string =>
      [...(there.length > 0 ? [`Kernel ${subject(there)} already present`] : []), ...more].join("\n");
    if (missing.length === 0) return unchanged(comment());
    const unlisted = persist ? missing.filter((name) => !isListed(atBoot, name)) : [];
    return {
      actions: [
        { run: sh`modprobe -a -- ${missing}` },
        ...(unlisted.length > 0
          ? [saveLines(atBoot, [...atBoot.lines, ...unlisted.map((name) => name + atBoot.carriageReturn)])]
          : []),
      ],
      preview: () => ({ result: null, comment: comment(`Kernel ${subject(missing)} set to be loaded`) }),
      async conclude(replies, host) {
        const failed = failureAmong(replies);
        const fresh = (await host.read(loadedFact())).filter((name) => !loaded.includes(name));
        const changes = new Dict(
          [...fresh, ...(failed ? [] : unlisted.map(canonical))].toSorted().map((name) => [name, "loaded"]),
        );
        const outcome = failed
          ? `Failed to load kernel ${subject(missing, false)}: ${reasonOf(failed)}`
          : `Loaded kernel ${subject(missing, false)}`;
        return { result: !failed, comment: comment(outcome), changes };
      },
    };
  },
});

export const kmodAbsent = defineState("kmod.absent", {
  summary: "Unloads kernel modules.",
  args: moduleArguments.extend({
    comment: truthy.default(true).describe("With persist, comment the line out, and do not delete it."),
  }),
  probe,
  plan({ persist, comment }, { names, loaded, atBoot }) {
    const [running, listed] = [
      names.filter((name) => loaded.includes(canonical(name))),
      names.filter((name) => persist && isListed(atBoot, name)),
    ];
    const going = [...new Set([...running, ...listed])];
    if (going.length === 0) return unchanged(`Kernel ${subject(names)} already removed`);
    const isGoing = (line: string): boolean => listed.map(canonical).includes(canonical(line));
    const lines = atBoot.lines.flatMap((line) => (isGoing(line) ? (comment ? [`#${line}`] : []) : [line]));
    return {
      actions: [
        ...(running.length > 0 ? [{ run: sh`rmmod -- ${running}` }] : []),
        ...(listed.length > 0 ? [saveLines(atBoot, lines)] : []),
      ],
      preview: () => ({ result: null, comment: `Kernel ${subject(going)} set to be removed` }),
      conclude(replies) {
        const failed = failureAmong(replies);
        if (failed)
          return { result: false, comment: `Failed to remove kernel ${subject(going, false)}: ${reasonOf(failed)}` };
        return {
          result: true,
          comment: `Removed kernel ${subject(going, false)}`,
          changes: new Dict(going.map((name) => [name, "removed"])),
        };
      },
    };
  },
});
