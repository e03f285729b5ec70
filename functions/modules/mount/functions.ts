import {
  ACTS,
  actNow,
  askHost,
  type CallContext,
  defineFunction,
  Dict,
  linesOf,
  proberOf,
  READS,
  READS_CONTENTS,
  runNow,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import { taggedDevicesFact } from "../shared/block-devices.ts";
import { readConfigFile } from "../shared/config-file.ts";
import { config, field, matchOn, number, point, user, words } from "./arguments.ts";
import { escaped, mountAt, mountHolding, mountsFact, unescaped } from "./facts.ts";
import { matching, parseEntry, planEntry, withoutEntries } from "./fstab.ts";
import { asUser, makePoint, mountCommand, nothingToDo, planSteps } from "./steps.ts";

/** Options may hold a share's password. */
const ACTS_WITH_OPTIONS = { ...ACTS, secretArgs: ["opts"] } as const;

const opts = words.default(["defaults"]).describe("The options, as a list or with commas.");
const util = z.literal("mount", "can only be mount").default("mount").describe("Only mount.");
const path = z.object({ path: text.describe("Any path.") });

const mountArguments = z.object({
  name: point,
  device: z
    .union([text, z.literal(false)])
    .default(false)
    .describe("What to mount. Without it, fstab decides."),
  mkmnt: truthy.default(false).describe("Make the mount point."),
  fstype: text.default("").describe("The type of file system."),
  opts,
  user,
});

async function mount(args: z.output<typeof mountArguments>, context: CallContext): Promise<true> {
  const { name, device } = args;
  if (args.mkmnt) await runNow(sh`[ -e ${name} ] || { ${makePoint(name, args.user)}; }`, context);
  const options = args.opts.filter((option) => option !== "defaults");
  const command = device
    ? mountCommand(name, device, args.fstype, args.opts)
    : sh`mount ${options.length > 0 ? ["-o", options.join(",")] : []} -- ${name}`;
  await runNow(asUser(args.user, command), context);
  return true;
}

async function activeInDetail(context: CallContext): Promise<Dict> {
  const devices = await askHost(context, taggedDevicesFact([]));
  const rows = linesOf(await runNow(sh`cat /proc/self/mountinfo`, context)).map((line) => line.split(" "));
  return new Dict(
    rows.map((row) => {
      const [mountid, parentid, numbers = "", root, name = "", options = ""] = row;
      const [fstype, source = "", superopts = ""] = row.slice(row.indexOf("-") + 1).map(unescaped);
      const [major, minor] = numbers.split(":");
      const tags = devices.find((device) => device.get("DEVNAME") === source);
      const mounted = Dict.of({
        mountid,
        parentid,
        major,
        minor,
        root,
        opts: options.split(","),
        fstype,
        device: source,
        alt_device: source,
        superopts: superopts.split(","),
        device_uuid: tags?.get("UUID")?.toLowerCase() ?? null,
        device_label: tags?.get("LABEL") ?? null,
      });
      return [name, mounted];
    }),
  );
}

export const mountFunctions = [
  defineFunction("mount.active", {
    ...READS,
    summary: "What is mounted, by mount point.",
    args: z.object({ extended: truthy.default(false).describe("Add IDs, labels and the file system's own options.") }),
    async run({ extended }, context) {
      if (extended) return activeInDetail(context);
      return new Dict(
        (await askHost(context, mountsFact())).map(({ point: name, source, fstype, options }) => [
          escaped(name),
          Dict.of({ device: source, alt_device: source, fstype, opts: options }),
        ]),
      );
    },
  }),
  defineFunction("mount.is_mounted", {
    ...READS,
    summary: "Whether something is mounted at a path.",
    args: z.object({ name: text.describe("The mount point.") }),
    run: async ({ name }, context) => (await mountAt(name, proberOf(context))) !== undefined,
  }),
  defineFunction("mount.get_mount_from_path", {
    ...READS,
    summary: "The mount point that a path is under.",
    args: path,
    run: async (args, context) => (await mountHolding(args.path, proberOf(context)))?.point ?? "/",
  }),
  defineFunction("mount.get_device_from_path", {
    ...READS,
    summary: "The device that a path is on.",
    args: path,
    run: async (args, context) => (await mountHolding(args.path, proberOf(context)))?.source ?? null,
  }),
  defineFunction("mount.fstab", {
    ...READS_CONTENTS,
    summary: "The entries of the file of mounts, by mount point. A repeated point gets an underscore after it.",
    args: z.object({ config }),
    async run(args, context) {
      const entries = new Dict();
      for (const entry of (await readConfigFile(args.config, proberOf(context))).lines.map(parseEntry)) {
        if (!entry) continue;
        const { device, fstype, dump, pass_num: pass } = entry;
        let key = escaped(entry.name);
        while (entries.has(key)) key += "_";
        entries.set(key, Dict.of({ device: escaped(device), fstype, opts: entry.opts.split(","), dump, pass }));
      }
      return entries;
    },
  }),
  defineFunction("mount.set_fstab", {
    ...ACTS_WITH_OPTIONS,
    summary: "Adds or corrects an entry in the file of mounts. Gives new, change or present.",
    args: z.object({
      name: field.describe("The mount point."),
      device: field.describe("The device."),
      fstype: field.describe("The type of file system."),
      opts,
      dump: number.default("0").describe("The fifth field."),
      pass_num: number.default("0").describe("The sixth."),
      config,
      test: truthy.default(false).describe("Only say what would be done."),
      match_on: matchOn,
      not_change: truthy.default(false).describe("Leave an existing entry as it is."),
    }),
    async run(args, context) {
      const entry = { ...args, opts: args.opts.join(",") || "defaults" };
      const { comment } = await actNow(context, async (host) => {
        const { change, actions } = planEntry(
          await readConfigFile(args.config, host),
          entry,
          args.match_on,
          args.not_change,
        );
        return planSteps([
          { ...nothingToDo(change === "update" ? "change" : change), actions: args.test ? [] : actions },
        ]);
      });
      return comment;
    },
  }),
  defineFunction("mount.rm_fstab", {
    ...ACTS,
    summary: "Removes an entry from the file of mounts.",
    args: z.object({
      name: field.describe("The mount point."),
      device: field.nullable().describe("Its device, or None for any."),
      config,
    }),
    async run({ name, device, config: file }, context) {
      const isOurs = matching({ name, device: device ?? "" }, device ? ["name", "device"] : ["name"]);
      await actNow(context, async (host) => {
        const fstab = await readConfigFile(file, host);
        return planSteps([
          { ...nothingToDo(""), actions: fstab.lines.some(isOurs) ? [withoutEntries(fstab, isOurs)] : [] },
        ]);
      });
      return true;
    },
  }),
  defineFunction("mount.mount", {
    ...ACTS_WITH_OPTIONS,
    summary: "Mounts a file system.",
    args: mountArguments.extend({ util }),
    run: mount,
  }),
  defineFunction("mount.remount", {
    ...ACTS_WITH_OPTIONS,
    summary: "Remounts a file system, or mounts it if it is not mounted.",
    args: mountArguments,
    async run(args, context) {
      const isMounted = await mountAt(args.name, proberOf(context));
      return mount(isMounted ? { ...args, opts: [...args.opts, "remount"] } : args, context);
    },
  }),
  defineFunction("mount.umount", {
    ...ACTS,
    summary: "Unmounts a file system.",
    args: z.object({
      name: point,
      device: text.nullish().describe("Unmount this device, and not the mount point."),
      user,
      util,
      lazy: truthy.default(false).describe("Detach it now, even if it is busy."),
    }),
    async run(args, context) {
      if (!(await mountAt(args.name, proberOf(context)))) return `${args.name} does not have anything mounted`;
      await runNow(asUser(args.user, sh`umount ${args.lazy ? ["-l"] : []} -- ${args.device || args.name}`), context);
      return true;
    },
  }),
];
