import { ACTS, askWithinLimit, defineFunction, Dict, fail, READS, sh, z } from "../api.ts";
import { askServer, tellServer } from "../shared/web-server.ts";

export const nginxFunctions = [
  defineFunction("nginx.version", {
    ...READS,
    summary: "The version of nginx.",
    args: z.object({}),
    async run(_args, context) {
      const said = await askServer(["nginx", "-v"], context);
      return /^nginx version: .*\/(.+)/m.exec(said)?.[1] ?? fail(`nginx gave no version: ${said}`);
    },
  }),
  defineFunction("nginx.configtest", {
    ...READS,
    runsNoCommand: false,
    summary: "Has nginx test its configuration.",
    args: z.object({}),
    async run(_args, context) {
      const { code, stderr } = await askWithinLimit(context, { run: sh`nginx -t` }, "test nginx's configuration");
      const said = stderr.toString().trimEnd();
      return code === 0
        ? Dict.of({ comment: "Syntax OK", stdout: said, result: true })
        : Dict.of({ comment: "Syntax Error", stderr: said, result: false });
    },
  }),
  defineFunction("nginx.signal", {
    ...ACTS,
    summary: "Starts nginx, or sends it a signal.",
    args: z.object({
      signal: z.enum(["start", "reopen", "stop", "quit", "reload"]).describe("start, reopen, stop, quit or reload."),
    }),
    run: ({ signal }, context) => tellServer(signal === "start" ? ["nginx"] : ["nginx", "-s", signal], context),
  }),
];
