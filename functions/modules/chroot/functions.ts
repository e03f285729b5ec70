import { defineFunction, READS, runNow, sh, z } from "../api.ts";

export const inChroot = defineFunction("chroot.in_chroot", {
  ...READS,
  summary: "Whether commands run in a chroot: they see other mounts than the first process does.",
  args: z.object({}),
  async run(_args, context) {
    const compare = sh`if first=$(cat /proc/1/mountinfo) && own=$(cat /proc/self/mountinfo); then
      [ "$first" = "$own" ] || printf y; fi`;
    return (await runNow(compare, context)) === "y";
  },
});
