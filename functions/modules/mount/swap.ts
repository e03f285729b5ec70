import {
  askHost,
  defineFact,
  defineFunction,
  defineState,
  Dict,
  ACTS,
  type FactReader,
  integer,
  linesOf,
  proberOf,
  READS,
  runNow,
  sh,
  truthy,
  z,
} from "../api.ts";
import { readConfigFile } from "../shared/config-file.ts";
import { config, field } from "./arguments.ts";
import { deviceFact, unescaped } from "./facts.ts";
import { parseEntry } from "./fstab.ts";
import { entryStep, nothingToDo, planSteps, type Step } from "./steps.ts";

/** It is not asked again before an action, because the amount in use changes all the time. */
const swapsFact = defineFact<Map<string, Dict>>({
  describe: () => "list the swap areas",
  skipsRecheck: true,
  ask: () => sh`cat /proc/swaps`,
  parse: (output) => [
    new Map(
      linesOf(output)
        .slice(1)
        .map((line) => {
          const [name = "", type, size, used, priority] = line.split(/[ \t]+/);
          return [unescaped(name), Dict.of({ type, size, used, priority })];
        }),
    ),
  ],
});

/** Picks the names that stand for the same device as `name`. */
async function namesOf(name: string, among: readonly string[], host: FactReader): Promise<string[]> {
  const [wanted, ...devices] = await Promise.all([name, ...among].map((device) => host.read(deviceFact(device))));
  return among.filter((_, index) => devices[index] === wanted);
}

/** Gives the figures of a swap area, if it is in use. */
export async function activeSwap(name: string, host: FactReader): Promise<Dict | undefined> {
  const swaps = await host.read(swapsFact());
  const [listed] = await namesOf(name, [...swaps.keys()], host);
  return listed === undefined ? undefined : swaps.get(listed);
}

const area = field.describe("A swap file, a device, UUID=... or LABEL=...");

export const swap = defineState("mount.swap", {
  summary: "Turns on a swap area, now and at boot.",
  args: z.object({
    name: area,
    persist: truthy.default(true).describe("Keep an entry in the file of mounts."),
    config,
  }),
  manages: ({ name, config: fstab }) => [name, fstab].filter((path) => path.startsWith("/")),
  async probe({ name, config: path }, host) {
    const [active, fstab] = await Promise.all([activeSwap(name, host), readConfigFile(path, host)]);
    const devices = fstab.lines.map(parseEntry).flatMap((entry) => (entry?.fstype === "swap" ? [entry.device] : []));
    return { active, fstab, listedAs: await namesOf(name, devices, host) };
  },
  plan({ name, persist }, { active, fstab, listedAs }) {
    const activate: Step = {
      actions: [{ run: sh`swapon -- ${name} || { printf 'Swap %s failed to activate\n' ${name} >&2; exit 1; }` }],
      preview: `Swap ${name} is set to be activated`,
      done: `Swap ${name} activated`,
    };
    const entry = entryStep(fstab, {
      device: name,
      name: "none",
      fstype: "swap",
      opts: "defaults",
      dump: "0",
      pass_num: "0",
    });
    // An entry under another name, such as the installer's UUID, already does the work.
    const isWritten = persist && entry.actions.length > 0 && (listedAs.length === 0 || listedAs.includes(name));
    const plan = planSteps([
      active ? nothingToDo(`Swap ${name} already active`) : activate,
      ...(isWritten ? [entry] : []),
    ]);
    if (active) return plan;
    return {
      ...plan,
      async conclude(replies, host) {
        const report = await plan.conclude(replies, host);
        return { ...report, changes: new Dict([...((await activeSwap(name, host)) ?? []), ...(report.changes ?? [])]) };
      },
    };
  },
});

export const swapFunctions = [
  defineFunction("mount.swaps", {
    ...READS,
    summary: "The swap areas that are in use.",
    args: z.object({}),
    run: async (_args, context) => new Dict(await askHost(context, swapsFact())),
  }),
  defineFunction("mount.swapon", {
    ...ACTS,
    summary: "Turns on a swap area.",
    args: z.object({ name: area, priority: integer.nullish().describe("Higher ones are used first.") }),
    async run({ name, priority = null }, context) {
      const before = await activeSwap(name, proberOf(context));
      if (before) return Dict.of({ stats: before, new: false });
      await runNow(sh`swapon ${priority === null ? [] : ["-p", String(priority)]} -- ${name}`, context);
      return Dict.of({ stats: await activeSwap(name, proberOf(context)), new: true });
    },
  }),
  defineFunction("mount.swapoff", {
    ...ACTS,
    summary: "Turns off a swap area. Gives None if it was not in use.",
    args: z.object({ name: area }),
    async run({ name }, context) {
      if (!(await activeSwap(name, proberOf(context)))) return null;
      await runNow(sh`swapoff -- ${name}`, context);
      return true;
    },
  }),
];
