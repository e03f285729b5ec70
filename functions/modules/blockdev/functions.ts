import { askHost, defineFunction, Dict, READS, text, z } from "../api.ts";
import { contentsFact, devicePath, taggedDevicesFact } from "../shared/block-devices.ts";

export const deviceFunctions = [
  defineFunction("disk.blkid", {
    ...READS,
    summary: "The UUID, label and type of each block device.",
    args: z.object({
      device: devicePath.nullish().describe("Only this device."),
      token: text.nullish().describe("Only those with this tag, such as TYPE=ext4."),
    }),
    async run({ device, token }, context) {
      const found = await askHost(context, taggedDevicesFact(device ? [device] : token ? ["-t", token] : []));
      return new Dict(
        found.map((tags) => [tags.get("DEVNAME")!, new Dict([...tags].filter(([key]) => key !== "DEVNAME"))]),
      );
    },
  }),
  defineFunction("disk.fstype", {
    ...READS,
    summary: "The type of the file system on a device, or an empty text.",
    args: z.object({ device: devicePath }),
    run: async ({ device }, context) => (await askHost(context, contentsFact(device))).type ?? "",
  }),
];
