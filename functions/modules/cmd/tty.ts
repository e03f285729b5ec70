import { ACTS_WITHOUT_COMMANDS, defineFunction, Dict, sh, text, z } from "../api.ts";

export const tty = defineFunction("cmd.tty", {
  ...ACTS_WITHOUT_COMMANDS,
  summary: "Writes a text to a terminal of the host.",
  args: z.object({
    device: text.describe("The terminal, such as tty1 or pts3."),
    echo: text.default("").describe("The text."),
  }),
  async run({ device, echo }, context) {
    if (!/^(tty\w*|pts\d+)$/.test(device)) return Dict.of({ Error: "The specified device is not a valid TTY" });
    const path = `/dev/${device.replace(/^pts/, "pts/")}`;
    const shell = await context.shell();
    const { code } = await shell.run(sh`[ -c ${path} ] && cat >${path}`, { stdin: Buffer.from(echo) });
    return code === 0
      ? Dict.of({ Success: `Message was successfully echoed to ${path}` })
      : Dict.of({ Error: `Echoing to ${path} returned error` });
  },
});
