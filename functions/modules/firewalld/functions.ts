import { ACTS, type CallContext, defineFunction, READS, runNow, sh, text, truthy, z } from "../api.ts";
import { wordsIn } from "../shared/file/lines.ts";
import { serviceName } from "./service.ts";

const permanent = truthy.default(true).describe("Read the saved configuration, and not the one in force.");

const ask = async (options: string[], context: CallContext): Promise<string> =>
  (await runNow(sh`firewall-cmd ${options}`, context)).trim();

const list = async (isPermanent: boolean, options: string[], context: CallContext): Promise<string[]> =>
  wordsIn(await ask(isPermanent ? ["--permanent", ...options] : options, context));

export const firewalldFunctions = [
  defineFunction("firewalld.default_zone", {
    ...READS,
    summary: "The default zone.",
    args: z.object({}),
    run: (_args, context) => ask(["--get-default-zone"], context),
  }),
  defineFunction("firewalld.reload_rules", {
    ...ACTS,
    summary: "Puts the saved configuration in force.",
    args: z.object({}),
    run: (_args, context) => ask(["--reload"], context),
  }),
  ...["zones", "services"].map((what) =>
    defineFunction(`firewalld.get_${what}`, {
      ...READS,
      summary: `The names of all ${what}.`,
      args: z.object({ permanent }),
      run: (args, context) => list(args.permanent, [`--get-${what}`], context),
    }),
  ),
  ...["ports", "services"].map((what) =>
    defineFunction(`firewalld.list_${what}`, {
      ...READS,
      summary: `The ${what} that a zone allows.`,
      args: z.object({ zone: text.nullish().describe("The zone, or else the default one."), permanent }),
      run: (args, context) =>
        list(args.permanent, [...(args.zone ? [`--zone=${args.zone}`] : []), `--list-${what}`], context),
    }),
  ),
  ...["ports", "protocols"].map((what) =>
    defineFunction(`firewalld.get_service_${what}`, {
      ...READS,
      summary: `The ${what} of a service.`,
      args: z.object({ service: serviceName }),
      run: ({ service }, context) => list(true, [`--service=${service}`, `--get-${what}`], context),
    }),
  ),
];
