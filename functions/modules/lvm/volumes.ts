import { defineState, Dict, type Plan, refusal, text, truthy, unchanged, z } from "../api.ts";
import { type Contents, contentsFact, describeContents } from "../shared/block-devices.ts";
import { planCommand } from "../shared/one-command.ts";
import { groupName, lvmName, optionWords, passedOn, SECTOR, size } from "./arguments.ts";
import { created, logicalVolume, type LogicalVolume, lvm } from "./facts.ts";

const LV_OPTIONS = passedOn(
  `activate chunksize contiguous discards stripes stripesize minor persistent mirrors monitor permission poolmetadatasize
  readahead regionsize type virtualsize zero`,
  "nosync noudevsync ignoremonitoring thin",
);

const volumeArguments = z.object({
  name: lvmName.describe("The logical volume. With snapshot, the one of which the snapshot is taken."),
  vgname: text
    .pipe(z.string().regex(/^[\w+.][\w+.-]*(\/[\w+.-]+)?$/, "must be the name of a volume group"))
    .describe("The volume group. For a thin volume, GROUP/POOL."),
  size: size.nullish().describe("Such as 10G. A bare number is in megabytes."),
  extents: text
    .pipe(z.string().regex(/^([1-9]\d*|\+?\d+%[a-z]+)$/i, "must be a number, or a share such as 100%FREE"))
    .nullish()
    .describe("The size in extents, or a share such as 100%FREE. A share counts only when the volume is made."),
  snapshot: lvmName.nullish().describe("The name of a snapshot to make."),
  pv: text
    .pipe(z.string().regex(/^[/@]|^$/, "must be a device"))
    .default("")
    .describe("The physical volume to put it on."),
  thinvolume: truthy.default(false).describe("Make a thin volume."),
  thinpool: truthy.default(false).describe("Make a thin pool."),
  force: truthy.default(false).describe("Allow shrinking, and wipe old signatures from a new volume."),
  resizefs: truthy.default(false).describe("Resize its file system with it."),
  ...LV_OPTIONS,
});

type Volume = z.output<typeof volumeArguments>;

const nameOf = ({ name, snapshot }: Volume): string => snapshot ?? name;
const groupOf = ({ vgname }: Volume): string => vgname.split("/")[0]!;
const pathOf = (args: Volume): string => `/dev/${groupOf(args)}/${nameOf(args)}`;

const roundUp = (amount: bigint, step: bigint): bigint => ((amount + step - 1n) / step) * step;
const inSectors = (bytes: bigint): string => `${roundUp(bytes, SECTOR) / SECTOR}s`;

/** Gives the size that LVM would make of the wanted one, unless the volume has it already. */
function newSize({ size: bytes, extents }: Volume, volume: LogicalVolume): bigint | undefined {
  const wanted = bytes ?? (extents && !extents.includes("%") ? BigInt(extents) * volume.extentBytes : undefined);
  if (wanted === undefined || roundUp(wanted, volume.extentBytes) === volume.bytes) return undefined;
  const rounded = roundUp(wanted, volume.extentBytes * volume.stripes);
  return rounded === volume.bytes ? undefined : rounded;
}

function planCreation(args: Volume): Plan {
  const { vgname, thinvolume, thinpool, extents } = args;
  const name = nameOf(args);
  const failed = `Failed to create Logical Volume ${name}. Error`;
  if (thinvolume && thinpool) return refusal(`${failed}: set only one of thinvolume and thinpool`);
  const amount = args.size
    ? [thinvolume ? "-V" : "-L", inSectors(args.size)]
    : extents && !thinvolume
      ? ["-l", extents]
      : [];
  // A snapshot of a thin volume has no size of its own.
  if (amount.length === 0 && !args.snapshot)
    return refusal(`${failed}: it needs a size${thinvolume ? "" : " or extents"}`);
  const words = [
    thinvolume ? ["--thin", "-n", name] : thinpool ? ["--thinpool", name] : ["-n", name],
    amount,
    optionWords(LV_OPTIONS, args),
    args.force ? ["--yes"] : [],
    args.snapshot ? ["-s", `${groupOf(args)}/${args.name}`] : [vgname],
    args.pv ? [args.pv] : [],
  ];
  const message = `Logical volume "${name}" created.`;
  return planCommand(lvm(["lvcreate", ...words.flat()]), {
    preview: `Logical Volume ${name} is set to be created`,
    done: `Created Logical Volume ${name}`,
    failed,
    check: async (host) => ({ changes: Dict.of({ created: await created("lv", pathOf(args), message, host) }) }),
  });
}

