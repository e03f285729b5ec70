import { defineFunction, fail, flag, numeric, READS, sh, text, truthy, z } from "../api.ts";

const NOT_FOUND = 127;

export const ping = defineFunction("network.ping", {
  ...READS,
  summary: "Pings an address four times from the host, and gives what ping printed.",
  args: z.object({
    host: text,
    timeout: z.union([numeric, flag], "must be a number").default(false).describe("Seconds to wait for an answer."),
    return_boolean: truthy.default(false).describe("Give only whether there was an answer."),
  }),
  async run({ host, timeout, return_boolean: isQuestion }, context) {
    const wait = timeout ? ["-W", String(Number(timeout))] : [];
    const { code, stdout } = await (await context.shell()).run(sh`ping ${wait} -c 4 -- ${host} 2>&1`);
    if (code === NOT_FOUND) fail("network.ping needs ping on the host.");
    return isQuestion ? code === 0 : stdout.toString().trimEnd();
  },
});
