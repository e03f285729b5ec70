import { ACTS, askHost, defineFunction, Dict, fail, READS, runNow, text, truthy, z } from "../api.ts";
import { realPathFact } from "../mount/facts.ts";
import { deviceList, groupName, wipes } from "./arguments.ts";
import { displayFact, lvm } from "./facts.ts";

const only = (what: string): z.ZodType<string> => text.default("").describe(`Only this ${what}.`);
const quiet = truthy.default(false).describe("Has no effect: a missing name is never logged.");
const amount = text.pipe(z.string().regex(/^\+?\d/, "must be an amount, which may start with +")).nullish();

export const lvmFunctions = [
  defineFunction("lvm.version", {
    ...READS,
    summary: "The version of LVM.",
    args: z.object({}),
    run: async (_args, context) => /: *(.*)/.exec(await runNow(lvm(["version"]), context))?.[1] ?? "",
  }),
  defineFunction("lvm.pvdisplay", {
    ...READS,
    summary: "The details of each physical volume.",
    args: z.object({
      pvname: only("device"),
      real: truthy.default(false).describe("Resolve symlinks in the keys."),
      quiet,
    }),
    async run({ pvname, real }, context) {
      const wanted = pvname && (await askHost(context, realPathFact(pvname)));
      const volumes = new Dict();
      for (const [name, details] of await askHost(context, displayFact("pv"))) {
        const device = await askHost(context, realPathFact(name));
        if (wanted && wanted !== device) continue;
        volumes.set(real ? device : name, real ? details.set("Real Physical Volume Device", device) : details);
      }
      return volumes;
    },
  }),
  defineFunction("lvm.vgdisplay", {
    ...READS,
    summary: "The details of each volume group.",
    args: z.object({ vgname: only("group"), quiet }),
    run: async ({ vgname }, context) =>
      new Dict((await askHost(context, displayFact("vg"))).filter(([name]) => !vgname || name === vgname)),
  }),
  defineFunction("lvm.lvdisplay", {
    ...READS,
    summary: "The details of each logical volume.",
    args: z.object({ lvname: only("volume, as /dev/GROUP/NAME, or this group's volumes"), quiet }),
    async run({ lvname }, context) {
      // In /dev/mapper a single hyphen joins the two names, and a hyphen within one is doubled.
      const mapped = /^\/dev\/mapper\/(.*)/
        .exec(lvname)?.[1]
        ?.replace(/--?/g, (hyphens) => (hyphens === "-" ? "/" : "-"));
      const start = `/dev/${mapped ?? lvname.replace(/^\/dev\//, "")}/`;
      return new Dict(
        (await askHost(context, displayFact("lv"))).filter(([path]) => !lvname || `${path}/`.startsWith(start)),
      );
    },
  }),
  defineFunction("lvm.pvresize", {
    ...ACTS,
    summary: "Makes physical volumes fill their devices, after those have grown.",
    args: z.object({ devices: deviceList }),
    async run({ devices }, context) {
      await runNow(lvm(["pvresize", ...devices]), context);
      return true;
    },
  }),
  defineFunction("lvm.vgextend", {
    ...ACTS,
    summary: "Adds devices to a volume group.",
    args: z.object({ vgname: groupName, devices: deviceList, force: wipes }),
    async run({ vgname, devices, force }, context) {
      await runNow(lvm(["vgextend", ...(force ? ["--yes"] : []), vgname, ...devices]), context);
      return Dict.of({ "Output from vgextend": `Volume group "${vgname}" successfully extended` });
    },
  }),
  defineFunction("lvm.lvextend", {
    ...ACTS,
    summary: "Makes a logical volume larger.",
    args: z.object({
      size: amount.describe("Such as 10G or +1G."),
      lvpath: text
        .pipe(z.string().regex(/^[^-].*\//, "must be the path of a volume"))
        .describe("Such as /dev/GROUP/NAME."),
      extents: amount.describe("Such as +100%FREE."),
      force: truthy.default(false).describe("Answer yes to LVM's questions."),
      resizefs: truthy.default(false).describe("Resize its file system with it."),
    }),
    async run({ size, lvpath, extents, force, resizefs }, context) {
      if (!size === !extents) fail("lvm.lvextend needs either size or extents.");
      const options = [...(force ? ["--yes"] : []), ...(resizefs ? ["--resizefs"] : [])];
      await runNow(lvm(["lvextend", ...options, ...(size ? ["-L", size] : ["-l", extents!]), lvpath]), context);
      return Dict.of({ "Output from lvextend": `Logical volume "${lvpath}" successfully extended.` });
    },
  }),
];
