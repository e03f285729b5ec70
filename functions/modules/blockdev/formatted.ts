import {
  ACTS,
  actNow,
  anyValue,
  type Command,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  integer,
  isTruthy,
  pathFact,
  type Plan,
  refusal,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { type Contents, contentsFact, describeContents, devicePath } from "../shared/block-devices.ts";
import { defineQuery, planCommand } from "../shared/one-command.ts";

const formatArguments = z.object({
  fs_type: text
    .pipe(z.string().regex(/^\w[\w.-]*$/, "must be a type of file system"))
    .default("ext4")
    .describe("The type of file system."),
  inode_size: integer.nullish().describe("For xfs, the size of an inode. For ext, as in Salt, the bytes per inode."),
  lazy_itable_init: anyValue
    .transform((given) => (given === null ? null : isTruthy(given) && given !== "0"))
    .optional()
    .describe("For ext: fill the inode tables after the first mount."),
  fat: integer
    .pipe(z.literal([12, 16, 32], "must be 12, 16 or 32"))
    .nullish()
    .describe("For FAT: 12, 16 or 32."),
  force: truthy.default(false).describe("Format it even if it holds something else, which is then lost."),
});

type Format = z.output<typeof formatArguments>;

const hasMakerFact = defineQuery({
  describe: (type: string) => `look for mkfs.${type}`,
  ask: (type) => sh`command -v ${`mkfs.${type}`} || :`,
  parse: (output) => output !== "",
});

/** blkid has one name for the types that mkfs knows by three. */
const asBlkidSays = (type: string): string => (type === "fat" || type === "msdos" ? "vfat" : type);

function mkfs(device: string, { fs_type: type, inode_size, lazy_itable_init = null, fat, force }: Format): Command {
  const isExt = type.startsWith("ext");
  const options = [
    inode_size && isExt ? ["-i", String(inode_size)] : [],
    inode_size && type === "xfs" ? ["-i", `size=${inode_size}`] : [],
    lazy_itable_init !== null && isExt ? ["-E", `lazy_itable_init=${Number(lazy_itable_init)}`] : [],
    fat && asBlkidSays(type) === "vfat" ? ["-F", String(fat)] : [],
    force && isExt ? ["-F"] : [],
    force && ["xfs", "btrfs", "f2fs"].includes(type) ? ["-f"] : [],
  ];
  return sh`${`mkfs.${type}`} ${options.flat()} ${device} </dev/null`;
}

interface Found {
  /** It is missing if the device is. */
  contents?: Contents;
  hasMaker: boolean;
}

async function probe(device: string, type: string, host: FactReader): Promise<Found> {
  const [at, hasMaker] = await Promise.all([host.read(pathFact(device)), host.read(hasMakerFact(type))]);
  return { hasMaker, contents: at.kind === "absent" ? undefined : await host.read(contentsFact(device)) };
}

function planFormat(device: string, format: Format, { contents, hasMaker }: Found): Plan {
  const type = format.fs_type;
  if (!contents) return refusal(`${device} does not exist`);
  if (!hasMaker) return refusal(`Invalid fs_type: ${type}`);
  const held = describeContents(contents);
  if (held && !format.force) {
    return refusal(`${device} holds ${held}, so it was not formatted. To destroy that, set "force: True".`);
  }
  return planCommand(mkfs(device, format), {
    preview: `Changes to ${device} will be applied ${held ? `and ${held} will be lost` : ""}`,
    done: `${device} has been formatted with ${type}`,
    failed: `Failed to format ${device}`,
    changes: Dict.of({ new: type, old: contents.type ?? "" }),
    async check(host) {
      const now = (await host.read(contentsFact(device))).type;
      if (now === asBlkidSays(type)) return {};
      return { result: false, comment: `Failed to format ${device}: blkid finds ${now ?? "nothing"} on it` };
    },
  });
}

export const formatted = defineState("blockdev.formatted", {
  summary: "Makes a file system on a device.",
  args: z.object({ name: devicePath, ...formatArguments.shape }),
  probe: ({ name, fs_type }, host) => probe(name, fs_type, host),
  plan(args, found) {
    const isDone = found.contents?.type === asBlkidSays(args.fs_type);
    return isDone
      ? unchanged(`${args.name} already formatted with ${args.fs_type}`)
      : planFormat(args.name, args, found);
  },
});

export const diskFormat = defineFunction("disk.format", {
  ...ACTS,
  summary: "Makes a file system on a device.",
  args: z.object({ device: devicePath, ...formatArguments.shape }),
  async run(args, context) {
    await actNow(context, async (host) => planFormat(args.device, args, await probe(args.device, args.fs_type, host)));
    return true;
  },
});
