import { defineState, Dict, type FactReader, refusal, reporting, sh, text, truthy, unchanged, z } from "../api.ts";
import { taggedDevicesFact } from "../shared/block-devices.ts";
import { readConfigFile } from "../shared/config-file.ts";
import { config, field, matchOn, number, words } from "./arguments.ts";
import { mountAt } from "./facts.ts";
import { format, matching, parseEntry, planEntry, withoutEntries } from "./fstab.ts";
import { planSteps, type Step } from "./steps.ts";
import { activeSwap } from "./swap.ts";

const entryArguments = {
  name: field.describe("The device."),
  fs_file: field.transform((path) => path.replace(/(?<=.)\/+$/, "")).describe("The mount point."),
};

const mountBy = text
  .pipe(
    z
      .string()
      .toLowerCase()
      .pipe(z.enum(["device", "label", "uuid", "partlabel", "partuuid"])),
  )
  .nullish()
  .describe("How the entry names the device: device, label, uuid, partlabel or partuuid.");

/** Names a device in another way. There is no answer unless exactly one device is found, and has such a name. */
async function spelledBy(
  device: string,
  way: string | null | undefined,
  host: FactReader,
): Promise<string | undefined> {
  const [tag, isPath] = [way?.toUpperCase(), device.startsWith("/")];
  if (!tag || (tag === "DEVICE" ? isPath : device.startsWith(`${tag}=`))) return device;
  const found = await host.read(taggedDevicesFact(isPath ? [device] : ["-t", device]));
  const value = found.length === 1 ? found[0]!.get(tag === "DEVICE" ? "DEVNAME" : tag) : undefined;
  return value && (tag === "DEVICE" ? value : `${tag}=${value}`);
}

export const fstabPresent = defineState("mount.fstab_present", {
  summary: "Keeps an entry in the file of mounts.",
  args: z.object({
    ...entryArguments,
    fs_vfstype: field.describe("The type of file system."),
    fs_mntops: words.default(["defaults"]).describe("The options, as a list or with commas."),
    fs_freq: number.default("0").describe("The fifth field."),
    fs_passno: number.default("0").describe("The sixth."),
    mount_by: mountBy,
    config,
    mount: truthy.default(true).describe("Mount it when the entry is first added."),
    match_on: matchOn,
    not_change: truthy.default(false).describe("Leave an existing entry as it is."),
    fs_mount: z.literal(true, "is for AIX, and can only be True").default(true).describe("Only True. It is for AIX."),
  }),
  manages: ({ config: fstab }) => [fstab],
  probe: (args, host) =>
    Promise.all([
      spelledBy(args.name, args.mount_by, host),
      readConfigFile(args.config, host),
      args.fs_vfstype === "swap" ? activeSwap(args.name, host) : mountAt(args.fs_file, host),
    ]),
  plan(args, [device, fstab, active]) {
    const { fs_file: name, fs_vfstype: fstype, fs_freq: dump, fs_passno: pass_num } = args;
    if (!device) return refusal(`Device ${args.name} cannot be converted to ${args.mount_by}`);
    const opts = args.fs_mntops.join(",") || "defaults";
    const entry = { device, name, fstype, opts, dump, pass_num };
    const { change, actions } = planEntry(fstab, entry, args.match_on, args.not_change);
    if (change === "present") return unchanged(`${name} entry was already in ${fstab.path}.`);
    const isNew = change === "new";
    const write: Step = {
      actions,
      preview: `${name} entry will be ${isNew ? "written" : "updated"} in ${fstab.path}.`,
      done: `${name} entry ${isNew ? "added" : "updated"} in ${fstab.path}.`,
      changes: Dict.of({ persist: isNew ? "new" : "change" }),
    };
    if (!isNew || !args.mount || active) return planSteps([write]);
    // mount reads the options from a file, which keeps a share's password off its command line.
    const byEntry = sh`(table=$(mktemp) || exit; trap 'rm -f "$table"' EXIT; cat >"$table" && mount -T "$table" -- ${name})`;
    const mount: Step = {
      actions: [
        fstype === "swap"
          ? { run: sh`swapon -o ${opts} -- ${device}` }
          : { run: byEntry, stdin: Buffer.from(`${format(entry)}\n`) },
      ],
      preview: `Will mount ${args.name} on ${name}`,
      done: `Mounted ${args.name} on ${name}`,
    };
    // The entry comes second. If it outlived a failed mount, the next run would find it and succeed.
    const both = { preview: `${write.preview}\n${mount.preview}`, done: `${write.done}\n${mount.done}` };
    return planSteps([{ ...write, ...both, actions: [...mount.actions, ...actions] }]);
  },
});

export const fstabAbsent = defineState("mount.fstab_absent", {
  summary: "Removes an entry from the file of mounts.",
  args: z.object({ ...entryArguments, mount_by: mountBy, config }),
  manages: () => [],
  probe: (args, host) => Promise.all([spelledBy(args.name, args.mount_by, host), readConfigFile(args.config, host)]),
  plan({ name: written, fs_file: name, mount_by }, [device, fstab]) {
    const comment = `${name} entry is already missing in ${fstab.path}.`;
    // Swap has no real point, and people write either word for it.
    const isThere = ["none", "swap"].includes(name)
      ? (line: string): boolean => parseEntry(line)?.fstype === "swap" || matching({ name }, ["name"])(line)
      : matching({ name }, ["name"]);
    if (!fstab.lines.some(isThere)) return unchanged(comment);
    if (!device) return refusal(`Device ${written} cannot be converted to ${mount_by}`);
    const isOurs = (line: string): boolean => isThere(line) && matching({ device }, ["device"])(line);
    if (!fstab.lines.some(isOurs)) {
      return reporting({
        result: true,
        comment,
        warnings: [`The entry for ${name} stays, because its device is not ${device}.`],
      });
    }
    return planSteps([
      {
        actions: [withoutEntries(fstab, isOurs)],
        preview: `${name} entry will be removed from ${fstab.path}.`,
        done: `${name} entry removed from ${fstab.path}.`,
        changes: Dict.of({ persist: "removed" }),
      },
    ]);
  },
});
