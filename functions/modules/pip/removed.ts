import { defineState, Dict, refusal, text, unchanged, z } from "../api.ts";
import { sentences } from "../pkg/reports.ts";
import { generalArguments } from "./installed.ts";
import {
  binEnv,
  canonical,
  distributionsIn,
  noPip,
  pipArguments,
  readRequirements,
  uninstalling,
  valued,
} from "./pip.ts";

export const removedArguments = z.object({
  name: text.pipe(z.string().regex(/^\w[\w.-]*$/, "must be a package's name")).describe("The package."),
  requirements: pipArguments.shape.requirements.describe("Requirements files whose packages go together with it."),
  bin_env: binEnv,
  ...generalArguments.shape,
  proxy: text.optional().describe("Accepted. Removing uses no network."),
  ...pipArguments.pick({ user: true, runas: true, cwd: true, use_vt: true }).shape,
});

export const removed = defineState("pip.removed", {
  summary: "Keeps a Python package off the host.",
  args: removedArguments,
  probe: async (args, host) => ({
    before: await distributionsIn(args, host),
    lines: await readRequirements(args.requirements ?? [], host),
  }),
  plan(args, { before, lines }) {
    const { name, log, timeout } = args;
    if (!before) return refusal(noPip(name, "uninstalling"));
    if (!before.has(canonical(name))) return unchanged("Package is not installed.");
    const run = uninstalling([name, ...lines], args, valued({ log, timeout }));
    return {
      actions: [run.action],
      preview: () => ({ result: null, comment: `Package ${name} is set to be removed` }),
      async conclude([reply], host) {
        const complaint = run.complaint(reply);
        // Nothing can be listed once pip itself is gone.
        const after = await distributionsIn(args, host);
        if (complaint || after?.has(canonical(name)))
          return { result: false, comment: sentences(["Could not remove package.", complaint], " ") };
        return { result: true, comment: "Package was successfully removed.", changes: new Dict([[name, "Removed"]]) };
      },
    };
  },
});