function planResize(args: Volume, volume: LogicalVolume, bytes: bigint, contents: Contents | undefined): Plan {
  const [name, path, shrinks] = [nameOf(args), pathOf(args), bytes < volume.bytes];
  if (shrinks && !args.force) return refusal("To reduce a Logical Volume option 'force' must be True.");
  const held = contents && describeContents(contents);
  if (held)
    return refusal(
      `${path} holds ${held}, which shrinking would damage. Set "resizefs: True", or use lvreduce by hand.`,
    );
  // lvextend cannot shrink a volume, whatever has happened to it since we looked.
  const command = shrinks ? ["lvreduce", "--force"] : ["lvextend"];
  const failed = `Failed to resize Logical Volume ${name}`;
  return planCommand(
    lvm([...command, ...(args.resizefs ? ["--resizefs"] : []), "-L", inSectors(bytes), `${groupOf(args)}/${name}`]),
    {
      preview: `Logical Volume ${name} is set to be resized`,
      done: `Resized Logical Volume ${name}`,
      failed,
      changes: Dict.of({
        resized: Dict.of({ "Output from lvresize": `Logical volume "${path}" successfully resized.` }),
      }),
      async check(host) {
        const isSame = (await logicalVolume(groupOf(args), name, host))?.bytes === volume.bytes;
        return isSame
          ? { result: false, comment: `${failed}: LVM left it at ${volume.bytes} bytes`, changes: new Dict() }
          : {};
      },
    },
  );
}

export const lvPresent = defineState("lvm.lv_present", {
  summary: "Makes a logical volume, and keeps its size.",
  args: volumeArguments,
  async probe(args, host): Promise<{ volume?: LogicalVolume; contents?: Contents }> {
    const volume = await logicalVolume(groupOf(args), nameOf(args), host);
    const cutsOff = volume && args.force && !args.resizefs && (newSize(args, volume) ?? volume.bytes) < volume.bytes;
    return { volume, contents: cutsOff ? await host.read(contentsFact(pathOf(args))) : undefined };
  },
  plan(args, { volume, contents }) {
    if (args.size && args.extents) return refusal("Only one of extents or size can be specified.");
    if (!volume) return planCreation(args);
    const bytes = newSize(args, volume);
    if (bytes !== undefined) return planResize(args, volume, bytes, contents);
    const share = args.extents?.includes("%") ? `, ${args.extents} won't be resized.` : "";
    return unchanged(`Logical Volume ${nameOf(args)} already present${share}`);
  },
});

export const lvAbsent = defineState("lvm.lv_absent", {
  summary: "Removes a logical volume, with its snapshots.",
  args: z.object({ name: lvmName.describe("The logical volume."), vgname: groupName }),
  probe: ({ name, vgname }, host) => logicalVolume(vgname, name, host),
  plan({ name, vgname }, volume) {
    if (!volume) return unchanged(`Logical Volume ${name} already absent`);
    return planCommand(lvm(["lvremove", "--yes", `${vgname}/${name}`]), {
      preview: `Logical Volume ${name} is set to be removed`,
      done: `Removed Logical Volume ${name}`,
      failed: `Failed to remove Logical Volume ${name}`,
      changes: Dict.of({ removed: `Logical volume "${name}" successfully removed` }),
    });
  },
});
