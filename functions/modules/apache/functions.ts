import { ACTS, type CallContext, defineFunction, Dict, fail, READS, str, z } from "../api.ts";
import { askServer, tellServer } from "../shared/web-server.ts";

async function controlProgram(context: CallContext): Promise<string> {
  const family = str((await context.grains()).get("os_family") ?? "");
  return ["Debian", "Suse"].includes(family) ? "apache2ctl" : "apachectl";
}

const SIGNALS = ["start", "stop", "restart", "graceful", "graceful-stop"];
const REPORTS = ["configtest", "status", "fullstatus"];

export const apacheFunctions = [
  defineFunction("apache.version", {
    ...READS,
    summary: "Apache's version, such as Apache/2.4.62 (Debian).",
    args: z.object({}),
    async run(_args, context) {
      const said = await askServer([await controlProgram(context), "-v"], context);
      return /^Server version: (.+)/m.exec(said)?.[1] ?? fail(`Apache gave no version: ${said}`);
    },
  }),
  defineFunction("apache.modules", {
    ...READS,
    summary: "The static and the shared modules that Apache loads.",
    args: z.object({}),
    async run(_args, context) {
      const lines = (await askServer([await controlProgram(context), "-M"], context)).split("\n");
      const marked = (mark: string): string[] =>
        lines.filter((line) => line.endsWith(mark)).map((line) => line.slice(0, -mark.length).trim());
      return Dict.of({ static: marked("(static)"), shared: marked("(shared)") });
    },
  }),
  defineFunction("apache.signal", {
    ...ACTS,
    summary: "Has apachectl start, stop, restart or test Apache.",
    args: z.object({ signal: z.enum([...SIGNALS, ...REPORTS]).describe(`${[...SIGNALS, ...REPORTS].join(", ")}.`) }),
    run: async ({ signal }, context) =>
      tellServer([await controlProgram(context), ...(SIGNALS.includes(signal) ? ["-k"] : []), signal], context),
  }),
];
