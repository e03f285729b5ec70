import {
  ACTS,
  applyNow,
  askHost,
  defineFunction,
  defineState,
  Dict,
  fail,
  flag,
  linesOf,
  listOf,
  READS,
  sh,
  str,
  text,
  unchanged,
  z,
} from "../api.ts";
import { devicePath } from "../shared/block-devices.ts";
import { defineQuery, planCommand } from "../shared/one-command.ts";

const FIGURES = "ro sz ss pbsz iomin ioopt alignoff maxsect size size64 ra fra".split(" ").map((name) => `get${name}`);

const figuresFact = defineQuery({
  describe: (device: string) => `read the settings of ${device}`,
  ask: (device) => sh`blockdev ${FIGURES.map((name) => `--${name}`)} ${device}`,
  parse: (output) => new Map(linesOf(output).map((figure, index) => [FIGURES[index]!, figure])),
});

const sectors = text.pipe(z.string().regex(/^\d+$/, "must be a whole number")).transform(Number).nullish();

const settings = z.object({
  "read-ahead": sectors.describe("In sectors of 512 bytes."),
  "filesystem-read-ahead": sectors.describe("The same. Linux keeps one value for both."),
  "read-only": flag.nullish().describe("Refuse writes."),
  "read-write": flag.nullish().describe("Allow writes."),
});

type Settings = z.output<typeof settings>;

const FIGURE_OF = {
  "read-ahead": "ra",
  "filesystem-read-ahead": "fra",
  "read-only": "ro",
  "read-write": "ro",
} as const;
const KEYS = settings.keyof().options;

/** The kernel keeps the read-ahead in pages, and rounds down. */
const SECTORS_PER_PAGE = 8;

function differences(args: Settings, figures: Map<string, string>): { key: string; change: string; words: string[] }[] {
  return KEYS.flatMap((key) => {
    const [wanted = null, figure] = [args[key], figures.get(`get${FIGURE_OF[key]}`)];
    if (wanted === null) return [];
    if (typeof wanted === "number") {
      const kept = wanted - (wanted % SECTORS_PER_PAGE);
      const words = [`--set${FIGURE_OF[key]}`, String(wanted)];
      return Number(figure) === kept ? [] : [{ key, change: `Changed from ${figure} to ${kept}`, words }];
    }
    const isReadOnly = wanted === (key === "read-only");
    const change = `Changed from ${str(!wanted)} to ${str(wanted)}`;
    return isReadOnly === (figure === "1") ? [] : [{ key, change, words: [isReadOnly ? "--setro" : "--setrw"] }];
  });
}

export const tuned = defineState("blockdev.tuned", {
  summary: "Sets a block device's read-ahead, or makes it read-only, until the next boot.",
  args: z.object({ name: devicePath, ...settings.shape }),
  probe: ({ name }, host) => host.read(figuresFact(name)),
  plan(args, figures) {
    const { name } = args;
    const wrong = differences(args, figures);
    if (wrong.length === 0) return unchanged(`Block device ${name} already in correct state`);
    const failed = `Failed to modify block device ${name}`;
    return planCommand(sh`blockdev ${wrong.flatMap(({ words }) => words)} ${name}`, {
      preview: `Changes to ${name} will be applied `,
      done: `Block device ${name} successfully modified `,
      failed,
      changes: new Dict(wrong.map(({ key, change }) => [key, change])),
      async check(host) {
        const [left] = differences(args, await host.read(figuresFact(name)));
        return left ? { result: false, comment: `${failed}: the kernel did not keep ${left.key}` } : {};
      },
    });
  },
});

const pick = (figures: Map<string, string>, names: readonly string[]): Dict =>
  new Dict(names.map((name) => [name, figures.get(name) ?? fail(`blockdev has no figure "${name}".`)]));

export const tuningFunctions = [
  defineFunction("disk.dump", {
    ...READS,
    summary: "What blockdev says of a device.",
    args: z.object({ device: devicePath, args: listOf(text).nullish().describe("Only these, such as getra.") }),
    run: async ({ device, args }, context) => pick(await askHost(context, figuresFact(device)), args ?? FIGURES),
  }),
  defineFunction("disk.tune", {
    ...ACTS,
    summary: "Changes a block device's settings, and gives their new values.",
    args: z.object({ device: devicePath, ...settings.shape }),
    async run(args, context) {
      await applyNow(tuned, { ...args, name: args.device }, context);
      const names = KEYS.filter((key) => key in args).map((key) => `get${FIGURE_OF[key]}`);
      return pick(await askHost(context, figuresFact(args.device)), names);
    },
  }),
];
