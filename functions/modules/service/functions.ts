import { compileGlob, isGlob } from "../../language/match/glob.ts";
import {
  ACTS,
  allOf,
  applyNow,
  askHost,
  type CallContext,
  defineFunction,
  DiagnosticError,
  Dict,
  type ExecutionFunction,
  proberOf,
  READS,
  runNow,
  text,
  truthy,
  z,
} from "../api.ts";
import { maskArguments, masked, unmasked } from "./boot.ts";
import type { Verb } from "./init-system.ts";
import { initFact, type Service, serviceName, sig, survey } from "./survey.ts";
import { daemonReload, systemd } from "./systemd.ts";

const control = (verb: Verb, summary: string): ExecutionFunction =>
  defineFunction(`service.${verb.replace("-", "_")}`, {
    ...ACTS,
    summary,
    args: z.object({ name: serviceName, no_block: truthy.default(false).describe("systemd: do not wait for it.") }),
    async run(args, context) {
      const { init, isStale } = await survey(args, proberOf(context));
      await runNow(allOf([...(isStale ? [daemonReload] : []), init.control(verb, args.name, args)]), context);
      return true;
    },
  });

const question = (name: string, summary: string, answer: (service: Service) => boolean): ExecutionFunction =>
  defineFunction(`service.${name}`, {
    ...READS,
    summary,
    args: z.object({ name: serviceName }),
    run: async (args, context) => answer(await survey(args, proberOf(context))),
  });

const maskFunction = (name: string, state: typeof masked, summary: string): ExecutionFunction =>
  defineFunction(`service.${name}`, {
    ...ACTS,
    summary,
    args: maskArguments,
    run: (args, context) => applyNow(state, args, context).then(() => true),
  });

async function allServices(context: CallContext): Promise<string[]> {
  const init = await askHost(context, initFact);
  return (await askHost(context, init.all)).toSorted();
}

const atBoot = (state: "enabled" | "disabled", summary: string): ExecutionFunction =>
  defineFunction(`service.get_${state}`, {
    ...READS,
    summary,
    args: z.object({}),
    async run(_args, context) {
      const init = await askHost(context, initFact);
      return (await askHost(context, init.atBoot(state))).toSorted();
    },
  });

const status = defineFunction("service.status", {
  ...READS,
  summary: "Whether a service is running. With wildcards, a mapping of all that match.",
  args: z.object({
    name: z.union([text.refine(isGlob), serviceName], "must name services").describe("The service."),
    sig,
  }),
  async run(args, context) {
    const host = proberOf(context);
    if (!isGlob(args.name)) return (await survey(args, host)).isRunning;
    // A template, such as getty@, has no status of its own. Whatever rcS is asked, it runs the boot scripts.
    const names = (await allServices(context))
      .filter(compileGlob(args.name))
      .filter((name) => !/@(\.|$)|^rcS?$/.test(name));
    return new Dict(
      await Promise.all(names.map(async (name) => [name, (await survey({ name }, host)).isRunning] as const)),
    );
  },
});

export const serviceFunctions = [
  control("start", "Starts a service."),
  control("stop", "Stops a service."),
  control("restart", "Restarts a service."),
  control("reload", "Has a service read its configuration again."),
  control("force-reload", "Reloads a service, or restarts it if it cannot reload."),
  control("enable", "Sets a service to start at boot."),
  control("disable", "Sets a service not to start at boot."),
  status,
  question("enabled", "Whether a service starts at boot.", ({ isEnabled }) => isEnabled),
  question("disabled", "Whether a service does not start at boot.", ({ isEnabled }) => !isEnabled),
  question("available", "Whether the host has a service.", ({ isAvailable }) => isAvailable),
  question("missing", "Whether the host lacks a service.", ({ isAvailable }) => !isAvailable),
  maskFunction("mask", masked, "Keeps a systemd unit from being started."),
  maskFunction("unmask", unmasked, "Lets a masked systemd unit be started again."),
  defineFunction("service.masked", {
    ...READS,
    summary: "Whether a systemd unit is masked.",
    args: maskArguments,
    async run(args, context) {
      const { isMasked = false, isRuntimeMasked = false } = await survey(args, proberOf(context));
      return args.runtime ? isRuntimeMasked : isMasked;
    },
  }),
  defineFunction("service.get_all", {
    ...READS,
    summary: "The names of the host's services.",
    args: z.object({}),
    run: (_args, context) => allServices(context),
  }),
  atBoot("enabled", "The names of the services that start at boot."),
  atBoot("disabled", "The names of the services that could start at boot, and do not."),
  defineFunction("service.systemctl_reload", {
    ...ACTS,
    summary: "Has systemd read its units again.",
    args: z.object({}),
    async run(_args, context) {
      if ((await askHost(context, initFact)) !== systemd) {
        throw new DiagnosticError({ code: "no-systemd", cause: "This host does not run systemd." });
      }
      await runNow(daemonReload, context);
      return true;
    },
  }),
];
