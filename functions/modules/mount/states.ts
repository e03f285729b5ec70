import { compilePattern } from "../../language/values/regex.ts";
import {
  defineState,
  dict,
  Dict,
  type FactReader,
  oneOrMany,
  pathFact,
  refusedAtApply,
  sh,
  str,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { pattern } from "../file/patterns.ts";
import { type ConfigFile, readConfigFile } from "../shared/config-file.ts";
import { identityFact } from "../shared/file/content-facts.ts";
import { planCommand } from "../shared/one-command.ts";
import { config, field, matchOn, number, point, user, words } from "./arguments.ts";
import { deviceFact, type Mount, mountAt, mountHolding } from "./facts.ts";
import { matching, withoutEntries } from "./fstab.ts";
import { inheritedOptions, missingOptions } from "./options.ts";
import { asUser, entryStep, makePoint, mountCommand, nothingToDo, planSteps, type Step } from "./steps.ts";

const mountedArguments = z.object({
  name: point,
  device: field.describe("What to mount: a device, UUID=..., LABEL=..., a share, a file or a folder."),
  fstype: field.describe("The type of file system."),
  mkmnt: truthy.default(false).describe("Make the mount point."),
  opts: words.default(["defaults"]).describe("The options, as a list or with commas."),
  dump: number.default("0").describe("The fifth field of its entry."),
  pass_num: number.default("0").describe("The sixth."),
  config,
  persist: truthy.default(true).describe("Keep an entry in the file of mounts."),
  mount: truthy.default(true).describe("Mount it now."),
  user: user.describe("The user who mounts it, and who owns a new mount point."),
  match_on: matchOn,
  device_name_regex: oneOrMany(pattern)
    .nullish()
    .describe("Patterns for other names of the device. A mount from one of those is left in place."),
  hidden_opts: words
    .nullish()
    .describe("Options that the kernel does not show, so that their absence causes no remount."),
  extra_mount_invisible_options: words.nullish().describe("The same."),
  extra_mount_invisible_keys: words.nullish().describe("The same, for options with a value."),
  extra_mount_ignore_fs_keys: dict
    .transform((given): Record<string, unknown> =>
      Object.fromEntries(Array.from(given, ([fstype, keys]) => [str(fstype), keys])),
    )
    .pipe(z.record(z.string(), words))
    .nullish()
    .describe("The same, as a list for each type of file system."),
  extra_mount_translate_options: dict.nullish().describe("For each option, how the kernel shows it."),
  bind_mount_copy_active_opts: truthy
    .default(true)
    .describe("When a bind mount is remounted, keep the restrictions of its source, such as nosuid."),
});

type MountedArguments = z.output<typeof mountedArguments>;

interface Found {
  active?: Mount;
  isRightDevice: boolean;
  /** The name of the mounted device that matches `device_name_regex`. */
  otherName?: string;
  /** The options for a remount. */
  remountOptions: string[];
  hasPoint: boolean;
  fstab: ConfigFile;
}

const isBind = ({ opts }: MountedArguments): boolean => opts.includes("bind") || opts.includes("rbind");

async function remountOptionsOf(args: MountedArguments, host: FactReader): Promise<string[]> {
  const source = isBind(args) && args.bind_mount_copy_active_opts ? await mountHolding(args.device, host) : undefined;
  return [...inheritedOptions(source?.options ?? [], args.opts), ...args.opts, "remount"];
}

async function otherNameOf(args: MountedArguments, { source }: Mount, host: FactReader): Promise<string | undefined> {
  const patterns = args.device_name_regex ?? [];
  const names = patterns.length > 0 ? [source, await host.read(deviceFact(source))] : [];
  return names.find((name) => patterns.some((written) => compilePattern(written).match(name)));
}

const remounted = defineState("mount.mod_watch", {
  summary: "Remounts a file system.",
  args: mountedArguments,
  probe: (args, host) => remountOptionsOf(args, host),
  plan({ name, device, fstype, mount, user: mounter }, options) {
    if (!mount) return unchanged(`${name} not remounted, because "mount" is False`);
    return planCommand(asUser(mounter, mountCommand(name, device, fstype, options)), {
      preview: `${name} would be remounted`,
      done: `${name} remounted`,
      failed: `${name} failed to remount`,
    });
  },
});

export const mounted = defineState("mount.mounted", {
  summary: "Mounts a file system, now and at boot.",
  args: mountedArguments,
  onWatch: remounted,
  manages: ({ name, config: fstab }) => [name, fstab],
  async probe(args, host): Promise<Found> {
    const [active, at, fstab] = await Promise.all([
      mountAt(args.name, host),
      host.read(pathFact(args.name)),
      readConfigFile(args.config, host),
    ]);
    return {
      active,
      fstab,
      hasPoint: at.kind !== "absent",
      isRightDevice: active !== undefined && (await isFrom(args, active, host)),
      otherName: active && (await otherNameOf(args, active, host)),
      remountOptions: active ? await remountOptionsOf(args, host) : [],
    };
  },
  plan(args, found) {
    const entry = { ...args, opts: args.opts.join(",") || "defaults" };
    const plan = planSteps([
      mountStep(args, found),
      ...(args.persist ? [entryStep(found.fstab, entry, args.match_on)] : []),
    ]);
    return refusedAtApply(args.mount && !found.hasPoint && !args.mkmnt ? "Mount directory is not present" : "", plan);
  },
});

async function isFrom(args: MountedArguments, active: Mount, host: FactReader): Promise<boolean> {
  const { name, device, fstype } = args;
  // A file system with no device takes any word for one.
  if (!isBind(args) && !/[/=]/.test(device)) return active.fstype === fstype;
  const facts = isBind(args)
    ? [identityFact(device), identityFact(name)]
    : [deviceFact(device), deviceFact(active.source)];
  const [wanted, actual] = await Promise.all(facts.map((fact) => host.read(fact)));
  return wanted === actual;
}

function optionsToAdd(args: MountedArguments, active: Mount): string[] {
  const ignored = { ramfs: ["size"], ...args.extra_mount_ignore_fs_keys }[args.fstype];
  const hidden = [args.hidden_opts, args.extra_mount_invisible_options, args.extra_mount_invisible_keys, ignored];
  const shownAs = new Dict([
    ...Dict.of({ tcp: "proto=tcp", udp: "proto=udp" }),
    ...(args.extra_mount_translate_options ?? []),
  ]);
  const unshown = hidden.flatMap((list) => list ?? []);
  const wanted = args.opts.filter((option) => !unshown.includes(option));
  return missingOptions(
    wanted.map((option) => str(shownAs.get(option) ?? option)),
    active.options,
    unshown,
  );
}

function mountStep(
  args: MountedArguments,
  { active, isRightDevice, otherName, remountOptions, hasPoint }: Found,
): Step {
  const { name, device, fstype, mkmnt } = args;
  const newPoint = !hasPoint && mkmnt ? [{ run: makePoint(name, args.user) }] : [];
  const mount = { run: asUser(args.user, mountCommand(name, device, fstype, args.opts)) };
  const mountedNow = "Target was successfully mounted";
  if (!args.mount && !active) {
    const made = newPoint.length > 0;
    return {
      actions: newPoint,
      preview: `${name} would ${made ? "be created, but not" : "not be"} mounted`,
      done: `${name}${made ? " was created," : ""} not mounted`,
    };
  }
  if (!active) {
    const preview = hasPoint
      ? "would be mounted"
      : mkmnt
        ? "would be created and mounted"
        : "does not exist and would not be created";
    return {
      actions: [...newPoint, mount],
      preview: `${name} ${preview}`,
      done: mountedNow,
      changes: Dict.of({ mount: true }),
    };
  }

  const unmount = { run: asUser(args.user, sh`umount -- ${name}`) };
  if (args.mount && !isRightDevice && otherName === undefined) {
    const umount = `Forced unmount because devices don't match. Wanted: ${device}, current: ${active.source}`;
    const preview = `An umount would have been forced because devices do not match.  Watched: ${device}`;
    return { actions: [unmount, mount], preview, done: mountedNow, changes: Dict.of({ umount, mount: true }) };
  }
  const missing = args.mount ? optionsToAdd(args, active).toSorted().join(",") : "";
  if (!missing) {
    const tolerated = `An umount will not be forced because device matched device_name_regex: ${otherName}`;
    return nothingToDo(isRightDevice || !args.mount ? "Target was already mounted" : tolerated);
  }
  // These file systems take no new options in a remount.
  const startsAfresh = /^(nfs|cifs|cvfs|fuse)/.test(fstype);
  return {
    actions: startsAfresh
      ? [unmount, mount]
      : [{ run: asUser(args.user, mountCommand(name, device, fstype, remountOptions)) }],
    preview: `Remount would be forced because options (${missing}) changed`,
    done: "Target was already mounted",
    changes: Dict.of({
      umount: `Forced ${startsAfresh ? "unmount and mount" : "remount"} because options (${missing}) changed`,
    }),
  };
}

export const unmounted = defineState("mount.unmounted", {
  summary: "Unmounts a file system.",
  args: z.object({
    name: point,
    device: text.nullish().describe("With persist, remove the entry only if it is for this device."),
    config,
    persist: truthy.default(false).describe("Remove its entry from the file of mounts."),
    user,
  }),
  probe: (args, host) => Promise.all([mountAt(args.name, host), readConfigFile(args.config, host)]),
  plan({ name, device, persist, user: mounter }, [active, fstab]) {
    const unmount: Step = {
      actions: [{ run: asUser(mounter, sh`umount -- ${name}`) }],
      preview: `Mount point ${name} is mounted but should not be`,
      done: "Target was successfully unmounted",
      changes: Dict.of({ umount: true }),
    };
    const isOurs = matching({ name, device: device ?? "" }, device ? ["name", "device"] : ["name"]);
    const purge: Step = {
      actions: [withoutEntries(fstab, isOurs)],
      preview: `${name} needs to be purged from ${fstab.path} to be made persistent`,
      done: "Removed target from fstab",
      changes: Dict.of({ persist: "purged" }),
    };
    const entry = fstab.lines.some(isOurs) ? purge : nothingToDo("fstab entry not found");
    return planSteps([active ? unmount : nothingToDo("Target was already unmounted"), ...(persist ? [entry] : [])]);
  },
});
